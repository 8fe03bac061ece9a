import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly
from support import autoregressions, conditioned, error, has_note, mixed

import lagsep
from lagsep.recording import Recording, as_recording
from lagsep.statistics import survey
from lagsep.statistics.glitches import find_glitches, learn_rule, suspicious, without_glitches

DATA, MIXING = mixed()
KINDS = [
    "offset",
    "noise",
    "any channel",
    "all noise",
    "uneven noise",
    "all signs",
    "all filled",
    "all offset",
]


def spoiled(data, kind, count, size, burst=False, seed=0):
    """Return data with glitches of `size` standard deviations, and their rows."""
    rng, data, deviations = np.random.default_rng(seed), data.copy(), data.std(axis=0)
    rows = np.sort(rng.choice(len(data), count, replace=False))
    if burst:
        rows = rng.integers(len(data) - count) + np.arange(count)
    noise = size * deviations * rng.standard_normal((count, data.shape[1]))
    match kind:
        case "offset":
            data[rows, 1] += size * deviations[1]
        case "noise":
            data[rows, 1] += noise[:, 1]
        case "any channel":
            data[rows, rng.integers(data.shape[1], size=count)] += size * deviations[1]
        case "all noise":
            data[rows] += noise
        case "uneven noise":
            data[rows] += noise * np.geomspace(1, 8, data.shape[1])
        case "all signs":
            data[rows] += size * deviations * np.sign(noise)
        case "all filled":
            data[rows] = -size * deviations[1]
        case "all offset":
            data[rows] += size * deviations[1]
    return data, rows


def marked(data):
    return np.isnan(np.asarray(without_glitches(as_recording(data))))


def marked_rows(data):
    return np.flatnonzero(marked(data).any(axis=1)).tolist()


def is_searched(data):
    seen = survey(as_recording(data), (1,))
    variances = seen.moments.covariance.diagonal()
    return suspicious(variances, seen.moments.peak, len(data), seen.excerpt, seen.comb)


def index(data, mixing=MIXING):
    return error(lagsep.separate(data, 12, method="sobi"), mixing)


@pytest.mark.parametrize("burst", [False, True], ids=["scattered", "burst"])
@pytest.mark.parametrize("kind", KINDS)
def test_no_cliff_at_any_count_or_size(kind, burst):
    clean = index(DATA)
    for count in (1, 11, 100):
        for size in (5, 12, 100, 1e6):
            assert index(spoiled(DATA, kind, count, size, burst)[0]) < 2 * clean, (count, size)


def test_fill_values_in_integers_are_gaps_in_their_own_channels():
    data = np.round(200 * DATA).astype(np.int16)
    data[1000:1120, 1] = data[3000:3030, 2] = data[77, 4] = -32768
    assert (marked(data) == (data == -32768)).all()
    fit = lagsep.separate(data, method="sobi")
    assert has_note(fit, "glitch", "sample 77 of ch4", "120 samples from sample 1000 of ch1")
    assert (len(fit.glitches), error(fit, MIXING) < 0.06) == (151, True)


@pytest.mark.parametrize("burst", [False, True], ids=["scattered", "burst"])
@pytest.mark.parametrize("kind", ["offset", "noise"])
def test_no_cliff_where_glitches_are_as_small_as_the_signal(kind, burst):
    for seed in range(3):
        data, mixing = mixed(seed=seed)
        clean = index(data, mixing)
        for size in (1, 2, 3, 4):
            assert index(spoiled(data, kind, 100, size, burst, seed)[0], mixing) < 2 * clean, size


def test_glitches_under_the_signal_show_where_other_channels_predict_it():
    mixing = conditioned(5, 100)
    data = autoregressions() @ mixing.T
    spoilt, rows = spoiled(data, "offset", 100, 0.5)
    assert len(set(rows) - set(lagsep.separate(spoilt, 12).glitches)) < 5
    assert index(spoilt, mixing) < 2 * index(data, mixing)


@pytest.mark.parametrize("rail", [2.0, 3.0, -5.0])
def test_a_saturated_stretch_is_left_out_however_near_the_rail(rail):
    data = DATA.copy()
    data[2000:2100, 0] = rail * DATA[:, 0].std()
    assert lagsep.separate(data, method="sobi").glitches == list(range(2000, 2100))


def test_a_saturated_stretch_is_left_out_of_lively_data():
    data = lively()
    data[2000:2040, 0] = 3 * data[:, 0].std()
    assert lagsep.separate(data, 12).glitches == list(range(2000, 2040))


