"""The symmetric criterion around a stationary point: a saddle, or one peak of many."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from lagsep.arrays import Array, Floats, Integers, namespace, on_device_of, to_numpy
from lagsep.solvers import jacobi
from lagsep.solvers.result import Diagonalization, Stopping
from lagsep.stacks import diagonals, transform_stack

#: A pair is soft if its worst angle keeps this share of what its best angle gains.
_SOFT = 0.2
#: Rival maxima differ by up to about a hundredth of the soft pairs' squares. Below this share of
#: the criterion, they are not worth a search.
_WORTH_A_SEARCH = 1e-3
#: Shares of the criterion: a change that is only rounding, and the least gain of a higher peak.
_ROUNDING = 1e-12
_HIGHER = 1e-7
#: A search makes at most so many restarts, with so many multiplications per evaluation in all.
_RESTARTS = 4
_SEARCH_BUDGET = 1 << 21
#: How far each restart climbs, and the Jacobi sweeps that give one more start.
SEARCHING = Stopping(tol=3e-4, max_iter=300)
_SWEEPS = Stopping(tol=0.05, max_iter=30)


class PairTurns:
    """What turning each pair of rows would do to the sum of the squared diagonals.

    Attributes
    ----------
    rotation : array of shape (p, p)
    rotated : array of shape (K, p, p)
        D = B C B'.
    squares, spreads : ndarray of shape (p, p)
        The sums of (2 D[i, j])^2 and of (D[i, i] - D[j, j])^2, which a 45 degree turn swaps.
    value : float
        The criterion.
    """

    def __init__(self, stack: Array, rotation: Array):
        xp = namespace(stack)
        self.rotation = rotation
        self.rotated = transform_stack(rotation, stack)
        count, size, _ = stack.shape
        on_diagonal = to_numpy(xp.reshape(self.rotated, (count, -1))[:, :: size + 1])
        inner = on_diagonal.T @ on_diagonal
        power = inner.diagonal()
        self.squares: Floats = 4 * to_numpy(xp.sum(self.rotated * self.rotated, axis=0))
        self.squares.flat[:: len(power) + 1] = 0.0
        self.spreads: Floats = power[:, None] + power - 2 * inner
        self.value = float(power.sum())

    def off_saddle(self) -> Array | None:
        """Turn a pair that sits at its worst angle, where the gradient is zero too, if any does."""
        gains = self.squares - self.spreads
        pair = divmod(int(gains.argmax()), len(gains))
        if gains[pair] <= _ROUNDING * self.value:
            return None
        return self.turned(np.array(pair), np.array([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2))

    def rugged_rows(self) -> Integers:
        """Find the rows that may have a better arrangement, which no single turn leads to.

        One soft pair has only one maximum, so it takes three rows that are all soft together.
        """
        soft = self.squares > _SOFT * self.spreads + _ROUNDING * self.value
        if np.count_nonzero(soft) >= 3 * 2:  # Three pairs, each counted twice.
            links = soft.astype(np.float64)
            if self.squares[soft & (links @ links > 0)].sum() > 4 * _WORTH_A_SEARCH * self.value:
                return np.flatnonzero(soft.sum(axis=1) > 1)
        return np.empty(0, np.intp)

    def turned(self, rows: Integers, turn: Floats) -> Array:
        """Return the rotation with some of its rows turned among themselves."""
        rotation = to_numpy(self.rotation).copy()
        rotation[rows] = turn @ rotation[rows]
        return on_device_of(rotation, self.rotation)


def higher_peak(
    stack: Array, turns: PairTurns, solve: Callable[[Array, Array, Stopping], Diagonalization]
) -> Array | None:
    """Where the criterion is rugged, climb from other starts, as many as a fixed budget buys."""
    rows = turns.rugged_rows()
    if not len(rows):
        return None
    count, size, _ = stack.shape
    restarts = min(_SEARCH_BUDGET // (count * len(rows) ** 3), _RESTARTS)
    if not restarts:
        return None
    part = np.ascontiguousarray(to_numpy(turns.rotated)[:, rows[:, None], rows])
    # Eigenvectors of fixed combinations turn with the stack, which keeps the fit equivariant.
    weights = np.random.default_rng(0).standard_normal((restarts, count))
    starts = np.linalg.eigh(np.tensordot(weights, part, 1)).eigenvectors.mT
    climbed = [solve(part, start, SEARCHING).matrix for start in starts]
    rivals = [turns.turned(rows, max(climbed, key=partial(_criterion, part)))]
    if count * size**3 <= _SEARCH_BUDGET:
        rivals.append(jacobi.solve(stack, None, _SWEEPS).matrix)
    peaks = [solve(stack, rival, SEARCHING).matrix for rival in rivals]
    best = max(peaks, key=partial(_criterion, stack))
    return best if _criterion(stack, best) > turns.value * (1 + _HIGHER) else None


def _criterion(stack: Array, rotation: Array) -> float:
    return float(namespace(stack).sum(diagonals(stack, rotation) ** 2))
