"""Isolated samples so large that they would spoil a fit."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from lagsep.arrays import Floats, Integers, to_numpy
from lagsep.progress import track
from lagsep.recording import Recording
from lagsep.recording.base import BLOCK_VALUES
from lagsep.statistics import Moments, Survey
from lagsep.statistics.mergeable import GLITCH_SAMPLES

#: A channel with more large samples than a few may have a signal, such as a heartbeat. Up to
#: the most are glitches only if they are far larger still, scattered, and in that channel alone.
_FEW, _MOST = 10, 100
#: However long or short the recording, a sample so many standard deviations out is a glitch,
_DEVIATIONS = 50
#: unless there are too few others to measure them by.
_FEWEST_SAMPLES = 100


def find_glitches(recording: Recording, seen: Survey) -> tuple[dict[int, str], list[str]]:
    """Find isolated samples that would each dominate their channel alone.

    Returns their rows, each with its channel's name, and the channels with many more that may as
    well be a source. The recording is read again only if the scan shows that there may be any.
    """
    moments, n_samples = seen.moments, seen.moments.n_samples
    if n_samples < _FEWEST_SAMPLES or seen.segment_means is None:
        return {}, []
    squares, peaks = moments.covariance.diagonal() * n_samples, moments.peak**2
    limit = _least_deviations(moments) ** 2 / n_samples
    if not (possible := peaks > limit * (squares - _MOST * peaks)).any():
        return {}, []
    usual = np.zeros(len(peaks))
    usual[possible] = _usual_sizes(seen, possible.nonzero()[0])
    may_be_few = peaks > limit * (squares - _FEW * peaks)
    may_be_many = (usual > 0) & (moments.peak > _DEVIATIONS * usual)
    if not len(suspects := np.flatnonzero(may_be_few | may_be_many)):
        return {}, []

    search = partial(_largest_deviations, suspects, seen.segment_means[:, suspects])
    (largest,) = recording.measure(search)
    sizes, rows = largest.sizes, largest.rows
    least = limit * (squares[suspects] - sizes.cumsum(axis=0))
    few = sizes[:_FEW] > np.maximum(least[:_FEW], 2**2 * sizes[1 : _FEW + 1])
    many = sizes > np.maximum(least[-1], 10**2 * sizes[-1])
    found: dict[int, str] = {}
    doubtful = []
    for index, channel in enumerate(suspects):
        name, own = recording.channel_names[channel], rows[many[:, index], index]
        if may_be_many[channel] and len(own) > _FEW and _are_scattered(own):
            if np.isin(rows[many], own).sum() < 1.5 * len(own):  # Few are in other channels too.
                found |= dict.fromkeys(own.tolist(), name)
                continue
            doubtful.append(name)
        count = np.flatnonzero(few[:, index]).max(initial=-1) + 1
        found |= dict.fromkeys(rows[:count, index].tolist(), name)
    return found, doubtful


def _least_deviations(moments: Moments) -> float:
    """Return by how many standard deviations of the rest of its channel a glitch is out."""
    if moments.n_samples + moments.n_gaps < GLITCH_SAMPLES:
        return _DEVIATIONS
    # Holding a quarter of the variance is being a third the size of the rest.
    return min(_DEVIATIONS, math.sqrt(max(moments.n_samples, GLITCH_SAMPLES) / 3))


def _usual_sizes(seen: Survey, columns: Integers) -> Floats | float:
    """Estimate some channels' standard deviations in a way that glitches do not sway."""
    if seen.excerpt is None:
        return 0.0
    values = seen.excerpt[columns, :, ::8][:, seen.excerpt[-1, :, ::8] > 0]
    if not (count := values.shape[1]):
        return 0.0
    values.sort()
    return (values[:, 5 * count // 6] - values[:, count // 6]) / 2


def _are_scattered(rows: Integers) -> bool:
    """Say whether rows come neither in bursts, as a blink's do, nor in a rhythm."""
    waits = np.diff(np.sort(rows))
    short, long = np.quantile(waits, [0.25, 0.75])
    return bool(short > max(waits.mean() / 20, 1) and long > 1.5 * short)


@dataclass(frozen=True)
class _Largest:
    """The largest squared deviations in some channels, largest first, and their rows."""

    sizes: Floats
    rows: Integers

    def __add__(self, other: "_Largest") -> "_Largest":
        sizes, rows = np.vstack([self.sizes, other.sizes]), np.vstack([self.rows, other.rows])
        top = np.argpartition(-sizes, _MOST, axis=0)[: _MOST + 1]
        top = np.take_along_axis(top, np.argsort(-np.take_along_axis(sizes, top, 0), axis=0), 0)
        return _Largest(np.take_along_axis(sizes, top, 0), np.take_along_axis(rows, top, 0))


def _largest_deviations(
    columns: Integers, means: Floats, recording: Recording, first: int, last: int
) -> _Largest:
    """Search rows `first` to `last` for the samples furthest from their segments' means."""
    shape, edges = (_MOST + 1, len(columns)), recording.segments.ravel()
    largest = _Largest(np.zeros(shape), np.zeros(shape, np.intp))
    starts = range(first, last, max(1, BLOCK_VALUES // recording.n_channels))
    for start in track(starts, "Looking for glitches", len(starts)):
        rows = np.arange(start, min(start + starts.step, last))
        values = to_numpy(recording.read(start, start + len(rows)))
        place = edges.searchsorted(rows, "right")
        valid = (place % 2 == 1) & ~np.isnan(values).any(axis=1)
        sizes = (values[:, columns][valid] - means[place[valid] // 2]) ** 2
        larger = (sizes > largest.sizes[-1]).any(axis=1)
        largest += _Largest(sizes[larger], rows[valid][larger, None].repeat(len(columns), axis=1))
    return largest
