"""Removing a component from a fit with sensor noise adds none of that noise to the channels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import in_sensor_noise

import lagsep
from lagsep.labels.findings import Findings
from lagsep.labels.removal import to_remove
from lagsep.metrics import match_components

pytestmark = pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")

DATA, SOURCES, MIXING = in_sensor_noise()
FIT = lagsep.separate(DATA)
WIDE = in_sensor_noise(channels=5)[0]
CASES = {
    "square": DATA,
    "other units": DATA * [1e-5, 1e-13, 1e-5, 1e-11],
    "average reference": WIDE - WIDE.mean(axis=1, keepdims=True),
}


@pytest.mark.parametrize("data", CASES.values(), ids=CASES)
@pytest.mark.parametrize("removed", [[0], [2], [1, 3]], ids=str)
def test_it_is_the_regression_on_the_kept_components_that_stays(data, removed):
    fit = lagsep.separate(data)
    assert fit.noise.any()
    kept = np.delete(fit.sources(data), removed, axis=1)
    centred = data - data.mean(axis=0)
    expected = kept @ np.linalg.lstsq(kept, centred)[0]
    cleaned = fit.remove(data, removed) - data.mean(axis=0)
    assert np.all((cleaned - expected).std(axis=0) < 0.05 * data.std(axis=0))


@pytest.mark.parametrize("source", range(4))
def test_the_source_goes_and_no_channel_grows(source):
    component = match_components(FIT.unmixing, MIXING)[0][source]
    cleaned = FIT.remove(DATA, [component])
    assert np.all(cleaned.std(axis=0) < 1.01 * DATA.std(axis=0))
    left = np.linalg.lstsq(SOURCES, cleaned)[0][source]
    assert np.linalg.norm(left) < 0.15 * np.linalg.norm(MIXING[:, source])


def test_the_noise_would_make_channels_grow_if_a_component_went_whole():
    whole = FIT.sources(DATA).T[:, :, None] * FIT.mixing.T[:, None]
    assert ((DATA - whole).std(axis=1) / DATA.std(axis=0)).max() > 1.5


def test_a_blink_goes_as_it_would_by_its_number():
    slopes = np.cov(FIT.sources(DATA).T)[:, :1]
    findings = Findings([("blink",), (), (), ()], [None] * 4, [False] * 4, slopes / slopes[0])
    fit, removed = to_remove(FIT, findings, ["blink"])
    assert_allclose(fit.remove(DATA, removed), FIT.remove(DATA, [0]))


def test_removing_all_leaves_the_means():
    assert_allclose(FIT.remove(DATA, range(4)), np.tile(FIT.mean, (len(DATA), 1)), atol=1e-9)


@pytest.mark.parametrize("n_components", [None, 3])
@pytest.mark.parametrize("choice", [{"exclude": [1]}, {"include": [0, 2]}, {}], ids=str)
def test_mne_removes_the_same(choice, n_components):
    mne = pytest.importorskip("mne")
    data = in_sensor_noise(8, 3)[0] if n_components else DATA
    raw = mne.io.RawArray(1e-5 * data.T, mne.create_info(data.shape[1], 100, "eeg"), verbose=False)
    ica = lagsep.mne.fit_ica(raw, n_components=n_components, verbose=False)
    fit = ica.separation_
    assert fit.noise.any()
    ica.exclude = [2]
    removed = {"exclude": [1, 2], "include": [1, 3][: fit.n_components - 2]}
    expected = fit.remove(raw, removed.get(next(iter(choice), None), [2])).get_data()
    assert_allclose(ica.apply(raw.copy(), verbose=False, **choice).get_data(), expected, atol=1e-12)
