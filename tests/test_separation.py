import json
import pickle
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from support import conditioned, error, mixed

import lagsep
from lagsep import LagsepError, separate

DATA, MIXING = mixed()
FRAME = pd.DataFrame(DATA, columns=list("abcde"))
FIT = separate(FRAME, 10)


def test_the_model_holds_in_the_conventional_order_and_signs():
    sources = FIT.sources(DATA)
    assert_allclose(sources @ FIT.mixing.T + FIT.mean, DATA, atol=1e-12)
    assert_allclose(np.cov(sources.T, bias=True), np.eye(5), atol=1e-12)
    lagged = np.array([(sources[k:] * sources[:-k]).mean(axis=0) for k in FIT.lags]).T
    assert_allclose(FIT.autocorrelations, lagged, atol=1e-12)
    assert np.all(np.diff((lagged**2).sum(axis=1)) < 0)
    assert np.all(FIT.mixing.sum(axis=0) > 0)


@given(st.integers(0, 10**6), st.floats(1, 1e3), st.sampled_from([10, "auto"]))
def test_affine_equivariance(seed, condition, lags):
    change = conditioned(5, condition, seed)
    moved, plain = separate(DATA @ change.T + seed, lags), separate(DATA, lags)
    assert_allclose(np.abs(moved.unmixing @ change @ plain.mixing), np.eye(5), atol=1e-6)


@pytest.mark.parametrize("lags", [5, [1, 7]])
def test_moments_stand_in_for_the_data(lags):
    moments = lagsep.lagged_moments(DATA, 8)
    assert_allclose(separate(moments, lags).mixing, separate(DATA, lags).mixing, atol=1e-9)
    with pytest.raises(LagsepError, match="Lag 9 is not in the moments"):
        separate(moments, 9)


@pytest.mark.parametrize("method", ["sobi", "mle"])
@pytest.mark.parametrize("lags", [12, 100, "auto"])
def test_moments_are_fitted_at_the_lags_that_they_were_made_for(lags, method):
    fit = separate(lagsep.lagged_moments(DATA, lags), method=method)
    expected = separate(DATA, lags, method)
    assert fit.lags == expected.lags
    assert_allclose(fit.mixing, expected.mixing, atol=1e-6)


@given(st.integers(1, 5), st.integers(0, 100))
def test_removing_nothing_changes_nothing(components, seed):
    data, _ = mixed(samples=3000, seed=seed)
    assert_array_equal(separate(DATA, 4, n_components=components).remove(data, []), data)


def test_removal_subtracts_just_those_sources():
    expected = DATA - FIT.sources(DATA)[:, [0, 3]] @ FIT.mixing[:, [0, 3]].T
    for components in ([0, 3], np.array([3, 0, 3]), [True, False, False, True, False]):
        assert_allclose(FIT.remove(DATA, components), expected, atol=1e-12)
    for components in ([5], -1, [0.5], "0"):
        with pytest.raises(LagsepError, match="numbered 0 to 4"):
            FIT.remove(DATA, components)


def test_results_come_back_in_the_shape_that_went_in():
    sources = FIT.sources(DATA)
    assert_allclose(FIT.sources(DATA.reshape(10, 500, 5)), sources.reshape(10, 500, 5))
    first, second = FIT.sources([DATA[:7], DATA[7:]])
    assert_allclose(np.vstack([first, second]), sources)
    assert_allclose(FIT.sources(DATA[:3].tolist()), sources[:3])


def test_named_channels_are_matched_by_name():
    shuffled = FRAME[list("ecabd")].assign(extra=DATA[:, 0])
    assert_allclose(FIT.sources(shuffled), FIT.sources(DATA))
    cleaned = FIT.remove(shuffled, [1])
    assert_allclose(cleaned[list("abcde")], FIT.remove(DATA, [1]))
    assert_array_equal(cleaned["extra"], DATA[:, 0])
    with pytest.raises(LagsepError, match="no channel 'd'"):
        FIT.sources(shuffled.drop(columns="d"))
    with pytest.raises(LagsepError, match=r"Expected \(samples, 5\)"):
        FIT.sources(DATA[:, :4])


def test_fewer_components_recover_the_sources_from_many_noisy_channels():
    rng = np.random.default_rng(0)
    spread = rng.standard_normal((20, 5))
    fit = separate(DATA @ spread.T + 0.01 * rng.standard_normal((len(DATA), 20)), n_components=5)
    assert (fit.mixing.shape, fit.rank) == ((20, 5), 20)
    assert error(fit, spread @ MIXING) < 0.075


def test_shares_are_of_the_whole_channel_when_fewer_components_are_kept():
    fit = separate(DATA, 10, n_components=2)
    correlations = np.corrcoef(DATA.T, fit.sources(DATA).T)[:5, 5:]
    assert_allclose(fit.shares, correlations**2, atol=1e-10)
    assert_allclose(fit.deviations, DATA.std(axis=0))


def test_a_saved_fit_comes_back_whole(tmp_path):
    FIT.save(tmp_path / "fit")
    assert_equal(asdict(lagsep.load(tmp_path / "fit")), asdict(FIT))
    assert [path.name for path in tmp_path.iterdir()] == ["fit"]


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 8))
def test_a_damaged_fit_is_refused_or_unharmed(tmp_path_factory, place, bit):
    FIT.save(path := tmp_path_factory.mktemp("fit") / "fit.npz")
    content = bytearray(path.read_bytes())
    position = int(place * len(content))
    content[position:] = (
        b"" if bit == 8 else [content[position] ^ 1 << bit, *content[position + 1 :]]
    )
    path.write_bytes(content)
    try:
        outcome = asdict(lagsep.load(path))
    except LagsepError as refusal:
        outcome = str(refusal)
    damaged = f"{path} is damaged, or was not saved by lagsep."
    assert_equal(outcome, damaged if isinstance(outcome, str) else asdict(FIT))


def test_a_pickled_fit_holds_its_diagnostics_and_no_samples():
    pickled = pickle.dumps(separate(FRAME, 10))
    assert len(pickled) < 10_000
    assert_equal(asdict(pickle.loads(pickled)), asdict(FIT))


def test_other_archives_are_refused_by_name(tmp_path):
    np.savez(path := tmp_path / "other.npz", header=json.dumps({"format": 99}))
    with pytest.raises(LagsepError, match=r"other.npz was saved by a newer lagsep \(format 99"):
        lagsep.load(path)
    np.savez(path, header=np.array([{}], object))
    with pytest.raises(LagsepError, match=r"other\.npz is damaged"):
        lagsep.load(path)


def test_the_summary_names_what_matters():
    summary = str(separate(FRAME.rename(columns={"a": "\x1b[2J"}), "50ms", sampling_rate=100))
    assert "5 components from 5 channels and 5,000 samples (50 s at 100 Hz)" in summary
    assert "lags 1-5" in summary
    assert "\x1b" not in summary


def test_fitting_an_array_imports_only_numpy():
    program = """
import sys, numpy, lagsep
lagsep.separate(numpy.sin(numpy.arange(999)[:, None] * [0.3, 1.1]))
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
    assert "lagsep.fitting" in loaded.split()
    assert not {"scipy", "pandas", "sklearn", "array_api_compat", "dask"} & set(loaded.split())


def test_a_long_duration_has_no_exponent():
    fit = separate(DATA, 10, sampling_rate=len(DATA) / 28_800)
    assert "(28,800 s at" in fit.headline()
