"""One pass over the data to be cleaned, for their offsets and an excerpt."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Array, Floats, Integers, to_numpy
from lagsep.progress import track
from lagsep.recording import Recording
from lagsep.statistics.glitches import suspicious

#: So many rows give a correlation to within 0.02. Many channels need more, for a full rank.
_EXCERPT_ROWS = 2500
_EXCERPT_ROWS_PER_CHANNEL = 10
#: NumPy reduces a row at a time, which is slow unless rows are about so many values long.
_LONG_ROW = 2048
#: So many values nearly always show that a channel is not constant, even in whole numbers.
_GLANCES = 8


class Excerpt(NamedTuple):
    """Evenly spread rows, centred, and the steps from each to later ones. NaN is what is unusable.

    The shapes are (rows,), (rows, channels) and (lags, rows, channels). The first lag is 1.
    """

    numbers: Integers
    rows: Floats
    steps: Floats


@dataclass(frozen=True)
class Survey:
    """The offsets of each piece, which is a segment or a stretch between two.

    Attributes
    ----------
    starts : ndarray of shape (pieces,)
    means : ndarray of shape (pieces, channels)
        NaN where a channel is dead: absent or constant throughout the piece.
    peaks : ndarray of shape (channels,), or None
        Each channel's largest distance from its piece's mean, if that was asked for.
    excerpt : Excerpt
        From the segments alone.
    """

    starts: Integers
    means: Floats
    peaks: Floats | None
    excerpt: Excerpt

    @classmethod
    def of(
        cls, recording: Recording, lags: tuple[int, ...] = (1,), *, peaks: bool = False
    ) -> "Survey":
        """Read a recording once. Finding its `peaks` makes that take twice as long."""
        starts = recording.edges[:-1]
        wanted = max(_EXCERPT_ROWS, _EXCERPT_ROWS_PER_CHANNEL * recording.n_channels)
        stride = max(1, recording.n_samples // wanted)
        plan = _Plan(starts, stride, lags, peaks)
        (blocks,) = recording.measure(partial(_measure, plan), lookahead=max(lags))
        joined = _Block(*map(np.concatenate, zip(*blocks, strict=True)))

        # A piece that spans several blocks has an entry from each.
        firsts = np.searchsorted(joined.pieces, np.arange(len(starts)))
        sums = np.add.reduceat(joined.sums, firsts)
        counts = np.add.reduceat(joined.counts, firsts)
        lows = np.fmin.reduceat(joined.lows, firsts)
        highs = np.fmax.reduceat(joined.highs, firsts)
        means = np.where(highs > lows, sums / np.maximum(counts, 1), np.nan)
        distances = np.nan_to_num(np.maximum(highs - means, means - lows)).max(axis=0)

        rows = joined.rows - means[_piece_of(starts, joined.numbers)]
        steps = joined.steps.swapaxes(0, 1)
        steps[:, np.isnan(rows)] = np.nan
        return cls(
            starts, means, distances if peaks else None, Excerpt(joined.numbers, rows, steps)
        )

    def may_hold_glitches(self, recording: Recording) -> bool:
        """Say whether the extremes are beyond those of Gaussian data."""
        assert self.peaks is not None
        alive = self.peaks > 0
        rows = self.excerpt.rows[:, alive]
        steps = self.excerpt.steps[0][:, alive]
        complete = ~np.isnan(steps).any(axis=1)
        if not (alive.any() and complete.any()):
            return bool(alive.any())
        # Each row of the excerpt and its next are a stretch of two.
        stretches = np.stack([rows[complete].T, (rows + steps)[complete].T], axis=2)
        present = np.ones((1, *stretches.shape[1:]))
        variances = np.mean(rows[complete] ** 2, axis=0)
        excerpt = np.vstack([stretches, present])
        return suspicious(variances, self.peaks[alive], recording.n_samples, excerpt, rows.T)

    def mean_of(self, recording: Recording) -> Floats:
        """Return each channel's mean over the segments of the recording that was surveyed."""
        means = self.means[np.searchsorted(self.starts, recording.segments[:, 0])]
        return recording.lengths @ means / recording.lengths.sum()

    def offsets(self, start: int, stop: int) -> Floats:
        """Return the means for some rows, or one row of means if they all lie in one piece."""
        first, last = _piece_of(self.starts, np.array([start, max(start, stop - 1)]))
        if first == last:
            return self.means[first : first + 1]
        return self.means[_piece_of(self.starts, np.arange(start, stop))]


