"""Labels, on simulated sources whose nature is known. Each is a component of its own."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import butter, find_peaks, lfilter, sosfiltfilt

import lagsep
from lagsep import LagsepError
from lagsep.labels import examine
from lagsep.labels.beats import beats, by_beat
from lagsep.recording import as_recording
from lagsep.recording.positions import standard_positions

RATE = 200
TIMES = np.arange(60 * RATE) / RATE
NAMES = "Fp1 Fp2 F7 F3 Fz F4 F8 T7 C3 Cz C4 T8 P7 P3 Pz P4 P8 O1 O2".split()  # noqa: SIM905
X, Y = standard_positions(NAMES).T
RNG = np.random.default_rng(0)


def band(low, high):
    sections = butter(3, (low, high), "bandpass", fs=RATE, output="sos")
    signal = sosfiltfilt(sections, RNG.standard_normal(len(TIMES)))
    return signal / signal.std()


def background():
    """Power that falls about as 1/f."""
    return sum(band(low, 2 * low) for low in (0.6, 1.2, 2.4, 4.8, 9.6, 19.2, 38.4)) / 7**0.5


def pulses(times, width, shape=lambda u: np.exp(-4 * np.log(2) * u**2)):
    signal = shape((TIMES[:, None] - times) / width).sum(axis=1)
    return (signal - signal.mean()) / signal.std()


def under(name, spread):
    at = NAMES.index(name)
    return np.exp(-(np.hypot(X - X[at], Y - Y[at]) ** 2) / (2 * spread**2))


def by_row(*weights):
    return np.repeat(weights, [2, 5, 5, 5, 2])


BLINK_TIMES = np.cumsum(RNG.uniform(1, 6, 15))
BEAT_TIMES = np.cumsum(RNG.normal(0.85, 0.03, 72))
BLINKS = pulses(BLINK_TIMES, 0.15) + 0.1 * background()
GAZE = lfilter([1], [1, -0.995], RNG.standard_normal(len(TIMES)) * (RNG.random(len(TIMES)) < 0.005))
QRS = pulses(BEAT_TIMES, 0.03)
MUSCLE = band(15, 90) * np.exp(0.5 * band(0.2, 1))
HUM = 2**0.5 * np.sin(2 * np.pi * 50 * TIMES)
ALPHA = band(9, 11)
#: From the front row to the back, in the proportions that a blink has.
FOREHEAD = by_row(1, 0.33, 0.12, 0.06, 0.03)
SIDEWAYS = np.select(
    [np.isin(NAMES, ["F7", "F8"]), Y > 0.7, Y > 0.3], [1, 0.8, 0.35], 0.15
) * np.sign(X)
SIDEWAYS *= Y > -0.1
LONE = np.array(NAMES) == "C3"

#: Each case's source and map, its labels with positions, and its labels without.
CASES = {
    "blinks": (BLINKS, FOREHEAD, "blink", "blink"),
    "inverted blinks": (-BLINKS, FOREHEAD, "blink", ""),
    "gaze up and down": (GAZE, FOREHEAD, "eye", ""),
    "gaze sideways": (GAZE, SIDEWAYS, "eye", ""),
    "heart": (QRS + 0.7 * background(), X + 0.5 * Y, "heart", "heart"),
    "muscle": (MUSCLE, under("T7", 0.3), "muscle", "muscle"),
    "hum": (HUM + 0.3 * background(), 1 + X * Y, "line", "line"),
    "hum at 60 Hz": (np.sin(2 * np.pi * 59.9 * TIMES), 1 + X * Y, "line", "line"),
    "a loose electrode": (GAZE, LONE, "channel", "channel"),
    "an electrode that pops": (BLINKS, LONE, "channel", "channel"),
    "a noisy electrode": (MUSCLE, LONE, "muscle channel", "muscle channel"),
    "level noise": (band(1, 95), under("T7", 0.3), "muscle", ""),
    # None of the rest may be removed, though each has some mark of an artefact.
    "alpha": (ALPHA, under("O1", 0.4), "", ""),
    "alpha under one electrode": (ALPHA + background(), LONE, "", ""),
    "alpha with hum": (ALPHA + 1.2 * HUM, under("O1", 0.4), "", ""),
    "alpha with blinks": (ALPHA + 1.6 * BLINKS, FOREHEAD, "", ""),
    "alpha with a heartbeat": (ALPHA + 1.2 * QRS, X, "", ""),
    "beta": (band(20, 28) + 0.3 * background(), under("C3", 0.3), "", ""),
    "frontal theta": (band(5, 7) + 0.5 * background(), FOREHEAD, "", ""),
    "background at the forehead": (background(), FOREHEAD, "", ""),
    "slow waves from a deep source": (band(0.5, 2), Y, "", ""),
    "slow waves at Fz": (band(0.5, 2), under("Fz", 0.45), "", ""),
    "a faint leak of the gaze": (GAZE, 0.02 * FOREHEAD, "", ""),
    "K-complexes": (
        pulses(BLINK_TIMES, 0.25, lambda u: u * np.exp(-(u**2))) + 0.1 * background(),
        under("Fz", 0.45),
        "",
        "",
    ),
    "broad slow pulses": (pulses(BLINK_TIMES, 0.9) + 0.1 * background(), under("Cz", 0.5), "", ""),
    "epileptic spikes": (pulses(BLINK_TIMES, 0.035) + 0.2 * background(), FOREHEAD, "", ""),
    "two sharp waves": (pulses([9, 33], 0.15) + 0.1 * background(), under("T7", 0.4), "", ""),
    "sharp waves at T7": (-BLINKS, under("T7", 0.4), "", ""),
    "vertex waves": (-BLINKS, under("Cz", 0.4), "", ""),
    "evoked responses": (BLINKS, 0.06 * under("Pz", 0.4), "", ""),
    "periodic sharp waves": (-pulses(BEAT_TIMES, 0.045), under("T7", 0.4), "", ""),
    "periodic spikes and waves": (
        0.8 * pulses(BEAT_TIMES + 0.13, 0.12) - pulses(BEAT_TIMES, 0.025),
        under("Fz", 0.45),
        "",
        "",
    ),
    "spikes that recur unsteadily": (
        -pulses(np.cumsum(np.resize([0.47, 0.53], 120)), 0.025),
        under("T7", 0.4),
        "",
        "",
    ),
    "slow waves with a heartbeat": (3 * band(0.7, 1.8) + QRS, X, "", ""),
    "a trace of the heart": (0.3 * QRS + background(), X, "", ""),
    "a trace of hum": (0.7 * HUM + background(), X, "", ""),
}
OTHERS = np.column_stack([background() for _ in range(6)])
OTHER_MAPS = np.column_stack([under(name, 0.5) for name in ["F3", "F4", "Cz", "P3", "P4", "Fz"]])
TEMPLATE = lagsep.separate(np.column_stack([ALPHA, HUM]), 2)


def true_fit(sources, maps, names=NAMES, reference=0.0):
    """Return a fit that has the true weights, with the given sources first, and its recording."""
    sources = np.column_stack([*sources, OTHERS])
    others = np.pad(OTHER_MAPS, ((0, len(maps[0]) - len(NAMES)), (0, 0)))
    mixing = np.column_stack([*maps, 0.3 * others]) * sources.std(axis=0)
    mixing = mixing - np.sum(reference * mixing.T, axis=1)
    data = sources / sources.std(axis=0) @ mixing.T
    recording = as_recording(data, RATE)
    if names:
        recording = replace(recording, channel_names=names, named=True)
    unmixing = np.linalg.pinv(mixing)
    unmixing[:, data.std(axis=0) == 0] = 0
    fit = replace(
        TEMPLATE,
        mixing=mixing,
        unmixing=unmixing,
        mean=data.mean(axis=0),
        deviations=data.std(axis=0),
        first_row=data[0],
        noise=np.zeros(len(mixing)),
        variogram=lambda: np.array([np.cov((data[lag:] - data[:-lag]).T) for lag in (1, 2, 4, 8)]),
        layout=recording.layout,
    )
    return fit, recording


@pytest.mark.parametrize(
    "reference",
    [0.0, 1 / len(NAMES), np.array(NAMES) == "Cz", np.isin(NAMES, ["P7", "P8"]) / 2],
    ids=["far", "average", "Cz", "linked"],
)
@pytest.mark.parametrize(("source", "weights", "placed", "unplaced"), CASES.values(), ids=CASES)
def test_each_source_gets_its_labels_in_any_reference(source, weights, placed, unplaced, reference):
    for names, expected in (NAMES, placed), (None, unplaced):
        fit, recording = true_fit([source / source.std()], [weights], names, reference)
        # The search for glitches sees the same values both times, so it runs once.
        labels = lagsep.label(replace(fit, keep_glitches=names is None), recording)
        assert labels == [tuple(expected.split())] + [()] * 6


def test_pulses_like_blinks_at_the_back_of_the_head_are_none():
    assert lagsep.label(*true_fit([BLINKS], [under("O1", 0.4)]))[0] == ()


@pytest.fixture(autouse=True)
def same_noise_in_any_order(monkeypatch):
    monkeypatch.setitem(globals(), "RNG", np.random.default_rng(1))


def first_label(source, weights, names=NAMES):
    return lagsep.label(*true_fit([source / source.std()], [weights], names))[0]


def test_what_is_nearly_a_blink_is_none():
    assert first_label(pulses([9, 22, 33, 45], 0.15) + 0.1 * background(), Y, None) == ()
    spikes = pulses(BLINK_TIMES, 0.02) + 0.3 * band(0.7, 2)
    assert "blink" not in first_label(spikes + 0.9 * band(0.5, 1), FOREHEAD)
    plateaus = pulses(np.arange(2.5, 60, 5), 0.35, lambda u: np.exp(-(u**4)))
    assert "blink" not in first_label(plateaus + 0.1 * background(), FOREHEAD)
    # Evoked responses are as wide as blinks, but under half the variance.
    wave = np.sin(2 * np.pi * np.outer(TIMES, [0.9, 1.7, 2.3, 3.1])).sum(axis=1) / 2**0.5
    evoked = pulses(np.cumsum(np.resize([2.9, 4.3, 3.4], 16)), 0.15) + 1.15 * wave
    assert first_label(evoked, under("Pz", 0.5), None) == ()


def test_without_a_map_blinks_are_many_and_to_one_side():
    noise = 0.1 * background()
    swinging = pulses(BLINK_TIMES, 0.15) - 0.85 * pulses(BLINK_TIMES + 0.25, 0.15)
    assert first_label(pulses(BLINK_TIMES[:6], 0.15) + noise, FOREHEAD, None) == ("blink",)
    assert first_label(pulses(BLINK_TIMES[:3], 0.15) + noise, FOREHEAD, None) == ()
    assert first_label(swinging + noise, FOREHEAD, None) == ()


def test_rare_blinks_that_tower_over_the_gaze_need_no_map():
    source = pulses(BLINK_TIMES[:6], 0.15) + 1.1 * band(0.6, 3)
    assert first_label(source, 3 * FOREHEAD, None) == ("blink",)


def test_without_a_map_pulses_that_hardly_top_the_slow_waves_are_no_blinks():
    slow = sosfiltfilt(
        butter(3, (0.6, 3), "bandpass", fs=RATE, output="sos"),
        np.random.default_rng(0).standard_normal(len(TIMES)),
    )
    source = pulses(BLINK_TIMES, 0.15) + 1.3 * slow / slow.std()
    assert first_label(source, 6 * FOREHEAD, None) == ()


def test_the_front_row_of_a_montage_that_ends_at_the_crown_is_no_forehead():
    rows = ["FC1 FC2", "C5 C3 Cz C4 C6", "CP5 CP3 CPz CP4 CP6", "P7 P3 Pz P4 P8", "O1 O2"]
    assert first_label(BLINKS, FOREHEAD, " ".join(rows).split()) == ()


@pytest.mark.parametrize("period", [0.255, 1.85])
def test_pulses_faster_or_slower_than_any_heart_are_not_one(period):
    assert first_label(pulses(np.arange(0, 60, period), 0.02), X) == ()


def test_pulses_that_come_in_pairs_have_no_beat():
    firsts = np.cumsum(np.resize([2.3, 3.1, 2.7], 21))
    source = pulses(np.r_[firsts, firsts + 0.6], 0.02)
    assert lagsep.labels.examine(*true_fit([source], [X])).beats[0] is None


def test_ripples_do_not_dilute_a_few_tall_blinks():
    ripples = 0.05 * pulses(np.cumsum(RNG.uniform(0.6, 1.2, 65)), 0.1) + 0.01 * background()
    assert first_label(pulses([5, 17, 24, 38, 46], 0.15) + 3 * ripples, FOREHEAD) == ("blink",)


def test_a_frontal_map_must_have_the_eyes_shape():
    patchy = FOREHEAD + 0.6 * np.isin(NAMES, ["C3", "P4", "O1"])
    assert first_label(GAZE, patchy) == ()


def test_fast_activity_that_falls_off_is_no_muscle():
    falling = sum(band(low, 2 * low) for low in (6, 12, 24, 48))
    assert first_label(falling, under("T7", 0.3)) == ()
    assert first_label(band(13, 33) + 0.3 * background(), under("C3", 0.3)) == ()


def test_among_few_channels_one_alone_may_well_see_the_brain():
    fit, recording = true_fit([GAZE], [LONE])
    few = [NAMES.index(name) for name in ["C3", "F3", "F4", "Cz", "P3", "P4", "Fz"]]
    mixing = fit.mixing[few]
    fit = replace(fit, mean=fit.mean[few], deviations=fit.deviations[few], mixing=mixing)
    fit = replace(fit, unmixing=np.linalg.inv(mixing), layout=recording.take(few).layout)
    assert lagsep.label(fit, recording)[0] == ()


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
def test_channels_that_share_no_source_are_not_all_called_noise():
    data = np.column_stack([background() * band(0.05, 0.2) for _ in range(8)])
    assert lagsep.label(lagsep.separate(data, sampling_rate=RATE), data) == [()] * 8


def test_electrodes_below_the_eyes_are_not_part_of_their_map():
    fit, recording = true_fit([BLINKS], [np.r_[FOREHEAD, -1, -1]], [*NAMES, "E1", "E2"])
    cheeks = np.vstack([standard_positions(NAMES), [[-0.5, 1.2], [0.5, 1.2]]])
    assert lagsep.label(fit, replace(recording, positions=cheeks))[0] == ("blink",)


def test_electrodes_at_the_back_alone_cannot_show_a_blink():
    fit, recording = true_fit([BLINKS], [FOREHEAD], None)
    at_the_back = np.column_stack([X, Y]) / 3 - [0, 0.5]
    assert lagsep.label(fit, replace(recording, positions=at_the_back))[0] == ()


def label_in_montage(source, weights, montage, named=True):
    """Label a source among the others, in channels that are electrodes or differences of two."""
    fit, recording = true_fit([source], [weights])
    derivation = np.zeros((len(montage), len(NAMES)))
    for row, name in zip(derivation, montage, strict=True):
        electrodes = [NAMES.index(electrode) for electrode in name.split("-")]
        row[electrodes] = [1, -1][: len(electrodes)]
    mixing = (derivation @ fit.mixing)[:, : len(montage)]
    data = fit.sources(recording)[:, : len(montage)] @ mixing.T
    recording = as_recording(data, RATE)
    if named:
        recording = replace(recording, channel_names=montage, named=True)
    fit = replace(fit, mixing=mixing, unmixing=np.linalg.pinv(mixing), layout=recording.layout)
    fit = replace(fit, mean=data.mean(axis=0), deviations=data.std(axis=0))
    return lagsep.label(fit, recording)[0]


CHAINS = ["Fp1 F7 T7 P7 O1", "Fp2 F8 T8 P8 O2", "Fp1 F3 C3 P3 O1", "Fp2 F4 C4 P4 O2", "Fz Cz Pz"]
BIPOLAR = ["-".join(pair) for chain in CHAINS for pair in pairwise(chain.split())]


@pytest.mark.parametrize("montage", [BIPOLAR, ["Fp1", "Fp2", "Cz", "T7", "O1", "O2"]])
def test_names_that_make_no_map_still_say_where_the_forehead_is(montage):
    assert label_in_montage(BLINKS, FOREHEAD, montage) == ("blink",)
    for focus in ["F7", "T7", "O1", "Cz"]:
        for side in [1, -1]:
            assert "blink" not in label_in_montage(side * BLINKS, under(focus, 0.25), montage)


@pytest.mark.parametrize("focus", ["F7", "T7", "C3", "Cz"])
def test_a_sharp_wave_in_an_unnamed_bipolar_montage_is_no_blink(focus):
    assert "blink" not in label_in_montage(-BLINKS, under(focus, 0.25), BIPOLAR, named=False)


def test_a_headset_without_midline_electrodes_has_positions():
    headset = "AF3 F7 F3 FC5 T7 P7 O1 O2 P8 T8 FC6 F4 F8 AF4".split()  # noqa: SIM905
    assert not np.isnan(standard_positions(headset)).any()


def test_jolts_of_the_reference_electrode_are_no_blinks():
    assert first_label(BLINKS, 5 + 0.05 * FOREHEAD, None) == ()


def test_blinks_show_that_steady_fast_activity_is_muscle():
    sources = [band(15, 90), BLINKS]
    labels = lagsep.label(*true_fit(sources, [under("T7", 0.3), FOREHEAD], None))
    assert labels[:2] == [("muscle",), ("blink",)]


def test_a_heartbeat_must_outweigh_a_rhythm():
    assert first_label(ALPHA + 2.1 * QRS, X) == ("heart",)
    assert first_label(ALPHA + 1.5 * QRS + 2 * background(), X) == ()


FOETAL = pulses(np.cumsum(np.random.default_rng(2).normal(0.43, 0.005, 140)), 0.02)


def test_of_two_hearts_the_slower_is_removed_and_the_other_is_named():
    fit, recording = true_fit([FOETAL, QRS], [3 * Y, X])
    assert lagsep.label(fit, recording)[:2] == [(), ("heart",)]
    with pytest.warns(lagsep.LagsepWarning, match="1[34]. times a minute stay, in component 0"):
        cleaned = lagsep.clean(fit, recording, "heart")
    assert_allclose(fit.sources(cleaned).std(axis=0)[:2], [1, 0], atol=1e-6)


def test_a_component_with_both_hearts_stays():
    both = FOETAL + 1.1 * pulses(BEAT_TIMES, 0.06)
    assert lagsep.label(*true_fit([both, QRS], [Y, X]))[:2] == [(), ("heart",)]


@pytest.mark.parametrize("per_minute", [32, 235])
def test_no_heart_beats_so_slowly_or_so_fast(per_minute):
    assert first_label(pulses(np.arange(0.3, 60, 60 / per_minute), 0.025), X) == ()


def test_spikes_that_alternate_between_two_intervals_are_no_heart():
    assert first_label(pulses(np.cumsum(np.resize([0.48, 0.525], 120)), 0.03), X) == ()


def test_a_heartbeat_that_is_little_beside_slow_waves_stays():
    assert first_label(4 * band(0.7, 1.2) + QRS, X) == ()


def test_spikes_in_pairs_have_no_rate():
    firsts = np.cumsum(RNG.uniform(2.2, 4, 19))
    paired = pulses(np.r_[firsts, firsts + 0.5], 0.03)
    assert beats(paired.reshape(1, 6, -1), RATE) == [None]


def test_components_that_time_one_pulse_a_little_differently_share_it():
    assert by_beat([80.5, 133.0, None, 81.5]) == [(81.5, [0, 3]), (133.0, [1])]


def test_without_a_map_four_pulses_are_too_few_and_two_sided_ones_are_no_blinks():
    assert first_label(pulses([9, 22, 33, 45], 0.15) + 0.1 * background(), FOREHEAD, None) == ()
    swings = pulses(BLINK_TIMES, 0.12) - 0.85 * pulses(BLINK_TIMES + 0.25, 0.12)
    assert first_label(swings + 0.1 * background(), FOREHEAD, None) == ()


def test_a_component_that_is_nearly_all_drift_is_said_to_be():
    fit, recording = true_fit([TIMES + 0.5 * background()], [Y])
    assert examine(fit, recording, None, own=True).drifting == [True] + [False] * 6


def test_an_ecg_decides_which_pulses_are_the_hearts():
    fit, recording = true_fit([FOETAL], [Y])
    assert lagsep.label(fit, recording)[0] == ("heart",)
    ecg = replace(as_recording(QRS), channel_names=["ECG"])
    assert lagsep.label(fit, recording, references=ecg)[0] == ()


def test_an_ecg_lead_that_picks_up_the_brain_labels_nothing():
    fit, recording = true_fit([background()], [Y])
    loose = replace(as_recording(fit.sources(recording)[:, 0]), channel_names=["ECG"])
    assert lagsep.label(fit, recording, references=loose)[0] == ()


@pytest.mark.parametrize("jolt", [0, 300])
def test_what_a_fit_left_of_the_blinks_goes_with_them_by_label_but_not_by_number(jolt):
    fit, recording = true_fit([BLINKS], [FOREHEAD])
    brain = fit.remove(recording, 0)
    # The same data, by a fit that gives a little of each blink to the other components.
    change = np.eye(7)
    change[1:, 0] = 0.3
    fit = replace(fit, mixing=fit.mixing @ change, unmixing=np.linalg.inv(change) @ fit.unmixing)
    moved = np.outer(jolt * np.exp(-(((TIMES - 31) / 0.3) ** 2)), fit.mixing @ np.r_[0.01, [1] * 6])
    fit = replace(fit, keep_glitches=True)
    data = np.asarray(recording) + moved
    before = slice(25 * RATE)
    by_number = (fit.remove(data, 0) - brain)[before].std(axis=0).max()
    by_label = (lagsep.clean(fit, data, "blink") - brain)[before].std(axis=0).max()
    assert by_label < by_number / 4
    assert_allclose(lagsep.clean(fit, data, 0), fit.remove(data, 0))


def test_labels_and_numbers_together_remove_nothing_twice():
    fit, recording = true_fit([BLINKS, GAZE + 0.3 * BLINKS], [FOREHEAD, SIDEWAYS])
    assert np.ptp(lagsep.clean(fit, recording, ["blink", *range(1, 8)]), axis=0).max() < 1e-9


def test_what_follows_the_blinks_is_part_of_them():
    closing = np.gradient(pulses(BLINK_TIMES, 0.15))
    second = closing / closing.std() + 1.2 * band(0.7, 4)
    assert lagsep.label(*true_fit([BLINKS, second], [FOREHEAD, Y]))[:2] == [("blink",)] * 2
    assert lagsep.label(*true_fit([second], [Y]))[0] == ()


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [("HEOG", GAZE / GAZE.std(), "eye"), ("EKG", pulses(BLINK_TIMES, 0.03), "heart")],
)
def test_a_reference_channel_tells_what_nothing_else_can(name, source, expected):
    anonymous = [f"E{number}" for number in range(len(NAMES))]
    weights = 0.3 * SIDEWAYS
    fit, recording = true_fit([source], [weights], anonymous)
    assert lagsep.label(fit, recording)[0] == ()
    beside = replace(as_recording(source + 0.3 * OTHERS[:, 0]), channel_names=[name])
    assert lagsep.label(fit, recording, references=beside)[0] == (expected,)
    among = true_fit([source], [np.r_[weights, 5.0]], [*anonymous, name])
    assert lagsep.label(*among)[0] == (expected,)

    mne = pytest.importorskip("mne")
    kinds = ["eeg"] * len(NAMES) + ["eog" if expected == "eye" else "ecg"]
    rows = np.hstack([recording, beside]).T
    raw = mne.io.RawArray(rows, mne.create_info([*anonymous, "extra"], RATE, kinds))
    assert lagsep.label(fit, raw)[0] == (expected,)


def test_what_the_reference_electrode_picks_up_is_not_the_eyes():
    names = [*(f"E{number}" for number in range(len(NAMES))), "EOG"]
    assert lagsep.label(*true_fit([band(0.5, 3)], [np.ones(len(names))], names))[0] == ()


def test_drift_gaps_glitches_and_epochs_change_no_label():
    fit, recording = true_fit([BLINKS, QRS, HUM], [FOREHEAD, X, 1 + X * Y])
    expected = [("blink",), ("heart",), ("line",)] + [()] * 6
    data = np.asarray(recording) + np.outer(TIMES, RNG.normal(0, 5, len(NAMES))) + 1e4
    data[500:540, 3] = data[7000] = np.nan
    data[[900, 9000], 5] = -9999
    with_glitches = replace(fit, glitches=[900, 9000])
    assert examine(with_glitches, as_recording(data), own=True).labels == expected
    fit = replace(fit, n_samples=len(data))  # Another recording may well be as long as the fit's.
    assert lagsep.label(fit, data) == expected
    assert lagsep.label(fit, data.reshape(12, -1, len(NAMES))) == expected
    assert lagsep.label(fit, data.reshape(-1, 20, len(NAMES))) == [()] * 9
    assert lagsep.label(fit, data[: 4 * RATE]) == [()] * 9


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_blinks_go_as_well_if_a_channel_has_died_since_the_fit(value):
    fit, recording = true_fit([BLINKS], [FOREHEAD])
    data = np.asarray(recording)
    expected = lagsep.clean(fit, data, "blink")
    data[:, 0] = value
    assert_allclose(lagsep.clean(fit, data, "blink")[:, 1:], expected[:, 1:], atol=1e-3)


def test_data_in_another_unit_are_cleaned_alike_and_without_a_warning():
    fit, recording = true_fit([BLINKS], [FOREHEAD])
    small = lagsep.clean(fit, 1e-6 * np.asarray(recording), "blink")
    assert_allclose(1e6 * small, lagsep.clean(fit, recording, "blink"), atol=1e-6)


def test_one_bad_electrode_does_not_hide_the_blinks():
    assert first_label(BLINKS, FOREHEAD - 0.75 * np.isin(NAMES, ["F3"])) == ("blink",)
    # These lift the forehead too, as triphasic waves do, but with the field of a deep source.
    assert first_label(BLINKS, Y) == ()


def test_a_long_recording_is_sampled_from_end_to_end():
    fit, recording = true_fit([BLINKS], [FOREHEAD])
    read = []

    def rows(start, stop):
        read.append((start, stop))
        return np.asarray(recording).take(np.arange(start, stop), axis=0, mode="wrap")

    long = lagsep.Recording.from_reader(rows, (10**8, len(NAMES)))
    assert lagsep.label(fit, long)[0] == ("blink",)
    assert sum(stop - start for start, stop in read) < 400 * RATE
    assert max(read)[1] > 0.99 * 10**8


def test_at_a_high_rate_electrodes_are_labelled_in_bounded_memory_and_sound_is_not():
    fit, recording = true_fit([HUM], [1 + X * Y])
    longest = 0

    def rows(start, stop):
        nonlocal longest
        longest = max(longest, stop - start)
        return np.outer(np.sin(2 * np.pi * 50 * np.arange(start, stop) / 20_000), 1 + X * Y)

    fast = replace(recording, read=rows, sampling_rate=20_000)
    fast = replace(fast, n_samples=200_000, segments=np.array([[0, 200_000]]))
    assert "line" in lagsep.label(fit, fast)[0]
    assert longest * len(NAMES) < 2.2e6
    anonymous = replace(fast, channel_names=list("abcdefghijklmnopqrs"), named=False)
    assert lagsep.label(fit, anonymous) == [()] * 7


def test_refusals():
    data = np.column_stack([ALPHA, HUM])
    with pytest.raises(LagsepError, match="need the sampling rate"):
        lagsep.label(TEMPLATE, data)
    with pytest.raises(LagsepError, match="not only their moments"):
        lagsep.label(TEMPLATE, lagsep.lagged_moments(data, 2))
    with pytest.raises(LagsepError, match="references have 5 samples"):
        lagsep.label(TEMPLATE, data, sampling_rate=RATE, references=np.ones(5))
    with pytest.raises(LagsepError, match="no label 'blinks'"):
        lagsep.clean(TEMPLATE, data, "blinks", sampling_rate=RATE)
    assert sorted(lagsep.label(TEMPLATE, data, sampling_rate=RATE)) == [(), ("line",)]
    assert lagsep.label(TEMPLATE, data, sampling_rate=1) == [(), ()]


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize(
    ("name", "channel", "expected"),
    [("eeglab_data.set", "FPz", "blink"), ("eegmat_500hz.edf", "ECG ECG", "heart")],
)
def test_the_main_artefact_of_a_real_recording(shared_data, name, channel, expected):
    recording = lagsep.read(shared_data / name)
    fit = lagsep.separate(lagsep.highpass(recording, 1), method="sobi")
    labels = lagsep.label(fit, recording)
    assert labels[np.argmax(fit.shares[fit.channel_names.index(channel)])] == (expected,)
    occipital = next(at for at, name in enumerate(fit.channel_names) if name.endswith("O1"))
    assert fit.shares[occipital, [bool(names) for names in labels]].sum() < 0.1


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
def test_a_real_mother_is_the_heart_and_her_foetus_is_not(shared_data):
    recording = lagsep.read(shared_data / "foetal_ecg.dat")
    lead = lagsep.clean(lagsep.separate(recording), recording, "heart")[:, 1]
    beats, _ = find_peaks(lead - lead.mean(), height=2 * lead.std(), distance=50)
    assert 60 * 250 / np.median(np.diff(beats)) == pytest.approx(133, abs=3)


def test_numbers_alone_need_no_sampling_rate():
    data = lagsep.simulate.mixture("ar4", rng=0).data
    fit = lagsep.separate(data, 10)
    assert np.array_equal(lagsep.clean(fit, data, [0, 2]), fit.remove(data, [0, 2]))
