"""The rows of a table that are no samples: those that hold only an event, and those sent twice."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from lagsep.arrays import Array, Floats, Integers
from lagsep.errors import counted
from lagsep.recording.base import BLOCK_VALUES, Recording
from lagsep.recording.clock import STRETCH
from lagsep.recording.timing import Reading

#: ``read(start, stop, columns)`` returns those rows of those columns.
ReadColumns: TypeAlias = Callable[[int, int, list[int]], Floats]

#: A row that is sent again follows within this many rows.
_LONGEST_RESEND = 1024
#: In place of the row that a skipped one repeats, where it repeats none.
_NO_TWIN = -1


@dataclass(frozen=True, eq=False)
class Rows:
    """How the rows of a table become samples.

    Attributes
    ----------
    n_rows : int
        The length of the table.
    skipped : ndarray of int
        The rows that are no samples, in order.
    twins : ndarray of int
        For each of them, the earlier row that it repeats, or -1.
    """

    n_rows: int
    skipped: Integers = field(default_factory=lambda: np.empty(0, np.intp))
    twins: Integers = field(default_factory=lambda: np.empty(0, np.intp))

    @property
    def n_samples(self) -> int:
        """The number of rows that are samples."""
        return self.n_rows - len(self.skipped)

    @property
    def notes(self) -> list[str]:
        """Say which rows were skipped."""
        kinds = {
            "that repeat earlier ones, time and all": self.skipped[self.twins != _NO_TWIN],
            "with an event or nothing, and no sample": self.skipped[self.twins == _NO_TWIN],
        }
        return [
            f"Skipped {counted(len(rows), 'row')} {what}; the first is row {rows[0] + 1:,}."
            for what, rows in kinds.items()
            if len(rows)
        ]

    @cached_property
    def _samples_before(self) -> Integers:
        """For each skipped row, how many samples come before it."""
        return self.skipped - np.arange(len(self.skipped))

    def skipping(self, read: Callable[[int, int], Floats]) -> Callable[[int, int], Floats]:
        """Turn a function that reads rows into one that reads samples."""

        def read_samples(start: int, stop: int) -> Floats:
            if start == stop:
                return read(0, 0)
            samples = np.arange(start, stop)
            rows = samples + np.searchsorted(self._samples_before, samples, "right")
            return read(int(rows[0]), int(rows[-1]) + 1)[rows - rows[0]]

        return read_samples if len(self.skipped) else read

    def sampled(self, recording: Recording, start: int, stop: int) -> tuple[Integers, Floats]:
        """Return which of some rows have a sample, counted from `start`, and a recording's values.

        A row that was sent twice has the sample of its twin.
        """
        rows = np.arange(start, stop)
        inside = slice(*np.searchsorted(self.skipped, [start, stop]))
        rows[self.skipped[inside] - start] = self.twins[inside]
        places = np.flatnonzero(rows != _NO_TWIN)
        if not places.size:
            return places, np.empty((0, recording.n_channels))
        samples = rows[places] - np.searchsorted(self.skipped, rows[places])
        first = int(samples.min())
        values = np.asarray(recording.read(first, int(samples.max()) + 1), np.float64)
        return places, values[samples - first] if len(self.skipped) else values

    def spread(self, recording: Recording, start: int, stop: int) -> Floats:
        """Return a recording's values for some rows, with NaN for those that have no sample."""
        places, values = self.sampled(recording, start, stop)
        rows = np.full((stop - start, recording.n_channels), np.nan)
        rows[places] = values
        return rows


def find_rows(
    read: ReadColumns, n_rows: int, channels: list[int], labels: list[int], timer: Reading
) -> Rows:
    """Find the rows that are no samples. Only a clock can show that nothing is lost with them."""
    skipped = []
    twins = []
    size = min(STRETCH, max(4 * BLOCK_VALUES // len(channels), 2 * _LONGEST_RESEND))
    for start in range(0, n_rows, size):
        # Each block starts early, so that its first rows have their twins and neighbours.
        first = max(start - _LONGEST_RESEND, 0)
        stop = min(start + size, n_rows)
        times = timer.clock.read(first, stop) / timer.step
        leading = read(first, stop, channels[:1])[:, 0]
        if (np.diff(times) > 0).all() and not np.isnan(leading).any():
            continue
        values = read(first, stop, channels)
        blank: Array = np.isnan(values).all(axis=1)
        twin = _twins(times, values, blank)
        extra = twin != _NO_TWIN
        if labels and blank.any():
            extra |= _events(~np.isnan(read(first, stop, labels)), blank)
        if not timer.uneven and blank.any():
            extra |= _without_room(times, blank)
        extra[: start - first] = False
        skipped.append(first + np.flatnonzero(extra))
        twins.append(np.where(twin == _NO_TWIN, _NO_TWIN, first + twin)[extra])
    if not skipped:
        return Rows(n_rows)
    return Rows(n_rows, np.concatenate(skipped), np.concatenate(twins))


def _twins(times: Floats, values: Floats, blank: Array) -> Integers:
    """For each row, find the earlier one that it repeats in its time and all its values."""
    _, firsts, groups = np.unique(times, return_index=True, return_inverse=True, equal_nan=False)
    earliest = firsts[groups]
    lag = np.arange(len(times)) - earliest
    again = np.flatnonzero((lag > 0) & (lag <= _LONGEST_RESEND) & ~blank)
    same = np.isclose(values[again], values[earliest[again]], 0, 0, equal_nan=True).all(axis=1)
    twins = np.full(len(times), _NO_TWIN)
    # Where rows also share a time without being alike, the clock is coarse and likeness is chance.
    if same.sum() >= 0.9 * again.size:
        twins[again[same]] = earliest[again[same]]
    return twins


def _events(filled: Array, blank: Array) -> Array:
    """Mark the blank rows that have a label in a column which the samples mostly leave empty."""
    for_events = 2 * filled[~blank].sum(axis=0) < np.count_nonzero(~blank)
    return blank & filled[:, for_events].any(axis=1)


def _without_room(times: Floats, blank: Array) -> Array:
    """Mark the blank rows between two samples that are one step apart. `times` are in steps."""
    samples = np.flatnonzero(~blank)
    adjacent = np.abs(np.diff(times[samples]) - 1) < 0.25
    # Before the first sample and after the last, nothing shows that there is no room.
    adjacent = np.concatenate([[False], adjacent, [False]])
    return blank & adjacent[np.cumsum(~blank)]