def test_a_channel_that_often_holds_its_value_is_not_stuck():
    coarse = np.round(4 * resample_poly(DATA[:250, 0], 20, 1))
    assert marked_rows(np.c_[lively(), coarse]) == []


@pytest.mark.parametrize("channels", [slice(2), slice(5)], ids=["two", "all"])
def test_fill_values_in_several_channels_at_once(channels):
    data = lively()
    data[50::100, channels] = -9999
    assert marked_rows(data) == list(range(50, 5000, 100))


def test_dropped_rows_of_zeros_share_a_pattern_but_are_no_source():
    for rng in np.random.default_rng(0).spawn(5):
        data = DATA + 10 * DATA.std(axis=0) * rng.uniform(-1, 1, DATA.shape[1])
        rows = rng.choice(len(data), 30, replace=False)
        data[rows] = 0.0
        assert set(rows) <= set(marked_rows(data))


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
def test_a_glitch_hidden_by_drift_is_looked_for():
    data = lively() + 1e4 * np.sin(np.arange(5000)[:, None] * np.linspace(1e-4, 5e-4, 5))
    data[3000, 1] += 1000
    assert lagsep.separate(data, 12).glitches == [3000]


def test_a_long_burst_on_drift_goes_whole():
    data = lively() + 300 * np.sin(np.arange(5000)[:, None] * np.linspace(1e-4, 5e-4, 5))
    data[3080:3160, 1] += 600
    assert set(range(3080, 3160)) <= set(marked_rows(data))


def test_a_burst_of_noise_goes_with_the_rows_where_it_passes_zero():
    missed = 0
    for seed in range(5):
        data, rows = spoiled(lively(seed), "noise", 100, 60, True, seed)
        missed += len(set(rows) - set(marked_rows(data)))
    assert missed < 0.08 * 500


def test_a_burst_does_not_become_the_level_of_its_segment():
    parts = mixed(np.linspace(0.8, -0.7, 64), 64_000)[0].reshape(16, 4000, 64)
    parts[0, 700:1300, 1] += 100
    assert set(marked_rows(parts)) <= set(range(700, 1300))


def test_an_absent_channel_does_not_hide_small_glitches():
    data, rows = spoiled(np.c_[DATA, DATA[::-1, 0]], "offset", 100, 6)
    data[200:, 5] = np.nan
    assert marked(data)[rows, 1].mean() > 0.9


def test_small_spikes_cost_few_other_rows():
    for size in 6, 12:
        data, rows = spoiled(DATA, "offset", 100, size)
        assert len(set(marked_rows(data)) - set(rows)) < {6: 120, 12: 20}[size]


def test_small_spikes_in_a_long_recording():
    data, mixing = mixed(samples=60_000)
    clean = index(data, mixing)
    assert index(spoiled(data, "offset", 1200, 3)[0], mixing) < 2 * clean
    spoilt, rows = spoiled(data, "offset", 1200, 12)
    assert len(set(marked_rows(spoilt)) - set(rows)) < 0.25 * len(rows)


def test_many_small_spikes_on_a_smooth_signal_are_no_waveform():
    for seed in range(4):
        data = autoregressions([0.9, 0.8, 0.7, 0.6, 0.5], 20_000, seed) @ conditioned(5)
        data, rows = spoiled(data, "offset", 600, 3, seed=seed)
        assert np.isin(rows, marked_rows(data)).mean() > 0.9


def test_a_spike_may_leak_a_little_into_another_channel():
    data, rows = spoiled(mixed(samples=12_000)[0], "offset", 240, 100)
    data[rows, 2] += 0.4 * data[:, 2].std()
    assert marked_rows(data) == rows.tolist()


def test_a_muscle_burst_is_not_taken_for_spikes():
    smooth = resample_poly(lively()[:1250], 4, 1)
    data, rows = spoiled(smooth, "offset", 100, 3)
    data[1000:1400, 0] += 0.3 * data[:, 0].std() * np.random.default_rng(0).standard_normal(400)
    assert set(marked_rows(data)) <= set(rows)


def test_clipped_peaks_do_no_harm():
    data = DATA.copy()
    data[:, 0] = np.clip(data[:, 0], *np.quantile(data[:, 0], [0.01, 0.99]))
    assert index(data) < 2 * index(DATA)


def test_a_burst_longer_than_any_stretch():
    data, rows = spoiled(mixed(samples=60_000)[0], "offset", 1200, 50, burst=True)
    assert marked_rows(data) == rows.tolist()


