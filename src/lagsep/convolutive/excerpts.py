"""Reads as much of a recording as a fit needs, and prepares it for the likelihood."""

from dataclasses import dataclass

import numpy as np

from lagsep.arrays import Booleans, Floats, to_numpy
from lagsep.convolutive.frames import Sound
from lagsep.errors import LagsepError, counted, listing
from lagsep.progress import track
from lagsep.recording import Recording, as_recording
from lagsep.statistics.glitches import find_glitches, learn_rule

#: A fit takes at most so many samples, which are 44 s at 48 kHz, and at most so many values.
_MOST_SAMPLES = 1 << 21
_MOST_VALUES = 1 << 23
#: A longer recording is sampled in excerpts of this length.
_EXCERPT = 1 << 16
#: Digital silence is shortened to so many samples, so that it is not counted as evidence.
_SILENCE = 2048
#: A channel is a copy of the others if they explain all but this share of its variance.
_COPY = 1e-6
#: Noise at -100 dB is added, so that no frequency's covariance is singular.
_DITHER = np.float32(1e-5)


@dataclass(frozen=True, eq=False)
class Channels:
    """How a recording's channels relate to the standardised, independent ones that are fitted.

    Attributes
    ----------
    mean : ndarray of shape (channels,)
    picking : ndarray of shape (microphones, channels)
        Turns centred channels into the microphones that are fitted.
    rebuilding : ndarray of shape (channels, microphones)
        Turns those back into all the channels. A dead channel has a row of zeros.
    """

    mean: Floats
    picking: Floats
    rebuilding: Floats


def read_sound(recording: Recording) -> tuple[Sound, Channels, list[str]]:
    """Return the microphones that are worth fitting, how they were made, and notes."""
    rows = _excerpts(recording)
    notes = []
    if recording.n_samples > _most_samples(recording):
        notes.append("Fitted to excerpts, spread over the parts of the recording that have sound.")
    signals = np.ascontiguousarray(rows.T)
    del rows
    # A channel with no values at all is dead, and must not make a gap of every sample.
    empty = np.isnan(signals).all(axis=1)
    signals[empty] = 0
    signals = signals.compress(~_long_silence(signals), axis=1)
    whole = np.isfinite(signals.sum(axis=0))
    valid = whole & ~_dropouts(signals)
    if not valid.any():
        raise LagsepError("No sample has sound in every channel.")
    if faulty := int(whole.sum() - valid.sum()) + _bridge_glitches(signals, valid):
        notes.append(
            f"Left out {counted(faulty, 'sample')} in which a channel had a glitch or dropped out."
        )

    # Without its first value, a constant channel is exactly zero, whatever rounding does later.
    first = signals[:, valid.argmax()].copy()
    signals -= first[:, None]
    rest = signals.mean(axis=1, where=valid)
    signals -= rest[:, None]
    signals[:, ~valid] = 0
    channels, channel_notes = _channels(signals, first + rest, valid.sum(), recording.channel_names)

    microphones = (channels.picking @ signals).astype(np.float32)
    microphones += _DITHER * np.random.default_rng(0).standard_normal(microphones.shape, np.float32)
    return Sound(microphones, valid), channels, notes + channel_notes


