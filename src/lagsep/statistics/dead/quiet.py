"""Where a channel is quiet, in evenly spread rows of a recording."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lagsep.arrays import TINY, Array, Booleans, Floats, Integers

#: No live channel holds its value for so many rows, however coarsely it is stored.
SHORTEST = 64
#: A filter makes of a held value a tail, which soon changes by less than this share of the signal.
_TAIL = 1e-4
#: Fewer held rows in a sample say too little.
_FEWEST_HELD = 10
#: A run of one value counts if chance would give one so long to under this share of channels.
_BY_CHANCE = 0.01
#: A dead channel is at least so many times smaller than a live one.
QUIETER = 10
#: Its windows are so many times more than those up to so many times that limit.
_APART = 2
#: A window has so many rows of the sample. That is under 1% of a long recording.
_WINDOW = 12
#: Most channels are spared the search because they take a step of over so many s.d. in each window.
_SMALL_STEP = 0.15
#: A channel's live size is looked for at these quantiles. The first is for one that is mostly dead.
#: The second is for one whose loudest windows are artefacts.
_QUANTILES = (0.97, 0.75)
#: The two give one size, and are not both tried, unless they differ by this factor.
_ANOTHER_SIZE = 2
#: A filter's answer to the step at death is so many times smoother than most live windows, or
#: further from what the other channels predict. In Gaussian data that is 4 s.d. of a window's mean.
_SMOOTHER = 3
_FURTHER = 6
#: The answer spoils that prediction, which is therefore made again without it.
_ROUNDS = 3
#: Each regressor is taken to have this share of noise, so that copies of one do no harm.
_RIDGE = 1e-9


class Lull(NamedTuple):
    """The times at which one channel is quiet.

    Attributes
    ----------
    channel : int
    rows : ndarray of shape (rows,)
        The numbers of the sample's rows.
    quiet, loud : ndarray of bool, of shape (rows,)
        Where it is far below its live size, and as far above it, as in an artefact.
    width : int
        The sample's rows in a window.
    """

    channel: int
    rows: Integers
    quiet: Booleans
    loud: Booleans
    width: int

    def unsettled(self, sample: Floats) -> Booleans:
        """Mark the quiet rows, and those round them in which a filter answers the step at death."""
        present = np.flatnonzero(~np.isnan(sample[self.channel]))
        values = sample[self.channel, present]
        others = np.nan_to_num(sample[:, present])
        others[self.channel] = 1.0
        quiet = self.quiet[present]
        bends = _in_windows(np.maximum, np.abs(np.diff(values, 2)), self.width - 2)
        moving = ~_in_windows(np.minimum, quiet, self.width)
        smooth = quiet | _covered(_SMOOTHER * bends < np.median(bends[moving]), self.width)
        unsettled = _reaching(smooth, quiet)
        for _ in range(_ROUNDS):
            live = ~_in_windows(np.maximum, unsettled, self.width)
            if not live.any():
                break
            errors = values - regression(others.T[~unsettled], values[~unsettled]) @ others
            sums = np.abs(np.convolve(errors * ~quiet, np.ones(self.width), "valid"))
            far = _covered(sums > _FURTHER * np.median(sums[live]), self.width)
            unsettled = _reaching(smooth | far, quiet)
        return np.asarray(np.interp(np.arange(len(self.rows)), present, unsettled) == 1)


def held_channels(steps: Floats, deviations: Floats) -> list[tuple[int, Booleans]]:
    """Find the channels that often hold a value, given the sizes of a sample's steps.

    Each comes with the marks (channels, rows) of where all channels do.
    """
    same = steps <= _TAIL * deviations[:, None]
    if np.count_nonzero(same) < _FEWEST_HELD:
        return []
    # Whole numbers often come twice by chance, and seldom three times.
    thrice = np.pad(same[:, 1:] & same[:, :-1], [(0, 0), (2, 2)])
    held = thrice[:, 2:] | thrice[:, 1:-1] | thrice[:, :-2]
    suspects = np.flatnonzero(np.count_nonzero(held, axis=1) >= _FEWEST_HELD)
    return [(channel, held) for channel in suspects.tolist() if _beyond_chance(same[channel])]


def _beyond_chance(same: Booleans) -> bool:
    """Say whether enough rows lie in runs of one value that are too long for chance.

    A coarsely stored channel repeats any value with some probability q, and n times with q^n.
    """
    lengths = np.diff(np.flatnonzero(np.diff(same, prepend=False, append=False)))[::2]
    probability = len(lengths) / (np.count_nonzero(~same) + 1)
    is_long = len(same) * probability**lengths < _BY_CHANCE
    return bool(np.sum(lengths + 1, where=is_long) >= _FEWEST_HELD)


def lulls(
    sample: Floats, steps: Floats, deviations: Floats, rows: range | Integers
) -> Iterator[Lull]:
    """Yield each channel's lulls, first beside its loudest times and then beside its usual ones."""
    if len(rows) <= _WINDOW:
        return
    width = max(_WINDOW, math.ceil(SHORTEST * (len(rows) - 1) / (rows[-1] - rows[0])))
    # A step to or from a gap is not large, so gaps hide no lull.
    large = steps > _SMALL_STEP * deviations[:, None]
    calm = bytes(width - 1)
    if calm not in large.tobytes():
        return
    for channel, marks in enumerate(large):
        if calm in marks.tobytes():
            for quiet, loud in _quiet_rows(sample[channel], width):
                yield Lull(channel, np.asarray(rows), quiet, loud, width)


