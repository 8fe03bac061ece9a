"""A mixing matrix with its errors, free of units, and what it becomes under zeros."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.inference.error_model import ErrorModel
from lagsep.limits import check_memory

#: A constraint this close to the others is redundant. Relations among the channels hold only up
#: to the rounding of the data, so then it takes the second.
_REDUNDANT = 1e-9
_REDUNDANT_BY_RANK = 1e-4
#: The relative residual at which the equations for a constrained estimate count as solved.
_SOLVED = 1e-12


class Restricted(NamedTuple):
    """The most likely matrix with some zeros, and the Wald statistic of those zeros.

    `zeros` includes any that the others imply, as in a duplicated channel.
    """

    mixing: Floats
    zeros: Booleans
    statistic: float
    df: int


@dataclass(frozen=True, eq=False)
class Estimate:
    """A fit's weights free of units, and the model of their errors.

    Attributes
    ----------
    mixing : ndarray of shape (used channels, r)
        The frame of an `ErrorModel`, with each row divided by its length.
    lengths : ndarray of shape (used channels,)
    errors : ErrorModel
    size : int
        The number of components, k. Only the first k columns are weights.
    """

    mixing: Floats
    lengths: Floats
    errors: ErrorModel
    size: int

    @classmethod
    def of(cls, frame: Floats, errors: ErrorModel, size: int) -> Self:
        """Take the units out of a frame's used rows."""
        lengths = np.linalg.norm(frame, axis=1)
        return cls(frame / lengths[:, None], lengths, errors, size)

    def padded(self, values: Any) -> Any:
        """Extend values (..., channels, k) with zeros to all the columns of the frame."""
        more = self.mixing.shape[1] - self.size
        return np.pad(values, [*[(0, 0)] * (values.ndim - 1), (0, more)])

    @cached_property
    def factors(self) -> tuple[Floats, Floats]:
        """An orthonormal basis of the columns (channels, r), and their coordinates (r, r)."""
        return np.linalg.qr(self.mixing)

    @cached_property
    def unmixing(self) -> Floats:
        """The pseudo-inverse of `mixing`."""
        return np.asarray(np.linalg.solve(self.factors[1], self.factors[0].T), np.float64)

    @cached_property
    def evidence(self) -> Floats:
        """Each entry squared, over its variance."""
        return self.mixing**2 / self.errors.of_entries(self.mixing)

    @property
    def square(self) -> bool:
        """Whether there are as many columns as channels."""
        return len(self.mixing) == self.mixing.shape[1]

    @property
    def tolerance(self) -> float:
        """How close to the others a constraint is redundant."""
        return _REDUNDANT if self.square else _REDUNDANT_BY_RANK

    def restrict(self, zeros: Booleans) -> Restricted:
        """Impose zeros, in memory of order k^3 however many there are."""
        from scipy.sparse.linalg import LinearOperator, cg

        columns = np.flatnonzero(zeros.any(axis=0))
        if not len(columns):
            return Restricted(self.mixing, zeros, 0.0, 0)
        size = zeros.shape[1]
        roots = np.sqrt(self.errors.variances)
        shape = len(columns), size, min(int(zeros.sum(axis=0).max()), size)
        check_memory(np.prod(shape, dtype=float), "A fit under so many zeros", "Use fewer.")
        # In units of its standard deviations, each column of E is confined to a plane.
        bases = np.zeros(shape)
        zeros = zeros.copy()
        df = 0
        for basis, column in zip(bases, columns, strict=True):
            rows, zeros[:, column] = self._independent(zeros[:, column])
            basis[:, : len(rows)] = np.linalg.qr((rows * roots[:, column]).T)[0]
            df += len(rows)

        def response(multipliers: Floats) -> Floats:
            weights = np.zeros((size, size))
            weights[:, columns] = (bases @ multipliers.reshape(len(columns), -1, 1))[:, :, 0].T
            return self.errors.times(weights / roots)

        def violation(gain: Floats) -> Floats:
            return ((gain / roots).T[columns, None] @ bases).ravel()

        target = violation(np.eye(size))
        system = LinearOperator(
            (len(target),) * 2, lambda trial: violation(response(trial)), dtype=float
        )
        multipliers, _ = cg(system, target, rtol=_SOLVED, maxiter=100 * len(target))
        mixing = np.where(zeros, 0.0, self.mixing - self.mixing @ response(multipliers))
        return Restricted(mixing, zeros, float(np.vdot(target, multipliers)), df)

    def _independent(self, channels: Booleans) -> tuple[Floats, Booleans]:
        """Return independent rows that span those of some channels, and all channels they span."""
        if self.square:
            return self.mixing[channels], channels
        basis, coordinates = self.factors
        _, sizes, directions = np.linalg.svd(basis[channels], full_matrices=False)
        kept = directions[sizes > self.tolerance]
        outside = np.linalg.norm(basis - basis @ kept.T @ kept, axis=1)
        return kept @ coordinates, channels | (outside < self.tolerance)
