"""Rows that one pass keeps for a later reader, which then need not read them again."""

import numpy as np

from lagsep.arrays import Array, Floats, Integers
from lagsep.recording.readers import Read


class KeptRows:
    """Copies of some ranges of rows. Each is handed out once, and its memory is then free.

    Parameters
    ----------
    bounds : ndarray of shape (ranges, 2)
        Where they start and stop, in order. The pass must read all of these rows.
    """

    def __init__(self, bounds: Integers) -> None:
        self._bounds = bounds
        self._copies: dict[int, Floats] = {}

    def watch(self, rows: Array, start: int) -> Array:
        """Copy what is wanted of rows that were read from `start` on, and return them."""
        if not isinstance(rows, np.ndarray):  # A GPU has less memory to spare.
            return rows
        stop = start + len(rows)
        for index, begin, end in self._within(start, stop):
            copy = self._copies.setdefault(index, np.empty((end - begin, rows.shape[1])))
            low = max(begin, start)
            high = min(end, stop)
            copy[low - begin : high - begin] = rows[low - start : high - start]
        return rows

    def serve(self, read: Read, start: int, stop: int) -> Array:
        """Return those rows: from the copies if they are whole ranges, and otherwise by `read`."""
        ranges = self._within(start, stop)
        held = sum(
            end - begin
            for index, begin, end in ranges
            if index in self._copies and start <= begin and end <= stop
        )
        if not ranges or held < stop - start:
            return read(start, stop)
        return np.concatenate([self._copies.pop(index) for index, _, _ in ranges])

    def _within(self, start: int, stop: int) -> list[tuple[int, int, int]]:
        """List the number, start and stop of each range that meets those rows."""
        first = int(self._bounds[:, 1].searchsorted(start, "right"))
        last = int(self._bounds[:, 0].searchsorted(stop))
        bounds = self._bounds[first:last].tolist()
        return [(index, begin, end) for index, (begin, end) in enumerate(bounds, first)]
