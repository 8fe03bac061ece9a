"""A bounded sample of a recording, for the checks that need more than its moments.

Its stretches lie at fixed places, and are copied from the rows that a pass reads anyway. So it
does not depend on how the recording is cut up, and costs no reading.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from lagsep.arrays import Array, Floats, to_numpy
from lagsep.recording import Recording
from lagsep.recording.readers import Read

#: A stretch is twice the longest delay that can be seen in it.
_LENGTH = 1024
_FEWEST_STRETCHES = 4
_MOST_STRETCHES = 32
#: Past the fewest stretches, an excerpt has at most so many values,
_MOST_VALUES = 1 << 21
#: and for a quick method at most this share of the recording.
_QUICK_SHARE = 1 / 8

#: The number of a stretch, where in it some rows belong, and those rows.
Piece: TypeAlias = tuple[int, int, Array]


@dataclass(frozen=True, slots=True)
class ExcerptPlaces:
    """Where the stretches of an excerpt start, and their length."""

    starts: list[int]
    length: int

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
        return cls((recording.segments[segments, 1] - done[segments] + ranks).tolist(), length)

    def tap(self, read: Read, pieces: list[Piece], start: int, stop: int) -> Array:
        """Read rows, and copy to `pieces` those that lie in a stretch."""
        rows = read(start, stop)
        first = bisect_right(self.starts, start - self.length)
        for index in range(first, bisect_left(self.starts, stop)):
            begin = self.starts[index]
            low = max(begin, start)
            piece = rows[low - start : min(begin + self.length, stop) - start, :]
            pieces.append((index, low - begin, to_numpy(piece).T.astype(np.float64, order="C")))
        return rows

    def assemble(self, pieces: list[Piece], recording: Recording, means: Floats) -> Floats:
        """Centre the pieces on their segments' means, and lay them out as `Survey.excerpt`."""
        excerpt = np.zeros((recording.n_channels + 1, len(self.starts), self.length))
        values = excerpt[:-1]
        mask = excerpt[-1]
        for index, offset, piece in pieces:
            within = slice(offset, offset + piece.shape[1])
            if len(means) == 1:
                centres = means.T
            else:
                rows = self.starts[index] + np.arange(within.start, within.stop)
                centres = means[recording.segments[:, 0].searchsorted(rows, "right") - 1].T
            np.subtract(piece, centres, out=values[:, index, within])
            mask[index, within] = 1.0
        if np.isnan(values.sum()):
            excerpt[:, np.isnan(values).any(axis=0)] = 0.0
        return excerpt


def unmixed(excerpt: Floats, unmixing: Floats) -> Floats:
    """Return an excerpt with components (k, channels) in place of the channels."""
    flat = excerpt.reshape(len(excerpt), -1)
    components = np.empty((len(unmixing) + 1, flat.shape[1]))
    np.matmul(unmixing, flat[:-1], out=components[:-1])
    components[-1] = flat[-1]
    return components.reshape(-1, *excerpt.shape[1:])
