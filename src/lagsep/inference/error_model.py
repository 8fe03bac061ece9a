"""The one form that every covariance of a mixing matrix takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lagsep.arrays import TINY, Floats, Integers
from lagsep.asymptotics import PairErrors
from lagsep.limits import check_memory

#: Variances of E outside this range say nothing more, and would cost the others their digits.
_SMALLEST = 1e-24
_LARGEST = 1e4
#: Correlations are held this far from 1, so that their matrix can be inverted.
_SHORT_OF_ONE = 1 - 1e-9
#: A size that is held fixed keeps this share of its variance, for the same reason.
_HELD = 1e-6
#: The variance of a leak that passes a source whole.
_WHOLE_LEAK = 1.0


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """The covariance of E, where the estimated mixing matrix is about ``frame @ (I - E)``.

    The frame has r columns, as many as the data's rank: first the k of the mixing matrix, and then
    uncorrelated directions for what the components leave over. So a tall matrix is the first k
    columns of a square one.

    Each pair (E[i, j], E[j, i]) is taken to be uncorrelated with all else, and so is the diagonal.
    With `axes`, all that holds for the errors' coordinates along those, in place of E itself.
    Everything is for the sample at hand, so already divided by T.

    Attributes
    ----------
    variances : ndarray of shape (r, r)
        Var E[i, j].
    covariances : ndarray of shape (r, r)
        Cov(E[i, j], E[j, i]), with a zero diagonal.
    scales : ndarray of shape (r, r)
        Cov(E[i, i], E[j, j]). Sources that swell and fade together make it far from diagonal.
    freedom : float
        The degrees of freedom of these estimates: infinite for a limiting covariance.
    axes : ndarray of shape (k, k, k), or None
        As in `Replicates`.
    """

    variances: Floats
    covariances: Floats
    scales: Floats
    freedom: float = np.inf
    axes: Floats | None = None

    @classmethod
    def limiting(cls, errors: PairErrors, n_samples: float) -> Self:
        """Scale a limiting covariance to so many samples."""
        variances = errors.variances / n_samples
        return cls(variances, errors.covariances / n_samples, np.diag(variances.diagonal()))

    def invertible(self) -> Self:
        """Return an estimated model in a form that is safe to invert."""
        variances = np.clip(self.variances, _SMALLEST, _LARGEST)
        before = np.sqrt(np.maximum(self.variances, _SMALLEST))
        after = np.sqrt(variances)
        pairs = np.clip(self.covariances / before / before.T, -_SHORT_OF_ONE, _SHORT_OF_ONE)
        sizes = self.scales / np.outer(before.diagonal(), before.diagonal())
        if (count := len(sizes)) > 1:
            # A few blocks cannot fill a k x k matrix. Their mean correlation, which is what shared
            # volatility gives, is well determined, so the rest are drawn towards it.
            shared = (sizes.sum() - sizes.trace()) / (count * (count - 1))
            sizes += (count - 2) / (count - 2 + self.freedom) * (shared - sizes)
        sizes *= _SHORT_OF_ONE
        np.fill_diagonal(sizes, 1.0)
        return replace(
            self,
            variances=variances,
            covariances=pairs * after * after.T,
            scales=sizes * np.outer(after.diagonal(), after.diagonal()),
        )

    def with_residual(self, outside: Floats) -> Self:
        """Add directions to the frame, along which the k columns err by `outside` (r - k, k)."""
        size = len(self.variances)
        more = [(0, len(outside))] * 2
        # The added columns are never tested, so any variance will do for them.
        variances = np.pad(self.variances, more, constant_values=1.0)
        variances[size:, :size] = np.clip(outside, _SMALLEST, _LARGEST)
        scales = np.pad(self.scales, more)
        np.fill_diagonal(scales, variances.diagonal())
        covariances = np.pad(self.covariances, more)
        return replace(self, variances=variances, covariances=covariances, scales=scales)

    def of_directions(self) -> Self:
        """Return the errors that are left with the size of each column held fixed.

        A size is a source's standard deviation, which a few loud stretches can decide. Whether a
        weight is zero does not depend on it.
        """
        scales = _HELD * self.scales
        variances = self.variances.copy()
        np.fill_diagonal(variances, scales.diagonal())
        return replace(self, variances=variances, scales=scales)

    def to_second_order(self, size: int) -> Self:
        """Add what the first `size` columns take from a third by way of a second.

        That is the term E @ E. It matters along the few directions in which a column is known best.
        """
        leaks = np.minimum(self.variances[:, :size], _WHOLE_LEAK)
        variances = self.variances.copy()
        variances[:, :size] += leaks @ leaks[:size]
        return replace(self, variances=variances)

    def times(self, weights: Floats) -> Floats:
        """Return the covariance of E with sum(weights * E), for weights (..., r, r)."""
        if self.axes is not None:
            weights = _by_column(self.axes.mT, weights)
        product = self.variances * weights + self.covariances * weights.mT
        diagonal = np.arange(len(self.scales))
        product[..., diagonal, diagonal] = weights[..., diagonal, diagonal] @ self.scales
        if self.axes is not None:
            product = _by_column(self.axes, product)
        return product

    def among(self, rows: Floats, columns: Integers) -> Floats:
        """Return the covariance of the m values ``rows[n] @ E[:, columns[n]]``, (m, m)."""
        if self.axes is not None:
            rows = rows.copy()
            for column in np.unique(columns):
                rows[columns == column] = self._on_axes(rows[columns == column], column)
        own = rows[np.arange(len(rows)), columns]
        covariance = np.empty((len(rows), len(rows)))
        for column in np.unique(columns):
            inside = np.flatnonzero(columns == column)
            some = rows[inside]
            band = some[:, columns] * (rows[:, column] * self.covariances[column, columns])
            band += np.outer(own[inside], own * self.scales[column, columns])
            band[:, inside] = some * self.variances[:, column] @ some.T
            covariance[inside] = band
        return covariance

    def dense(self, frame: Floats, size: int) -> Floats:
        """Return the covariance of the first `size` columns of a frame, stacked."""
        channels = len(frame)
        check_memory(
            float(channels * size) ** 2,
            f"The dense covariance of {channels * size:,} entries",
            "Standard errors, tests and zero patterns do not need it.",
        )
        return self.among(np.tile(frame, (size, 1)), np.repeat(np.arange(size), channels))

    def of_entries(self, frame: Floats, group: Sequence[int] | None = None) -> Floats:
        """Return the variance of each entry of a frame (channels, r), or of a group's columns.

        For a group it leaves out what its members take from one another and from themselves,
        since that does not change what they hold together.
        """
        columns = range(len(self.variances))
        variances = self.variances
        if group is not None:
            variances = variances[:, group].copy()
            variances[group, :] = 0.0
        entries = frame**2 @ variances
        if self.axes is not None:
            for place, column in enumerate(group or columns[: len(self.axes)]):
                entries[:, place] = self._on_axes(frame, column) ** 2 @ variances[:, place]
        return entries

    def of_column(self, rows: Floats, column: int) -> Floats:
        """Return the covariance of ``rows @ E[:, column]``."""
        rows = self._on_axes(rows, column)
        return rows * self.variances[:, column] @ rows.T

    def pvalues(self, values: Floats, standard_errors: Floats) -> Floats:
        """Return the two-sided p-values of "this value is zero"."""
        from scipy.special import stdtr

        return 2 * stdtr(self.freedom, -np.abs(values) / np.maximum(standard_errors, TINY))

    def critical_value(self, alpha: float) -> float:
        """Return how many standard errors a two-sided test at this level asks for."""
        from scipy.special import stdtrit

        return abs(float(stdtrit(self.freedom, alpha / 2)))

    def _on_axes(self, rows: Floats, column: int) -> Floats:
        """Turn weights (m, r) on one column of E into weights on its coordinates."""
        if self.axes is None or column >= len(self.axes):
            return rows
        size = len(self.axes)
        return np.hstack([rows[:, :size] @ self.axes[column], rows[:, size:]])


def _by_column(matrices: Floats, values: Floats) -> Floats:
    """Multiply each column of the first k x k of `values` (..., r, r) by a matrix of its own."""
    size = len(matrices)
    result = values.copy()
    result[..., :size, :size] = np.einsum("jim,...mj->...ij", matrices, values[..., :size, :size])
    return result
