"""What counts as a glitch in one recording, learnt from an excerpt of it.

Three tests follow each other, and what one finds is a gap to the next: a channel that is stuck,
one that leaps (`leaps`), and one that departs from its prediction, in a row (`innovations`) or in
the mean of many (`shifts`).
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from lagsep.arrays import Array, Booleans, Floats, Integers, to_numpy
from lagsep.recording import Recording
from lagsep.recording.readers import Read
from lagsep.statistics.glitches.innovations import Predictor
from lagsep.statistics.glitches.leaps import LeapLimits
from lagsep.statistics.glitches.robust import deviations, less_medians, quantiles
from lagsep.statistics.glitches.shifts import PIECE, Shifts
from lagsep.statistics.grid import FixedStretches

#: A baseline is the median of a segment and, where that sees through drift, of so many rows.
_WIDTHS = (256, PIECE)
#: A rule is learnt from so many values, within these numbers of rows. No burst of 2% fits between
#: 50 stretches.
_EXCERPT_VALUES = 1 << 19
_EXCERPT_ROWS = (32 * _WIDTHS[0], 50 * _WIDTHS[0])
#: Part of a segment gives its median only if it has so many stretches, since a burst may fill two.
_FOR_A_LEVEL = 5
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
    middles : ndarray of shape (2, columns, 1, 1)
        A channel that holds a value within this range does no harm, and may be silent.
    levels : dict
        The medians of the segments that are long enough to have one, by their numbers.
    leaps : dict
        The limits on departures from the median of so many rows, or of a segment for None.
    predictor : Predictor or None
    shifts : Shifts or None
    seen : bool
        Whether the excerpt itself held glitches.
    """

    segments: Integers
    length: int
    columns: Integers
    middles: Floats
    levels: dict[int, Floats] = field(default_factory=dict)
    leaps: dict[int | None, LeapLimits] = field(default_factory=dict)
    predictor: Predictor | None = None
    shifts: Shifts | None = None
    seen: bool = False

    def judge(self, read: Read, start: int, stop: int) -> tuple[Array, Booleans]:
        """Read some rows, and up to a stretch on each side, to say which values are glitches.

        Returns
        -------
        rows : array of shape (stop - start, channels)
            As `read` gives them.
        glitches : ndarray of bool, of the same shape
        """
        stretches = FixedStretches.covering(self.segments, self.length, start, stop)
        if not (self.leaps and len(stretches)):
            block = read(start, stop)
            return block, np.zeros(block.shape, bool)
        low = min(start, int(stretches.starts[0]))
        block = read(low, max(stop, int(stretches.stops[-1])))
        here = to_numpy(block)
        glitches = np.zeros((stop - start, here.shape[1]), bool)
        for batch in stretches.batches(here.shape[1]):
            values = _by_channel(batch.cut(here, low), self.columns)
            column, stretch, place = self._mark(values, batch.segments).nonzero()
            rows = batch.starts[stretch] + place
            own = (rows >= np.maximum(batch.firsts[stretch], start)) & (rows < stop)
            glitches[rows[own] - start, self.columns[column[own]]] = True
        return block[start - low : stop - low, :], glitches

    def _mark(self, values: Floats, segments: Integers) -> Booleans:
        """Mark the glitches in (columns, stretches, length), and make them NaN."""
        gaps = np.isnan(values)
        values[_stuck(values, self.middles)] = np.nan
        gradual = np.zeros(values.shape, bool)
        for width, leaps in self.leaps.items():
            glitches, spared = leaps.mark(values, self._departures(values, segments, width))
            values[glitches] = np.nan
            gradual |= spared
        if self.predictor:
            departures = self._standardised(values, segments)
            if self.shifts:
                judged = self._have_levels(segments) & ~gradual.any(axis=(0, 2))
                self.shifts.blank(values, departures, judged)
            values[self.predictor.mark(departures, gradual)] = np.nan
        return np.isnan(values) & ~gaps

    def _have_levels(self, segments: Integers) -> Booleans:
        return np.isin(segments, list(self.levels))

    def _standardised(self, values: Floats, segments: Integers) -> Floats:
        """Return the departures in standard deviations, with a gap in any channel as one in all."""
        departures = self._departures(values, segments) / self.leaps[None].scales
        departures[:, np.isnan(departures).any(axis=0)] = np.nan
        return departures

    def _departures(self, values: Floats, segments: Integers, width: int | None = None) -> Floats:
        """Subtract the median of each `width` rows or, for None, of the segment or the stretch."""
        if width:
            return less_medians(values, width)
        unknown = np.full((len(values), 1), np.nan)
        levels = np.stack([self.levels.get(number, unknown) for number in segments.tolist()], 1)
        if np.isnan(levels).any():
            levels = np.where(np.isnan(levels), quantiles(values), levels)
        return values - levels


