"""Cleaning changes only what it was asked to remove."""

import warnings
from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import COEFFICIENTS, autoregressions, conditioned, mixed

import lagsep
from lagsep import LagsepError, separate
from lagsep.cleaning.survey import Survey
from lagsep.cleaning.weights import Weights
from lagsep.recording import as_recording, locate

DATA, MIXING = mixed()
FIT = separate(DATA, 10)
CLEANED = DATA - FIT.sources(DATA)[:, :1] @ FIT.mixing[:, :1].T
OTHER = autoregressions(seed=1) @ MIXING.T
OFFSETS = np.array([1e4, -300.0, 7.0, 0.0, 2e3])
NAMES = ["Fp1", "Fp2", "Cz", "Pz", "Oz"]

RATE = 100
TIMES = np.arange(12_000) / RATE
BLINKS = 20 * np.exp(-((TIMES % 4.7 - 2) ** 2) / (2 * 0.08**2))
BLINK_MAP = np.array([1.0, 0.9, 0.4, 0.2, 0.1, 0.05])
BRAIN = autoregressions(COEFFICIENTS, len(TIMES)) @ conditioned(6)[:5]
EEG = BRAIN + np.outer(BLINKS - BLINKS.mean(), BLINK_MAP)
#: Within its reach of an end, a filter has to guess how drift goes on.
INNER = slice(3 * RATE, -3 * RATE)
DRIFTS = {
    "ramp": np.linspace(-2000, 2000, len(TIMES)),
    "wave": 100 * np.sin(2 * np.pi * 0.3 * TIMES),
}


def with_column(data, column, values):
    data = data.copy()
    data[:, column] = values
    return data


def without_blinks(fitted, data):
    fit = separate(fitted, 10)
    return fit.remove(data, [np.argmax(fit.mixing[0] ** 2)])


def test_each_segment_keeps_its_means():
    halves = [DATA[:2000], DATA[2000:] + OFFSETS]
    joined = separate(halves, 10).stream_remove(as_recording(halves), [0]).load()
    expected = np.vstack([FIT.remove(half, [0]) for half in halves])
    assert_allclose(joined, expected, atol=0.05)
    for before, after in zip(halves, np.split(joined, [2000]), strict=True):
        assert_allclose(after.mean(axis=0), before.mean(axis=0), atol=1e-9)
    assert_allclose(FIT.remove(DATA + OFFSETS, [0]), CLEANED + OFFSETS, atol=1e-9)


def test_epochs_keep_their_means_however_they_are_stored(monkeypatch):
    epochs = DATA.reshape(100, 50, 5) + np.random.default_rng(0).normal(0, 100, (100, 1, 5))
    centred = epochs - epochs.mean(axis=1, keepdims=True)
    expected = epochs - centred @ FIT.unmixing[:1].T @ FIT.mixing[:, :1].T
    assert_allclose(FIT.remove(da.from_array(epochs, (7, 50, 5)), 0).compute(), expected, atol=1e-9)
    monkeypatch.setattr("lagsep.recording.base.BLOCK_VALUES", 5 * 37)
    assert_allclose(FIT.remove(epochs, 0), expected, atol=1e-9)


def test_a_stretch_between_segments_does_not_shift_them():
    data = DATA.copy()
    data[1000:1100] += OFFSETS
    marked = replace(as_recording(data), segments=np.array([[0, 1000], [1100, 5000]]))
    expected = FIT.remove(np.split(data, [1000, 1100]), 0)
    assert_allclose(FIT.remove(marked, 0), np.vstack(expected), atol=1e-9)


