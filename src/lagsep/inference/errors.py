"""The one form that every covariance of a mixing matrix takes."""

from dataclasses import dataclass

import numpy as np

from lagsep.arrays import Floats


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
    """

    variances: Floats
    covariances: Floats
    scales: Floats
    freedom: float = np.inf
    entrywise: Floats | None = None

    def standard_errors(self, mixing: Floats) -> Floats:
        """Return those of the entries of a mixing matrix (channels, k)."""
        return np.sqrt(mixing**2 @ self.variances if self.entrywise is None else self.entrywise)
