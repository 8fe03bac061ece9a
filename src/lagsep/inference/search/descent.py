"""Local search on a dense covariance, by the sweep operator.

The cost of a set h of zeros is y_h' inv(S_hh) y_h - c |h|. Once S and y are swept on h, flipping
any set F of entries changes the first term by y_F' inv(S_FF) y_F, whichever side they are on.
"""

import numpy as np

from lagsep.arrays import Booleans, Floats

#: An entry that keeps less of its variance than this, given the zeros, is implied by them.
REDUNDANT = 1e-9
#: A move must lower the cost by this much, which is well above its rounding.
LEAST_GAIN = 1e-7


class Sweep:
    """Values and their covariance, swept on a set of zeros.

    Among the zeros, `matrix` holds minus the inverse covariance and `values` the multipliers.
    Among the rest they hold the covariance and the estimates, given the zeros. All are in units of
    each value's standard deviation.
    """

    def __init__(self, values: Floats, covariance: Floats, zeros: Booleans) -> None:
        self.deviations = np.sqrt(covariance.diagonal())
        matrix = covariance / self.deviations / self.deviations[:, None]
        values = values / self.deviations
        inside = np.flatnonzero(zeros)
        ridge = REDUNDANT / 1000 * np.eye(len(inside))  # Cholesky must get past redundant ones.
        pivots = np.linalg.cholesky(matrix[inside][:, inside] + ridge).diagonal()
        inside = inside[pivots**2 > REDUNDANT]
        inverse = np.linalg.inv(matrix[inside][:, inside])
        slopes = inverse @ matrix[inside]
        multipliers = inverse @ values[inside]
        values -= values[inside] @ slopes
        matrix -= matrix[inside].T @ slopes
        slopes[:, inside] = -inverse
        values[inside] = multipliers
        matrix[inside] = slopes
        matrix[:, inside] = slopes.T
        self.matrix = matrix
        self.values = values
        self.zeros = np.zeros(len(values), bool)
        self.zeros[inside] = True

    def flip(self, entry: int) -> None:
        """Make an entry a zero, or release it."""
        line = self.matrix[entry].copy()
        value = self.values[entry]
        pivot = line[entry]
        self.matrix -= np.outer(line, line / pivot)
        self.values -= line * (value / pivot)
        self.matrix[entry] = self.matrix[:, entry] = line / abs(pivot)
        self.matrix[entry, entry] = -1 / pivot
        self.values[entry] = value / abs(pivot)
        self.zeros[entry] ^= True

    def descend(self, penalty: float) -> None:
        """Make the best flip of one entry, or else of two, until none lowers the cost."""
        for _ in range(10 * len(self.values)):  # Rounding must not keep it going in a circle.
            if not (move := self._best_move(penalty)):
                return
            for entry in move:
                self.flip(entry)

    def _best_move(self, penalty: float) -> list[int]:
        pivots = self.matrix.diagonal()
        free = self.zeros | (pivots > REDUNDANT)
        pivots = np.where(free, pivots, 1.0)
        prices = np.where(self.zeros, penalty, -penalty)
        changes = np.where(free, self.values**2 / pivots + prices, np.inf)
        if changes.min() < -LEAST_GAIN:
            return [int(changes.argmin())]
        # A clear non-zero is never the first of a pair: as a swap, it follows the release.
        first = np.flatnonzero(self.zeros | (changes < penalty))
        lines = self.matrix[first]
        slopes = lines / pivots[first, None]
        after = self.matrix.diagonal() - slopes * lines
        free = np.where(self.zeros, after < -REDUNDANT, after > REDUNDANT)
        free[np.arange(len(first)), first] = False
        both = (self.values - slopes * self.values[first, None]) ** 2 / np.where(free, after, 1.0)
        both = np.where(free, both + prices + changes[first, None], np.inf)
        if both.min(initial=0.0) > -LEAST_GAIN:
            return []
        row, second = divmod(int(both.argmin()), len(pivots))
        return [int(first[row]), second]
