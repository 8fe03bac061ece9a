"""What counts as a glitch in one recording, learnt from an excerpt of it.

Rows are compared with medians over up to three spans, from the widest, which sees long bursts, to
the narrowest, which sees through drift. `outliers` tells what departs from them apart from signal.
"""

import math
from dataclasses import dataclass

import numpy as np

from lagsep.arrays import Array, Booleans, Floats, Integers, to_numpy
from lagsep.recording import Recording
from lagsep.recording.readers import Read
from lagsep.statistics.glitches.outliers import Limits
from lagsep.statistics.grid import Grid, departures, medians

#: The rows under the two local medians. The third is that of a whole segment.
_WIDE = 256
_NARROW = 16
#: A rule is learnt from about so many rows, or 16 for each channel, and needs at least the fewest.
_EXCERPT_ROWS = 8192
_FEWEST_ROWS = 90
#: A channel that holds one value for so many rows is stuck.
STUCK_ROWS = 8


@dataclass(frozen=True, slots=True)
class GlitchRule:
    """What counts as a glitch in one recording.

    Attributes
    ----------
    segments : ndarray of shape (segments, 2)
        The recording's.
    length : int
        The rows in a stretch.
    columns : ndarray
        The channels that are judged: those that vary, and are mostly present.
    levels : dict
        The medians of the segments that are long enough to need one, by their numbers.
    limits : dict
        The limits on departures from the median of so many rows, or of a segment for None.
    middles : ndarray of shape (2, columns)
        The range outside which a channel that holds its value is stuck. Within it, a stuck
        channel does no harm, and may be silence.
    seen : bool
        Whether the excerpt itself held glitches.
    """

    segments: Integers
    length: int
    columns: Integers
    levels: dict[int, Floats]
    limits: dict[int | None, Limits]
    middles: Floats
    seen: bool = False

    def judge(self, read: Read, start: int, stop: int) -> tuple[Array, Booleans]:
        """Read some rows, and up to a stretch on each side, to say which values are glitches.

        Returns
        -------
        rows : array of shape (stop - start, channels)
            As `read` gives them.
        glitches : ndarray of bool, of the same shape
            A glitch that is not confined to one channel is marked in all that are judged.
        """
        stretches = Grid.covering(self.segments, self.length, start, stop)
        if not (self.limits and len(stretches)):
            block = read(start, stop)
            return block, np.zeros(block.shape, bool)
        low = min(start, int(stretches.starts[0]))
        block = read(low, max(stop, int(stretches.stops[-1])))
        here = to_numpy(block)
        glitches = np.zeros((stop - start, here.shape[1]), bool)
        for batch in stretches.batches(here.shape[1]):
            values = batch.cut(here, low).take(self.columns, axis=2)
            stretch, place, column = self._mark(values, batch.segments).nonzero()
            rows = batch.starts[stretch] + place
            own = (rows >= np.maximum(batch.firsts[stretch], start)) & (rows < stop)
            glitches[rows[own] - start, self.columns[column[own]]] = True
        return block[start - low : stop - low, :], glitches

    def _mark(self, values: Floats, segments: Integers) -> Booleans:
        """Mark the glitches in stretches, and blank them so that they sway no later median."""
        glitches = _stuck(values, self.middles)
        values[glitches] = np.nan
        for width, limits in self.limits.items():
            found = limits.mark(values, _departures(values, segments, self.levels, width))
            values[found] = np.nan
            glitches |= found
        return glitches


