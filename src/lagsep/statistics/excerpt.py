"""A bounded sample of a recording, for the checks that need more than its moments.

The excerpt is a few long stretches, and the comb is many single rows. Both lie at fixed places,
and are copied from the rows that a pass reads anyway. So they do not depend on how the recording
is cut up, and cost no reading.
"""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from lagsep.arrays import Array, Floats, to_numpy
from lagsep.recording import Recording
from lagsep.recording.readers import Read
from lagsep.scratch import scratch

#: A stretch is twice the longest delay that can be seen in it.
_LENGTH = 1024
_FEWEST_STRETCHES = 4
_MOST_STRETCHES = 32
#: Past the fewest stretches, an excerpt has at most so many values,
_MOST_VALUES = 1 << 21
#: and for a quick method at most this share of the recording.
_QUICK_SHARE = 1 / 8
#: A fit's error falls as the root of its length, so the comb that must show what would double it
#: grows as that root. It has so many times the root, within these bounds.
_TEETH = 10
_FEWEST_TEETH = 1500
_MOST_TEETH = 4096

#: The number of a stretch, or `_COMB`, where in it some rows belong, and those rows.
Piece: TypeAlias = tuple[int, int, Array]
_COMB = -1


@dataclass(frozen=True, slots=True)
class ExcerptPlaces:
    """Where the stretches of an excerpt start, their length, and the spacing of the comb."""

    starts: list[int]
    length: int
    stride: int

    @classmethod
    def spread_over(cls, recording: Recording, thorough: bool) -> Self:
        """Space stretches evenly over the rows that are in segments."""
        done = recording.lengths.cumsum()
        total = int(done[-1])
        length = min(_LENGTH, total)
        wanted = min(_MOST_STRETCHES, _MOST_VALUES // (length * recording.n_channels))
        if not thorough:
            wanted = min(wanted, int(_QUICK_SHARE * total / length))
        count = min(max(wanted, _FEWEST_STRETCHES), total // length)
        # The first and the last touch the ends, so that a change anywhere lies between two.
        ranks = np.arange(count) * (total - length) // max(count - 1, 1)
        segments = done.searchsorted(ranks, "right")
        starts = recording.segments[segments, 1] - done[segments] + ranks
        teeth = min(max(_TEETH * math.sqrt(total), _FEWEST_TEETH), _MOST_TEETH)
        stride = int(recording.n_samples / teeth) | 1  # An odd one keeps step with few rhythms.
        return cls(starts.tolist(), length, stride)

    def tap(self, read: Read, pieces: list[Piece], start: int, stop: int) -> Array:
        """Read rows, and copy to `pieces` those that lie in a stretch or in the comb."""
        rows = read(start, stop)
        first = bisect_right(self.starts, start - self.length)
        for index in range(first, bisect_left(self.starts, stop)):
            begin = self.starts[index]
            low = max(begin, start)
            piece = rows[low - start : min(begin + self.length, stop) - start, :]
            pieces.append((index, low - begin, _by_channel(piece)))
        tooth = math.ceil(start / self.stride)
        if tooth * self.stride < stop:
            teeth = rows[tooth * self.stride - start :: self.stride, :]
            pieces.append((_COMB, tooth, _by_channel(teeth)))
        return rows

    def comb(self, pieces: list[Piece], recording: Recording, means: Floats) -> Floats:
        """Centre the pieces on their segments' means, and lay them out as `Survey.comb`."""
        rows = range(0, recording.n_samples, self.stride)
        comb = np.full((recording.n_channels, len(rows)), np.nan)
        for index, tooth, piece in pieces:
            if index == _COMB:
                comb[:, tooth : tooth + piece.shape[1]] = piece
        comb -= _centres(recording, means, rows)
        return comb

    def excerpt(
        self, pieces: list[Piece], recording: Recording, means: Floats, has_gaps: bool
    ) -> Floats:
        """Centre the pieces on their segments' means, and lay them out as `Survey.excerpt`."""
        excerpt = scratch((recording.n_channels + 1, len(self.starts), self.length), means)
        values = excerpt[:-1]
        mask = excerpt[-1]
        mask[:] = 0.0
        for index, offset, piece in pieces:
            if index == _COMB:
                continue
            within = slice(offset, offset + piece.shape[1])
            rows = range(self.starts[index] + within.start, self.starts[index] + within.stop)
            np.subtract(piece, _centres(recording, means, rows), out=values[:, index, within])
            mask[index, within] = 1.0
        if len(means) > 1:  # A segment's first row becomes a gap, so that its seam shows.
            places = np.add.outer(self.starts, np.arange(self.length))
            mask[np.isin(places, recording.segments[1:, 0], kind="sort")] = 0.0
        if has_gaps or not mask.all():
            excerpt[:, (mask == 0) | np.isnan(values).any(axis=0)] = 0.0
        return excerpt


def _by_channel(rows: Array) -> Floats:
    """Copy rows as they lie in memory, which is quickest, and view them as (channels, rows)."""
    return to_numpy(rows).T.astype(np.float64)


def _centres(recording: Recording, means: Floats, rows: range) -> Floats:
    """Return the means (channels, rows or 1) of the segments that some rows lie in."""
    if len(means) == 1:
        return means.T
    numbers = np.arange(rows.start, rows.stop, rows.step)
    return means[recording.segments[:, 0].searchsorted(numbers, "right") - 1].T


def unmixed(excerpt: Floats, unmixing: Floats) -> Floats:
    """Return an excerpt with components (k, channels) in place of the channels."""
    flat = excerpt.reshape(len(excerpt), -1)
    components = np.empty((len(unmixing) + 1, flat.shape[1]))
    np.matmul(unmixing, flat[:-1], out=components[:-1])
    components[-1] = flat[-1]
    return components.reshape(-1, *excerpt.shape[1:])