@pytest.mark.parametrize("drift", DRIFTS.values(), ids=DRIFTS)
@pytest.mark.parametrize("channel", [0, 3])
@pytest.mark.parametrize("filtered", ["by lagsep", "beforehand"])
def test_drift_stays_in_its_channel_and_blinks_go_whole(drift, channel, filtered):
    drifts = np.outer(drift, np.arange(6) == channel)
    fitted = lagsep.highpass(EEG + drifts, 1, sampling_rate=RATE)
    if filtered == "beforehand":
        fitted = as_recording(np.asarray(fitted), RATE)
    error = without_blinks(fitted, EEG + drifts) - drifts - BRAIN
    assert error.std(axis=0).max() < 0.02 * drift.std()
    assert error[INNER].std(axis=0).max() < 0.2 * BLINKS.std()
    # Cleaning the fast band alone would leave a third of each blink.
    assert abs(error[BLINKS > 19, 0].mean()) < 0.05 * 20


@pytest.mark.parametrize("filtered", ["by lagsep", "beforehand"])
def test_drift_of_every_channel_is_left_alone(filtered):
    drifts = 300 * np.sin(2 * np.pi * np.outer(TIMES, np.linspace(0.05, 0.3, 6)))
    fitted = lagsep.highpass(EEG + drifts, 1, sampling_rate=RATE)
    if filtered == "beforehand":
        fitted = as_recording(np.asarray(fitted), RATE)
    error = without_blinks(fitted, EEG + drifts) - drifts - BRAIN
    # The slow part of the blinks cannot be told from it, and stays too.
    slow = BLINKS - np.asarray(lagsep.highpass(BLINKS, 1, sampling_rate=RATE))[:, 0]
    assert (error - np.outer(slow, BLINK_MAP))[INNER].std(axis=0).max() < 0.2 * BLINKS.std()


@pytest.mark.parametrize("cutoff", [None, 1])
def test_the_channels_that_are_present_are_cleaned(cutoff):
    missing = np.random.default_rng(0).random(EEG.shape) < 0.01
    missing[2000:4000, 1] = missing[5000] = True
    fitted = lagsep.highpass(EEG, cutoff, sampling_rate=RATE) if cutoff else EEG
    cleaned = without_blinks(fitted, np.where(missing, np.nan, EEG + 1e3))
    assert_array_equal(np.isnan(cleaned), missing)
    error = (cleaned - 1e3 - BRAIN)[:, 0]
    assert abs(np.nanmean(error[missing[:, 1] & (BLINKS > 15)])) < 0.05 * 20
    assert np.nanstd(error[2000:4000]) < 0.3 * BLINKS.std()


def test_a_missing_channel_that_the_others_determine_costs_nothing():
    data = np.column_stack([DATA, -DATA.sum(axis=1)])
    fit = separate(data, 10)
    cleaned = fit.remove(with_column(data, 2, np.nan), [0, 1])
    assert_allclose(cleaned, with_column(fit.remove(data, [0, 1]), 2, np.nan), atol=1e-6)


@pytest.mark.parametrize("value", [1e6, -9999.0])
@pytest.mark.parametrize("cutoff", [None, 1])
@pytest.mark.parametrize("fitted_with_it", [True, False])
def test_a_glitch_stays_in_its_channel(value, cutoff, fitted_with_it):
    spiked, rows = EEG.copy(), [670, 3000, 3001, 3002]
    spiked[rows, 2] = value
    fitted = spiked if fitted_with_it else EEG
    fitted = lagsep.highpass(fitted, cutoff, sampling_rate=RATE) if cutoff else fitted
    cleaned = without_blinks(fitted, spiked)
    assert_array_equal(cleaned[rows, 2], value)
    error = np.where(spiked == value, 0, cleaned - BRAIN)
    assert np.abs(error[rows]).max() < 2
    assert error.std(axis=0).max() < 0.2 * BLINKS.std()


def test_glitches_that_the_fit_kept_can_be_removed():
    spiked = np.column_stack([DATA, DATA @ [0.3, 0.1, -0.4, 0.2, 0.5]])
    spiked[[100, 2000], 5] += 500
    fit = separate(spiked, 10, keep_glitches=True)
    assert np.abs(fit.remove(spiked, [np.argmax(fit.mixing[5] ** 2)])).max() < 10


