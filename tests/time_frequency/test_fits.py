"""The default method, through `separate`, on sources of every kind."""

from functools import partial

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import find_peaks, lfilter, resample_poly
from support import autoregressions, conditioned, error, mixed

import lagsep
from lagsep import separate, simulate
from lagsep.metrics import minimum_distance_index
from lagsep.solvers import Stopping
from lagsep.solvers.time_frequency import Sample, solve
from lagsep.statistics import stretches

pytestmark = pytest.mark.filterwarnings("ignore:These components:lagsep.LagsepWarning")
SAMPLES = 10_000


def swelling(rng):
    envelopes = [simulate.ARMA([0.995]).sample(SAMPLES, rng=rng) for _ in range(4)]
    return np.exp(0.5 * np.transpose(envelopes)) * rng.standard_normal((SAMPLES, 4))


def rhythms(rng):
    processes = [simulate.ARMA([1.96 * np.cos(angle), -0.96]) for angle in (0.4, 0.48, 0.6, 0.8)]
    return simulate.mixture(processes, rng=rng).sources


def mean_error(make, fit=separate, runs=6):
    errors = []
    for rng in np.random.default_rng(0).spawn(runs):
        sources = make(rng)
        mixing = conditioned(sources.shape[1])
        errors.append(error(fit(sources / sources.std(axis=0) @ mixing.T), mixing))
    return np.mean(errors)


@pytest.mark.parametrize(
    ("make", "best"),
    [
        (lambda rng: simulate.mixture("ar4", rng=rng).sources, "mle"),
        (lambda rng: simulate.mixture("close", rng=rng).sources, "mle"),
        (rhythms, "mle"),
        (lambda rng: rng.laplace(size=(SAMPLES, 4)), "tdsep-hybrid"),
        (lambda rng: rng.uniform(size=(SAMPLES, 4)), "jade"),
        (lambda rng: lfilter([1], [1, -0.5], rng.laplace(size=(SAMPLES, 4)), 0), "tdsep-hybrid"),
        (swelling, "tdsep-hybrid"),
        (lambda rng: np.sign(rng.standard_normal((SAMPLES, 4))), "jade"),
        (lambda rng: rng.exponential(size=(SAMPLES, 4)), "jade"),
        (lambda rng: lfilter([1], [1, -0.7], rng.gamma(2, size=(SAMPLES, 4)) - 2, 0), "jade"),
        (lambda rng: rng.poisson(0.3, (SAMPLES, 4)), "jade"),
    ],
    ids=[
        *["ar4", "close", "rhythms", "laplace", "uniform", "twins", "swelling", "binary"],
        *["skewed", "skewed twins", "counts"],
    ],
)
def test_the_default_is_near_the_method_that_suits_the_sources(make, best):
    assert mean_error(make) < 1.4 * mean_error(make, lambda data: separate(data, method=best))


def test_sources_with_a_gaussians_kurtosis_are_told_apart_by_their_skewness():
    assert mean_error(lambda rng: rng.random((SAMPLES, 4)) < 0.21) < 0.03


def test_one_spiky_or_light_tailed_source_costs_the_steady_ones_nothing():
    def make(draw):
        return lambda rng: np.c_[simulate.mixture("ar4", rng=rng).sources, draw(rng)]

    gaussian = mean_error(make(lambda rng: rng.standard_normal(SAMPLES)))
    assert mean_error(make(lambda rng: rng.uniform(size=SAMPLES))) < 1.2 * gaussian
    assert mean_error(make(lambda rng: rng.laplace(size=SAMPLES))) < 1.2 * gaussian


@pytest.mark.parametrize("kind", ["ar4", "laplace"])
def test_oversampled_data_with_noise_are_as_good_as_decimated(kind):
    def make(rng):
        slow = rng.laplace(size=(2000, 3))
        if kind == "ar4":
            slow = simulate.mixture("ar4", 2000, rng=rng).sources
        return resample_poly(slow, 20, 1, axis=0)

    def noisy(data):
        return data + 0.15 * np.random.default_rng(1).standard_normal(data.shape)

    # Nobody knows at which samples the slow signal was drawn, so start between two of them.
    decimated = mean_error(make, lambda data: separate(resample_poly(noisy(data)[7:], 1, 20)))
    assert mean_error(make, lambda data: separate(noisy(data))) < 1.3 * decimated


