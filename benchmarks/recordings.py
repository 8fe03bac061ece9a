"""Real recordings made into problems with a known answer, and the scores of an unmixing matrix."""

from fractions import Fraction
from functools import cache

import numpy as np
from common import DATA
from scipy.optimize import linear_sum_assignment
from scipy.signal import find_peaks, resample_poly

import lagsep

#: Each recording's file, its sampling rate, and which of its channels are EEG.
EEG = {
    "eeglab_data": ("eeglab_data.set", 128, np.delete(np.arange(32), [1, 5])),
    "bci2000_64ch": ("bci2000_64ch.edf", 128, np.arange(64)),
    "oset_26ch": ("oset_26ch.mat", 250, np.arange(22)),
    "eegmat_500hz": ("eegmat_500hz.edf", 500, np.arange(19)),
    "biosemi_16ch": ("biosemi_16ch_status.bdf", 256, np.arange(16)),
    "openbci": ("openbci_multi_annot.bdf", 125, np.arange(14)),
}
#: Waveforms to add: a recording, a channel, and a channel to subtract from it or None.
WAVEFORMS = [
    ("bci2000_64ch", 22, None),  # Fpz, with blinks
    ("bci2000_64ch", 40, 42),  # T7 - T9, with muscle
    ("eegmat_500hz", 20, None),  # The ECG
    ("eeglab_data", 30, None),  # Oz, with alpha
    ("eeglab_data", 0, None),  # FPz
    ("oset_26ch", 25, None),  # The ECG
    ("eegmat_500hz", 6, 7),  # T3 - T4
]
ADDED = 5
PIECES = 64


@cache
def channels(name, cutoff=1.0):
    """Return all channels of a recording, high-passed unless the cutoff is None."""
    file, rate, _ = EEG[name]
    data = np.asarray(lagsep.read(DATA / file))
    if name == "openbci":  # Its first row is a glitch, which would outweigh all else in an error.
        data = data[1:]
    if cutoff:
        data = np.asarray(lagsep.highpass(data, cutoff, sampling_rate=rate))
    return data - data.mean(axis=0)


def eeg(name, cutoff=1.0):
    return channels(name, cutoff)[:, EEG[name][2]]


def waveforms_for(name, rng):
    """Take waveforms from the other recordings, at this one's rate, each shifted at random."""
    length = len(eeg(name))
    columns = []
    for origin, channel, reference in [each for each in WAVEFORMS if each[0] != name][:ADDED]:
        wave = channels(origin)[:, channel]
        if reference is not None:
            wave = wave - channels(origin)[:, reference]
        ratio = Fraction(EEG[name][1], EEG[origin][1])
        wave = resample_poly(wave, ratio.numerator, ratio.denominator)
        there_and_back = np.concatenate([wave, wave[::-1]])
        wave = np.resize(np.roll(there_and_back, rng.integers(len(there_and_back))), length)
        columns.append((wave - wave.mean()) / wave.std())
    return np.column_stack(columns)


def with_waveforms(name, seed, smooth):
    """Return waveforms (samples, 5), and maps (channels, 5) of half the recording's size.

    A map is random from one electrode to the next, or `smooth`: halfway from that to the
    recording's own covariance, which makes it harder to tell from the brain's.
    """
    rng = np.random.default_rng(seed)
    waves = waveforms_for(name, rng)
    variances, axes = np.linalg.eigh(np.cov(eeg(name).T))
    maps = rng.standard_normal((len(axes), ADDED))
    if smooth:
        maps = (axes * np.abs(variances) ** 0.25) @ axes.T @ maps
    typical = np.median(eeg(name).std(axis=0))
    return waves, maps * typical / 2 / np.sqrt(np.mean(maps**2, axis=0))


def projection_error(unmixing, data, waves, maps):
    """Return the mean over the waveforms of the relative error of the best back-projection."""
    sources = data @ unmixing.T
    mixing = np.linalg.pinv(unmixing)
    true_power = np.sum(maps**2, axis=0) * np.sum(waves**2, axis=0)
    found_power = np.sum(mixing**2, axis=0) * np.sum(sources**2, axis=0)
    shared = (mixing.T @ maps) * (sources.T @ waves)
    errors = (found_power[:, None] - 2 * shared + true_power) / true_power
    return errors.min(axis=0).mean()


def best_filter_error(data, waves):
    """Return the same error for the regression of the true waveforms on the channels."""
    residuals = waves - data @ np.linalg.lstsq(data, waves)[0]
    return np.mean(residuals**2)


def halves(data, seed):
    """Cut data into pieces from a random start, and return the even and the odd ones as epochs."""
    length = len(data) // (PIECES + 1)
    start = np.random.default_rng(seed).integers(length)
    pieces = data[start : start + PIECES * length].reshape(PIECES, length, -1)
    return pieces[::2], pieces[1::2]


def found_by_both(one, other, data):
    """Count the pairs of components of two unmixing matrices that correlate above 0.9."""
    correlations = np.abs(np.corrcoef(one @ data.T, other @ data.T)[: len(one), len(one) :])
    return np.sum(correlations[linear_sum_assignment(correlations, maximize=True)] > 0.9)


@cache
def foetal_ecg():
    data = np.loadtxt(DATA / "foetal_ecg.dat")[:, 1:]
    return data - data.mean(axis=0)


def foetus_over_mother(unmixing):
    """Return, for the best component, the power locked to the foetus's beats over the mother's."""
    sources = unmixing @ foetal_ecg().T
    mother, foetus = heartbeats()
    return max(locked_power(source, foetus) / locked_power(source, mother) for source in sources)


@cache
def heartbeats():
    """Find the mother's beats in a chest lead, and the foetus's in a component of JADE."""
    data = foetal_ecg()
    for source in lagsep.separate(data, method="jade").sources(data).T:
        foetus = beats(source, shortest=90)
        # 133 beats a minute are 112 samples apart.
        if len(foetus) > 20 and np.all(np.abs(np.diff(foetus) - 112) < 10):
            return beats(data[:, 6], shortest=125), foetus
    raise RuntimeError("No component of JADE holds the foetus's beats.")


def beats(signal, shortest):
    upright = signal * np.sign(np.sum(signal**3))
    return find_peaks(upright, height=0.4 * upright.max(), distance=shortest)[0]


def locked_power(signal, times, reach=10):
    """Return the power of the mean waveform within 40 ms of the given samples."""
    inside = times[(times >= reach) & (times < len(signal) - reach)]
    return np.mean(signal[inside[:, None] + np.arange(-reach, reach)].mean(axis=0) ** 2)


def decibels(ratio):
    return 10 * np.log10(ratio)
