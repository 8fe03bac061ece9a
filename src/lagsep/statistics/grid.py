"""Short stretches at fixed places in a recording.

A row always lies in the same stretch, so nothing made from them depends on how rows are read.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from lagsep.arrays import Floats, Integers, to_numpy
from lagsep.recording import Recording

#: A batch has about so many values, which stay in the processor's cache.
_BATCH_VALUES = 1 << 16


@dataclass(frozen=True, slots=True)
class FixedStretches:
    """Where some stretches of one length lie. Each attribute but `length` has an entry for each.

    Attributes
    ----------
    length : int
    segments : ndarray
        The number of the segment that a stretch lies in.
    starts, stops : ndarray
        Its rows, which are fewer than `length` only if the segment's are.
    firsts : ndarray
        The first row that it answers for: a segment's last stretch overlaps the one before.
    """

    length: int
    segments: Integers
    starts: Integers
    stops: Integers
    firsts: Integers

    @classmethod
    def covering(cls, segments: Integers, length: int, start: int, stop: int) -> Self:
        """Return the stretches that answer for rows `start` to `stop` of these segments."""
        low = segments[:, 1].searchsorted(start, "right")
        high = segments[:, 0].searchsorted(stop)
        begins, ends = segments[low:high].T
        skipped = np.maximum(start - begins, 0) // length
        counts = np.ceil((np.minimum(ends, stop) - begins) / length).astype(np.intp) - skipped
        owners = np.repeat(np.arange(len(counts)), counts)
        places = np.arange(len(owners)) - (counts.cumsum() - counts - skipped)[owners]
        firsts = begins[owners] + length * places
        stops = np.minimum(firsts + length, ends[owners])
        return cls(length, low + owners, np.maximum(stops - length, begins[owners]), stops, firsts)

    @classmethod
    def spread(
        cls, segments: Integers, length: int, n_rows: int, most_places: float = math.inf
    ) -> tuple["FixedStretches", float]:
        """Return stretches with about `n_rows`, in evenly spread runs, and their share of all."""
        stretches = cls.covering(segments, length, 0, int(segments.max(initial=0)))
        wanted = math.ceil(n_rows / length)
        if wanted >= len(stretches):
            return stretches, 1.0
        places = int(min(wanted, most_places))
        run = wanted // places
        middles = (np.arange(places) + 0.5) * len(stretches) / places
        firsts = np.maximum(middles.astype(np.intp) - run // 2, 0)
        chosen = (firsts[:, None] + np.arange(run)).ravel()
        return stretches[chosen], len(chosen) / len(stretches)

    def batches(self, n_channels: int) -> Iterator["FixedStretches"]:
        """Yield them a few at a time."""
        size = max(_BATCH_VALUES // (self.length * n_channels), 1)
        for first in range(0, len(self), size):
            yield self[first : first + size]

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: Integers | slice) -> "FixedStretches":
        fields = (self.segments, self.starts, self.stops, self.firsts)
        return FixedStretches(self.length, *(field[chosen] for field in fields))

    def cut(self, block: Floats, start: int) -> Floats:
        """Copy them from a block that begins at row `start`: (stretches, length, channels)."""
        rows = self.starts[:, None] + np.arange(self.length)
        values = block.take(rows - start, axis=0, mode="clip").astype(np.float64, copy=False)
        values[rows >= self.stops[:, None]] = np.nan
        return values

    def read(self, recording: Recording) -> Floats:
        """Read the rows that they answer for, each once: (stretches, length, channels)."""
        (pieces,) = recording.measure(self._pieces, lookahead=self.length)
        values = np.full((len(self), self.length, recording.n_channels), np.nan)
        for stretch, piece in zip(values, pieces, strict=True):
            stretch[: len(piece)] = piece
        return values

    def _pieces(self, recording: Recording, start: int, stop: int) -> list[Floats]:
        own = (self.firsts >= start) & (self.firsts < stop)
        spans = zip(self.firsts[own].tolist(), self.stops[own].tolist(), strict=True)
        return [to_numpy(recording.read(*span)).copy() for span in spans]
