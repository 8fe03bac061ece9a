"""Short, noise-free mixtures of sources of unlike kinds."""

import numpy as np
import pytest
from scipy.signal import butter, resample_poly, sosfiltfilt
from support import autoregressions, error

import lagsep

pytestmark = pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
SAMPLES = 2000
KINDS = {
    "binary": lambda rng: np.sign(rng.standard_normal(SAMPLES)),
    "sparse": lambda rng: (rng.random(SAMPLES) < 0.03) * rng.normal(size=SAMPLES) + noise(rng) / 20,
    "Gaussian": lambda rng: autoregressions([0.7], SAMPLES, rng)[:, 0],
    "Laplace": lambda rng: rng.laplace(size=SAMPLES),
    "square wave": lambda rng: np.sign(np.sin(np.arange(SAMPLES) * rng.uniform(0.015, 0.04) + 1)),
    "coin": lambda rng: 1.0 * (rng.random(SAMPLES) < 0.21),  # It has a Gaussian's kurtosis.
    "uniform": lambda rng: rng.uniform(size=SAMPLES),
    "slow square wave": lambda rng: np.sign(waves(rng, 2, 6)),
    "slow tone": lambda rng: waves(rng, 2, 6),
    "tone": lambda rng: waves(rng, 40, 80),
    "slow Gaussian": lambda rng: autoregressions([0.997], SAMPLES, rng)[:, 0],
    "rhythm": lambda rng: lagsep.simulate.ARMA([1.3, -0.96]).sample(SAMPLES, rng=rng),
    "noise": lambda rng: noise(rng),
    "skewed": lambda rng: rng.exponential(size=SAMPLES),
    "counts": lambda rng: 1.0 * rng.poisson(3, SAMPLES),
}


def noise(rng):
    return rng.standard_normal(SAMPLES)


def waves(rng, fewest, most):
    """Return a sine with some number of cycles in the whole recording."""
    cycles = rng.uniform(fewest, most)
    return np.sin(2 * np.pi * (cycles * np.arange(SAMPLES) / SAMPLES + rng.random()))


def mixture(kinds, seed):
    rng = np.random.default_rng(seed)
    sources = np.column_stack([KINDS[kind](rng) for kind in kinds])
    mixing = rng.uniform(-1, 1, (len(kinds),) * 2)
    return sources / sources.std(axis=0) @ mixing.T, mixing


# Each draw is one of the few in 150 on which the fault in its name arises.
@pytest.mark.parametrize(
    ("kinds", "seed"),
    [
        pytest.param(["square wave", "Gaussian"], 34, id="a source is silent in a cell"),
        pytest.param(["square wave", "Laplace", "square wave", "noise"], 3, id="so is its model"),
        pytest.param(["binary", "sparse", "Gaussian", "Laplace"], 41, id="cumulants fit chance"),
        pytest.param(["sparse", "binary", "counts", "coin", "Laplace"], 39, id="skew shows late"),
    ],
)
def test_they_are_separated_and_no_noise_is_found(kinds, seed):
    data, mixing = mixture(kinds, seed)
    fit = lagsep.separate(data)
    assert not fit.noise.any()
    assert error(fit, mixing) < 0.1


def errors(kinds, spoil=lambda data, rng: data, runs=12, **options):
    cases = [mixture(kinds, seed) for seed in range(runs)]
    spoilt = [(spoil(data, np.random.default_rng(0)), mixing) for data, mixing in cases]
    return np.array([error(lagsep.separate(data, **options), mixing) for data, mixing in spoilt])


@pytest.mark.parametrize(
    "kinds",
    [
        ["slow square wave", "Gaussian"],
        ["slow tone", "Laplace"],
        ["slow Gaussian", "uniform"],
    ],
    ids=", ".join,
)
def test_a_slow_source_is_not_taken_for_drift(kinds):
    assert errors(kinds, runs=30).mean() < 1.4 * errors(kinds, runs=30, method="sobi").mean()


