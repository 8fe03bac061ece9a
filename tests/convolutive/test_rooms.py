"""Accuracy, the figure of trust, and the paths."""

from itertools import combinations

import numpy as np
import pytest
import soundfile
from room_support import RATE, error_db, fans, free_field, interference_db, room, talkers

import lagsep
from lagsep import LagsepWarning
from lagsep.convolutive.alignment import aligned_order
from lagsep.convolutive.directions import delay_response
from lagsep.convolutive.frames import Sound, power
from lagsep.convolutive.likelihood import FrameProducts


def separate(images, **options):
    return lagsep.separate_convolutive(images.sum(axis=0), sampling_rate=RATE, **options)


def test_two_talkers_in_a_room(images, mixture, fit):
    assert error_db(images, fit.images(mixture)).max() < -15
    assert fit.shares[0] >= fit.shares[1]


def test_the_fit_is_deterministic(mixture, fit):
    again = lagsep.separate_convolutive(mixture, sampling_rate=RATE)
    assert np.array_equal(again.sources(mixture), fit.sources(mixture))


def test_three_talkers():
    rng = np.random.default_rng(1)
    images = room(talkers(3, rng), 3, rng)
    assert error_db(images, separate(images).images(images.sum(axis=0))).max() < -10


@pytest.mark.filterwarnings("ignore:The separation failed")
def test_three_talkers_in_long_echoes_keep_their_order_through_frames_that_are_few():
    rng = np.random.default_rng(2)
    images = room(talkers(3, rng, seconds=5), 3, rng, reverberation=0.4, level=0.8)
    assert error_db(images, separate(images).images(images.sum(axis=0))).mean() < -7


def test_four_talkers():
    rng = np.random.default_rng(3)
    images = room(talkers(4, rng, seconds=5), 4, rng)
    assert error_db(images, separate(images).images(images.sum(axis=0))).mean() < -10


@pytest.mark.filterwarnings("ignore:The separation failed")
def test_a_short_sound_at_many_microphones():
    rng = np.random.default_rng(4)
    images = room(talkers(2, rng, seconds=1.2), 8, rng)
    fit = separate(images, n_components=2)
    assert error_db(images, fit.images(images.sum(axis=0))).mean() < -10


def test_without_echoes_a_longer_frame_is_not_taken_for_a_trifling_gain():
    signals = talkers(2, np.random.default_rng(0), seconds=3)
    images = free_field(signals, [[1, 0.5], [0.5, 1]], np.zeros((2, 2)))
    assert error_db(images, separate(images).images(images.sum(axis=0))).max() < -35


def test_echoes_lengthen_the_frame():
    rng = np.random.default_rng(2)
    signals = talkers(2, rng, seconds=10)
    dry = free_field(signals, 1.0, [[0, 4], [3, 0]]) + 1e-3 * rng.standard_normal((2, 80_000, 2))
    assert separate(room(signals, 2, rng, 0.5)).frame >= 4 * separate(dry).frame


@pytest.mark.parametrize("n_microphones", [3, 8])
def test_sources_are_counted_when_microphones_are_spare(n_microphones):
    rng = np.random.default_rng(3)
    images = room(talkers(2, rng, seconds=4), n_microphones, rng)
    mixture = images.sum(axis=0) + 1e-4 * rng.standard_normal(images.shape[1:])
    fit = lagsep.separate_convolutive(mixture, sampling_rate=RATE)
    assert f"Found 2 sources at {n_microphones} microphones" in fit.notes[0]
    assert error_db(images, fit.images(mixture)).max() < -12
    np.testing.assert_allclose(fit.images(mixture).sum(axis=0), mixture, atol=1e-10)


@pytest.mark.filterwarnings("ignore:The separation failed")
@pytest.mark.parametrize("seed", range(3))
def test_loud_echoes_are_not_counted_as_talkers(seed):
    rng = np.random.default_rng(seed)
    images = room(talkers(2, rng), 4, rng, reverberation=0.2, level=1.2)
    assert lagsep.separate_convolutive(images.sum(axis=0), sampling_rate=RATE).n_components == 2


@pytest.mark.filterwarnings("ignore:The separation failed")
@pytest.mark.parametrize(
    ("gain", "level", "seed"),
    [(1, 0.7, 1), (0.6, 0.3, 0), (0.6, 1.2, 0)],
    ids=["an echo that leads at times", "a talker who leads", "a talker who is loud enough"],
)
def test_three_talkers_are_counted_at_four_microphones(gain, level, seed):
    rng = np.random.default_rng(seed)
    signals = talkers(3, rng, seconds=4) * [[1], [1], [gain]]
    assert separate(room(signals, 4, rng, 0.3, level)).n_components == 3