def learn_rule(recording: Recording) -> GlitchRule:
    """Learn what is a glitch from a bounded excerpt of a recording, taken before any filter."""
    longest = int(recording.lengths.max(initial=1))
    length = min(_WIDTHS[0], _WIDTHS[1] * math.ceil(longest / _WIDTHS[1]))
    wanted = np.clip(_EXCERPT_VALUES // recording.n_channels, *_EXCERPT_ROWS)
    stretches, share = FixedStretches.spread(recording.segments, length, int(wanted))
    segments = stretches.segments
    values = stretches.read(recording.unfiltered())
    values[np.isinf(values)] = np.nan  # They are refused where the recording is read in full.
    columns = _live_channels(values)
    excerpt = _by_channel(values, columns)
    if not len(columns):
        return GlitchRule(recording.segments, length, columns, np.zeros(0))
    rule = GlitchRule(recording.segments, length, columns, _middles(excerpt))

    values = np.where(_stuck(excerpt, rule.middles), np.nan, excerpt)
    numbers, counts = np.unique(segments, return_counts=True)
    for segment in numbers[counts >= (_FOR_A_LEVEL if share < 1 else 2)].tolist():
        rule.levels[segment] = quantiles(values[:, segments == segment].reshape(len(values), -1))
    narrowest = np.array(np.inf)
    for width in (None, *_WIDTHS):
        departures = rule._departures(values, segments, width)
        scales = deviations(departures)
        if not scales.min() > 0:
            break
        if np.any(2 * scales < narrowest):
            rule.leaps[width] = LeapLimits.learn(values, departures, share)
            values[rule.leaps[width].mark(values, departures)[0]] = np.nan
            narrowest = scales

    if rule.leaps:
        scales = rule.leaps[None].scales
        departures = rule._standardised(values, segments)
        quiet = not any(leaps.eventful for leaps in rule.leaps.values())
        predictor = Predictor.learn(values, departures, scales, quiet)
        # Only steady Gaussian data have limits. Those need not be tight because of a shift.
        shifts = Shifts.learn(departures) if predictor and predictor.limits is not None else None
        if shifts and shifts.blank(values, departures, rule._have_levels(segments)):
            predictor = Predictor.learn(values, departures, scales, quiet) or predictor
        rule = replace(rule, predictor=predictor, shifts=shifts)
    return replace(rule, seen=bool(rule._mark(excerpt, segments).any()))


def _by_channel(values: Floats, columns: Integers) -> Floats:
    """Turn (stretches, length, channels) into (columns, stretches, length)."""
    return np.ascontiguousarray(values.transpose(2, 0, 1)[columns])


def _live_channels(values: Floats) -> Integers:
    """Find the channels of (stretches, length, channels) that are mostly present, and vary."""
    present = np.count_nonzero(~np.isnan(values), axis=(0, 1))
    columns = np.flatnonzero(present > present.max() / 2)
    if not len(columns):
        return columns
    departures = less_medians(_by_channel(values, columns), values.shape[1])
    return columns[deviations(departures).ravel() > 0]


def _middles(values: Floats) -> Floats:
    """Return each channel's central 90%, or all numbers if it often holds its value anyway."""
    flat = values.reshape(len(values), 1, -1)
    middles = np.array([quantiles(flat, 0.05), quantiles(flat, 0.95)])
    coarse = np.mean(values[..., 1:] == values[..., :-1], axis=(1, 2)) > 0.1
    middles[0, coarse] = -np.inf
    middles[1, coarse] = np.inf
    return middles


def _stuck(values: Floats, middles: Floats) -> Booleans:
    """Mark where a channel holds an outlying value: it is saturated, or filled in."""
    held = values[..., 1:] == values[..., :-1]
    stuck = np.zeros(values.shape, bool)
    if not held.any():
        return stuck
    n_starts = values.shape[2] - STUCK_ROWS + 1
    first = values[..., :n_starts]
    starts = (first <= middles[0]) | (first >= middles[1])
    for step in range(STUCK_ROWS - 1):
        starts &= held[..., step : step + n_starts]
    for step in range(STUCK_ROWS):
        stuck[..., step : step + n_starts] |= starts
    return stuck
