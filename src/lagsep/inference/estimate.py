"""A mixing matrix with its errors, free of units, and what it becomes under zeros."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.inference.errors import ErrorModel
from lagsep.limits import check_memory
from lagsep.separation import Separation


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
    """The used rows of a mixing matrix, each divided by its length, and the model of its errors."""

    mixing: Floats
    lengths: Floats
    errors: ErrorModel

    @classmethod
    def of(cls, separation: Separation, errors: ErrorModel) -> Self:
        """Take the units out of a fit."""
        mixing = separation.mixing[separation.used]
        lengths = np.linalg.norm(mixing, axis=1)
        return cls(mixing / lengths[:, None], lengths, errors)

    @cached_property
    def factors(self) -> tuple[Floats, Floats]:
        """An orthonormal basis of the columns (channels, k), and their coordinates (k, k)."""
        return np.linalg.qr(self.mixing)

    @cached_property
    def unmixing(self) -> Floats:
        """The pseudo-inverse of `mixing`."""
        return np.asarray(np.linalg.solve(self.factors[1], self.factors[0].T), np.float64)

    @cached_property
    def evidence(self) -> Floats:
        """Each entry squared, over its variance."""
        return self.mixing**2 / (self.mixing**2 @ self.errors.variances)

    @property
    def square(self) -> bool:
        """Whether there are as many components as channels."""
        return len(self.mixing) == self.mixing.shape[1]

    @property
    def tolerance(self) -> float:
        """How close to the others a constraint is redundant. Lost rank is exact up to rounding."""
        return 1e-9 if self.square else 1e-4

    def restrict(self, zeros: Booleans) -> Restricted:
        """Impose zeros, in memory of order k^3 however many there are."""
        columns, size = np.flatnonzero(zeros.any(axis=0)), zeros.shape[1]
        roots = np.sqrt(self.errors.variances)
        shape = len(columns), size, min(int(zeros.sum(axis=0).max()), size)
        check_memory(np.prod(shape, dtype=float), "A fit under so many zeros", "Use fewer.")
        # In units of its standard deviations, each column of E is confined to a plane.
        bases, zeros, df = np.zeros(shape), zeros.copy(), 0
        for basis, column in zip(bases, columns, strict=True):
            rows, zeros[:, column] = self._independent(zeros[:, column])
            basis[:, : len(rows)] = np.linalg.qr((rows * roots[:, column]).T)[0]
            df += len(rows)

        def response(multipliers: Floats) -> Floats:
            weights = np.zeros((size, size))
            weights[:, columns] = (bases @ multipliers[:, :, None])[:, :, 0].T
            return self.errors.times(weights / roots)

        def violation(gain: Floats) -> Floats:
            return ((gain / roots).T[columns, None] @ bases)[:, 0]

        target = violation(np.eye(size))
        multipliers = _conjugate_gradients(lambda trial: violation(response(trial)), target)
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


def _conjugate_gradients(times: Callable[[Floats], Floats], target: Floats) -> Floats:
    """Solve times(x) = target, for a symmetric positive definite map."""
    solution, residual, direction = np.zeros_like(target), target, target
    size = np.vdot(target, target)
    enough = 1e-24 * size
    for _ in range(100 + 20 * target.size):
        if size <= enough:
            break
        image = times(direction)
        step = size / np.vdot(direction, image)
        solution, residual = solution + step * direction, residual - step * image
        previous, size = size, np.vdot(residual, residual)
        direction = residual + size / previous * direction
    return solution
