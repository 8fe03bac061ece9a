"""The symmetric criterion around a stationary point: a saddle, or one peak of many."""

import math

import numpy as np

from lagsep.arrays import Array, Floats, Integers, beside, namespace, to_numpy
from lagsep.stacks import transform_stack

#: A pair is soft if its worst angle keeps this share of what its best angle gains.
_SOFT = 0.2
#: Rival maxima differ by up to about a hundredth of the soft pairs' squares. Below this share of
#: the criterion, they are not worth a search.
_WORTH_A_SEARCH = 1e-3


class Landscape:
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
        self.rotation, self.rotated = rotation, transform_stack(rotation, stack)
        diagonals = to_numpy(
            xp.reshape(self.rotated, (stack.shape[0], -1))[:, :: stack.shape[1] + 1]
        )
        inner = diagonals.T @ diagonals
        power = inner.diagonal()
        self.squares: Floats = 4 * to_numpy(xp.sum(self.rotated * self.rotated, axis=0))
        self.squares.flat[:: len(power) + 1] = 0.0
        self.spreads: Floats = power[:, None] + power - 2 * inner
        self.value = float(power.sum())

    def off_saddle(self) -> Array | None:
        """Turn a pair that sits at its worst angle, where the gradient is zero too, if any does."""
        gains = self.squares - self.spreads
        pair = divmod(int(gains.argmax()), len(gains))
        if gains[pair] <= 1e-12 * self.value:
            return None
        return self.turned(np.array(pair), np.array([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2))

    def rugged_rows(self) -> Integers:
        """Find the rows that may have a better arrangement, which no single turn leads to.

        One soft pair has only one maximum, so it takes three rows that are all soft together.
        """
        soft = self.squares > _SOFT * self.spreads + 1e-12 * self.value
        if np.count_nonzero(soft) >= 6:
            links = soft.astype(np.float64)
            if self.squares[soft & (links @ links > 0)].sum() > 4 * _WORTH_A_SEARCH * self.value:
                return np.flatnonzero(soft.sum(axis=1) > 1)
        return np.empty(0, np.intp)

    def turned(self, rows: Integers, turn: Floats) -> Array:
        """Return the rotation with some of its rows turned among themselves."""
        rotation = to_numpy(self.rotation).copy()
        rotation[rows] = turn @ rotation[rows]
        return beside(rotation, self.rotation)