@pytest.mark.parametrize("cutoff", [None, 1])
def test_a_unit_that_all_channels_share_does_not_matter(cutoff):
    data = EEG + np.outer(DRIFTS["ramp"], np.arange(6) == 3) if cutoff else EEG
    fitted = lagsep.highpass(data, cutoff, sampling_rate=RATE) if cutoff else data
    assert_allclose(
        1e6 * without_blinks(fitted, 1e-6 * data), without_blinks(fitted, data), atol=1e-3
    )


@pytest.mark.parametrize("factor", [1e-3, 0.1, 10, 1e6])
@pytest.mark.parametrize("channel", range(5))
def test_one_channel_in_another_unit_is_named(factor, channel):
    fit = separate(pd.DataFrame(DATA, columns=NAMES), 10)
    data = pd.DataFrame(with_column(OTHER, channel, factor * OTHER[:, channel]), columns=NAMES)
    with pytest.raises(LagsepError, match=f"other channels, {NAMES[channel]} is [^ ]+ times as"):
        fit.remove(data, 0)


def test_a_channel_that_has_turned_noisy_is_named_if_its_noise_would_spread():
    data = DATA @ conditioned(5, 300).T
    noise = 3 * data[:, 2].std() * np.random.default_rng(0).standard_normal(len(data))
    fit = separate(pd.DataFrame(data, columns=NAMES), 10)
    with pytest.raises(LagsepError, match=r"Cz is 3\.. times"):
        fit.remove(pd.DataFrame(with_column(data, 2, data[:, 2] + noise), columns=NAMES), 0)


@pytest.mark.parametrize(
    ("condition", "size"), [(1, 2), (2, 2), (1, 5), (2, 5), (100, 5), (2, 16), (100, 16)]
)
def test_unnamed_channels_in_another_order_are_refused(condition, size):
    coefficients, mixing = np.linspace(0.9, -0.9, size), conditioned(size, condition, seed=3)
    fitted, other = (autoregressions(coefficients, seed=seed) @ mixing.T for seed in (0, 1))
    fit, rng = separate(fitted, 10), np.random.default_rng(0)
    assert fit.remove(other, 0).shape == other.shape
    swap = np.r_[1, 0, 2:size]
    for order in [swap, np.arange(size)[::-1], *(rng.permutation(size) for _ in range(3))]:
        if (order != np.arange(size)).any():
            with pytest.raises(LagsepError, match="another order"):
                fit.remove(other[:, order], 0)


@pytest.mark.parametrize("cutoff", [None, 1])
@pytest.mark.parametrize("value", [0.0, 0.1, np.nan])
def test_a_dead_channel_gains_no_signal(cutoff, value):
    fitted = lagsep.highpass(EEG, cutoff, sampling_rate=RATE) if cutoff else EEG
    parts = as_recording([EEG, with_column(EEG, 1, value)])
    alive, dead = np.split(without_blinks(fitted, parts), 2)
    assert_array_equal(dead[:, 1], value)
    assert (alive - BRAIN).std(axis=0).max() < 0.2 * BLINKS.std()
    assert abs((dead - BRAIN)[BLINKS > 19, 0].mean()) < 0.1 * 20


@pytest.mark.parametrize("fitted_with_it", [False, True])
def test_a_channel_that_dies_halfway_gains_no_signal(fitted_with_it):
    data = EEG.copy()
    data[6000:, 1] = data[5999, 1]
    fit = separate(data if fitted_with_it else EEG, 10)
    blink = np.argmax(fit.mixing[0] ** 2)
    cleaned = fit.remove(data, blink)
    assert_array_equal(cleaned[6000:, 1], data[6000:, 1])
    assert_allclose(fit.remove(da.from_array(data, (1510, 6)), blink).compute(), cleaned, atol=1e-9)
    assert abs((cleaned - BRAIN)[BLINKS > 19, 0].mean()) < 0.15 * 20


