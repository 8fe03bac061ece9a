from dataclasses import replace

import numpy as np
import pytest
import soundfile
from room_support import RATE, fans, free_field, talkers
from scipy.signal import sawtooth, square

import lagsep
from lagsep.convolutive.detection import has_delays
from lagsep.recording import as_recording

TIME = 2 * np.pi * np.arange(50_000) / RATE
SIGNALS = {
    "talkers": lambda rng: talkers(3, rng),
    "fans": lambda rng: fans(2, rng, 17_000),
    "noise": lambda rng: rng.standard_normal((8, 17_000)),
    "near tones": lambda rng: np.sin([440 * TIME, 447 * TIME + 1]),
    "a fifth": lambda rng: [sawtooth(220 * TIME), square(330 * TIME + 1)],
    "a low fifth": lambda rng: [sawtooth(100 * TIME), square(150 * TIME + 1)],
    "clicks": lambda rng: rng.random((2, 50_000)) < 0.002,
    "silence": lambda rng: np.zeros((2, 50_000)),
    "short": lambda rng: rng.standard_normal((2, 100)),
}


@pytest.mark.parametrize("rate", [RATE, None])
def test_a_room_and_a_plain_delay(mixture, rate):
    assert has_delays(as_recording(mixture, rate))
    images = free_field(fans(2, np.random.default_rng(0)), [[1, 0.6], [0.6, 1]], [[0, 20], [20, 0]])
    assert has_delays(as_recording(images.sum(axis=0), rate))


def test_a_room_despite_silence_gaps_and_a_dead_channel(mixture):
    data = np.pad(mixture, [(100_000, 0), (1, 0)])
    data[::20_000] = np.nan
    assert has_delays(as_recording(data, RATE))


def test_a_room_that_is_mostly_the_hum_of_one_cable(mixture):
    data = np.pad(mixture, [(0, 80_000), (0, 0)])
    hum = np.random.default_rng(0).standard_normal((len(data), 1)) * [1, 0.7]
    assert has_delays(as_recording(data + 0.13 * mixture.std() * hum, RATE))


@pytest.mark.parametrize("name", SIGNALS)
@pytest.mark.parametrize("noise", [0, 0.03])
def test_instantaneous_mixtures(name, noise):
    rng = np.random.default_rng(1)
    signals = np.array(SIGNALS[name](rng), float)
    for _ in range(3):
        data = signals.T @ rng.uniform(-1, 1, (len(signals),) * 2)
        data += noise * data.std() * rng.standard_normal(data.shape)
        assert not has_delays(as_recording(data, RATE))


@pytest.mark.parametrize("seed", range(8))
def test_the_side_lobes_of_two_close_tones_are_no_delay(seed):
    rng = np.random.default_rng(seed)
    frequencies = rng.uniform(0.02, 1) * np.array([1, 1 + 10 ** rng.uniform(-4, -1)])
    tones = np.sin(np.outer(np.arange(50_000), frequencies) + rng.uniform(0, 6, 2))
    assert not has_delays(as_recording((tones + tones**3 / 2) @ rng.uniform(-1, 1, (2, 2)), RATE))


def test_half_a_second_in_which_two_buzzes_keep_step_is_too_little_to_show_a_delay():
    rng = np.random.default_rng(0)
    for _ in range(5):
        buzzes = np.tile(rng.standard_normal((256, 2)), (16, 1))
        data = np.pad(buzzes @ [[1, 0.5], [0.4, 1]], [(0, 28 * 1024), (0, 0)])
        assert not has_delays(as_recording(data, RATE))


def test_electrodes_are_not_microphones(mixture):
    assert not has_delays(as_recording(mixture, 1000))
    assert not has_delays(replace(as_recording(mixture, RATE), units=["µV", "µV"]))


def test_channels_sampled_in_turn_count_only_in_sound():
    signals = talkers(2, np.random.default_rng(2))
    data = free_field(signals, [[1, 0.5], [0.7, 1]], [[0, 0], [0.5, 0.5]]).sum(axis=0)
    assert has_delays(as_recording(data, RATE))
    assert not has_delays(as_recording(data))


def test_separate_warns_and_names_the_remedy(mixture):
    with pytest.warns(lagsep.LagsepWarning) as caught:
        lagsep.separate(mixture, sampling_rate=RATE)
    assert any("lagsep.separate_convolutive" in str(warning.message) for warning in caught)


def test_real_sound(shared_data):
    assert has_delays(lagsep.read(shared_data.parent / "cases" / "18-spaced-microphones.wav"))
    live = [soundfile.read(shared_data / "rooms" / f"sisec_live_image{n}.flac")[0] for n in (1, 2)]
    assert has_delays(as_recording(sum(live), 16_000))
    dry = np.array([soundfile.read(shared_data / f"source{n}.wav")[0] for n in (5, 7, 9)])
    assert not has_delays(as_recording(dry.T @ (0.5 + np.eye(3)), 8000))


@pytest.mark.parametrize("file", ["eeglab_data.set", "bci2000_64ch.edf"])
def test_real_eeg_without_its_rate(shared_data, file):
    data = np.tile(lagsep.read(shared_data / file), (2, 1))
    assert not any(has_delays(as_recording(data[:, at : at + 8])) for at in range(0, 32, 8))
