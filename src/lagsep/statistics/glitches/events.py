"""Runs of rows that lie far out, and whether they got there abruptly."""

from dataclasses import dataclass

import numpy as np

from lagsep.arrays import Booleans, Floats, Integers
from lagsep.statistics.glitches.bulk import Scores

#: An event goes on while its rows stay above this share of the limit.
HYSTERESIS = 0.6
#: An abrupt event makes this share of its height in one jump. A sampled Gaussian pulse makes less
#: if its standard deviation is 0.8 rows or more.
_ABRUPT = 0.7
#: The signal under a glitch may make up so many standard deviations of its height.
_UNDERLYING = 3.0


@dataclass(frozen=True, slots=True)
class Events:
    """Runs of rows that are far out. Rows are numbered through all stretches.

    Attributes
    ----------
    rows, owners : ndarray of shape (rows,)
        The rows of all events, and the event that each belongs to.
    peaks : ndarray of shape (events,)
        The row at which each is furthest out.
    abrupt : ndarray of shape (events,)
        Whether one jump makes most of that way.
    """

    rows: Integers
    owners: Integers
    peaks: Integers
    abrupt: Booleans


def find_events(
    values: Floats, scores: Scores, excess: Floats, least: float, brief: bool
) -> Events:
    """Find the runs of rows whose `excess` over their limit stays high, and passes `least`.

    `values` are the stretches as recorded. A `brief` event is abrupt only if it jumps both ways,
    which a step does not.
    """
    length = values.shape[1]
    rows = np.flatnonzero(excess > HYSTERESIS)
    # A burst of noise may pass through zero for a row or two.
    runs = np.cumsum((np.diff(rows, prepend=0) > 3) | (np.diff(rows // length, prepend=0) > 0))
    kept = np.isin(runs, runs[excess[rows] > least])
    rows = rows[kept]
    _, firsts, owners = np.unique(runs[kept], return_index=True, return_inverse=True)
    peaks = rows[np.lexsort((-excess[rows], owners))[firsts]]

    # Follow each event along its direction: that of its axis, if it has one, or of its peak.
    bulk = scores.bulk
    directions = scores.whitened[peaks] / scores.distances[peaks, None]
    on_axis = scores.on_axis(peaks)
    directions[on_axis] = bulk.axes.T[scores.along[peaks[on_axis]].argmax(axis=1)]
    heights = np.vecdot(scores.whitened[peaks], directions)
    filters = (np.sign(heights)[:, None] * directions @ bulk.whitener.T / bulk.scales)[owners]

    stretch, place = np.divmod(rows, length)
    alone = np.bincount(owners)[owners] == 1
    jumps = np.zeros((2, len(peaks)))  # The largest rise and the largest fall.
    for side, offset in zip(jumps, (-1, 1), strict=True):
        neighbour = np.clip(place + offset, 0, length - 1)
        sizes = np.vecdot(values[stretch, place] - values[stretch, neighbour], filters)
        beside = scores.distances[stretch * length + neighbour]
        if brief:
            sizes[alone & ((neighbour == place) | (beside == 0))] = np.inf  # Not seen.
        else:  # A burst of noise has no one direction, and shows in the distance instead.
            sizes = np.maximum(sizes, (scores.distances[rows] - beside) * (beside > 0))
        np.fmax.at(side, owners, sizes)
    jump = jumps.min(axis=0) if brief else jumps.max(axis=0)
    abrupt = jump > _ABRUPT * (np.abs(heights) - _UNDERLYING)

    # An event that fills its stretch has no edge to judge by.
    calm = ((excess > 0) & (excess <= HYSTERESIS)).reshape(-1, length)
    return Events(rows, owners, peaks, abrupt | (calm.sum(axis=1)[peaks // length] == 0))
