"""Evenly spread stretches of the sources and the reference channels, to judge them by."""

from dataclasses import dataclass

import numpy as np

from lagsep.arrays import Booleans, Floats, Integers, to_numpy
from lagsep.cleaning.weights import Weights, channel_covariance
from lagsep.labels.references import references_among
from lagsep.labels.spectrum import Spectra
from lagsep.progress import track
from lagsep.recording import Recording
from lagsep.separation import Separation
from lagsep.statistics.glitches import without_glitches

#: A window holds several heartbeats, and all together hold dozens of blinks. In seconds.
_WINDOW = 10
_IN_ALL = 300
#: With many channels or a high rate they are cut down to so many values: in a window, read in all,
#: and kept. That bounds the memory and the time.
_WINDOW_VALUES = 1 << 21
_READ_VALUES = 1 << 26
_KEPT_VALUES = 1 << 22
#: Shorter windows cannot resolve a rhythm, and slower rates, in hertz, cannot show a heartbeat.
_SHORTEST_WINDOW = 0.5
_SLOWEST_RATE = 40
#: Fewer seconds in all cannot tell what is typical of a component.
_SHORTEST_IN_ALL = 5
#: Time courses are kept at no more than this rate, in hertz.
_KEPT_RATE = 128
#: The bands, in hertz, of blinks and eye movements, and of the heartbeat's QRS complex.
_SLOW_BAND = (0.5, 15.0)
SHARP_BAND = (3.0, 40.0)


@dataclass(frozen=True)
class Windows:
    """The sources, followed by the reference channels.

    Attributes
    ----------
    slow, sharp : ndarray of shape (signals, windows, samples)
        In the band of the eyes, and in that of the heart. Gaps are bridged.
    rate : float
        Of those two, in hertz.
    spectra : Spectra
        Up to half the recording's own rate.
    references : dict
        For "eog" and for "ecg", the numbers of those signals.
    """

    slow: Floats
    sharp: Floats
    rate: float
    spectra: Spectra
    references: dict[str, list[int]]

    @classmethod
    def of(
        cls,
        fit: Separation,
        recording: Recording,
        references: Recording | None,
        rate: float,
        own: bool,
    ) -> "Windows | None":
        """Read the windows, unless the recording is too slow or its segments are too short.

        `own` says that the data are those that were fitted, whose glitches the fit has found.
        """
        if rate < _SLOWEST_RATE or recording.lengths.sum() < _SHORTEST_IN_ALL * rate:
            return None
        starts, length = _places(recording, rate)
        if length < _SHORTEST_WINDOW * rate:
            return None
        channels = (fit.as_fitted(recording) if own else recording).take(fit.columns_in(recording))
        if not (own or fit.keep_glitches):
            channels = without_glitches(channels)
        weights = _weights(fit)
        found = [references_among(part) for part in (recording, references) if part]
        beside = [part for part in found if part]
        kinds = [kind for part in beside for kind in part.channel_names]

        kept = min(length, round(length * _KEPT_RATE / rate))
        slow = np.empty((fit.n_components + len(kinds), len(starts), kept))
        sharp = np.empty_like(slow)
        spectra = []
        for window, start in track(enumerate(starts.tolist()), "Labelling", len(starts)):
            sources = _sources(weights, *_read(channels, start, length))
            others = [_read(part, start, length)[0] for part in beside]
            signals = np.vstack([sources, *others])
            spectra.append(Spectra.of(signals, rate))
            slow[:, window], sharp[:, window] = _bands(signals, rate, kept)

        numbers: dict[str, list[int]] = {"eog": [], "ecg": []}
        for number, kind in enumerate(kinds, fit.n_components):
            numbers[kind].append(number)
        return cls(slow, sharp, rate * kept / length, Spectra.average(spectra), numbers)


def _places(recording: Recording, rate: float) -> tuple[Integers, int]:
    """Return where the windows start, and their length, which half of all samples can fill."""
    lengths = np.sort(recording.lengths)
    typical = lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)]
    n_channels = recording.n_channels
    length = max(1, min(int(typical), round(_WINDOW * rate), _WINDOW_VALUES // n_channels))
    seconds = min(_IN_ALL, _READ_VALUES / n_channels / rate, _KEPT_VALUES / n_channels / _KEPT_RATE)
    counts = recording.lengths // length
    wanted = min(counts.sum(), np.ceil(seconds * rate / length))
    # Number all windows that would fit, and find the segment of each one that is chosen.
    chosen = np.linspace(0, counts.sum() - 1, int(wanted)).round().astype(np.intp)
    segments = np.searchsorted(counts.cumsum(), chosen, "right")
    within = chosen - (counts.cumsum() - counts)[segments]
    return recording.segments[segments, 0] + within * length, length


def _weights(fit: Separation) -> Weights:
    used = fit.used
    covariance = channel_covariance(
        fit.mixing[used], fit.deviations[used], fit.noise[used], fit.is_tall
    )
    return Weights(fit.unmixing[:, used], covariance)


def _sources(weights: Weights, values: Floats, present: Booleans) -> Floats:
    """Measure the sources as cleaning does, from the channels that each sample has, if any."""
    missing = ~present & present.any(axis=0)
    if missing.any():
        values = weights.completed(np.where(missing, np.nan, values).T).T
    return weights.unmixing @ values


def _read(recording: Recording, start: int, length: int) -> tuple[Floats, Booleans]:
    """Read a window as (channels, samples), without its trends, and mark the values that it has.

    A line is drawn across each gap. A constant channel has no values.
    """
    rows = to_numpy(recording.read(start, start + length))
    recording.refuse_infinity(rows, start)
    values = np.array(rows.T, np.float64, order="C")
    times = np.arange(values.shape[1])
    present = np.isfinite(values)
    for channel in np.flatnonzero(~present.all(axis=1)):
        known = times[present[channel]]
        values[channel] = np.interp(times, known, values[channel, known]) if len(known) else 0.0
    present[np.ptp(values, axis=1) == 0] = False
    return _detrended(values), present


def _detrended(signals: Floats) -> Floats:
    times = np.arange(signals.shape[1]) - (signals.shape[1] - 1) / 2
    signals = signals - signals.mean(axis=1, keepdims=True)
    return signals - np.outer(signals @ times / (times @ times), times)


def _bands(signals: Floats, rate: float, kept: int) -> list[Floats]:
    """Filter to the slow and the sharp band with no delay, and resample to `kept` samples."""
    # With its mirror image appended, a window has no jump where the transform wraps round.
    mirrored = np.hstack([signals, signals[:, ::-1]])
    transform = np.fft.rfft(mirrored)[:, : kept + 1]
    frequencies = np.fft.rfftfreq(mirrored.shape[1], 1 / rate)[: kept + 1]
    bands = []
    for low, high in (_SLOW_BAND, SHARP_BAND):
        # The responses of Butterworth filters of orders 2 and 8, run forward and back.
        gains = frequencies**4 / (frequencies**4 + low**4) / (1 + (frequencies / high) ** 16)
        bands.append(np.fft.irfft(transform * gains)[:, :kept])
    return bands