def backgrounds():
    rng = np.random.default_rng(0)
    six = autoregressions() @ rng.standard_normal((5, 6))
    drift = 1e4 + 100 * np.sin(np.arange(5000)[:, None] * [1e-3, 1.3e-3, 1.7e-3, 2e-3, 3e-3])
    offsets = 1000 * rng.standard_normal((100, 1, 5))
    return {
        "drift": (DATA, lambda data: data + drift),
        "epochs with offsets": (DATA, lambda data: data.reshape(100, 50, 5) + offsets),
        "two files": (DATA, lambda data: [data[:4900], data[4900:] + offsets[0]]),
        "average reference before": (six - six.mean(axis=1, keepdims=True), np.copy),
        "average reference after": (six, lambda data: data - data.mean(axis=1, keepdims=True)),
        "a duplicate": (np.c_[DATA, DATA[:, 0]], np.copy),
        "a constant": (DATA, lambda data: np.c_[data, np.full(5000, 0.1)]),
        "ill-conditioned": (autoregressions() @ conditioned(5, 1e6), np.copy),
        "mixed units": (DATA, lambda data: data * [1e-13, 1e-5, 1, 1e3, 1]),
        "two channels": (mixed((0.8, -0.3))[0], np.copy),
        "heavy tails": (rng.standard_t(3, (5000, 5)) @ MIXING.T, np.copy),
    }


@pytest.mark.parametrize("name", backgrounds())
@pytest.mark.parametrize(("count", "burst"), [(1, False), (100, False), (11, True)])
def test_glitches_are_found_in_awkward_data(name, count, burst):
    clean, change = backgrounds()[name]
    assert marked_rows(change(clean)) == []
    data, rows = spoiled(clean, "offset", count, 150, burst)
    found = marked_rows(change(data))
    assert set(rows) <= set(found)
    assert len(found) <= 1.1 * count


def swelling(rng, shape):
    return rng.standard_normal(shape) * np.exp(autoregressions([0.995] * shape[1], shape[0]))


def lively(seed=0):
    return swelling(np.random.default_rng(seed), (5000, 5)) @ MIXING.T


def sparse(rng, shape, share=0.01):
    return (rng.random(shape) < share) * rng.standard_normal(shape) + 0.01 * rng.normal(size=shape)


def one_sparse(rng, shape):
    spikes = 10 * (rng.random(shape[0]) < 0.01) * rng.standard_normal(shape[0])
    return np.c_[spikes, rng.standard_normal((shape[0], shape[1] - 1))]


def steps(rng, shape):
    waves = np.sin(np.arange(shape[0])[:, None] * rng.uniform(0.004, 0.02, shape[1]))
    return np.c_[np.sign(waves[:, 0]), waves[:, 1:]] + 0.02 * rng.standard_normal(shape)


SOURCES = {
    "Laplace": lambda rng, shape: rng.laplace(size=shape),
    "t5": lambda rng, shape: rng.standard_t(5, shape),
    "t3": lambda rng, shape: rng.standard_t(3, shape),
    "Cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "sparse": sparse,
    "one sparse": one_sparse,
    "swelling": swelling,
    "steps": steps,
}


@pytest.mark.parametrize("name", SOURCES)
def test_sources_are_not_glitches(name):
    for rng in np.random.default_rng(0).spawn(5):
        assert marked_rows(SOURCES[name](rng, (5000, 5)) @ rng.uniform(-1, 1, (5, 5))) == []


@pytest.mark.parametrize("size", [2, 3])
def test_sparse_sources_in_few_channels_are_not_glitches(size):
    for rng in np.random.default_rng(0).spawn(20):
        assert marked_rows(sparse(rng, (5000, size)) @ rng.uniform(-1, 1, (size, size))) == []


def blinking(size, height=4, width=8, period=400):
    blinks = height * np.exp(-(((np.arange(5000) % period - 100) / width) ** 2) / 2)
    sources = np.c_[blinks, autoregressions()][:, :size]
    return lambda rng: sources + 0.2 * rng.standard_normal(sources.shape)


def spikes_under_slow_waves(rng):
    sources = autoregressions([0.97, 0.95, 0.9, 0.9, 0.8], seed=rng.integers(1000))
    sources[::100, 0] += 5
    return sources