def test_white_spiky_sources_beside_a_slow_one_keep_their_band():
    def make(rng):
        return np.c_[rng.laplace(size=(SAMPLES, 3)), np.sin(0.15 * np.arange(SAMPLES))]

    assert mean_error(make) < 0.03


def test_nearly_white_sources_beside_a_slow_one_keep_their_band():
    def make(rng):
        faint = autoregressions((0.15, -0.15), SAMPLES, rng)
        return np.c_[faint, np.sin(0.15 * np.arange(SAMPLES))]

    assert mean_error(make) < 1.4 * mean_error(make, lambda data: separate(data, method="sobi"))


@pytest.mark.filterwarnings("ignore:.*drift:lagsep.LagsepWarning")
def test_drift_in_every_sensor_needs_no_filter():
    def make(rng):
        return autoregressions(samples=30_000, seed=rng)

    def drifting(data):
        drift = np.random.default_rng(1).standard_normal(data.shape).cumsum(axis=0).cumsum(axis=0)
        return data + 100 * drift / drift.std(axis=0)

    def filtered(data):
        return separate(lagsep.highpass(drifting(data), 1, sampling_rate=128))

    assert mean_error(make, lambda data: separate(drifting(data))) < 1.4 * mean_error(
        make, filtered
    )


@pytest.mark.parametrize("coefficients", [(0.5, 0.5, -0.4), (0.0, 0.0), (0.0,) * 4])
def test_gaussian_twins_are_nearly_always_flagged(coefficients):
    fits = [separate(mixed(coefficients, 2000, seed)[0]) for seed in range(30)]
    assert np.mean([bool(fit.diagnostics.groups) for fit in fits]) >= 0.9


def test_many_spiky_sources_raise_no_doubt():
    rng = np.random.default_rng(0)
    mixing = rng.standard_normal((24, 24))
    fit = separate(rng.laplace(size=(30_000, 24)) @ mixing.T)
    assert not fit.diagnostics.groups
    assert fit.diagnostics.interference.mean() == pytest.approx(error(fit, mixing) ** 2, rel=0.4)


@pytest.mark.filterwarnings("ignore:.*drift:lagsep.LagsepWarning")
@pytest.mark.parametrize("coefficients", [(0.97, 0.9, 0.7), (0.99, 0.98, 0.95)])
def test_sources_that_differ_only_when_slow_are_not_taken_for_drift(coefficients):
    def make(rng):
        return autoregressions(coefficients, SAMPLES, rng)

    sobi = mean_error(make, partial(separate, method="sobi"), runs=16)
    assert mean_error(make, runs=16) < 1.2 * sobi


def tones(frequencies, rng):
    phases = rng.uniform(0, 2 * np.pi, len(frequencies))
    return np.sin(2 * np.pi * np.outer(np.arange(SAMPLES), frequencies) + phases)


def close_tones(count, rng):
    return tones(rng.uniform(0.05, 0.15) + rng.uniform(0.0008, 0.0014, count).cumsum(), rng)


@pytest.mark.filterwarnings("ignore:.*drift:lagsep.LagsepWarning")
@pytest.mark.parametrize(
    "make",
    [
        partial(close_tones, 3),
        lambda rng: close_tones(3, rng) + 0.1 * rng.standard_normal((SAMPLES, 3)),
        lambda rng: np.c_[close_tones(2, rng), autoregressions((0.8, 0.0), SAMPLES, rng)],
    ],
    ids=["pure", "noisy", "among others"],
)
def test_close_tones_are_not_taken_for_the_mains(make):
    assert mean_error(make) < 1.6 * mean_error(make, partial(separate, method="sobi"))


def test_the_mains_in_every_source_is_lowered():
    def make(rng):
        return autoregressions((0.8, 0.4, 0.0, -0.4), SAMPLES, rng) + tones([0.39] * 4, rng)

    assert mean_error(make) < 0.25


def test_white_twins_beside_tones_are_flagged():
    for rng in np.random.default_rng(0).spawn(12):
        sources = np.c_[tones([0.1, 0.104], rng), rng.standard_normal((SAMPLES, 2))]
        assert separate(sources @ conditioned(4).T).diagnostics.groups


def test_light_tails_are_tried_while_sources_are_still_fully_mixed():
    # SOBI's start is arbitrary here, and one that hides the tails comes once in tens of runs.
    assert mean_error(lambda rng: rng.uniform(size=(SAMPLES, 4)), runs=60) < 0.015