def learn_rule(recording: Recording) -> GlitchRule:
    """Learn what is a glitch from a bounded excerpt of a recording, taken before any filter."""
    longest = int(recording.lengths.max(initial=1))
    length = min(_WIDE, _NARROW * math.ceil(longest / _NARROW))
    wanted = max(_EXCERPT_ROWS, 16 * recording.n_channels)
    stretches, share = Grid.spread(recording.segments, length, wanted)
    values = stretches.read(recording.unfiltered())
    values[np.isinf(values)] = np.nan  # They are refused where the recording is read in full.
    columns = _live_channels(values)
    values = values.take(columns, axis=2)
    if not len(columns) or not _has_enough_rows(values):
        return GlitchRule(recording.segments, length, columns, {}, {}, np.zeros((2, 0)))

    n_gaps = np.count_nonzero(np.isnan(values))
    middles = _middles(values)
    values[_stuck(values, middles)] = np.nan
    levels = _segment_levels(values, stretches.segments)
    limits: dict[int | None, Limits] = {}
    covered = len(levels) == len(recording.segments)
    wide = _spreads(departures(values, _WIDE))
    narrow = _spreads(departures(values, _NARROW))
    for width, needed in (None, True), (_WIDE, not covered), (_NARROW, np.any(wide > 3 * narrow)):
        departed = _departures(values, stretches.segments, levels, width)
        if needed and _has_enough_rows(departed) and _spreads(departed).all():
            limits[width] = Limits.learn(values, departed, share, brief=width == _NARROW)
            values[limits[width].mark(values, departed)] = np.nan
    seen = np.count_nonzero(np.isnan(values)) > n_gaps
    return GlitchRule(recording.segments, length, columns, levels, limits, middles, bool(seen))


def _departures(
    values: Floats, segments: Integers, levels: dict[int, Floats], width: int | None
) -> Floats:
    """Subtract the median of each `width` rows or, for None, the segment's level if it has one."""
    if width is not None:
        return departures(values, width)
    unknown = np.full(values.shape[2], np.nan)
    return values - np.array([levels.get(segment, unknown) for segment in segments])[:, None]


def _segment_levels(values: Floats, segments: Integers) -> dict[int, Floats]:
    """Return the medians of the segments with several stretches in an excerpt, and no drift."""
    levels = {}
    numbers, counts = np.unique(segments, return_counts=True)
    for segment in numbers[counts >= 5].tolist():
        own = values[segments == segment]
        level = medians(own.reshape(1, -1, own.shape[2]))[0, 0]
        if np.all(_spreads(own - level) < 2 * _spreads(departures(own, _WIDE))):
            levels[segment] = level
    return levels


def _quantiles(values: Floats, shares: list[float]) -> Floats:
    """Return each channel's quantiles over all stretches, as (shares, channels), skipping gaps."""
    rows = values.reshape(-1, values.shape[2])
    if len(rows) > _EXCERPT_ROWS / 2:
        rows = rows[::7]  # These are enough, and a stride of 7 seldom keeps step with a rhythm.
    ordered = np.sort(rows, axis=0)
    counts = np.count_nonzero(~np.isnan(ordered), axis=0)
    return np.take_along_axis(ordered, np.outer(shares, counts).astype(np.intp), axis=0)


def _spreads(departed: Floats) -> Floats:
    """Return the size that two thirds of each channel's departures stay under."""
    return _quantiles(np.abs(departed), [2 / 3])[0]


def _live_channels(values: Floats) -> Integers:
    present = np.count_nonzero(~np.isnan(values), axis=(0, 1))
    if not present.any():
        return np.flatnonzero(present)
    varies = _spreads(departures(values, _WIDE)) > 0
    return np.flatnonzero(varies & (present > present.max() / 2))


def _has_enough_rows(values: Floats) -> bool:
    complete = np.count_nonzero(~np.isnan(values).any(axis=2))
    return bool(complete >= max(_FEWEST_ROWS, 4 * values.shape[2]))


def _middles(values: Floats) -> Floats:
    """Return each channel's central 90%, or all numbers if it often holds its value anyway."""
    middles = _quantiles(values, [0.05, 0.95])
    coarse = np.mean(values[:, 1:] == values[:, :-1], axis=(0, 1)) > 0.1
    middles[:, coarse] = [[-np.inf], [np.inf]]
    return middles


def _stuck(values: Floats, middles: Floats) -> Booleans:
    """Mark where a channel holds an outlying value: it is saturated, or filled in."""
    held = values[:, 1:] == values[:, :-1]
    stuck = np.zeros(values.shape, bool)
    if not held.any():
        return stuck
    n_starts = values.shape[1] - STUCK_ROWS + 1
    first = values[:, :n_starts]
    starts = (first <= middles[0]) | (first >= middles[1])
    for step in range(STUCK_ROWS - 1):
        starts &= held[:, step : step + n_starts]
    for step in range(STUCK_ROWS):
        stuck[:, step : step + n_starts] |= starts
    return stuck
