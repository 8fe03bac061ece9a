"""Signals of any length, reduced to as many values as a picture can show."""

from collections.abc import Iterable

import numpy as np

from lagsep.arrays import Floats
from lagsep.plot.blocks import Block


class Envelope:
    """The least and the greatest value in each of some equal bins, so that no spike is lost.

    Attributes
    ----------
    edges : ndarray of shape (bins + 1,)
        The first sample of each bin, and the end.
    low, high : ndarray of shape (signals, bins)
        NaN where a whole bin is a gap.
    """

    def __init__(self, n_signals: int, start: int, stop: int, bins: int) -> None:
        bins = min(bins, stop - start)
        self.edges = start + np.arange(bins + 1) * (stop - start) // bins
        self.low = np.full((n_signals, bins), np.nan)
        self.high = np.full((n_signals, bins), np.nan)

    @property
    def limits(self) -> tuple[Floats, Floats]:
        """Each signal's least and greatest value, or 0 if it is all gaps."""
        low = np.fmin.reduce(self.low, axis=1)
        high = np.fmax.reduce(self.high, axis=1)
        return np.nan_to_num(low), np.nan_to_num(high)

    def add(self, block: Block) -> None:
        """Take in the next rows."""
        first = int(np.searchsorted(self.edges, block.start, "right")) - 1
        last = int(np.searchsorted(self.edges, block.stop))
        cuts = np.maximum(self.edges[first:last] - block.start, 0)
        for extreme, kept in (np.fmin, self.low), (np.fmax, self.high):
            found = extreme.reduceat(block.values, cuts, axis=1)
            kept[:, first:last] = extreme(kept[:, first:last], found)

    def over(self, blocks: Iterable[Block]) -> "Envelope":
        """Take in all the rows, and return the envelope."""
        for block in blocks:
            self.add(block)
        return self
