"""Sensor noise among white sources that are not Gaussian, with as many channels as sources."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.stats import kurtosis
from support import conditioned, error

import lagsep
from lagsep import infer, separate
from lagsep.methods.noisy_tails import have_tails, no_nearer_singular, tails_show_noise
from lagsep.metrics import match_components
from lagsep.solvers import sensor_noise
from lagsep.solvers.sensor_noise.cumulants import Cumulants, moments_of, unit_columns
from lagsep.solvers.sensor_noise.model import NoisyMixture
from lagsep.statistics.cells import Cells

pytestmark = pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
SAMPLES = 20_000


def laplace(rng, count):
    return rng.laplace(size=(SAMPLES, count))


def both_tails(rng, count):
    return np.c_[laplace(rng, count - 2), rng.uniform(-1, 1, (SAMPLES, 2))]


def one_gaussian(rng, count):
    return np.c_[laplace(rng, count - 1), rng.standard_normal(SAMPLES)]


def half_coloured(rng, count):
    coloured = [lfilter([1], [1, a], rng.standard_normal(SAMPLES)) for a in (-0.8, 0.7)]
    return np.column_stack([laplace(rng, count - 2), *coloured])


def along(mixing, signals):
    return Cumulants(mixing, moments_of(unit_columns(mixing), signals)[None])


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
    row = unit_columns(rng.standard_normal((3, 1)))
    expected = kurtosis(row.T @ signals, axis=1) * np.var(row.T @ signals) ** 2
    assert_allclose(along(row, signals).kurtoses, expected, rtol=1e-6)


def test_the_gradient_and_the_curvature_are_those_of_the_loss():
    rng = np.random.default_rng(0)
    mixing = rng.standard_normal((4, 3))
    # All combinations of some values are exactly independent, and leave no residual.
    sources = np.reshape(np.meshgrid(*[[-3.0, -1, 0, 0, 0, 0, 1, 3]] * 3), (3, -1))
    signals = mixing @ sources
    change = 1e-3 * rng.standard_normal(mixing.shape)
    here, near, far = (along(mixing + times * change, signals) for times in range(3))
    assert near.gradient @ change.ravel() == pytest.approx((here.loss - far.loss) / 2, rel=0.02)
    curvature = change.ravel() @ here.information @ change.ravel()
    assert near.loss - here.loss == pytest.approx(curvature / 2, rel=0.02)


@pytest.mark.parametrize(
    ("kind", "count", "runs"),
    [(laplace, 4, 9), (both_tails, 4, 9), (one_gaussian, 8, 3), (half_coloured, 6, 3)],
)
def test_noise_does_not_bias_sources_that_differ_only_in_their_tails(kind, count, runs):
    indices, ratios = [], []
    for seed in range(runs):
        data, mixing, deviations = noisy(kind, count, seed=seed)
        fit = separate(data)
        indices.append([error(fit, mixing), error(separate(data, method="jade"), mixing)])
        ratios.append(fit.noise / deviations)
    ours, jade = np.median(indices, axis=0)
    assert ours < jade / 2
    assert np.median(np.abs(np.subtract(ratios, 1))) < 0.2


def test_twenty_channels_are_not_biased_either():
    data, mixing, deviations = noisy(count=20, level=0.4)
    fit = separate(data)
    assert error(fit, mixing) < error(separate(data, sensor_noise=False), mixing) / 2
    assert np.median(np.abs(fit.noise / deviations - 1)) < 0.1


def test_two_gaussian_sources_do_not_spoil_the_others():
    def two_gaussian(rng, count):
        return np.c_[laplace(rng, count - 2), rng.standard_normal((SAMPLES, 2))]

    leaks = []
    for seed in range(3):
        data, mixing, _ = noisy(two_gaussian, count=8, seed=seed)
        gains = (separate(data).unmixing @ mixing) ** 2
        leaks.append(1 - (gains / gains.sum(axis=1, keepdims=True)).max(axis=0)[:6])
    assert np.median(leaks) < 0.015  # The tiles leave 0.03.


def test_a_component_beyond_the_sources_takes_nothing_from_them():
    rng = np.random.default_rng(0)
    mixing = conditioned(6, 10)[:, :5]
    clean = laplace(rng, 5) @ mixing.T
    fit = separate(clean + 0.25 * clean.std() * rng.standard_normal(clean.shape))
    assert fit.noise.any()
    assert np.linalg.norm(fit.mixing, axis=0).min() < 0.1 * np.linalg.norm(mixing, axis=0).min()


def test_a_singular_value_is_raised_to_its_error_and_no_arbitrary_pair_adds_to_that():
    mixing = np.eye(7)
    mixing[5:, 6] = 1.0, 1e-4
    errors = np.random.default_rng(0).standard_normal((1000, 7, 7)) * [1, 1, *[0.01] * 5]
    raised = no_nearer_singular(mixing, mixing + errors / 1000**0.5)
    assert np.linalg.svd(raised).S[-1] == pytest.approx(0.01 * 7**0.5, rel=0.1)


def test_a_column_with_no_power_keeps_its_direction():
    cells = Cells(np.eye(2)[None], np.ones(1), np.zeros(1))
    model = NoisyMixture(np.eye(2), np.array([[1.0, 0]]), np.eye(2), np.zeros((1, 2)), np.zeros(1))
    for _ in range(50):
        model = model.standardised(cells)
    assert_allclose(unit_columns(model.mixing), np.eye(2))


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


def test_a_gaussian_source_among_four_does_not_lead_the_fit_astray():
    for seed in range(6):
        data, mixing, _ = noisy(one_gaussian, condition=3, level=0.5, seed=seed)
        assert error(separate(data), mixing) < 0.35


def test_a_few_sources_among_channels_of_noise_are_left_to_the_tiles(shared_data):
    eeg = np.asarray(lagsep.highpass(lagsep.read(shared_data / "biosemi_16ch_status.bdf"), 1.0))
    for start in range(0, 8000, 1000):
        assert not separate(eeg[start : start + 7000, :16]).noise.any()


def test_more_sources_than_channels_are_not_taken_for_noise():
    for rng in np.random.default_rng(0).spawn(4):
        assert not separate(laplace(rng, 7) @ rng.standard_normal((7, 4))).noise.any()


def test_cells_are_pooled_only_if_they_are_alike(monkeypatch):
    fit_with_tails, n_cells = sensor_noise.fit_with_tails, []

    def counting(cells, *arguments):
        n_cells.append(len(cells.counts))
        return fit_with_tails(cells, *arguments)

    monkeypatch.setattr(sensor_noise, "fit_with_tails", counting)
    for kind in laplace, half_coloured:
        separate(noisy(kind, 6)[0])
    assert n_cells[0] == 1 < n_cells[1]


def test_clean_sources_cost_no_pass_for_their_cumulants():
    for rng in np.random.default_rng(0).spawn(10):
        data = both_tails(rng, 4) @ conditioned(4).T
        assert not tails_show_noise(data.reshape(-1, 250, 4), separate(data).unmixing)


def test_small_leaks_are_not_taken_for_noise():
    leaky = np.eye(4) + 0.03 * (1 - np.eye(4))
    sources = laplace(np.random.default_rng(0), 4) / 2**0.5
    assert not tails_show_noise(sources.reshape(-1, 250, 4), leaky)


def test_only_sources_that_are_not_gaussian_have_tails():
    frames = half_coloured(np.random.default_rng(0), 4).reshape(-1, 250, 4)
    assert have_tails(frames, np.eye(4)).tolist() == [True, True, False, False]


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
