"""Misfit that only the tails show, and dependence that is no misfit."""

import numpy as np
import pytest
from scipy.signal import lfilter
from support import conditioned

from lagsep import separate, simulate
from lagsep.reproduce import misfit

pytestmark = pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")


def laplace(seed, count=3, samples=20_000):
    return np.random.default_rng(seed).laplace(size=(samples, count))


def coloured(innovations, coefficients):
    pairs = zip(coefficients, innovations.T, strict=True)
    return np.column_stack([lfilter([1], [1, -a], each) for a, each in pairs])


def claimed_and_true(sources, mixing, noise=0.0, **options):
    fit = separate(sources @ mixing.T + noise, **options)
    gains = (fit.unmixing @ mixing) ** 2 * sources.var(axis=0)
    rest = (noise @ fit.unmixing.T).var(axis=0) if np.ndim(noise) else 0.0
    return fit.diagnostics.interference, (gains.sum(axis=1) + rest) / gains.max(axis=1) - 1


def false_alarms(draw, runs, **options):
    """Count the mixtures of `draw(seed)` in which the model is said not to hold."""
    mixtures = (draw(seed) @ conditioned(3, seed=seed).T for seed in range(runs))
    fits = (separate(data, keep_glitches=True, **options) for data in mixtures)
    return sum(fit.diagnostics.cause is not None for fit in fits)


@pytest.mark.parametrize("coefficient", [0.0, 0.7])
@pytest.mark.parametrize("seed", range(3))
def test_one_source_too_many_shows_among_sources_of_one_spectrum(seed, coefficient):
    mixing = np.array([[1, 0.4, 0, 0.7], [0, 1, 0.4, -0.7], [0.4, 0, 1, 0]])
    claimed, true = claimed_and_true(coloured(laplace(seed, 4), [coefficient] * 4), mixing)
    assert true.max() > 0.25
    assert claimed[true > 0.25].min() > 0.1


def test_two_sources_with_nearly_one_pattern_show_by_what_all_others_get_of_them():
    mixing = np.column_stack([np.eye(8), [1, *[0.25] * 7]])
    runs = [claimed_and_true(laplace(seed, 9, 10_000), mixing) for seed in range(10)]
    assert all(true.max() > 0.5 for _, true in runs)
    assert sum(claimed[true.argmax()] > 0.03 for claimed, true in runs) >= 7


@pytest.mark.parametrize("pattern", [[0.55, 0.55, *[0] * 18], [0.28, -0.28] * 10])
def test_a_gaussian_source_too_many_shows_in_one_pair_or_faintly_in_all(pattern):
    def cause(seed):
        extra = np.random.default_rng(seed + 100).standard_normal((10_000, 1)) * pattern
        return separate(laplace(seed, 20, 10_000) + extra).diagnostics.cause

    assert all(cause(seed) for seed in range(3))


@pytest.mark.parametrize("seed", range(3))
def test_noise_that_a_fit_of_white_sources_ignores_is_claimed_in_all_components(seed):
    mixing = np.array([[1, 0.6, 0], [0.6, 1, 0], [0, 0, 1]])
    noise = np.random.default_rng(seed + 10).standard_normal((20_000, 3)) * [0.7, 0.7, 0.6]
    claimed, true = claimed_and_true(laplace(seed), mixing, noise, sensor_noise=False)
    assert np.all((true / 2 < claimed) & (claimed < 2 * true))


@pytest.mark.parametrize(("kind", "count"), [("line", 8), ("delay-1", 8), ("noise-1", 20)])
def test_badly_mixed_white_sources_are_not_called_clear(kind, count):
    runs = [next(misfit.trial(np.random.default_rng(n), None, "spiky", kind)) for n in range(count)]
    assert np.mean([run["falsely_clear"] for run in runs]) <= 0.05
    assert np.mean([run["clear"] for run in runs]) <= 0.05


@pytest.mark.parametrize("seed", range(3))
def test_line_noise_out_of_phase_is_a_misfit_on_white_sources(seed):
    line = np.sin(0.4 * np.pi * np.arange(20_000)[:, None] + [0, 1, 2])
    fit = separate(laplace(seed) @ conditioned(3).T + line)
    assert "clear" not in fit.diagnostics.grades
    assert fit.diagnostics.interference.max() > 0.1


def test_unmixed_white_sources_are_not_suspected_of_noise():
    fits = [separate(laplace(seed, samples=800)) for seed in range(30)]
    assert np.mean([fit.diagnostics.grades == ["clear"] * 3 for fit in fits]) >= 0.85


def test_sources_that_only_swell_together_are_no_misfit():
    def cause(seed):
        loudness = 0.6 * simulate.ARMA([0.985]).sample(32_768, rng=seed)
        sources = laplace(seed + 100, 32, 32_768) * np.exp(loudness)[:, None]
        return separate(sources, keep_glitches=True).diagnostics.cause

    assert sum(cause(seed) is not None for seed in range(3)) <= 1


def test_the_leaks_of_a_method_that_is_blind_to_tails_are_no_misfit():
    assert false_alarms(lambda seed: coloured(laplace(seed), (0.35, 0.42, 0.5)), 100, lags=10) <= 8


def test_sparse_sources_are_no_misfit():
    def draw(seed):
        is_on = np.random.default_rng(seed + 100).random((10_000, 3)) < 0.1
        return coloured(laplace(seed, samples=10_000) * is_on, (-0.3, 0.3, 0.7))

    assert false_alarms(draw, 30, lags=10) <= 3


def test_binary_sources_are_no_misfit():
    assert false_alarms(lambda seed: np.sign(laplace(seed, samples=5000)), 15) <= 1


def test_smooth_sources_are_no_misfit():
    def draw(seed):
        poles = 0.98 * np.exp(1j * np.array([0.1, 0.2, 0.4]))
        filters = [np.poly([pole, pole.conjugate()]).real for pole in poles]
        pairs = zip(filters, laplace(seed).T, strict=True)
        sources = np.column_stack([lfilter([1], taps, each) for taps, each in pairs])
        sources[:, 2] = laplace(seed + 100)[:, 0]
        return sources / sources.std(axis=0)

    assert false_alarms(draw, 20, lags=10) <= 2


def test_white_sources_that_a_method_cannot_separate_are_no_misfit():
    assert false_alarms(laplace, 10, lags=10) <= 1


def test_a_gaussian_source_is_not_taken_for_noise():
    def is_clear(seed):
        rng = np.random.default_rng(seed)
        sources = np.column_stack([rng.laplace(size=10_000), rng.normal(size=10_000)])
        return separate(sources @ [[1, 0.5], [0.5, 1]]).diagnostics.grades == ["clear"] * 2

    assert sum(map(is_clear, range(12))) >= 11


def test_coloured_sources_are_not_suspected_of_noise_for_their_blunt_tails():
    mixtures = (simulate.mixture("ar4", 10_000, volatility=0.7, rng=seed) for seed in range(100))
    grades = np.array([separate(truth.data, 10).diagnostics.grades for truth in mixtures])
    assert np.mean(grades == "clear") >= 0.9


def test_noise_that_the_fit_allows_for_is_no_misfit():
    def cause(seed):
        rng = np.random.default_rng(seed)
        data = misfit._swelling(rng, 3) @ (np.eye(3) + 0.4)
        return separate(data + data.std() * rng.standard_normal(data.shape)).diagnostics.cause

    assert sum(cause(seed) is not None for seed in range(6)) <= 1
