"""Ordinary but awkward arrays give the clean result, or an error that names the cause."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import helmert
from support import COEFFICIENTS, autoregressions, conditioned, error, has_note, mixed

import lagsep
from lagsep import LagsepError, LagsepWarning, separate
from lagsep.fitting import short_segments
from lagsep.fitting.rank import find_rank
from lagsep.recording import as_recording
from lagsep.statistics import Statistics, survey

SOURCES = autoregressions()
DATA, MIXING = mixed()
CLEAN = separate(DATA)
#: About 1.5 times the error on the clean data.
AS_CLEAN = 0.075


def changed(index, value, data=DATA):
    data = data.copy()
    data[index] = value
    return data


def rank_of(data, lags):
    surveyed = survey(as_recording(data), lags)
    statistics = Statistics(surveyed.moments.sums, np.ones(data.shape[-1], bool))
    return find_rank(statistics, surveyed, None)


def test_automatic_lags_stay_within_a_tenth_of_a_short_recording():
    white = np.random.default_rng(0).standard_normal((700, 2))
    echoes = white[100:] + np.column_stack([white[20:-80, 0], -white[10:-90, 1]])
    with warnings.catch_warnings(action="ignore", category=LagsepWarning):
        assert max(separate(echoes, method="sobi").lags) <= 60


def test_a_faint_coloured_source_is_kept_though_it_is_smaller_than_rounding():
    loud = 300 * SOURCES[:, 1:3]
    data = np.rint(np.c_[loud, loud @ [0.3, 0.8] + SOURCES[:, 0] / 3])
    assert rank_of(data, (1,)) == 3


def test_the_clean_data_are_separated():
    assert error(CLEAN, MIXING) < 0.06


@pytest.mark.parametrize("units", [[1e-13, 1e-5, 1e3, 1, 1], [1e-11] * 5, [1e100, 1e-100, 1, 1, 1]])
def test_units_do_not_matter(units):
    fit = separate(DATA * units)
    assert_allclose(np.abs(fit.mixing / np.c_[units]), np.abs(CLEAN.mixing), atol=1e-8)
    assert fit.notes == CLEAN.notes


@pytest.mark.parametrize(
    "data",
    [DATA + 1e9, DATA.astype(np.float32), np.rint(DATA * 32000 / abs(DATA).max()).astype(">i2")],
    ids=["offset", "float32", "int16"],
)
def test_number_formats(data):
    assert error(separate(data), CLEAN.mixing) < 1e-3


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("coefficients", [COEFFICIENTS, (0.85, 0.5, 0.0, -0.4, -0.8)])
def test_an_ill_conditioned_mixture_keeps_its_rank(seed, coefficients):
    sources, mixing = autoregressions(coefficients), conditioned(5, 1e6, seed)
    fit = separate(sources @ mixing.T)
    assert fit.rank == 5
    assert error(fit, mixing) < 1.1 * error(separate(sources), np.eye(5)) + 0.002


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "store",
    [np.float64, np.float32, np.rint, lambda x: np.rint(x / 30), lambda x: np.float32(x + 1e5)],
    ids=["float64", "float32", "integers", "small integers", "float32 with an offset"],
)
def test_average_reference(store, seed):
    mixing = 1000 * conditioned(6, seed=seed)[:, :5]
    mixing -= mixing.mean(axis=0)
    fit = separate(store(SOURCES @ mixing.T))
    assert fit.mixing.shape == (6, 5)
    assert has_note(fit, "rank 5")
    assert error(fit, mixing) < AS_CLEAN
    assert np.all(fit.mixing.max(axis=0) > -fit.mixing.min(axis=0))


@pytest.mark.parametrize("store", [np.float64, np.float32, lambda x: np.rint(500 * x)])
@pytest.mark.parametrize(
    "extra", [[[1, 0, 0, 0, 0]], [[0, 0.5, 0.5, 0, 0]], [[0, 0.5, 0.5, 0, 0], [1, 0, 0, -1, 0]]]
)
def test_dependent_channels(extra, store):
    mixing = np.vstack([MIXING, extra @ MIXING])
    fit = separate(store(SOURCES @ mixing.T))
    assert fit.n_components == 5
    assert has_note(fit, "rank 5")
    assert error(fit, mixing) < AS_CLEAN


@pytest.mark.parametrize("size", [2, 3, 7])
def test_a_weak_white_source_is_not_taken_for_rounding(size):
    sources = autoregressions((0.0,) * size, 2000)
    for seed in range(500):
        mixing = conditioned(size, 10 ** (1 + seed / 125), seed)
        assert rank_of(sources @ mixing.T, (1, 2)) == size


@pytest.mark.parametrize("shape", [(5000, 5), (100, 50, 5)])
def test_a_weak_source_that_is_white_at_the_one_lag_is_not_taken_for_rounding(shape):
    for seed in range(30):
        data = autoregressions(seed=seed) @ conditioned(5, 1e6, seed).T + 10
        assert rank_of(data.reshape(shape), (1,)) == 5


def test_an_offset_too_large_for_float32_hides_no_white_source():
    data = autoregressions((0.0,) * 3) @ conditioned(3, 1e3).T + 1e9
    assert rank_of(data, (1, 2)) == 3


def test_an_interpolated_channel_in_float32_adds_no_component():
    data = np.c_[DATA, DATA @ [0.31, 0.12, 0.47, -0.08, 0.18]] + 20
    assert separate(data.astype(np.float32)).n_components == 5


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("rounded_first", [False, True])
@pytest.mark.parametrize("store", [np.int16, np.float64, lambda x: 0.0305 * x - 7])
def test_an_interpolated_channel_in_whole_steps_adds_no_component(store, rounded_first, seed):
    data = 200 * mixed(seed=seed)[0]
    data = np.rint(data) if rounded_first else data
    weights = np.random.default_rng(seed).uniform(-0.2, 0.6, 5)
    assert separate(store(np.rint(np.c_[data, data @ weights]))).n_components == 5


def test_a_reader_gives_the_step_that_a_filter_hides(tmp_path):
    data = np.rint(200 * np.c_[DATA, DATA @ [0.31, 0.12, 0.47, -0.08, 0.18]])
    np.save(tmp_path / "data.npy", data.astype(np.int16))
    recording = lagsep.highpass(lagsep.read(tmp_path / "data.npy"), 1, sampling_rate=500)
    assert separate(recording).n_components == 5


def test_a_white_source_a_few_steps_in_size_is_kept():
    sources = autoregressions((0.85, 0.5, -0.4, 0.0)) * [300, 300, 300, 2]
    assert separate(np.rint(sources @ conditioned(4).T)).n_components == 4


def test_a_copied_channel_with_a_trace_of_noise_of_its_own_adds_no_component():
    noise = 1e-5 * np.random.default_rng(1).standard_normal(len(DATA))
    assert rank_of(np.c_[DATA, DATA[:, 0] + noise], (1, 2)) == 5


def test_a_white_source_as_small_as_rounding_is_kept_if_another_is_hardly_larger():
    sources = autoregressions((0.5, 0.0, 0.0)) * [300, 0.6, 0.3]
    assert rank_of(np.rint(sources @ helmert(3, full=True)), (1, 2)) == 3


def test_the_few_levels_of_mixed_pulse_trains_are_no_steps_of_rounding():
    pulses = np.random.default_rng(0).random((5000, 3)) < 0.1
    assert rank_of(pulses * [1, 0.7, 0.005] @ conditioned(3).T, (1, 2)) == 3


def test_whole_steps_are_seen_through_the_errors_of_earlier_arithmetic():
    data = np.rint(200 * np.c_[DATA, DATA @ [0.31, 0.12, 0.47, -0.08, 0.18]])
    reference = 1000 * np.random.default_rng(1).standard_normal((len(data), 1))
    assert rank_of(data - reference + reference, (1, 2)) == 5


def test_an_average_reference_is_seen_through_gains_that_were_held_in_float32():
    data = SOURCES @ conditioned(6)[:5]
    data -= data.mean(axis=1, keepdims=True)
    residue = 5e-8 * autoregressions((0.9,), seed=1)
    gains = 1 + 2e-7 * np.array([1, -1, 1, -1, 1, -1])
    assert rank_of(data * gains + residue, (1, 2)) == 5


@pytest.mark.parametrize("value", [0.0, 0.1, 1e9 / 3, np.nan])
def test_a_constant_or_absent_channel_is_named_and_untouched(value):
    data = np.insert(DATA, 2, value, axis=1)
    fit = separate(data)
    assert has_note(fit, "Left out", "ch2")
    assert_allclose(fit.mixing, np.insert(CLEAN.mixing, 2, 0, axis=0), atol=1e-9)
    assert_allclose(fit.sources(data), CLEAN.sources(DATA), atol=1e-8)
    assert_array_equal(fit.remove(data, [0, 1])[:, 2], data[:, 2])


def test_a_channel_that_is_often_missing_is_left_out():
    patchy = np.where(np.random.default_rng(0).random(len(DATA)) < 0.5, np.nan, DATA[:, 0] + 1)
    fit = separate(np.c_[DATA, patchy])
    assert has_note(fit, "often missing", "ch5")
    assert fit.n_samples == len(DATA)


@pytest.mark.parametrize(
    "gaps",
    [(17, 3), slice(1000, 1200), np.random.default_rng(1).random(DATA.shape) < 0.01],
    ids=["one", "stretch", "scattered"],
)
def test_gaps_are_skipped_and_counted(gaps):
    data = changed(gaps, np.nan)
    missing = np.isnan(data).any(axis=1)
    fit = separate(data)
    assert error(fit, MIXING) < AS_CLEAN
    assert has_note(fit, f"Skipped {missing.sum()} sample")
    assert_array_equal(np.isnan(fit.sources(data)), np.tile(missing, (5, 1)).T)
    assert_array_equal(fit.remove(data, []), data)
    assert_array_equal(separate(np.ma.masked_invalid(data)).mixing, fit.mixing)


def test_segments_may_be_empty_or_come_in_an_array_of_objects():
    segments = np.array([DATA[:0], DATA], object)
    assert_array_equal(separate(segments).mixing, CLEAN.mixing)
    assert [part.shape for part in CLEAN.remove(segments, np.array(1))] == [(0, 5), (5000, 5)]


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
def test_every_other_row_missing_makes_no_misfit():
    assert separate(changed(slice(None, None, 2), np.nan), [2, 4]).diagnostics.misfit < 0.08


def test_an_epoch_of_nan():
    fit = separate(changed(3, np.nan, DATA.reshape(10, 500, 5)))
    assert fit.n_samples == 4500
    assert error(fit, MIXING) < AS_CLEAN


@pytest.mark.parametrize("action", [separate, CLEAN.sources, lambda x: CLEAN.remove(x, 0)])
def test_an_infinite_value_is_located(action):
    with pytest.raises(LagsepError, match="ch3 is infinite at sample 1234"):
        action(changed((1234, 3), -np.inf))


@pytest.mark.parametrize(
    "glitches",
    [
        {70: 100},
        {70: -1e4},
        {0: 1e30, 4999: 100},
        {10: 100, 11: -90, 900: 110, 2000: 100, 3000: 95},
        {row * row: 100 * row for row in range(1, 40)},
    ],
)
def test_glitches_become_gaps(glitches):
    data = changed((list(glitches), 1), np.array(list(glitches.values())) * DATA[:, 1].std())
    fit = separate(data)
    assert fit.glitches == list(glitches)
    assert has_note(fit, "glitch", f"sample {min(glitches)} of ch1")
    assert error(fit, CLEAN.mixing) < 0.01
    assert not has_note(fit, "Skipped")


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
def test_glitches_can_be_kept():
    fit = separate(changed((70, 1), 100.0), keep_glitches=True)
    assert (fit.glitches, fit.n_samples) == ([], len(DATA))


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize(("samples", "size"), [(200, 100), (1000, 25)])
def test_a_glitch_in_a_short_recording_with_a_gap(samples, size):
    data = changed(([9, 70], 1), [np.nan, size * DATA[:, 1].std()])[:samples]
    assert separate(data).glitches == [70]


def test_spikes_that_reach_several_channels_are_kept():
    rng, mixing = np.random.default_rng(0), np.array([[1, 0.6], [-0.8, 1]])
    spikes = (rng.random((5000, 2)) < 0.005) * rng.choice([-1, 1], (5000, 2))
    fit = separate((spikes + 1e-3 * SOURCES[:, :2]) @ mixing.T, method="jade")
    assert (fit.glitches, error(fit, mixing) < AS_CLEAN) == ([], True)
    assert separate(spikes @ mixing.T, method="jade").glitches == []


def test_a_glitch_in_a_long_recording():
    data, _ = mixed(samples=100_000)
    assert separate(changed((5, 0), 100 * data[:, 0].std(), data)).glitches == [5]


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize(("period", "width"), [(200, 0.1), (200, 1.0), (400, 2.0), (5000, 10.0)])
def test_heartbeats_and_blinks_are_not_glitches(period, width):
    pulses = 200 * np.exp(-(((np.arange(len(DATA)) % period - 100) / width) ** 2) / 2)
    assert separate(DATA + np.outer(pulses, [1, 0.5, 0, 0, 0.1])).glitches == []


@pytest.mark.parametrize("frequency", [0.05, 0.1, 0.22])
def test_the_means_of_a_tone_are_predicted_from_mean_products_that_no_process_has(frequency):
    products = np.cos(frequency * np.arange(5)) * [[1, 1.02, 1.02, 1.02, 1.02]]
    found = short_segments._variance_of_mean(short_segments._positive(products), 40)
    assert_allclose(found, abs(np.exp(1j * frequency * np.arange(40)).mean()) ** 2, rtol=0.02)


def test_short_epochs_with_their_own_offsets_leave_no_bias():
    ratios = []
    for seed in range(8):
        data, mixing = mixed(seed=seed)
        offsets = 50 * np.random.default_rng(seed).standard_normal((100, 1, 5))
        fit = separate(data.reshape(100, 50, 5) + offsets)
        assert error(fit, mixing) < 0.12
        ratios.append(np.abs(np.linalg.inv(mixing) @ fit.mixing).max(axis=1))
    assert_allclose(np.mean(ratios, axis=0), 1, atol=0.025)


def test_epochs_that_were_centred_keep_unit_variance():
    epochs = DATA.reshape(100, 50, 5)
    epochs = epochs - epochs.mean(axis=1, keepdims=True)
    assert_allclose(separate(epochs).sources(epochs).var(axis=(0, 1)), 1)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA.T, {}, r"shape \(5, 5000\).*\(samples, channels\)"),
        (DATA[:4], {}, r"shape \(4, 5\)"),
        (DATA[:0], {}, r"shape \(0, 5\)"),
        (DATA, {"lags": [1, 5000]}, "Lag 5000 is too long"),
        (DATA.reshape(100, 50, 5), {"lags": 50}, "Lag 50 is too long"),
        (changed(slice(None, None, 2), np.nan), {"lags": 2}, "Lag 1 cannot be used"),
        (DATA * np.nan, {}, "Only 0 samples"),
        (np.ones((100, 2)), {}, "Every channel is constant"),
        (DATA * [1, 1e200, 1, 1, 1], {}, "ch1 is too large"),
        (DATA * [1, 1, 1, 1, 1e-200], {}, "ch4 is too small"),
        (DATA + 0j, {}, "real numbers"),
        ([["a", "b"]] * 9, {}, "real numbers"),
        ("eeg.edf", {}, "lagsep.read"),
        ([DATA, DATA[:, :4]], {}, "5 channels in segment 0 but 4 in segment 1"),
        (np.c_[DATA, DATA[:, 0]], {"n_components": 6}, "the rank is 5"),
        (DATA, {"n_components": 0}, "positive whole number"),
        (DATA, {"method": "ica"}, "Unknown method 'ica'"),
        (DATA, {"solver": "newton"}, "Unknown solver 'newton'"),
        (DATA, {"method": "amuse", "solver": "jacobi"}, "no option 'solver'"),
        (DATA, {"sampling_rate": "fast"}, "must be a positive number"),
        ({"a": DATA}, {}, "not dict"),
        (DATA, {"tol": 0}, "tol must be"),
        (np.broadcast_to(0.0, (10**7, 3000)), {}, "limit is 2,048 channels"),
        (np.broadcast_to(0.0, (10**7, 1000)), {"lags": 5000}, "GiB.*fewer"),
    ],
)
def test_input_with_no_answer(data, options, message):
    with pytest.raises(LagsepError, match=message):
        separate(data, **options)


def test_epochs_with_swapped_axes_get_a_warning():
    with pytest.warns(LagsepWarning) as caught:
        separate(DATA.reshape(100, 50, 5).swapaxes(1, 2))
    assert any("swap the last two axes" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("data", [DATA[:, 0], DATA[:, :1]])
def test_one_channel_is_standardised(data):
    fit = separate(data)
    assert has_note(fit, "only one channel")
    assert_allclose(fit.sources(data)[:, 0], (DATA[:, 0] - DATA[:, 0].mean()) / DATA[:, 0].std())
    assert "1 component from 1 channel" in fit.summary()


@pytest.mark.parametrize("frequency", [0.004, 0.03, 0.25])
def test_a_pure_sine(frequency):
    sine = 2**0.5 * np.sin(2 * np.pi * frequency * np.arange(len(DATA)))
    assert error(separate(changed((slice(None), 0), sine, SOURCES) @ MIXING.T), MIXING) < AS_CLEAN


@pytest.mark.parametrize("seed", range(5))
def test_a_random_walk_is_separated_with_a_warning(seed):
    walk = np.random.default_rng(seed + 1).standard_normal(len(DATA)).cumsum()
    with pytest.warns(LagsepWarning, match="Component 0 drifts.*error bars are not justified"):
        fit = separate(changed((slice(None), 0), walk / walk.std(), SOURCES) @ MIXING.T)
    assert error(fit, MIXING) < AS_CLEAN


def test_the_iteration_limit_gives_one_warning():
    with pytest.warns(LagsepWarning, match=r"reached a tolerance of \d") as caught:
        fit = separate(DATA, max_iter=1)
    assert (len(caught), fit.converged, fit.n_iter) == (1, False, 1)
    assert caught[0].filename == __file__


def test_errors_are_value_errors():
    assert issubclass(lagsep.LagsepError, ValueError)