def test_a_channel_whose_source_pauses_is_not_dead():
    sources = autoregressions([0.85, -0.3])
    sources[2500:, 0] = 0
    data = sources @ [[1, 1], [0, 1]]
    fit = separate(data, 10)
    expected = data - fit.sources(data)[:, :1] @ fit.mixing[:, :1].T
    assert_allclose(fit.remove(data, 0), expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize(("size", "n_components"), [(6, 1), (6, 2), (20, 3), (130, 4), (130, None)])
@pytest.mark.parametrize("given", ["samples", "moments"])
def test_another_order_is_refused_at_any_size_and_count(size, n_components, given):
    mixing = conditioned(size, 30, seed=3)
    mixing /= np.linalg.norm(mixing, axis=1, keepdims=True)
    coefficients = np.linspace(0.9, -0.9, size)
    fitted, other = (autoregressions(coefficients, seed=seed) @ mixing.T for seed in (0, 1))
    if given == "moments":
        fitted = lagsep.lagged_moments(fitted, 2)
    fit = separate(fitted, 2, n_components=n_components, max_iter=5)
    assert fit.remove(other, 0).shape == other.shape
    swap = np.arange(size)
    ends = [fit.mixing[:, 0].argmin(), fit.mixing[:, 0].argmax()]
    swap[ends] = ends[::-1]
    for order in [swap, np.roll(np.arange(size), 1), np.random.default_rng(0).permutation(size)]:
        with pytest.raises(LagsepError, match="another order"):
            fit.remove(other[:, order], 0)


def test_channels_that_differ_only_at_longer_lags_are_told_apart():
    fitted, other = (lagsep.simulate.mixture("ar4", 5000, np.eye(3), rng=n).data for n in (0, 1))
    fit = separate(fitted, 10)
    assert fit.remove(other, [0, 1]).shape == other.shape
    with pytest.raises(LagsepError, match="ch1 and ch2 seem"):
        fit.remove(other[:, [0, 2, 1]], np.argmax(fit.mixing[1] ** 2))


def test_sources_that_take_turns_at_being_loud_are_no_swap():
    mixing = np.array([[1, 0.5], [0.2, 1]])
    loud = np.array([3.0, 1.0])
    fit = separate(autoregressions([0.6, 0.3]) * loud @ mixing.T, 10)
    other = autoregressions([0.6, 0.3], seed=1) * loud[::-1] @ mixing.T
    assert fit.remove(other, 0).shape == other.shape
    with pytest.raises(LagsepError, match="another order"):
        fit.remove(other[:, ::-1], 0)


def test_a_swap_is_found_beside_sources_that_only_seem_swapped():
    mixing = np.array([[1, 0.25, 0, 0], [-0.25, 1, 0, 0], [0, 0, 1, 0.2], [0, 0, 0, 1]])
    loud = np.array([3.0, 1, 1, 1])
    coefficients = [0.7, 0.5, 0.2, -0.1]
    fit = separate(autoregressions(coefficients) * loud @ mixing.T, 10)
    other = autoregressions(coefficients, seed=1) * loud[[1, 0, 2, 3]] @ mixing.T
    with pytest.raises(LagsepError, match="channels ch2 and ch3 seem"):
        fit.remove(other[:, [0, 1, 3, 2]], [0, 1, 2])


def test_rounding_in_the_average_reference_hides_no_swap():
    fitted, other = (data - data.mean(axis=1, keepdims=True) for data in (DATA, OTHER))
    with pytest.raises(LagsepError, match="another order"):
        separate(fitted, 10, n_components=2).remove(other.round(2)[:, [1, 0, 2, 3, 4]], 0)


def test_a_swap_that_changes_nothing_passes_without_a_word():
    twins = np.column_stack([DATA, DATA[:, 0]])
    other = np.column_stack([OTHER, OTHER[:, 0]])
    assert_allclose(separate(twins, 10).remove(other, 0)[:, :5], FIT.remove(OTHER, 0), atol=1e-6)


@pytest.mark.parametrize("length", [1, 3, 30])
def test_a_piece_too_short_to_show_its_order_never_passes_in_silence(length):
    with warnings.catch_warnings(action="error"), pytest.raises(Exception, match="order"):
        FIT.remove([OTHER[: length + 1, ::-1]], 0)


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize("name", ["foetal_ecg.dat", "bci2000_64ch.edf", "openbci_multi_annot.bdf"])
def test_real_channels_in_another_order_are_refused(shared_data, name):
    first, second = np.array_split(np.asarray(lagsep.read(shared_data / name)), 2)
    fit = separate(first, 12, n_components=2)
    rng = np.random.default_rng(0)
    for _ in range(5):
        with pytest.raises(LagsepError, match="another order"):
            fit.remove(second[:, rng.permutation(second.shape[1])], 0)


@pytest.mark.parametrize("size", [5, 12])
def test_a_swap_is_found_among_channels_of_one_size(size):
    coefficients, mixing = np.linspace(0.9, -0.9, size), conditioned(size, 30, seed=3)
    mixing /= np.linalg.norm(mixing, axis=1, keepdims=True)
    fitted, other = (autoregressions(coefficients, seed=seed) @ mixing.T for seed in (0, 1))
    fit, rng = separate(fitted, 10), np.random.default_rng(0)
    with pytest.raises(LagsepError, match="ch0 and ch1 seem to be in another order"):
        fit.remove(other[:, np.r_[1, 0, 2:size]], 0)
    for order in (rng.permutation(size) for _ in range(10 if size == 5 else 0)):
        with pytest.raises(LagsepError, match="another order"):
            fit.remove(other[:, order], 0)


@pytest.mark.filterwarnings("ignore:The data cannot confirm")
@pytest.mark.parametrize("length", [3, 30, 110, 400])
@pytest.mark.parametrize(("size", "n_components"), [(2, 2), (3, 3), (5, 2)])
def test_short_pieces_of_slow_data_are_never_refused(length, size, n_components):
    coefficients = np.linspace(0.98, 0.8, size)
    data = autoregressions(coefficients, 20_000) @ conditioned(size, 1.5).T
    fit = separate(data, 10, n_components=n_components)
    pieces = list(data[: 40 * length].reshape(40, length, size))
    for before, after in zip(pieces, fit.remove(pieces, 0), strict=True):
        assert_allclose(after.mean(axis=0), before.mean(axis=0), atol=1e-9)


def test_mild_drift_that_the_weights_would_magnify_does_not_spread():
    mixing = conditioned(5, 300)
    data = autoregressions(samples=len(TIMES)) @ mixing.T
    drift = np.outer(np.linspace(-1, 1, len(TIMES)), data.std(axis=0) * (np.arange(5) == 2))
    fit = separate(data, 10)
    assert (fit.remove(data + drift, 0).std(axis=0) < (data + drift).std(axis=0)).all()


@pytest.mark.parametrize(
    "data",
    [DATA - DATA.mean(axis=0), DATA - DATA.mean(axis=0) + 5, DATA + 1e9],
    ids=["centred", "equal means", "large offset"],
)
def test_data_of_the_fits_length_and_means_are_checked_too(data):
    with pytest.raises(LagsepError, match="another order"):
        separate(data, 10).remove(data[:, ::-1], 0)


def test_names_match_whatever_their_case():
    fit = separate(pd.DataFrame(DATA, columns=NAMES), 10)
    shouted = pd.DataFrame(DATA, columns=["FP1", "FP2", "Cz..", "PZ", "oz"]).iloc[:, ::-1]
    assert_allclose(fit.remove(shouted, 0).to_numpy()[:, ::-1], CLEANED, atol=1e-9)
    assert locate(["a", "A"], ["A", "b", "a"]) == [2, 0]
    with pytest.raises(LagsepError, match="no channel 'A'"):
        locate(["a", "A"], ["a", "b"])
    with pytest.raises(LagsepError, match="Several channels are called 'Fp1'"):
        locate(["Fp1"], ["FP1", "fp1"])


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize("name", ["foetal_ecg.dat", "bci2000_64ch.edf", "oset_26ch.mat"])
@pytest.mark.parametrize("n_components", [None, 3])
def test_another_stretch_of_a_real_recording_is_not_refused(shared_data, name, n_components):
    first, second = np.array_split(np.asarray(lagsep.read(shared_data / name)), 2)
    fit = separate(first, 12, n_components=n_components)
    for component in range(3):
        assert (fit.remove(second, component).var(axis=0) < 2 * second.var(axis=0)).all()


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize("n_components", [2, 3, 6])
def test_no_order_that_suits_a_few_sources_by_chance_is_believed(shared_data, n_components):
    # This recording's drift makes each stretch unlike the others.
    stretches = np.array_split(np.asarray(lagsep.read(shared_data / "openbci_multi_annot.bdf")), 6)
    refusals = []
    for fitted in stretches:
        fit = separate(fitted, 12, n_components=n_components)
        try:
            fit.remove(stretches[2], 0)
        except LagsepError as error:
            refusals.append(str(error))
    assert not [refusal for refusal in refusals if "another order" in refusal]


def test_a_channel_that_seldom_moves_is_not_taken_for_dead():
    seldom = np.zeros(len(DATA))
    seldom[1:-1:50] = 20
    data = np.column_stack([DATA + np.outer(seldom, MIXING[0]), seldom])
    fit = separate(data, 10, keep_glitches=True)
    expected = data - fit.sources(data)[:, :1] @ fit.mixing[:, :1].T
    assert_allclose(fit.remove(data, 0), expected, atol=1e-9)


def test_a_missing_channel_is_predicted_from_its_exact_copy():
    weights = Weights(unmixing=np.array([[0.5, 0.5]]), covariance=np.ones((2, 2)))
    assert_allclose(weights.sources(np.array([[3.0, np.nan]])), 3.0)


@pytest.mark.parametrize(
    ("fitted", "cleaned", "is_checked"),
    [
        (DATA + 1, np.float32(DATA + 1), False),
        (DATA + OFFSETS + 1e10, np.nextafter(DATA + OFFSETS + 1e10, np.inf), False),
        (DATA + 1, OTHER + 1, True),
    ],
    ids=["in float32", "rounded at a large offset", "another stretch"],
)
def test_the_data_of_the_fit_are_known_by_their_means_and_spared_the_checks(
    fitted, cleaned, is_checked, monkeypatch
):
    checked = []
    monkeypatch.setattr("lagsep.cleaning.checks.check_sizes", lambda *_: checked.append(True))
    separate(fitted, 10).remove(cleaned, [0])
    assert bool(checked) == is_checked


def changing():
    """Sources that trade their loudness just where a fit takes its variogram."""
    sources = autoregressions([0.8, 0.6], 40_000)
    inside = np.arange(40_000) % 12_992 < 1024
    return (sources * np.where(inside[:, None], [3, 1], [1, 3])) @ [[1, 0.05], [0.05, 1]]


def rare_events():
    """A channel whose events all fall between the rows of the excerpt."""
    data = 0.01 * autoregressions([0.8, 0.6, 0.1], 40_000)
    data[3::160, 0] += 10
    return data


@pytest.mark.filterwarnings("ignore:.*components:lagsep.LagsepWarning")
@pytest.mark.parametrize("make", [changing, rare_events])
@pytest.mark.parametrize("form", ["centred", "with a gap", "filtered", "a list", "with zeros"])
def test_the_data_of_the_fit_are_never_refused(make, form):
    data = make()
    data -= data.mean(axis=0)
    if form in ("with a gap", "with zeros"):
        data[[0, 5000]] = np.nan
    given = np.split(data, 2) if form == "a list" else data
    fitted = lagsep.highpass(given, 1, sampling_rate=RATE) if form == "filtered" else given
    fit = separate(fitted, 10, keep_glitches=True)
    if form == "with zeros":
        fit = lagsep.infer(fit, data).select_pattern().separation()
    fit.remove(given, 0)


def test_means_and_a_first_row_of_zero_do_not_make_another_order_the_fits_own():
    data = np.pad(DATA - DATA.mean(axis=0), [(1, 0), (0, 0)])
    with pytest.raises(LagsepError, match="another order"):
        separate(data, 10).remove(data[:, ::-1], 0)


@pytest.mark.parametrize("data", [DATA + 1, OTHER + 1], ids=["its own", "another"])
def test_a_recording_of_the_fits_length_is_surveyed_once(data, monkeypatch):
    calls = []
    survey = Survey.of
    monkeypatch.setattr(
        Survey, "of", lambda *args, **how: calls.append(how) or survey(*args, **how)
    )
    separate(DATA + 1, 10).remove(data, 0)
    assert calls == [{} if np.array_equal(data, DATA + 1) else {"peaks": True}]


def test_a_filtered_fit_with_zeros_imposed_knows_its_data():
    mixing = [[1, 0, 0], [0.5, 1, 0], [0.4, 0.6, 1]]
    data = lagsep.simulate.mixture("ar4", 10_000, mixing, rng=0).data
    filtered = lagsep.highpass(data, 1, sampling_rate=RATE)
    fit = lagsep.infer(separate(filtered), filtered).select_pattern().separation()
    assert fit.was_made_on(data)
    assert fit.was_made_on(filtered)
    assert not fit.was_made_on(data[:, ::-1])
    assert not fit.was_made_on(filtered.take([2, 1, 0]))


@pytest.mark.parametrize("chunk", [97, 500, 1001])
def test_drift_is_kept_out_whatever_the_chunks(chunk):
    data = (EEG + np.outer(np.linspace(0, 200, len(EEG)), np.arange(6) == 3))[:4000]
    fit = separate(lagsep.highpass(data, 1, sampling_rate=RATE))
    in_chunks = fit.remove(da.from_array(data, (chunk, 6)), 0).compute()
    assert_allclose(in_chunks, fit.remove(data, 0), atol=1e-8)


@pytest.mark.parametrize("cutoff", [None, 1])
def test_voltages_are_converted_to_the_units_of_the_fit(cutoff):
    def recorded(values, units):
        return replace(as_recording(values, RATE), units=units)

    def prepared(recording):
        return lagsep.highpass(recording, cutoff) if cutoff else recording

    data = EEG.copy()
    data[700, 2] = 1e4
    own = recorded(data, ["uV"] * 5 + ["mV"])
    factors = np.array([1e-6] * 5 + [1e-3])
    in_volts = recorded(data * factors, ["V"] * 6)
    fit = separate(prepared(own))
    assert fit.glitches
    assert fit.was_made_on(in_volts)
    assert_allclose(fit.sources(in_volts), fit.sources(own), atol=1e-9)
    assert_allclose(fit.remove(in_volts, 0) / factors, fit.remove(own, 0), atol=1e-8)
    assert fit.stream_remove(in_volts, 0).units == ["V"] * 6
    assert lagsep.label(fit, in_volts) == lagsep.label(fit, own)
    errors = [lagsep.infer(fit, prepared(one)).standard_errors for one in (own, in_volts)]
    assert_allclose(*errors, rtol=0.01)
    with pytest.raises(LagsepError, match="in mV in the fit but in g in the data"):
        fit.remove(recorded(data, ["uV"] * 5 + ["g"]), 0)


def test_a_label_in_place_of_a_number_is_sent_to_clean():
    with pytest.raises(LagsepError, match=r"lagsep\.clean takes labels"):
        FIT.remove(EEG, "blink")
