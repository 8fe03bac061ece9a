"""The one form that every covariance of a mixing matrix takes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lagsep.arrays import Booleans, Floats, Integers
from lagsep.asymptotics import PairErrors
from lagsep.limits import check_memory

#: Variances of E outside this range say nothing more, and would cost the others their digits.
_SMALLEST, _LARGEST = 1e-24, 1e4


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """The covariance of E, where the estimated mixing matrix is about ``mixing @ (I - E)``.

    Each pair (E[i, j], E[j, i]) is taken to be uncorrelated with all else, and so is the diagonal.
    Everything is for the sample at hand, so already divided by T.

    Attributes
    ----------
    variances : ndarray of shape (k, k)
        Var E[i, j].
    covariances : ndarray of shape (k, k)
        Cov(E[i, j], E[j, i]), with a zero diagonal.
    scales : ndarray of shape (k, k)
        Cov(E[i, i], E[j, j]). Sources that swell and fade together make it far from diagonal.
    freedom : float
        The degrees of freedom of these estimates: infinite for a limiting covariance.
    entrywise : ndarray of shape (channels, k), or None
        With fewer components than the rank, the subspace varies too, and E does not tell all.
        These are then the variances of the mixing matrix's entries.
    size_allowance : ndarray of shape (k,), or float
        What intervals add to each Var E[j, j], for a source whose power varies.
    """

    variances: Floats
    covariances: Floats
    scales: Floats
    freedom: float = np.inf
    entrywise: Floats | None = None
    size_allowance: Floats | float = 0.0

    @classmethod
    def limiting(cls, errors: PairErrors, n_samples: float) -> Self:
        """Scale a limiting covariance to so many samples."""
        variances = errors.variances / n_samples
        return cls(variances, errors.covariances / n_samples, np.diag(variances.diagonal()))

    def steadied(self) -> Self:
        """Return an estimated model in a form that is safe to invert."""
        variances = np.clip(self.variances, _SMALLEST, _LARGEST)
        roots, old = np.sqrt(variances), np.sqrt(np.maximum(self.variances, _SMALLEST))
        pairs = np.clip(self.covariances / old / old.T, -1 + 1e-9, 1 - 1e-9)
        scales = self.scales / np.outer(old.diagonal(), old.diagonal())
        if (size := len(scales)) > 1:
            # A few blocks cannot fill a k x k matrix. Their mean correlation, which is what shared
            # volatility gives, is well determined, so the rest are drawn towards it.
            shared = (scales.sum() - scales.trace()) / (size * (size - 1))
            scales += (size - 2) / (size - 2 + self.freedom) * (shared - scales)
        scales *= 1 - 1e-9
        np.fill_diagonal(scales, 1.0)
        scales *= np.outer(roots.diagonal(), roots.diagonal())
        return replace(
            self, variances=variances, covariances=pairs * roots * roots.T, scales=scales
        )

    def times(self, weights: Floats) -> Floats:
        """Return the covariance of E with sum(weights * E), for weights (..., k, k)."""
        product = self.variances * weights + self.covariances * weights.mT
        diagonal = np.arange(len(self.scales))
        product[..., diagonal, diagonal] = weights[..., diagonal, diagonal] @ self.scales
        return product

    def among(self, rows: Floats, columns: Integers) -> Floats:
        """Return the covariance of the m values ``rows[n] @ E[:, columns[n]]``, (m, m)."""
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

    def dense(self, mixing: Floats) -> Floats:
        """Return the covariance of vec(mixing), with the columns stacked."""
        channels, size = mixing.shape
        check_memory(
            float(mixing.size) ** 2,
            f"The dense covariance of {mixing.size:,} entries",
            "Standard errors, tests and zero patterns do not need it.",
        )
        return self.among(np.tile(mixing, (size, 1)), np.repeat(np.arange(size), channels))

    def pvalues(self, mixing: Floats) -> Floats:
        """Return the two-sided p-values of "this entry is zero" for a mixing matrix."""
        from scipy.special import stdtr

        sizes = np.abs(mixing) / np.maximum(self.standard_errors(mixing), 1e-300)
        return 2 * stdtr(self.freedom, -sizes)

    def critical_value(self, alpha: float) -> float:
        """Return how many standard errors a two-sided test at this level asks for."""
        from scipy.special import stdtrit

        return abs(float(stdtrit(self.freedom, alpha / 2)))

    def margins(self, mixing: Floats, alpha: float) -> Floats:
        """Return the half-widths of intervals, which hold zero just if the p-value is above alpha.

        The allowance for a column's size acts only on the part of an entry that is clear of zero.
        """
        critical = self.critical_value(alpha)
        squares = (critical * self.standard_errors(mixing)) ** 2
        share = np.minimum(critical**2 * self.size_allowance, 0.9)
        return np.sqrt(squares + share * np.maximum(mixing**2 - squares, 0.0))

    def loose_sizes(self, alpha: float) -> Booleans:
        """Find the columns that tests at some level could call zero for their uncertain size alone.

        However well its direction is known, a column's t statistics are at most 1 / sd(E[j, j]).
        """
        return 2 * self.critical_value(alpha) * np.sqrt(self.scales.diagonal()) > 1

    def holding(self, mixing: Floats, held: Booleans | bool = True) -> Self:
        """Return the errors of a mixing matrix with the sizes of some or all columns held fixed."""
        factors, variances = np.where(held, 1e-3, np.ones(len(self.scales))), self.variances.copy()
        scales, entrywise = self.scales * np.outer(factors, factors), self.entrywise
        np.fill_diagonal(variances, scales.diagonal())
        if entrywise is not None:
            outside = np.maximum(entrywise - mixing**2 @ self.variances, 0.0)
            entrywise = np.where(held, outside + mixing**2 @ variances, entrywise)
        return replace(self, variances=variances, scales=scales, entrywise=entrywise)

    def standard_errors(self, mixing: Floats) -> Floats:
        """Return those of the entries of a mixing matrix (channels, k)."""
        return np.sqrt(mixing**2 @ self.variances if self.entrywise is None else self.entrywise)