@pytest.mark.parametrize("others", [[], ["Laplace"]])
def test_slow_tones_that_have_nothing_else_are_not_taken_for_drift(others):
    assert np.median(errors(["slow tone", "slow tone", *others], runs=20)) < 0.2


def test_nor_is_one_that_leaves_only_sensor_noise_above_it():
    def noisy(data, rng):
        return data + 0.02 * rng.standard_normal(data.shape)

    kinds = ["slow tone", "Laplace", "uniform"]
    assert np.median(errors(kinds, noisy)) < 1.4 * np.median(errors(kinds, noisy, method="jade"))


def test_the_model_of_noise_does_not_turn_oversampled_sources_that_it_cannot_tell_apart():
    def oversampled(data, rng):
        fine = resample_poly(data, 5, 1)
        return fine + 0.05 * rng.standard_normal(fine.shape)

    kinds = ["Laplace", "uniform"]
    tiles = errors(kinds, oversampled, runs=20, sensor_noise=False)
    assert np.all(errors(kinds, oversampled, runs=20) < np.maximum(2 * tiles, 0.2))


def test_white_sources_beside_a_tone_are_not_taken_for_the_noise_of_oversampling():
    assert errors(["tone", "coin", "uniform"]).max() < 0.1


@pytest.mark.parametrize("size", [2, 10, 100])
@pytest.mark.parametrize(
    "kinds",
    [["Laplace", "uniform", "counts"], ["Gaussian", "rhythm", "coin"], ["sparse", "skewed"] * 2],
)
def test_drift_in_one_sensor_costs_little(kinds, size):
    def drifting(data, _):
        return data + size * np.outer(np.linspace(-2, 2, SAMPLES), np.eye(len(kinds))[0])

    assert np.median(errors(kinds, drifting)) < 1.4 * np.median(errors(kinds))


def test_drift_is_dropped_though_a_low_pass_has_emptied_the_upper_half_of_the_band():
    def low_passed(data, rng):
        return sosfiltfilt(butter(12, 0.3, output="sos"), data, axis=0)

    def drifting(data, rng):
        return low_passed(data, rng) + 30 * np.transpose([waves(rng, 0.5, 2) for _ in data.T])

    kinds = ["sparse", "sparse", "Gaussian"]
    assert np.median(errors(kinds, drifting)) < 2 * np.median(errors(kinds, low_passed))


@pytest.mark.parametrize(
    "kinds", [["Laplace", "noise", "uniform", "binary"], ["coin", "skewed", "tone"]], ids=", ".join
)
def test_no_pair_stays_mixed_because_that_makes_its_tails_faint(kinds):
    assert errors(kinds, runs=40, sensor_noise=False).max() < 0.2


def test_a_pair_that_its_spectra_separate_is_not_turned_for_the_sake_of_its_tails():
    assert errors(["rhythm", "tone", "Gaussian"], runs=40, sensor_noise=False).max() < 0.1


def test_the_chance_skewness_of_a_binary_source_does_not_displace_its_light_tails():
    kinds = ["binary", "counts", "coin"]
    assert errors(kinds).mean() < errors(kinds, method="jade").mean()


def test_a_saved_fit_that_spared_a_slow_source_has_the_same_error_bars(tmp_path):
    data, _ = mixture(["slow tone", "Laplace", "Gaussian"], 0)
    fit = lagsep.separate(data)
    fit.save(tmp_path / "fit.npz")
    restored = lagsep.infer(lagsep.load(tmp_path / "fit.npz"), data)
    assert np.allclose(restored.standard_errors, lagsep.infer(fit, data).standard_errors, rtol=0.3)


def test_a_sparse_source_among_steady_ones_is_seldom_taken_for_glitches():
    mixtures = (mixture(["noise", "sparse", "uniform"], seed)[0] for seed in range(150))
    assert np.mean([len(lagsep.separate(data, 1).glitches) > 10 for data in mixtures]) < 0.05