@pytest.mark.parametrize("degrees", [27, 36, 45])
def test_a_light_tailed_source_is_found_wherever_the_start_mixes_it_with_a_spiky_one(degrees):
    rng = np.random.default_rng(0)
    sources = np.c_[rng.laplace(size=10_000) / 2**0.5, rng.uniform(-1, 1, 10_000) * 3**0.5]
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn = np.array([[cosine, -sine], [sine, cosine]])
    signals = (turn @ sources.T)[:, None].astype(np.float32)
    sample = Sample.of(signals, np.ones((1, 10_000), bool))
    assert minimum_distance_index(solve(sample, Stopping()).rows, turn) < 0.05


def test_a_pair_that_only_its_tails_separate_raises_no_doubt_among_many():
    for rng in np.random.default_rng(0).spawn(4):
        others = autoregressions(np.linspace(-0.9, 0.9, 10), SAMPLES, rng)
        pair = lfilter([1], [1, -0.4], rng.laplace(size=(SAMPLES, 2)), axis=0)
        assert not separate(np.c_[others, pair] @ conditioned(12).T).diagnostics.groups


def test_harmonics_of_one_tone_are_told_apart_by_their_spectra():
    assert mean_error(lambda rng: tones(rng.uniform(0.01, 0.1) * np.arange(1, 4), rng)) < 0.003


def test_sources_that_differ_in_fine_detail_get_longer_frames():
    def make(rng):
        echoes = [simulate.ARMA(ma=[0.0] * lag + [0.6]) for lag in (61, 74, 88)]
        return simulate.mixture(echoes, rng=rng).sources

    assert mean_error(make) < 1.4 * mean_error(make, partial(separate, method="sobi"))


def test_auto_means_sobi_when_its_settings_or_moments_are_given():
    data, _ = mixed()
    assert separate(data).method == "time-frequency"
    assert separate(data, 12).method == "sobi"
    assert separate(data, solver="jacobi").method == "sobi"
    assert separate(lagsep.lagged_moments(data, 12)).method == "sobi"
    with pytest.raises(lagsep.LagsepError, match="needs the samples"):
        separate(lagsep.lagged_moments(data, 12), method="time-frequency")


@pytest.mark.parametrize("precision", [0, -1, "fine", np.nan])
def test_a_bad_precision_is_refused(precision):
    with pytest.raises(lagsep.LagsepError, match="precision must be"):
        separate(mixed()[0], precision=precision)


def test_the_fit_repeats_and_the_transformer_gives_it():
    data = swelling(np.random.default_rng(0)) @ conditioned(4).T
    assert_array_equal(lagsep.TimeFrequency().fit(data).mixing_, separate(data).mixing)
    assert not hasattr(lagsep.TimeFrequency(), "partial_fit")


def test_no_frame_crosses_a_seam():
    data = swelling(np.random.default_rng(0)) @ conditioned(4).T
    segments = np.split(data, [1500, 4100, 4200, 8000])
    offsets = 1e3 * np.random.default_rng(1).standard_normal((5, 4))
    shuffled = [segments[index] + offsets[index] for index in (3, 0, 4, 2, 1)]
    fits = [separate(each, precision=0.005) for each in (segments, shuffled)]
    assert error(fits[0], fits[1].mixing) < 1e-4


@pytest.mark.parametrize("gaps", ["scattered", "long", "epochs"])
def test_gaps_and_short_epochs_cost_no_more_than_they_cost_sobi(gaps):
    def with_gaps(method, data):
        if gaps == "epochs":
            return separate(data.reshape(-1, 40, 4), method=method)
        rows = np.random.default_rng(1).random(SAMPLES) < 0.02
        if gaps == "long":
            rows = np.arange(SAMPLES) % 2000 < 300
        return separate(np.where(rows[:, None], np.nan, data), method=method)

    def make(rng):
        return autoregressions((0.9, 0.5, 0.0, -0.7), SAMPLES, rng.integers(99))

    sobi = mean_error(make, partial(with_gaps, "sobi"), runs=12)
    assert mean_error(make, partial(with_gaps, "auto"), runs=12) < 1.2 * sobi


@pytest.mark.parametrize("shape", [(5, 2), (17, 2), (40, 30)])
def test_too_few_samples_for_refits_give_a_fit_that_is_not_trusted(shape):
    fit = separate(np.random.default_rng(0).laplace(size=shape))
    assert_allclose(fit.unmixing @ fit.mixing, np.eye(shape[1]), atol=1e-8)
    assert fit.diagnostics.groups == [list(range(shape[1]))]


