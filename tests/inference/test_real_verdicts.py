"""Verdicts on real recordings, and on a simulation that breaks the model as EEG does."""

import numpy as np
import pytest
from scipy.signal import lfilter

import lagsep
from lagsep.labels import examine
from lagsep.reproduce.added_sources import add_sources, drop_some, waveforms

pytestmark = pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")


def like_eeg(channels=32, samples=20_000):
    """Three times as many swelling rhythms as channels, spread smoothly and late, with noise."""
    rng = np.random.default_rng(0)
    places = np.linspace(0, 1, channels)
    data = np.zeros((samples, channels))
    for _ in range(3 * channels):
        poles = rng.uniform(0.7, 0.97) * np.exp(np.array([1j, -1j]) * rng.uniform(0.05, 0.8))
        rhythm = lfilter([1], np.poly(poles).real, rng.standard_normal(samples))
        rhythm *= np.exp(lfilter([0.07], [1, -0.99], rng.standard_normal(samples)))
        for delay, centre in enumerate(rng.random() + np.array([0, 0.05])):
            spread = np.exp(-(((places - centre) / 0.15) ** 2))
            data += np.outer(np.roll(rhythm, 2 * delay) / rhythm.std(), spread)
    return data + 0.1 * data.std(axis=0) * rng.standard_normal(data.shape)


@pytest.fixture(params=["simulated", "eeglab_data.set"])
def eeg(request):
    if request.param == "simulated":
        return like_eeg(), False
    recording = lagsep.read(request.getfixturevalue("shared_data") / request.param)
    return np.asarray(lagsep.highpass(recording, 1)), True


def rates(recording):
    found = {}
    for seed in range(3):
        rng = np.random.default_rng(seed)
        for record in add_sources(recording, waveforms(recording, rng), rng):
            for name, value in record.items():
                found.setdefault(name, []).append(value)
    return {name: np.mean(values) for name, values in found.items()}


def test_added_waveforms_get_true_verdicts(eeg):
    recording, is_real = eeg
    found = rates(recording)
    assert found["invented"] <= 0.05
    assert found["denied"] <= 0.02
    # In the simulation the added sources are recovered 10 dB worse, and more is rightly unknown.
    assert found["reached"] >= (0.9 if is_real else 0.5)
    assert found["found"] >= (0.7 if is_real else 0.1)


def test_verdicts_stand_when_a_little_is_dropped(eeg):
    assert next(drop_some(eeg[0], np.random.default_rng(0)))["turned"] < 0.02


@pytest.mark.parametrize("cutoff", [None, 2])
def test_the_foetus_as_a_group_reaches_the_abdomen_and_not_the_chest(shared_data, cutoff):
    recording = lagsep.read(shared_data / "foetal_ecg.dat")
    if cutoff:
        recording = lagsep.highpass(recording, cutoff)
    fit = lagsep.separate(recording)
    inference = lagsep.infer(fit, recording)
    foetus = [n for n, rate in enumerate(examine(fit, recording).beats) if rate and rate > 110]
    assert foetus in inference.groups
    reaches = inference.verdicts(groups=[foetus])[:, 0] == "reaches"
    assert reaches[:5].sum() >= 4
    assert not reaches[5:].any()