def _quiet_rows(values: Floats, width: int) -> Iterator[Booleans]:
    """Mark where a channel is far below and far above each size that may be its live one."""
    present = np.flatnonzero(~np.isnan(values))
    if len(present) < 2 * width:
        return
    known = values[present]
    ranges = _in_windows(np.maximum, known, width) - _in_windows(np.minimum, known, width)
    ordered = np.sort(ranges)
    last_size = math.inf
    for quantile in _QUANTILES:
        upper = ordered[ordered.searchsorted(ordered[int(quantile * len(ordered))] / QUIETER) :]
        size = upper[len(upper) // 2]
        if size <= QUIETER * ordered[0] or _ANOTHER_SIZE * size > last_size:
            return
        last_size = size
        # Death is a state apart. A smooth or swelling signal is as often just above the limit.
        below, near = ordered.searchsorted(np.array([1, _APART]) * size / QUIETER)
        if below < _APART * (near - below):
            continue
        marks = np.zeros((2, len(values)), bool)
        marks[0, present] = _covered(QUIETER * ranges < size, width)
        marks[1, present] = _covered(ranges > QUIETER * size, width)
        if not marks[0, present].all():
            yield marks


def regression(others: Floats, own: Floats) -> Floats:
    """Return the weights that best predict (rows,) from (rows, regressors), in any units."""
    products = others.T @ others
    sizes = np.sqrt(products.diagonal()) + TINY**0.5
    correlations = products / sizes / sizes[:, None] + _RIDGE * np.eye(len(sizes))
    return np.asarray(np.linalg.solve(correlations, own @ others / sizes) / sizes)


def _reaching(marks: Booleans, seeds: Booleans) -> Booleans:
    """Keep the runs of marks that hold a seed."""
    runs = np.cumsum(np.diff(marks, prepend=False))
    return np.isin(runs, runs[seeds])


def _in_windows(extreme: np.ufunc, values: Array, width: int) -> Array:
    """Return the extreme of each `width` values in a row, by doubling the window."""
    reach = 1
    while step := min(reach, width - reach):
        values = extreme(values[step:], values[:-step])
        reach += step
    return values


def _covered(windows: Booleans, width: int) -> Booleans:
    """Mark the rows that lie in a marked window."""
    return np.convolve(windows, np.ones(width)) > 0