@pytest.fixture
def small_sample(monkeypatch):
    """Make a recording of 100,000 samples count as 12 times too long to hold."""
    monkeypatch.setattr(stretches, "_SAMPLE_VALUES", 4 * 8192)


def long_mixture(seed, samples=100_000):
    rng = np.random.default_rng(seed)
    sources = np.c_[rng.laplace(size=(samples, 2)), autoregressions((0.9, 0.5), samples, seed)]
    return sources / sources.std(axis=0) @ conditioned(4).T


def test_a_long_recording_is_fitted_as_if_it_were_held_whole(request):
    whole = [separate(long_mixture(seed)) for seed in range(4)]
    request.getfixturevalue("small_sample")
    sampled = [separate(long_mixture(seed)) for seed in range(4)]
    errors = [np.mean([error(fit, conditioned(4)) for fit in fits]) for fits in (whole, sampled)]
    assert errors[1] < 1.2 * errors[0]
    claimed = [np.mean([fit.diagnostics.interference for fit in fits]) for fits in (whole, sampled)]
    assert claimed[1] == pytest.approx(claimed[0], rel=0.3)


def test_so_is_one_that_is_hundreds_of_times_as_long_as_the_sample(request):
    def mean_of_two():
        fits = [separate(long_mixture(seed, 3_000_000), keep_glitches=True) for seed in range(2)]
        return np.mean([error(fit, conditioned(4)) for fit in fits])

    whole = mean_of_two()
    request.getfixturevalue("small_sample")
    assert mean_of_two() < 1.2 * whole


@pytest.mark.parametrize("seed", range(8))  # Now and then a descent ends on a stale Hessian.
def test_one_step_from_a_coarse_fit_is_as_good_as_a_fine_one(seed):
    data = long_mixture(seed)[:80_000]
    quick, fine = separate(data), separate(data, precision=0.02)
    assert error(quick, fine.mixing) < 0.4 * error(fine, conditioned(4))
    assert_allclose(quick.diagnostics.by_chance, fine.diagnostics.by_chance, rtol=0.25)


def test_one_step_does_not_end_a_fit_that_was_far_coarser_or_missed_an_event():
    with_event = long_mixture(0, 80_000)
    with_event[40_005:40_008] += [100, -100, 50, 0]
    for data in long_mixture(0, 1_000_000), with_event:
        quick = separate(data, keep_glitches=True)
        fine = separate(data, keep_glitches=True, precision=0.02)
        assert error(quick, fine.mixing) < 0.4 * error(fine, conditioned(4))


def test_tails_too_faint_for_the_coarse_fit_are_tried_again():
    assert mean_error(lambda rng: rng.standard_t(40, (200_000, 2))) < 0.15


def test_a_weak_contrast_is_not_left_to_the_coarse_fit():
    def make(rng):
        return autoregressions((0.5, 0.54, 0.58, -0.3), 90_000, rng)

    assert mean_error(make) < 1.2 * mean_error(make, partial(separate, method="mle"))


