"""What cumulants of fourth order add to the likelihood. Gaussian noise adds nothing to them.

For independent sources, the signals' cumulants (r, r, r, r) are the sum over the sources of their
kurtosis times the fourth outer power of their column. The loss is the sum of the squares of what
that leaves, whose equal weights suit whitened signals. Up to a constant, it needs only the
cumulants along the columns, so the whole array is never formed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.solvers.sensor_noise.information import LEAST_DAMPING


def moments_of(directions: Floats, signals: Floats) -> Floats:
    """Sum over centred signals (r, n) all that their cumulants along `directions` (r, k) need.

    That is the Gram matrix of a constant, the signals, and the squares and cubes of their
    projections.
    """
    along = directions.T @ signals
    squares = along * along
    terms = np.vstack([np.ones(signals.shape[1]), signals, squares, squares * along])
    return terms @ terms.T


@dataclass(frozen=True, eq=False)
class Cumulants:
    """Those of whitened signals along the columns of a mixing matrix.

    Attributes
    ----------
    mixing : ndarray of shape (r, k)
    blocks : ndarray of shape (blocks, 1 + r + 2k, 1 + r + 2k)
        The `moments_of` each block of time, along the columns at unit length.
    variance : float
        That of one sample's share in a cumulant. It turns squared errors into a log-likelihood.
    """

    mixing: Floats
    blocks: Floats
    variance: float = 1.0

    def without(self, block: int) -> Self:
        """Leave out a block of time."""
        return replace(self, blocks=(self._sums - self.blocks[block])[None])

    @cached_property
    def directions(self) -> Floats:
        """The columns at unit length."""
        return unit_columns(self.mixing)

    @property
    def measured_variance(self) -> float:
        """The mean square of u^3 - 3u for a typical projection u: the `variance` to use."""
        squares, cubes = self._powers
        means = self._sums / self._sums[0, 0]
        higher = (means[cubes, cubes] - 6 * means[squares, squares]).diagonal()
        return float(np.median(higher + 9 * means[0, squares]))

    @cached_property
    def kurtoses(self) -> Floats:
        """What each source adds to the cumulant along its own column."""
        return self._kurtoses(self.directions)

    @property
    def loss(self) -> float:
        """Half the weighted sum of squares, less that of the cumulants themselves."""
        return -self._weight * float(self.kurtoses @ self._own) / 2

    @property
    def gradient(self) -> Floats:
        """That of the log-likelihood in the mixing matrix, row by row."""
        directions = self.directions
        left = self._thrice - directions * self.kurtoses @ (directions.T @ directions) ** 3
        return (4 * self._weight * self._slopes * left).ravel()

    @property
    def information(self) -> Floats:
        """Gauss and Newton's curvature in the same, with the kurtoses eliminated."""
        directions = self.directions
        n_signals, size = directions.shape
        cosines = directions.T @ directions
        # Between entry a of column s and entry b of column t, and between that and kurtosis t.
        pairs = np.outer(self._slopes, self._slopes) * cosines**2
        gram = np.einsum("st,at,bs->asbt", 12 * pairs, directions, directions, order="C")
        gram[np.arange(n_signals), :, np.arange(n_signals)] += 4 * pairs * cosines
        coupling = np.einsum("s,st,at->tas", 4 * self._slopes, cosines**3, directions)
        coupling = coupling.reshape(size, -1)
        eliminated = coupling.T @ _solved(cosines**4, coupling)
        return self._weight * (gram.reshape(directions.size, -1) - eliminated)

    def misfit(self, by_time: Floats) -> float:
        """Return the mean square of what is left in pairs of columns, over what chance gives.

        That is judged by the mixing matrices (blocks, r, k) of the refits without each block.
        """
        first, second = np.triu_indices(self.mixing.shape[1], 1)
        filled = np.flatnonzero(self.blocks[:, 0, 0]).tolist()
        refits = np.array([self.without(block)._residuals(by_time[block]) for block in filled])
        squares = self._residuals(self.mixing) ** 2 / jackknife_variances(refits)
        # The square of Student's t has a mean above 1.
        by_chance = (len(filled) - 1) / max(len(filled) - 3, 1)
        return float(squares[:, first, second].mean() / by_chance)

    def _residuals(self, mixing: Floats) -> Floats:
        """Return what the sources of a nearby `mixing` leave of the cumulants of two columns.

        Of shape (2, k, k): the mean of K[s, s, s, t] and K[t, t, t, s], and then K[s, s, t, t].
        """
        others = unit_columns(mixing)
        kurtoses = self._kurtoses(others)
        cosines = self.directions.T @ others
        odd = self._thrice.T @ self.directions - cosines**3 * kurtoses @ cosines.T
        return np.array([(odd + odd.T) / 2, self._twice - cosines**2 * kurtoses @ cosines.T**2])

    def least_explained(self) -> Floats:
        """Return the direction, halfway between two columns, along which the most is left."""
        odd, even = self._residuals(self.mixing)
        first, second = np.triu_indices(len(odd), 1)
        signs = np.array([[1.0], [-1.0]])
        halfway = self.directions[:, None, first] + signs * self.directions[:, None, second]
        left = 8 * signs * odd[first, second] + 6 * even[first, second]
        left /= np.sum(halfway**2, axis=0) ** 2 + LEAST_DAMPING
        return unit_columns(halfway.reshape(len(halfway), -1))[:, np.abs(left).argmax()]

    def _kurtoses(self, directions: Floats) -> Floats:
        return _solved((self.directions.T @ directions) ** 4, self._own)

    @cached_property
    def _sums(self) -> Floats:
        return self.blocks.sum(axis=0)

    @property
    def _weight(self) -> float:
        # Each cumulant that turns a column occurs four times.
        return float(self._sums[0, 0] / (4 * self.variance))

    @property
    def _powers(self) -> tuple[slice, slice]:
        """Where the squares and the cubes lie among the moments."""
        size = self.mixing.shape[1]
        return slice(-2 * size, -size), slice(-size, None)

    @cached_property
    def _thrice(self) -> Floats:
        """The cumulants (r, k) of each signal with each projection taken three times."""
        squares, cubes = self._powers
        signals = slice(1, squares.start)
        means = self._sums / self._sums[0, 0]
        gaussian = 3 * means[signals, signals] @ self.directions * means[0, squares]
        return means[signals, cubes] - gaussian

    @property
    def _twice(self) -> Floats:
        """The cumulants (k, k) of two projections, each taken twice."""
        squares, _ = self._powers
        signals = slice(1, squares.start)
        means = self._sums / self._sums[0, 0]
        covariance = self.directions.T @ means[signals, signals] @ self.directions
        variances = covariance.diagonal()
        return means[squares, squares] - np.outer(variances, variances) - 2 * covariance**2

    @property
    def _own(self) -> Floats:
        return np.sum(self._thrice * self.directions, axis=0)

    @property
    def _slopes(self) -> Floats:
        return self.kurtoses / np.linalg.norm(self.mixing, axis=0)


#: Measures the cumulants along the columns of any mixing matrix.
Tails: TypeAlias = Callable[[Floats], Cumulants]


def unit_columns(matrices: Floats) -> Floats:
    """Scale each column of matrices (..., r, k) to unit length."""
    return matrices / np.linalg.norm(matrices, axis=-2, keepdims=True)


def jackknife_variances(refits: Floats) -> Floats:
    """Return those of an estimate's entries, from its refits (blocks, ...)."""
    return (len(refits) - 1) * np.var(refits, axis=0) + TINY


def _solved(matrix: Floats, right: Floats) -> Floats:
    """Solve for the kurtoses, even if two columns coincide."""
    damped = matrix + LEAST_DAMPING * np.eye(len(matrix))
    return np.linalg.solve(damped, right).astype(np.float64, copy=False)