class _Plan(NamedTuple):
    """Where the pieces start, how far apart the excerpt's rows are, and what is asked for."""

    starts: Integers
    stride: int
    lags: tuple[int, ...]
    peaks: bool


class _Block(NamedTuple):
    """Totals for each piece that a block meets, and its rows of the excerpt."""

    pieces: Integers
    sums: Floats
    counts: Floats
    lows: Floats
    highs: Floats
    numbers: Integers
    rows: Floats
    steps: Floats


def _measure(plan: _Plan, recording: Recording, first: int, last: int) -> list[_Block]:
    size = max(2, recording.block_rows)
    beginnings = range(first, last, size)
    return [
        _measure_block(plan, recording, start, min(start + size, last))
        for start in track(beginnings, "Surveying", len(beginnings))
    ]


def _measure_block(plan: _Plan, recording: Recording, start: int, stop: int) -> _Block:
    starts, stride, lags, peaks = plan
    # Steps reach past the block, so that the excerpt does not depend on how the rows are cut.
    reach = min(stop + max(lags), recording.n_samples)
    extended = to_numpy(recording.read(start, reach))
    rows = extended[: stop - start]
    first, last = _piece_of(starts, np.array([start, stop - 1]))
    pieces = np.arange(first, last + 1)
    cuts = np.maximum(starts[pieces] - start, 0)
    lows, highs = _extremes(rows, cuts) if peaks else _some_range(rows, cuts)
    with np.errstate(invalid="ignore"):  # Infinities of both signs are refused next.
        sums = _reduced(np.add, rows, cuts)
    counts = np.diff(cuts, append=len(rows))[:, None] * np.ones(recording.n_channels)
    if not np.isfinite(sums).all():
        recording.refuse_infinity(rows, start)
        present = ~np.isnan(rows)
        sums = _reduced(np.add, np.where(present, rows, 0.0), cuts)
        counts = _reduced(np.add, present, cuts)

    numbers = np.arange(start + -start % stride, stop, stride)
    ends = np.append(starts, recording.n_samples)[_piece_of(starts, numbers) + 1]
    wanted = recording.in_segments(numbers) & (numbers + 1 < ends)
    numbers = numbers[wanted]
    later = numbers[:, None] + lags
    picked = rows[numbers - start].astype(np.float64)
    steps = extended[np.minimum(later, reach - 1) - start] - picked[:, None]
    steps[later >= ends[wanted, None]] = np.nan
    return _Block(pieces, sums, counts, lows, highs, numbers, picked, steps)


def _extremes(rows: Array, cuts: Integers) -> tuple[Floats, Floats]:
    return _reduced(np.fmin, rows, cuts), _reduced(np.fmax, rows, cuts)


def _some_range(rows: Array, cuts: Integers) -> tuple[Floats, Floats]:
    """Return values from each cut to the next that differ unless the channel is dead there."""
    lengths = np.diff(cuts, append=len(rows))
    spread = cuts[:, None] + lengths[:, None] * np.arange(_GLANCES) // _GLANCES
    values = rows[spread]
    lows = values.min(axis=1)
    highs = values.max(axis=1)
    return (lows, highs) if (highs > lows).all() else _extremes(rows, cuts)


def _reduced(operation: np.ufunc, rows: Array, cuts: Integers) -> Floats:
    """Reduce the rows from each cut to the next, to (cuts, channels)."""
    if len(cuts) > 1:
        return operation.reduceat(rows, cuts, dtype=np.float64)
    if not rows.flags.c_contiguous:
        return operation.reduce(rows, dtype=np.float64, keepdims=True)
    # Several rows are laid side by side as one long one, and then reduced among themselves.
    n_channels = rows.shape[1]
    abreast = min(max(1, _LONG_ROW // n_channels), len(rows))
    whole = len(rows) - len(rows) % abreast
    long = operation.reduce(rows[:whole].reshape(-1, abreast * n_channels), dtype=np.float64)
    few = np.vstack([long.reshape(abreast, n_channels), rows[whole:]])
    return operation.reduce(few, keepdims=True)


def _piece_of(starts: Integers, rows: Integers) -> Integers:
    return np.searchsorted(starts, rows, "right") - 1