# Sources at the edge of what the rule can tell: the runs made, and the most that may lose rows.
# Each goes past its bound without one of the rule's guards.
HARD_SOURCES = {
    "t3 in two channels": (lambda rng: rng.standard_t(3, (5000, 2)), 20, 2),
    "t2 beyond the excerpt": (lambda rng: rng.standard_t(2, (100_000, 3)), 5, 2),
    "short": (lambda rng: rng.standard_normal((90, 2)), 150, 3),
    "spikes under slow waves": (spikes_under_slow_waves, 10, 3),
    "small blinks in two channels": (blinking(2), 20, 1),
    "small blinks in five channels": (blinking(5), 20, 1),
    "small slow blinks": (blinking(3, 3, 20, 700), 20, 2),
}


@pytest.mark.parametrize("name", HARD_SOURCES)
def test_hard_sources_mostly_keep_all_rows(name):
    make, runs, most = HARD_SOURCES[name]
    touched = 0
    for rng in np.random.default_rng(0).spawn(runs):
        sources = make(rng)
        touched += bool(marked_rows(sources @ rng.uniform(-1, 1, (sources.shape[1],) * 2)))
    assert touched <= most


@pytest.mark.parametrize("samples", [700, 5000])
@pytest.mark.parametrize("reach", [0.0, 0.5], ids=["one channel", "two channels"])
def test_heartbeats_in_noise_are_not_glitches(samples, reach):
    heart = np.zeros(samples)
    for start in range(30, samples - 10, 97):
        heart[start : start + 7] = [-1, -2, -4, 1, 6, 3, 1]
    for rng in np.random.default_rng(0).spawn(10):
        data = autoregressions(samples=samples, seed=rng.integers(1000))[:, :3] @ conditioned(3)
        data += np.outer(heart, [1.5, reach, 0] * data.std(axis=0))
        assert marked_rows(data) == []


def test_heavy_tails_that_are_not_mixed_are_not_glitches():
    assert marked_rows(np.random.default_rng(0).laplace(size=(5000, 3))) == []


@pytest.mark.parametrize("size", [2, 4])
def test_one_skewed_source_among_gaussian_ones_is_not_a_glitch(size):
    for rng in np.random.default_rng(0).spawn(20):
        sources = np.c_[rng.exponential(size=3000), autoregressions(samples=3000)[:, 1:size]]
        assert marked_rows(sources @ rng.uniform(-1, 1, (size, size))) == []


@pytest.mark.parametrize("frequencies", [(0.1, 0.023, 0.004), (0.1, 0.07), (0.05, 0.03, 0.02)])
def test_the_edges_of_square_waves_are_not_glitches(frequencies):
    size = len(frequencies)
    waves = np.sign(np.sin(np.arange(5000)[:, None] * frequencies))
    assert marked_rows(waves @ conditioned(size) + 1e-3 * DATA[:, :size]) == []


def test_a_mild_burst_in_a_long_recording():
    data, mixing = mixed(samples=200_000)
    clean = index(data, mixing)
    for seed, size in enumerate([1.5, 3, 5]):
        assert index(spoiled(data, "offset", 4000, size, True, seed)[0], mixing) < 1.5 * clean


def test_an_offset_of_two_standard_deviations_is_mostly_left_out_whole():
    whole = 0
    for seed in range(8):
        data, rows = spoiled(mixed(seed=seed)[0], "offset", 100, 2, True, seed)
        found = lagsep.separate(data, 12).glitches
        whole += set(rows) <= set(found)
        assert len(found) < 200
    assert whole >= 6


def test_a_source_that_shifts_is_not_an_offset():
    sources = autoregressions(samples=60_000)
    sources[300:1500, 2] += 2  # It is in the excerpt,
    assert marked_rows(sources @ MIXING.T) == []
    sources[300:1500, 2] -= 2
    sources[800:1000, 2] += 2  # and here it is not.
    assert marked_rows(sources @ MIXING.T) == []


def test_a_channel_that_often_bursts_as_a_muscle_does_is_kept():
    data = mixed(samples=12_000)[0]
    for start, size in (300, 4), (2400, 5), (4500, 4), (7000, 5), (9000, 8):
        data[start : start + 60, 0] += size * np.random.default_rng(start).standard_normal(60)
    data[:, 1:] *= 1 + (np.arange(len(data)) % 2000 < 1000)[:, None]
    assert marked_rows(data) == []


def test_a_blink_that_the_excerpt_missed_is_kept():
    data = mixed(samples=100_000)[0]
    data[:, 0] += 100 * np.exp(-(((np.arange(len(data)) - 300) / 8) ** 2) / 2)
    assert marked_rows(data) == []


RECORDINGS = [
    "foetal_ecg.dat",
    "eeglab_data.set",
    "bci2000_64ch.edf",
    "eegmat_500hz.edf",
    "short_psg.edf",
]