def test_faint_hiss_at_spare_microphones_is_no_source():
    rng = np.random.default_rng(0)
    gains = rng.uniform(0.5, 1, (4, 2))
    mixture = free_field(talkers(2, rng, seconds=4), gains, rng.uniform(0, 20, (4, 2))).sum(axis=0)
    mixture += 0.002 * rng.standard_normal(mixture.shape)
    assert lagsep.separate_convolutive(mixture, sampling_rate=RATE).n_components == 2


@pytest.mark.parametrize("third", ["faint talker", "faint fan"])
@pytest.mark.filterwarnings("ignore:The separation failed")
def test_a_faint_source_is_not_taken_for_an_echo(third):
    rng = np.random.default_rng(4)
    signals = talkers(3, rng)
    signals[2] = 0.2 * (signals[2] if third == "faint talker" else fans(1, rng, 48_000))
    images = free_field(signals, rng.uniform(0.5, 1, (3, 3)), rng.uniform(0, 20, (3, 3)))
    assert separate(images).n_components == 3


@pytest.mark.parametrize(
    ("gains", "delays"),
    [
        ([[1, 0.6], [0.6, 1]], [[0, 20], [20, 0]]),
        ([[0.6, 1], [1, -0.5]], [[0, 2.5], [7.2, 0]]),
    ],
)
def test_steady_sources_without_echoes(gains, delays):
    images = free_field(fans(len(gains), np.random.default_rng(5)), gains, delays)
    fit = separate(images)
    assert error_db(images, fit.images(images.sum(axis=0))).max() < -25
    assert fit.diagnostics.interference_db.max() < -15


def test_steady_sources_with_echoes_are_a_failure():
    rng = np.random.default_rng(6)
    with pytest.warns(LagsepWarning, match="failed for components 0 and 1"):
        fit = separate(room(fans(2, rng), 2, rng))
    assert "steady loudness" in fit.notes[0]


def test_white_noises_without_delays_are_a_failure():
    noises = np.random.default_rng(0).standard_normal((2, 24_000))
    with pytest.warns(LagsepWarning, match="failed"):
        separate(free_field(noises, [[1, 0.6], [0.6, 1]], np.zeros((2, 2))))


def test_the_figure_of_trust_is_near_the_truth(images, fit):
    claimed = fit.diagnostics.interference_db
    assert np.abs(claimed - interference_db(fit, images)).max() < 6


@pytest.mark.parametrize("seed", range(3))
def test_three_talkers_at_two_microphones_are_a_failure(seed):
    rng = np.random.default_rng(seed)
    with pytest.warns(LagsepWarning, match="more sources than microphones"):
        separate(room(talkers(3, rng), 2, rng))


@pytest.mark.filterwarnings("ignore:The separation failed")
def test_a_faint_talker_is_trusted_less(images):
    images = images * np.array([1, 0.1])[:, None, None]
    fit = separate(images)
    assert np.abs(fit.diagnostics.interference_db - interference_db(fit, images))[1] < 6


def test_a_long_pause_that_all_share_does_not_make_them_one_source(images):
    images = np.insert(images, [20_000] * 40_000, 0, axis=1)
    hiss = 1e-4 * np.random.default_rng(0).standard_normal(images.shape[1:])
    fit = lagsep.separate_convolutive(images.sum(axis=0) + hiss, sampling_rate=RATE)
    assert np.abs(fit.diagnostics.interference_db - interference_db(fit, images)).max() < 6


def test_a_short_sound_gets_a_note(images, fit):
    assert fit.notes == []
    assert "under 4 s" in separate(images[:, : 3 * RATE]).notes[0]


def test_one_talker_is_not_passed_off_as_two():
    rng = np.random.default_rng(7)
    with pytest.warns(LagsepWarning, match="failed"):
        separate(room(talkers(1, rng), 2, rng))


def test_delays_and_levels_and_their_intervals():
    rng = np.random.default_rng(8)
    errors, covered = [], []
    for _ in range(15):
        delays = rng.uniform(0, 20, (2, 2)) * (1 - np.eye(2))
        gains = np.where(np.eye(2), 1, rng.uniform(0.4, 0.8, (2, 2)))
        mixture = free_field(talkers(2, rng, seconds=3), gains, delays).sum(axis=0)
        mixture += 1e-3 * rng.standard_normal(mixture.shape)
        paths = lagsep.separate_convolutive(mixture, sampling_rate=RATE).paths
        far = (1 - paths.nearest, [0, 1])
        errors.append(paths.delays - delays[:, paths.nearest])
        for truth, (low, high) in [
            (delays, paths.delay_intervals()),
            (20 * np.log10(gains), paths.level_intervals()),
        ]:
            covered.append(
                ((low <= truth[:, paths.nearest]) & (truth[:, paths.nearest] <= high))[far]
            )
            assert (high - low).max() < 0.5
    assert np.abs(errors).max() < 0.02
    assert np.mean(covered) >= 0.85


