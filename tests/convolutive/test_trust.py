"""Each part of the figure of trust, on sources whose faults are known."""

import numpy as np
import pytest
from room_support import fans, free_field, room, talkers
from scipy.signal import butter, sosfilt

from lagsep.convolutive import trust
from lagsep.convolutive.frames import Sound, power

FRAME = 512


def spectra(signals):
    hiss = 1e-5 * np.random.default_rng(0).standard_normal(np.shape(signals))
    sound = Sound(np.float32(signals + hiss), np.ones(hiss.shape[1], bool))
    return sound.spectra(FRAME, window_power=2)


def powers(signals):
    return power(spectra(signals))


@pytest.mark.parametrize("delay", [0, FRAME // 2])
def test_a_leak_is_measured_though_it_comes_late(delay):
    first, second = talkers(2, np.random.default_rng(0), seconds=10)
    leak = 0.2 * np.roll(second, delay)
    found = trust._leakage(powers([first + leak, second]))[0]
    assert 0.45 < found / (leak.var() / first.var()) < 2


def test_sources_that_overlap_by_chance_show_no_leak():
    rng = np.random.default_rng(0)
    found = trust._leakage(powers([fans(1, rng, 80_000)[0], talkers(1, rng, seconds=10)[0]]))
    assert found.max() < 0.02


def test_a_faint_source_is_expected_to_suffer_more_than_its_loud_neighbour():
    signals = talkers(2, np.random.default_rng(0))
    alike = trust._sampling_error(powers(signals))
    loud, faint = trust._sampling_error(powers(signals * [[1], [0.1]])) / alike
    assert faint > 3 > 1 > loud


def test_an_echo_follows_its_source_as_closely_when_most_bands_are_empty():
    rng = np.random.default_rng(0)
    talker = talkers(1, rng)
    signals = np.array([talker[0], room(talker, 1, rng, level=3)[0, :, 0] / 6])
    muffled = sosfilt(butter(12, 0.1, output="sos"), signals)
    assert trust.envelope_correlations(powers(muffled))[0, 1] > 0.7


def test_a_sources_own_reflection_is_no_second_direction():
    signals = talkers(2, np.random.default_rng(0), seconds=10)
    reflections = 0.7 * np.roll(signals, FRAME // 4, axis=1)
    images = free_field(np.vstack([signals, reflections]), 1, [[0, 0, 0, 0], [-5, 6, 14, -11]])
    assert trust._strays(powers(signals + reflections), spectra(images.sum(axis=0).T)).max() < 0.03


def test_the_leak_into_a_silent_source_is_no_second_direction():
    signals = talkers(2, np.random.default_rng(0), seconds=10)
    signals[0, 20_000:] = 0
    microphones = free_field(signals, 1, [[0, 0], [-5, 6]]).sum(axis=0).T
    signals[0] += 0.07 * signals[1]
    assert trust._strays(powers(signals), spectra(microphones)).max() < 0.1


def test_coherence_that_a_few_frames_could_hide_counts_as_shared():
    claims = []
    for seed in range(20):
        noise = np.random.default_rng(seed).standard_normal((2, 5 * FRAME))
        narrow = sosfilt(butter(2, [0.2, 0.205], "bandpass", output="sos"), noise)
        claims.append(trust.shared_power(spectra(narrow + 0.1 * narrow[::-1])).min())
    assert min(claims) > 0.1**2
