"""Sensor noise among white sources that are not Gaussian, with as many channels as sources."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import kurtosis
from support import conditioned, error

from lagsep import infer, separate
from lagsep.methods.noisy_tails import tails_show_noise
from lagsep.metrics import match_components
from lagsep.solvers.sensor_noise.cumulants import Decomposition, cumulants_of, moments_of

pytestmark = pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
SAMPLES = 20_000


def laplace(rng, count):
    return rng.laplace(size=(SAMPLES, count))


def both_tails(rng, count):
    return np.c_[laplace(rng, count - 2), rng.uniform(-1, 1, (SAMPLES, 2))]


def noisy(kind=laplace, count=4, condition=10, level=0.25, seed=0):
    """Return data, their mixing matrix, and the standard deviations of their noise."""
    rng = np.random.default_rng(seed)
    sources = kind(rng, count)
    mixing = conditioned(count, condition, seed)
    clean = sources / sources.std(axis=0) @ mixing.T
    deviations = level * clean.std() * rng.uniform(0.5, 1.5, count)
    return clean + deviations * rng.standard_normal(clean.shape), mixing, deviations


def test_cumulants_give_scipys_kurtosis_in_any_direction():
    rng = np.random.default_rng(0)
    signals = rng.exponential(size=(3, 500))
    signals -= signals.mean(axis=1, keepdims=True)
    row = rng.standard_normal(3)
    found = cumulants_of(moments_of(signals), 3) @ row @ row @ row @ row
    assert found == pytest.approx(kurtosis(row @ signals) * np.var(row @ signals) ** 2)


def test_a_start_with_a_column_of_noise_does_not_trap_the_fit():
    for seed in range(12):
        data, mixing, _ = noisy(condition=30, seed=seed)
        data -= data.mean(axis=0)
        whitener = np.linalg.inv(np.linalg.cholesky(np.cov(data.T)))
        cumulants = cumulants_of(moments_of(whitener @ data.T), 4)
        starts = separate(data, sensor_noise=False).mixing, mixing
        found, best = (Decomposition.near(cumulants, whitener @ start) for start in starts)
        assert found.misfit(cumulants) < 1.3 * best.misfit(cumulants)


@pytest.mark.parametrize("kind", [laplace, both_tails])
def test_noise_does_not_bias_sources_that_differ_only_in_their_tails(kind):
    indices, ratios = [], []
    for seed in range(9):
        data, mixing, deviations = noisy(kind, seed=seed)
        fit = separate(data)
        indices.append([error(fit, mixing), error(separate(data, method="jade"), mixing)])
        ratios.append(fit.noise / deviations)
    ours, jade = np.median(indices, axis=0)
    assert ours < jade / 2
    assert np.median(np.abs(np.subtract(ratios, 1))) < 0.2


def test_two_sources_that_noise_merges_are_told_apart():
    cases = [noisy(count=2, condition=10, seed=seed) for seed in range(6)]
    assert np.median([error(separate(data), mixing) for data, mixing, _ in cases]) < 0.1


@pytest.mark.parametrize(("count", "blocks"), [(2, None), (4, None), (4, 20)])
def test_error_bars_cover_the_truth(count, blocks):
    scores = []
    for seed in range(8):
        data, mixing, _ = noisy(count=count, condition=8, seed=seed)
        fit = separate(data)
        order, signs = match_components(fit.unmixing, mixing)
        errors = infer(fit, data, blocks=blocks).standard_errors[:, order]
        if fit.noise.any():
            scores.append((fit.mixing[:, order] * signs - mixing) / errors)
    assert len(scores) >= 4
    assert 0.3 < np.sqrt(np.mean(np.square(scores))) < 1.4


def test_noise_along_a_column_is_taken_to_be_like_the_rest():
    mixing = np.array([[1, 0.6, 0], [0.6, 1, 0], [0, 0, 1]])
    deviations = np.array([0.5, 0.5, 0.43])
    for rng in np.random.default_rng(0).spawn(4):
        data = laplace(rng, 3) / 2**0.5 @ mixing.T + deviations * rng.standard_normal((SAMPLES, 3))
        assert_allclose(separate(data).noise, deviations, rtol=0.5)


def test_a_gaussian_source_among_them_leaves_the_fit_to_the_tiles():
    def one_gaussian(rng, count):
        return np.c_[laplace(rng, count - 1), rng.standard_normal(SAMPLES)]

    for seed in range(6):
        data, mixing, _ = noisy(one_gaussian, condition=3, level=0.5, seed=seed)
        assert error(separate(data), mixing) < 0.35


def test_more_sources_than_channels_are_not_taken_for_noise():
    for rng in np.random.default_rng(0).spawn(4):
        assert not separate(laplace(rng, 7) @ rng.standard_normal((7, 4))).noise.any()


def test_clean_sources_cost_no_pass_for_their_cumulants():
    for rng in np.random.default_rng(0).spawn(10):
        data = both_tails(rng, 4) @ conditioned(4).T
        assert not tails_show_noise(data.reshape(-1, 250, 4), separate(data).unmixing)


def test_sources_that_swell_slowly_cost_none_either():
    for rng in np.random.default_rng(0).spawn(5):
        envelopes = np.exp(0.5 * rng.standard_normal((8, 1, 8))).repeat(4, axis=0)
        assert not tails_show_noise(envelopes * rng.standard_normal((32, 78, 8)), np.eye(8))


def test_offsets_gaps_and_chunks_change_nothing():
    data, mixing, _ = noisy(seed=2)
    data += 1e9
    data[3000:5000] = np.nan
    data[::199] = np.nan
    fit = separate(data)
    assert fit.noise.any()
    assert error(fit, mixing) < 0.12
    assert_allclose(separate(da.from_array(data, (7001, 4))).mixing, fit.mixing, atol=1e-3)
