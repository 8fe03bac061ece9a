"""Files that were saved with format version 1 open whole."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from support import mixed

import lagsep
from lagsep.migrations import MIGRATIONS

FOLDER = Path(__file__).parent / "released"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
FITS = ["sobi", "mle", "tdsep-hybrid", "pattern"]


def saved_fields(name):
    with np.load(FOLDER / f"{name}.npz") as archive:

        def with_arrays(value):
            return archive[value["stored as"]] if "stored as" in value else value

        return json.loads(archive["header"].item(), object_hook=with_arrays)["fields"]


@pytest.fixture(scope="module")
def data():
    return lagsep.read(FOLDER / "data.csv")


@pytest.mark.parametrize("name", FITS)
def test_a_fit_gives_the_sources_that_it_gave(name, data):
    fit = lagsep.load(FOLDER / f"{name}.npz")
    assert_allclose(fit.sources(data)[:20], EXPECTED[name], atol=1e-9)
    assert_allclose(fit.remove(data, []), np.asarray(data))
    assert_allclose(fit.shares.sum(axis=1), 1)
    assert "3 components from 3 channels" in fit.summary()


@pytest.mark.parametrize("name", [*FITS, "moments"])
def test_every_saved_field_comes_back(name, tmp_path):
    loaded = lagsep.load(FOLDER / f"{name}.npz")
    fields = asdict(loaded)
    saved = saved_fields(name)
    assert saved.get("options", {}).pop("pattern", None) == fields.get("pattern")
    for field, value in saved.items():
        if field == "diagnostics":
            assert_equal({key: fields[field][key] for key in value}, value)
        else:
            assert_equal(fields[field], value)
    loaded.save(tmp_path / "again.npz")
    assert_equal(asdict(lagsep.load(tmp_path / "again.npz")), fields)


@pytest.mark.parametrize("name", FITS[:3])
def test_a_fit_still_gets_error_bars(name, data):
    errors = lagsep.infer(lagsep.load(FOLDER / f"{name}.npz"), data).standard_errors
    assert 0.005 < errors.min() < errors.max() < 0.2


def test_moments_give_the_mixing_that_they_gave():
    fit = lagsep.separate(lagsep.load(FOLDER / "moments.npz"))
    assert_allclose(fit.mixing, EXPECTED["moments"], atol=1e-6)


def test_a_filter_is_recovered_from_its_note():
    fields = saved_fields("sobi") | {"notes": ["Fitted on a copy that was high-passed at 0.5 Hz."]}
    assert MIGRATIONS[1]("Separation", fields)["highpass"] == 0.5


def version_1_fields(data, n_components):
    """Return what the release saved of a fit, as far as the migration reads it."""
    fit = lagsep.separate(data, 4, n_components=n_components)
    kept = ["mixing", "unmixing", "mean", "autocorrelations", "rank", "lags"]
    return saved_fields("sobi") | {name: getattr(fit, name) for name in kept}


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize("n_components", [1, 2, 5])
def test_the_ratios_of_the_channels_sizes_are_recovered(n_components):
    data = mixed()[0] * [1e-9, 1, 1, 30, 1e4]
    fields = version_1_fields(data, n_components)
    ratios = MIGRATIONS[1]("Separation", fields)["deviations"] / data.std(axis=0)
    assert_allclose(ratios, ratios[0], rtol=1e-6)


def test_another_order_is_refused_by_a_fit_of_that_version():
    fit = lagsep.load(FOLDER / "sobi.npz")
    rows = np.asarray(lagsep.read(FOLDER / "data.csv"))[10:]
    assert fit.remove(rows, 0).shape == rows.shape
    with pytest.raises(lagsep.LagsepError, match="another order"):
        fit.remove(rows[:, ::-1], 0)
