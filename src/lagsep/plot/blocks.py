"""A recording of any length as blocks, which pictures are gathered from in one pass."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from lagsep.arrays import Booleans, Floats, Integers, to_numpy
from lagsep.errors import LagsepError
from lagsep.progress import track
from lagsep.recording import Recording


@dataclass(frozen=True)
class Block:
    """Rows of a recording, turned so that time runs along the last axis.

    Attributes
    ----------
    start : int
    values : ndarray of shape (signals, samples)
        NaN in the gaps. They may be a view of the data, and are never written to.
    valid : ndarray of bool, shape (samples,)
    pieces : ndarray of shape (pieces,)
        Where each segment, and each stretch between two, starts within the block.
    """

    start: int
    values: Floats
    valid: Booleans
    pieces: Integers

    @classmethod
    def read(cls, recording: Recording, start: int, stop: int) -> "Block":
        """Read rows, with NaN in those that belong to no segment."""
        values = np.ascontiguousarray(to_numpy(recording.read(start, stop)).T, np.float64)
        bounds = recording.segments.ravel()
        first, last = np.searchsorted(bounds, [start, stop - 1], "right")
        edges = np.r_[0, bounds[first:last] - start, stop - start]
        # Starts and stops alternate, so a row after an even number of them is outside.
        outside = np.arange(first, last + 1) % 2 == 0
        if outside.any():
            values = np.where(np.repeat(outside, np.diff(edges)), np.nan, values)
        return cls(start, values, ~np.isnan(values.sum(axis=0)), np.unique(edges[:-1]))

    @property
    def stop(self) -> int:
        """The row after the last."""
        return self.start + len(self.valid)

    @cached_property
    def filled(self) -> Floats:
        """The values with zeros in the gaps."""
        if self.valid.all():
            return self.values
        return np.where(self.valid, self.values, 0.0)

    def first(self, count: int) -> "Block":
        """Return the block with only its first signals."""
        return replace(self, values=self.values[:count])


def check_not_empty(recording: Recording) -> None:
    """Refuse a recording without samples."""
    if not recording.n_samples:
        raise LagsepError("There is nothing to draw: the data have no samples.")


def blocks(recording: Recording, start: int, stop: int, shortest: int = 1) -> Iterator[Block]:
    """Read a stretch in blocks. Only a segment that is longer than a block is cut."""
    size = max(recording.block_rows, shortest)
    seams = np.r_[0, recording.segments[:, 0]]
    edges = [start]
    while stop - edges[-1] > size:
        farthest = edges[-1] + size
        last_seam = int(seams[np.searchsorted(seams, farthest, "right") - 1])
        edges.append(last_seam if last_seam > edges[-1] else farthest)
    for first, last in track(pairwise([*edges, stop]), "Drawing", len(edges)):
        yield Block.read(recording, first, last)


def centred_blocks(sources: Recording, start: int, stop: int, shortest: int = 1) -> Iterator[Block]:
    """Read `blocks` of sources with each segment centred by itself, as in the fit.

    A segment that is longer than a block is centred by the mean of its first block, which spares
    a second pass. A recording of one segment is centred by the fit's own mean already.
    """
    if len(sources.segments) < 2:
        yield from blocks(sources, start, stop, shortest)
        return
    last_mean = np.full(sources.n_channels, np.nan)
    for block in blocks(sources, start, stop, shortest):
        counts = np.add.reduceat(block.valid, block.pieces, dtype=np.intp)
        sums = np.add.reduceat(block.filled, block.pieces, axis=1)
        means = sums / np.where(counts, counts, np.nan)
        continues = block.start not in sources.segments[:, 0]
        if continues and not np.isnan(last_mean).any():
            means[:, 0] = last_mean
        last_mean = means[:, -1]
        lengths = np.diff(block.pieces, append=len(block.valid))
        yield replace(block, values=block.values - np.repeat(means, lengths, axis=1))