def test_paths_to_microphones_that_are_far_apart():
    signals = talkers(2, np.random.default_rng(0), seconds=10)
    paths = separate(free_field(signals, [[1, 0.6], [0.6, 1]], [[0, 300], [300, 0]])).paths
    np.testing.assert_allclose(paths.delays.max(axis=0), 300, atol=0.01)
    np.testing.assert_allclose(paths.levels.min(axis=0), 20 * np.log10(0.6), atol=1)


def test_intervals_of_delays_allow_for_the_bias_that_echoes_give_each_band():
    covered = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        paths = separate(room(talkers(2, rng, seconds=5), 2, rng, 0.3, level=0.6)).paths
        truth = np.where(paths.delays[1] > paths.delays[0], 6, -5)
        truth = np.where(paths.nearest == 0, truth, -truth)
        far = (1 - paths.nearest, [0, 1])
        low, high = paths.delay_intervals()
        covered.append((low[far] <= truth) & (truth <= high[far]))
    assert np.mean(covered) >= 0.8


def test_a_loud_component_is_kept_though_it_looks_like_an_echo():
    rng = np.random.default_rng(11)
    signals = talkers(3, rng)
    # The third sounds only with the first and from the same side, but is louder in other channels.
    signals[2] = (
        0.7 * rng.standard_normal(48_000) * np.convolve(abs(signals[0]), [0.01] * 100, "same")
    )
    gains = [[1, 1, 0.4], [0.7, 1, 0.7], [0.4, 1, 1]]
    images = free_field(signals * [[1], [0.7], [1.5]], gains, np.outer(range(3), [4, -4, 4]) + 8)
    with pytest.warns(LagsepWarning, match="failed"):
        assert separate(images).n_components == 3


def test_products_give_the_weighted_covariances_and_powers():
    rng = np.random.default_rng(9)
    spectra = rng.standard_normal((5, 3, 40), np.float32).view(np.complex64)
    unmixing = rng.standard_normal((5, 2, 6)).view(complex)
    weights = rng.random((5, 2, 20), np.float32)
    products = FrameProducts(spectra)
    expected = np.einsum("fkt,fmt,fnt->kmnf", weights, spectra, spectra.conj()) / 20
    np.testing.assert_allclose(products.weighted(weights), expected, atol=1e-5)
    np.testing.assert_allclose(products.powers(unmixing), power(unmixing @ spectra), atol=1e-4)


@pytest.mark.parametrize("cue", ["loudness", "delays"])
def test_alignment_mends_runs_and_single_frequencies(cue):
    rng = np.random.default_rng(10)
    signals = talkers(3, rng) if cue == "loudness" else rng.standard_normal((3, 48_000))
    signals += 1e-4 * rng.standard_normal(signals.shape)
    powers = power(Sound(signals.astype(np.float32), np.ones(48_000, bool)).spectra(512))
    mixing = delay_response(np.outer(range(3), [-7.0, 2, 9]) * (cue == "delays"), 257)
    shuffle = np.tile(np.arange(3), (257, 1))
    shuffle[170:] = [1, 0, 2]
    shuffle[5::20] = [2, 0, 1]
    order = aligned_order(
        np.take_along_axis(powers, shuffle[:, :, None], 1),
        np.take_along_axis(mixing, shuffle[:, None], 2),
    )
    result = np.take_along_axis(shuffle, order, 1)
    assert np.mean(result == result[100]) > 0.95


@pytest.fixture(scope="module")
def live(shared_data):
    files = sorted((shared_data / "rooms").glob("sisec_live_image*.flac"))
    return np.array([soundfile.read(file)[0] for file in files])


@pytest.mark.parametrize("pair", list(combinations(range(4), 2)))
def test_real_talkers(live, pair):
    images = live[list(pair)]
    fit = lagsep.separate_convolutive(images.sum(axis=0), sampling_rate=16_000)
    assert error_db(images, fit.images(images.sum(axis=0))).max() < -12
    assert np.abs(fit.diagnostics.interference_db - interference_db(fit, images)).max() < 8


@pytest.mark.parametrize("three", list(combinations(range(4), 3)))
def test_three_real_talkers_are_a_failure(live, three):
    with pytest.warns(LagsepWarning, match="more sources than microphones"):
        lagsep.separate_convolutive(live[list(three)].sum(axis=0), sampling_rate=16_000)
