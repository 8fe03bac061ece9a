"""Tells whether a recording is sound with delays, which no instantaneous model fits.

Sources that reach all channels at the same moment leave the cross-spectra real, apart from chance.
A delay gives them an imaginary part, whose sign at each frequency comes back in frame after frame.
"""

from itertools import combinations

import numpy as np

from lagsep.arrays import TINY, Complexes, Floats, to_numpy
from lagsep.limits import MAX_MICROPHONES
from lagsep.recording import Recording
from lagsep.recording.units import in_volts

#: The telephone's rate, less a margin. Electrodes are rarely sampled so fast.
_LOWEST_RATE = 7_000
_FRAME = 1024
_PLACES = 16
_FRAMES_IN_A_PLACE = 8
_FEWEST_FRAMES = 16
#: Tiles 60 dB below their frame's strongest may hold only the window's side lobes.
_SIDE_LOBES = 0.001

#: The upper quartile over frequencies of the squared z-score of the imaginary part. Chance gives
#: 1.3, instantaneous mixtures of sounds gave up to 1.7, and rooms at 16 kHz at least 7.
_BEYOND_CHANCE = 2.4
#: A tile is real if its phase is within 3 degrees of that. Under 15% were in rooms, and over 20%
#: in instantaneous mixtures, also those of tones whose harmonics coincide and so are dependent.
_REAL = 0.05
_MOST_REAL = 0.19
#: Data without a rate may be EEG, whose channels are often sampled in turn, less than a sample
#: apart. Only plain evidence of a longer delay counts there.
_BEYOND_CHANCE_WITHOUT_RATE = 6.0
_LEAST_LAG_WITHOUT_RATE = 3


def delay_warnings(recording: Recording | None, thorough: bool) -> list[str]:
    """Return the warning that an instantaneous fit of this recording deserves, if any.

    Most data without a rate are not sound, and the check would triple the time of a quick fit.
    They are checked only for a `thorough` one.
    """
    if recording is None or not (thorough or recording.sampling_rate):
        return []
    if not has_delays(recording):
        return []
    return [
        "The sound reaches the channels with delays, which no instantaneous mixture explains, so "
        "these components are still mixed. Use lagsep.separate_convolutive (--method convolutive)."
    ]


def has_delays(recording: Recording) -> bool:
    """Say whether `separate_convolutive` suits a recording better than `separate` does.

    This reads at most 131,072 samples, and none unless the recording could be sound.
    """
    rate = recording.sampling_rate
    if rate is not None and rate < _LOWEST_RATE:
        return False
    if any(map(in_volts, recording.units or [])):
        return False
    if not 2 <= recording.n_channels <= MAX_MICROPHONES:
        return False
    if recording.n_samples < _FEWEST_FRAMES * _FRAME:
        return False
    frames = _loud_frames(recording)
    if len(frames) < _FEWEST_FRAMES:
        return False
    spectra = np.fft.rfft(frames * np.hanning(_FRAME))
    magnitudes = np.abs(spectra)
    # Tiles count alike if they are above the hiss, which is judged by the quietest frequencies.
    hiss = np.quantile(magnitudes.mean(axis=0), 0.1, axis=1, keepdims=True)
    spectra /= magnitudes + hiss + _SIDE_LOBES * magnitudes.max(axis=2, keepdims=True) + TINY
    return any(
        _delayed(spectra[:, first] * spectra[:, second].conj(), surely_sound=rate is not None)
        for first, second in combinations(range(recording.n_channels), 2)
    )


def _delayed(cross: Complexes, surely_sound: bool) -> bool:
    """Judge the cross-spectra (frames, frequencies) of one pair of channels."""
    sums = cross.imag.sum(axis=0)
    evidence = np.quantile(sums**2 / (np.sum(cross.imag**2, axis=0) + TINY), 0.75)
    if evidence < _BEYOND_CHANCE:
        return False
    sizes = np.abs(cross)
    if np.average(np.abs(cross.imag) < _REAL * sizes, weights=sizes**2) > _MOST_REAL:
        return False
    if surely_sound:
        return True
    lag = np.abs(np.fft.irfft(1j * sums)[: _FRAME // 2]).argmax()
    return bool(evidence > _BEYOND_CHANCE_WITHOUT_RATE and lag >= _LEAST_LAG_WITHOUT_RATE)


def _loud_frames(recording: Recording) -> Floats:
    """Read frames from all over, and return the louder half: (frames, channels, samples)."""
    length = _FRAME * _FRAMES_IN_A_PLACE
    n_places = min(_PLACES, recording.n_samples // length)
    starts = np.linspace(0, recording.n_samples - length, n_places).astype(int).tolist()
    rows = np.array([to_numpy(recording.read(start, start + length)) for start in starts], float)
    frames = np.ascontiguousarray(rows.reshape(-1, _FRAME, recording.n_channels).mT)
    frames = frames[np.isfinite(frames).all(axis=(1, 2))]
    frames -= frames.mean(axis=2, keepdims=True)
    loudness = np.abs(frames).sum(axis=(1, 2))
    loudest = np.argsort(-loudness)[: max(_FEWEST_FRAMES, len(frames) // 2)]
    return frames[loudest[loudness[loudest] > 0]]
