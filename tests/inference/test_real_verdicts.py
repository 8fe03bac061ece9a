"""Verdicts on real recordings, and on a simulation that breaks the model as EEG does."""

import numpy as np
import pytest
from scipy.signal import lfilter

import lagsep
from lagsep.labels import examine
from lagsep.reproduce.added_sources import add_sources, drop_some, waveforms

pytestmark = pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")


def rhythm(rng, samples):
    """A resonance that swells and fades, at unit variance."""
    poles = rng.uniform(0.7, 0.97) * np.exp(np.array([1j, -1j]) * rng.uniform(0.05, 0.8))
    signal = lfilter([1], np.poly(poles).real, rng.standard_normal(samples))
    signal *= np.exp(lfilter([0.07], [1, -0.99], rng.standard_normal(samples)))
    return signal / signal.std()


def rhythms(recording, rng):
    return np.column_stack([rhythm(rng, len(recording)) for _ in range(3)])


def like_eeg(channels=32, samples=20_000):
    """Three times as many rhythms as channels, spread smoothly and late, with noise."""
    rng = np.random.default_rng(0)
    places = np.linspace(0, 1, channels)
    data = np.zeros((samples, channels))
    for _ in range(3 * channels):
        signal = rhythm(rng, samples)
        for delay, centre in enumerate(rng.random() + np.array([0, 0.05])):
            spread = np.exp(-(((places - centre) / 0.15) ** 2))
            data += np.outer(np.roll(signal, 2 * delay), spread)
    return data + 0.1 * data.std(axis=0) * rng.standard_normal(data.shape)


@pytest.fixture(params=["simulated", "eeglab_data.set"])
def eeg(request):
    """A recording, and what makes signals to add to it."""
    if request.param == "simulated":
        return like_eeg(), rhythms
    recording = lagsep.read(request.getfixturevalue("shared_data") / request.param)
    return np.asarray(lagsep.highpass(recording, 1)), waveforms


def rates(recording, signals):
    found = {}
    for seed in range(3):
        rng = np.random.default_rng(seed)
        for record in add_sources(recording, signals(recording, rng), rng):
            for name, value in record.items():
                found.setdefault(name, []).append(value)
    return {name: np.mean(values) for name, values in found.items()}


def test_added_waveforms_get_true_verdicts(eeg):
    found = rates(*eeg)
    assert found["found"] >= 0.7
    assert found["reached"] >= 0.9
    assert found["invented"] <= 0.05
    assert found["denied"] <= 0.02


def test_sources_that_can_hardly_be_recovered_get_no_false_verdicts():
    # Sums of many rhythms are nearly Gaussian, and alike in spectrum, so the loss is nearly flat.
    found = rates(like_eeg(), waveforms)
    assert found["invented"] <= 0.05
    assert found["denied"] <= 0.02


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