@pytest.mark.parametrize(("samples", "gain"), [(100_000, 12), (50_000, 6)])
def test_a_moderate_event_outside_the_sample_does_not_lengthen_the_last_step(
    small_sample, samples, gain
):
    def make(rng):
        uniform = rng.uniform(-1, 1, (samples, 2))
        uniform[samples // 2 + 300 : samples // 2 + 600, 0] *= gain
        return np.c_[uniform, autoregressions((0.9, 0.5), samples, rng)]

    assert mean_error(make, partial(separate, keep_glitches=True), runs=3) < 0.1


def test_a_loud_event_outside_the_sample_is_found(small_sample):
    sources = long_mixture(0) @ np.linalg.inv(conditioned(4)).T
    sources[50_300:50_700, 0] *= 1000
    fit = separate(sources / sources.std(axis=0) @ conditioned(4).T, keep_glitches=True)
    assert error(fit, conditioned(4)) < 0.02


def test_a_long_real_recording_is_fitted_nearly_as_if_it_were_held_whole(shared_data, monkeypatch):
    eeg = np.asarray(lagsep.highpass(lagsep.read(shared_data / "eeglab_data.set"), 1.0))
    wave = np.roll(eeg[:, 30] / eeg[:, 30].std(), 9000)
    data = eeg + np.outer(wave, np.random.default_rng(0).normal(0, eeg.std() / 2, 32))

    def unexplained():
        return 1 - np.max(np.corrcoef(wave, separate(data).sources(data).T)[0, 1:] ** 2)

    whole = unexplained()
    monkeypatch.setattr(stretches, "_SAMPLE_VALUES", data.size // 5)
    assert unexplained() < 1.3 * whole


@pytest.mark.parametrize("samples", [100_000, 300_000])
def test_a_long_recording_that_is_nearly_all_gaps(small_sample, samples):
    data = long_mixture(0, samples)
    data[1500:-1500] = np.nan
    assert error(separate(data), conditioned(4)) < 0.1


@pytest.mark.parametrize("chunk", [7_001, 33_333])
def test_a_long_dask_array_does_not_depend_on_its_chunks(small_sample, chunk):
    data = long_mixture(0)
    data[50_000:50_700] = np.nan
    assert_allclose(
        separate(da.from_array(data, (chunk, 2))).mixing, separate(data).mixing, atol=1e-5
    )


@pytest.mark.parametrize("kind", ["long", "oversampled"])
def test_another_array_library_gives_the_same_fit(small_sample, kind):
    strict = pytest.importorskip("array_api_strict")
    data = long_mixture(0)[:30_000]
    if kind == "oversampled":
        data = resample_poly(data[:1000], 8, 1)
    data[5000:5100] = np.nan
    data[20_300:20_400] *= 100
    moved = strict.asarray(data, device=strict.Device("device1"))
    fits = [separate(each, keep_glitches=True) for each in (moved, data)]
    assert error(fits[0], fits[1].mixing) < 1e-4


@pytest.mark.parametrize("channels", [8, 16])
def test_oversampled_real_eeg_with_noise_is_as_good_as_decimated(shared_data, channels):
    eeg = np.asarray(lagsep.highpass(lagsep.read(shared_data / "eeglab_data.set"), 1.0))
    wave = eeg[20_000:25_000, 0] - eeg[20_000:25_000, 0].mean()
    rng = np.random.default_rng(0)
    slow = eeg[:5000, -channels:] + np.outer(wave, rng.normal(0, 0.2, channels))
    data = resample_poly(slow - slow.mean(axis=0), 20, 1)
    data += 0.1 * data.std() * rng.standard_normal(data.shape)
    decimated = resample_poly(data, 1, 20)

    def unexplained(fit):
        return 1 - np.max(np.corrcoef(wave, fit.sources(decimated).T)[0, 1:] ** 2)

    assert unexplained(separate(data)) < 1.25 * unexplained(separate(decimated))


def test_the_foetus_stands_14_db_over_the_mother(shared_data):
    data = np.loadtxt(shared_data / "foetal_ecg.dat")[:, 1:]

    def beats(signal, shortest):
        upright = signal * np.sign(np.sum(signal**3))
        return find_peaks(upright, height=0.4 * upright.max(), distance=shortest)[0]

    def locked_power(signal, times):
        return np.mean(signal[times[:, None] + np.arange(-10, 10)].mean(axis=0) ** 2)

    mother = beats(data[:, 6] - data[:, 6].mean(), 125)
    ratios = []
    for source in separate(data).sources(data).T:
        foetus = beats(source, 90)
        if len(foetus) == 22 and np.all(np.abs(np.diff(foetus) - 112) < 10):
            ratios.append(locked_power(source, foetus) / locked_power(source, mother))
    assert 10 * np.log10(max(ratios)) > 14


def test_error_bars_from_a_saved_fit_match_the_scatter_of_fits(tmp_path):
    mixing = conditioned(3)
    found, claimed = [], []
    for rng in np.random.default_rng(0).spawn(40):
        sources = np.c_[rng.laplace(size=(3000, 2)) / 2**0.5, autoregressions((0.7,), 3000, rng)]
        data = sources @ mixing.T
        separate(data).save(tmp_path / "fit.npz")
        fit = lagsep.load(tmp_path / "fit.npz")
        order, signs = lagsep.metrics.match_components(fit.unmixing, mixing)
        found.append(fit.mixing[:, order] * signs)
        claimed.append(lagsep.infer(fit, data).standard_errors[:, order])
    assert np.mean(claimed) == pytest.approx(np.std(found, axis=0).mean(), rel=0.2)