@pytest.mark.parametrize("name", RECORDINGS)
def test_real_recordings_lose_their_glitches_and_nothing_else(shared_data, name):
    data = np.asarray(lagsep.read(shared_data / name))[:40_000]
    assert marked_rows(data) == []
    assert marked_rows(resample_poly(data - data.mean(axis=0), 1, 2)[20:-20]) == []
    data, rows = spoiled(data, "offset", 20, 100)
    assert marked_rows(data) == rows.tolist()


@pytest.mark.parametrize("name", RECORDINGS)
def test_real_recordings_are_searched_only_if_spoiled(shared_data, name):
    data = np.asarray(lagsep.read(shared_data / name))[:40_000]
    assert not is_searched(data)
    for count, burst in (1, False), (len(data) // 50, False), (len(data) // 50, True):
        for seed in range(3):
            assert is_searched(spoiled(data, "offset", count, 50, burst, seed)[0])


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize("name", ["foetal_ecg.dat", "bci2000_64ch.edf", "eegmat_500hz.edf"])
def test_spikes_no_higher_than_a_real_signal_are_found(shared_data, name):
    data = np.asarray(lagsep.read(shared_data / name))[:16_000]
    data, rows = spoiled(data, "offset", len(data) // 50, 4)
    found = set(lagsep.separate(data, 4).glitches)
    assert found <= set(rows)
    assert len(found) > 0.8 * len(rows)


def test_a_passage_in_which_all_sources_are_louder_is_kept():
    data = mixed(samples=10_000)[0]
    data[4400:4800] *= 6
    assert marked_rows(data) == []


def test_a_passage_at_a_thousand_times_the_gain_is_not():
    data = DATA.copy()
    data[2000:2100] *= 1000
    assert marked_rows(data) == list(range(2000, 2100))


def test_speech_is_kept(shared_data):
    talkers = [soundfile.read(file, 60_000)[0] for file in sorted(shared_data.glob("speech/*"))]
    assert marked_rows(np.transpose(talkers) @ conditioned(4)) == []


MESSY = replace(
    as_recording(spoiled(spoiled(DATA, "noise", 60, 30, burst=True)[0], "all noise", 40, 30)[0]),
    segments=np.array([[0, 1000], [1010, 1050], [1050, 4990]]),
)
BLANKED = without_glitches(MESSY, pickle.loads(pickle.dumps(learn_rule(MESSY))))


@given(st.sets(st.integers(1, 4999), max_size=8))
def test_verdicts_do_not_depend_on_how_rows_are_cut(cuts):
    edges = [0, *sorted(cuts), 5000]
    pieces = [BLANKED.read(*span) for span in pairwise(edges)]
    np.testing.assert_array_equal(np.concatenate(pieces), BLANKED.read(0, 5000))


def test_the_search_lists_what_is_blanked():
    blanked = np.flatnonzero(np.isnan(BLANKED.read(0, 5000)).any(axis=1))
    assert sorted(find_glitches(MESSY, learn_rule(MESSY))) == blanked.tolist()
    large = np.abs(np.asarray(MESSY) - DATA).max(axis=1) > 8 * DATA.std()
    assert set(np.flatnonzero(large[:4990])) - set(range(1000, 1010)) <= set(blanked)


def test_gaussian_data_are_seldom_searched():
    assert sum(is_searched(mixed(seed=seed)[0]) for seed in range(40)) <= 2
    assert is_searched(spoiled(DATA, "offset", 1, 15)[0])


def test_many_lively_sources_are_not_searched_though_each_channel_looks_steady():
    rng = np.random.default_rng(0)
    for _ in range(5):
        loudness = np.exp(0.5 * rng.standard_normal((2000, 32))).repeat(20, axis=0)
        sources = loudness * rng.standard_normal(loudness.shape)
        assert not is_searched(sources @ conditioned(32))


@pytest.mark.parametrize(("count", "passes"), [(0, 1), (1, 2), (4000, 2)])
def test_glitches_cost_one_more_pass(count, passes):
    data, lengths = mixed(samples=200_000)[0], []
    data[: 50 * count : 50, 1] += 1000  # The rule's excerpt lacks the first row.

    def read(start, stop):
        lengths.append(stop - start)
        return data[start:stop]

    fit = lagsep.separate(Recording.from_reader(read, data.shape), method="sobi")
    assert len(fit.glitches) == count
    assert sum(lengths) < (passes + 0.1) * len(data)