def _most_samples(recording: Recording) -> int:
    return min(_MOST_SAMPLES, _MOST_VALUES // recording.n_channels)


def _excerpts(recording: Recording) -> Floats:
    """Read the whole recording, or excerpts of a long one, with a row of NaN after each piece."""

    def read(start: int, stop: int) -> Floats:
        rows = recording.read(start, stop)
        recording.refuse_infinity(rows, start)
        return to_numpy(rows)

    spans = recording.segments.tolist()
    if recording.n_samples > _most_samples(recording):
        spans = [
            (start, min(start + _EXCERPT, high))
            for low, high in spans
            for start in range(low, high, _EXCERPT)
        ]
        loudness = np.array(
            [_loudness(read(*span)) for span in track(spans, "Reading", len(spans))]
        )
        count = len(spans) * _most_samples(recording) // recording.n_samples
        # Even steps through the running total of loudness pass quickly over silence.
        marks = loudness.sum() * (np.arange(count) + 0.5) / count
        spans = [spans[index] for index in np.unique(np.searchsorted(loudness.cumsum(), marks))]
    gap = np.full((1, recording.n_channels), np.nan)
    return np.concatenate([gap, *(piece for span in spans for piece in (read(*span), gap))])


def _loudness(rows: Floats) -> float:
    """Return the root of the mean step between samples, so that quiet talkers count too."""
    steps = np.abs(np.diff(rows.astype(float), axis=0))
    return float(np.sqrt(np.nansum(steps) / _EXCERPT))


def _long_silence(signals: Floats) -> Booleans:
    """Mark the samples that end `_SILENCE` others in which nothing changed."""
    changes = np.cumsum((signals[:, 1:] != signals[:, :-1]).any(axis=0))
    silent = np.zeros(signals.shape[1], bool)
    silent[_SILENCE + 1 :] = changes[_SILENCE:] == changes[:-_SILENCE]
    return silent


def _dropouts(signals: Floats) -> Booleans:
    """Mark long stretches in which one channel is stuck while the others go on."""
    stuck = np.zeros(signals.shape[1], bool)
    for signal in signals:
        ends = np.flatnonzero(_long_silence(signal[None]))
        # A channel that is stuck throughout is dead, and is left out instead.
        if ends.size and np.nanmax(signal) > np.nanmin(signal):
            stuck[ends] = True
            for first in ends[np.diff(ends, prepend=-1) > 1]:
                stuck[first - _SILENCE : first] = True
    return stuck


def _bridge_glitches(signals: Floats, valid: Booleans) -> int:
    """Draw a line across each glitch, in place, and count their valid samples.

    As gaps, a few clicks a second would leave no whole frame.
    """
    heard = as_recording(signals.T)
    is_glitch = np.zeros_like(valid)
    is_glitch[list(find_glitches(heard, learn_rule(heard)))] = True
    glitches = np.flatnonzero(is_glitch & valid)
    if len(glitches):
        sound = np.flatnonzero(valid & ~is_glitch)
        for signal in signals:
            signal[glitches] = np.interp(glitches, sound, signal[sound])
    return len(glitches)


def _channels(
    centred: Floats, mean: Floats, n_samples: int, names: list[str]
) -> tuple[Channels, list[str]]:
    """Keep each channel that varies in a way that the earlier ones do not."""
    peaks = np.abs(centred).max(axis=1)
    dead = np.flatnonzero(peaks == 0).tolist()
    peaks[dead] = 1
    scaled = centred / peaks[:, None]  # Squares of the values themselves could overflow.
    covariance = scaled @ scaled.T / n_samples

    kept: list[int] = []
    copies = []
    weights = np.zeros((len(names), 0))
    for channel in sorted(set(range(len(names))) - set(dead)):
        variance = covariance[channel, channel]
        if variance - weights[channel] @ covariance[kept, channel] < _COPY * variance:
            copies.append(channel)
            continue
        kept.append(channel)
        weights = np.linalg.solve(covariance[np.ix_(kept, kept)], covariance[kept]).T

    notes = [
        f"Left out {listing(names[channel] for channel in group)}: {reason}."
        for group, reason in [(dead, "silent or constant"), (copies, "a copy of other channels")]
        if group
    ]
    if len(kept) < 2:
        raise LagsepError(" ".join(["Separation needs two microphones that differ.", *notes]))
    deviations = np.sqrt(covariance.diagonal()[kept])
    picking = np.eye(len(names))[kept] / (peaks[kept] * deviations)[:, None]
    return Channels(mean, picking, peaks[:, None] * weights * deviations), notes
