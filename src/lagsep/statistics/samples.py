"""All the samples of a recording in memory, for the methods that need more than second order."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from lagsep.arrays import Floats, Integers, to_numpy
from lagsep.limits import check_memory
from lagsep.recording import Recording
from lagsep.statistics.centring import batches_of, pack

#: As they were read, whitened, and in float32 or passed through a function.
_COPIES = 3


@dataclass(frozen=True, eq=False)
class AllSamples:
    """The centred segments end to end, each followed by zeros.

    Attributes
    ----------
    values : ndarray of shape (channels + 1, samples)
        The last row is 1 where a sample counts and 0 elsewhere.
    segments : ndarray of shape (segments, 2)
        Where they were in the recording.
    padding : int
        How many zeros follow each.
    left_out : slice
        Columns of `values` that count as a gap.
    """

    values: Floats
    segments: Integers
    padding: int
    left_out: slice = field(default_factory=lambda: slice(0))

    @classmethod
    def read(cls, recording: Recording, lags: tuple[int, ...]) -> Self:
        """Load a recording, with enough zeros that no lag reaches from a segment to the next."""
        padding = max(lags)
        total = int((recording.lengths + padding).sum())
        check_memory(
            _COPIES * total * recording.n_channels,
            "The samples, of which this method holds about three copies,",
            "Use a second-order method such as 'sobi', which streams, or part of the recording.",
        )
        begins, ends = recording.segments.T
        (runs,) = batches_of(begins, ends, padding, total)
        block, _ = pack(recording, runs, padding)
        return cls(to_numpy(block), recording.segments, padding)

    def without(self, start: int, stop: int) -> Self:
        """Return the samples with those rows of the recording left out."""
        return replace(self, left_out=slice(self._column(start), self._column(stop)))

    def transformed(self, rows: Floats) -> Floats:
        """Return the signals ``rows @ channels``, and last the row that is 0 in the gaps."""
        signals = np.empty((len(rows) + 1, self.values.shape[1]))
        np.matmul(rows, self.values[:-1], out=signals[:-1])
        signals[-1] = self.values[-1]
        signals[:, self.left_out] = 0.0
        return signals

    def _column(self, row: int) -> int:
        begins, ends = self.segments.T
        samples_before = np.clip(row, begins, ends) - begins
        return int(samples_before.sum() + self.padding * np.count_nonzero(ends <= row))
