"""Isolated samples so large that they would spoil a fit."""

import numpy as np

from lagsep.arrays import Floats, to_numpy
from lagsep.moments import Moments
from lagsep.moments.survey import GLITCH_SAMPLES
from lagsep.series import Recording

#: A channel with more large samples than this has a signal, such as a heartbeat, not glitches.
_MOST_GLITCHES = 10
#: However long the recording, an isolated sample so many standard deviations out is a glitch.
_GLITCH_DEVIATIONS = 50


def find_glitches(recording: Recording, moments: Moments) -> dict[int, str]:
    """Find up to a few samples per channel that would each dominate it alone.

    Returns their rows, each with its channel's name. The recording is read again only if the
    moments show that there may be any.
    """
    n_samples = moments.n_samples
    if n_samples < GLITCH_SAMPLES:
        return {}
    squares = moments.covariance.diagonal() * n_samples
    # Holding a quarter of the variance is being a third the size of the rest.
    limit = min(1 / 3, _GLITCH_DEVIATIONS**2 / n_samples)
    peaks = moments.peak**2
    suspects = np.flatnonzero(peaks > limit * (squares - _MOST_GLITCHES * peaks))
    if not len(suspects):
        return {}
    sizes, rows = _largest_deviations(recording, suspects.tolist())
    rest = squares[suspects] - np.cumsum(sizes, axis=0)
    dominant = (sizes > limit * rest)[:-1] & (sizes[:-1] > 4 * sizes[1:])
    return {
        int(row): recording.channel_names[channel]
        for index, channel in enumerate(suspects)
        for row in rows[: np.flatnonzero(dominant[:, index]).max(initial=-1) + 1, index]
    }


def _largest_deviations(recording: Recording, columns: list[int]) -> tuple[Floats, Floats]:
    """Return the largest squared distances from a local median, and their rows, largest first."""
    keep = _MOST_GLITCHES + 1
    sizes, rows = np.zeros((keep, len(columns))), np.zeros((keep, len(columns)))
    edges = recording.segments.ravel()
    for start, block in recording.blocks("Looking for glitches"):
        values = to_numpy(block)
        numbers = start + np.arange(len(values))
        place = np.searchsorted(edges, numbers, "right")
        valid = (place % 2 == 1) & ~np.isnan(values).any(axis=1)
        values, numbers = values[np.ix_(valid, columns)].astype(np.float64), numbers[valid]
        for segment in np.split(values, np.flatnonzero(np.diff(place[valid])) + 1):
            if len(segment):
                segment -= np.median(segment[:: 1 + len(segment) // 64], axis=0)
        sizes = np.concatenate([sizes, values**2])
        rows = np.concatenate([rows, np.broadcast_to(numbers[:, None], values.shape)])
        largest = np.argpartition(-sizes, keep - 1, axis=0)[:keep]
        sizes, rows = np.take_along_axis(sizes, largest, 0), np.take_along_axis(rows, largest, 0)
    order = np.argsort(-sizes, axis=0)
    return np.take_along_axis(sizes, order, 0), np.take_along_axis(rows, order, 0)
