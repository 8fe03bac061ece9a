"""Isolated samples so large that they would spoil a fit."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lagsep.arrays import Floats, Integers, to_numpy
from lagsep.moments import Scan
from lagsep.moments.survey import GLITCH_SAMPLES
from lagsep.progress import track
from lagsep.series import Recording
from lagsep.series.recording import BLOCK_VALUES
from lagsep.series.spans import measure_all

#: A channel with more large samples than this has a signal, such as a heartbeat, not glitches.
_MOST_GLITCHES = 10
#: However long the recording, an isolated sample so many standard deviations out is a glitch.
_GLITCH_DEVIATIONS = 50


def find_glitches(recording: Recording, seen: Scan) -> dict[int, str]:
    """Find up to a few samples per channel that would each dominate it alone.

    Returns their rows, each with its channel's name. The recording is read again only if the
    moments show that there may be any.
    """
    moments, n_samples = seen.moments, seen.moments.n_samples
    if n_samples < GLITCH_SAMPLES or seen.segment_means is None:
        return {}
    squares = moments.covariance.diagonal() * n_samples
    # Holding a quarter of the variance is being a third the size of the rest.
    limit = min(1 / 3, _GLITCH_DEVIATIONS**2 / n_samples)
    peaks = moments.peak**2
    suspects = (peaks > limit * (squares - _MOST_GLITCHES * peaks)).nonzero()[0]
    if not len(suspects):
        return {}
    search = partial(_largest_deviations, suspects, seen.segment_means[:, suspects])
    largest = measure_all(recording, search)
    sizes, rows = largest.sizes, largest.rows
    rest = squares[suspects] - np.cumsum(sizes, axis=0)
    dominant = (sizes > limit * rest)[:-1] & (sizes[:-1] > 4 * sizes[1:])
    return {
        int(row): recording.channel_names[channel]
        for index, channel in enumerate(suspects)
        for row in rows[: np.flatnonzero(dominant[:, index]).max(initial=-1) + 1, index]
    }


@dataclass(frozen=True)
class _Largest:
    """The largest squared deviations in some channels, largest first, and their rows."""

    sizes: Floats
    rows: Integers

    def __add__(self, other: "_Largest") -> "_Largest":
        sizes, rows = np.vstack([self.sizes, other.sizes]), np.vstack([self.rows, other.rows])
        top = np.argpartition(-sizes, _MOST_GLITCHES, axis=0)[: _MOST_GLITCHES + 1]
        top = np.take_along_axis(top, np.argsort(-np.take_along_axis(sizes, top, 0), axis=0), 0)
        return _Largest(np.take_along_axis(sizes, top, 0), np.take_along_axis(rows, top, 0))


def _largest_deviations(
    columns: Integers, means: Floats, recording: Recording, first: int, last: int
) -> _Largest:
    """Search rows `first` to `last` for the samples furthest from their segments' means."""
    shape, edges = (_MOST_GLITCHES + 1, len(columns)), recording.segments.ravel()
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
