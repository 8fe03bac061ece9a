"""Wald tests of linear hypotheses on a mixing matrix (Illner et al., section 5.1)."""

from typing import NamedTuple

import numpy as np

from lagsep.arrays import TINY, Booleans, Floats
from lagsep.errors import LagsepError
from lagsep.inference.estimate import Estimate


class WaldTest(NamedTuple):
    """The outcome of a Wald test.

    Attributes
    ----------
    statistic : float
        The squared distance from the hypothesis, in units of the covariance.
    df : int
        The number of independent constraints.
    pvalue : float
        From the chi-squared distribution or, after a jackknife, from a multiple of F.
    """

    statistic: float
    df: int
    pvalue: float


def linear_test(estimate: Estimate, weights: Floats, values: Floats) -> WaldTest:
    """Test ``sum(weights * mixing) = values``, for weights (constraints, used channels, k)."""
    weights = estimate.padded(weights) * estimate.lengths[:, None]
    lengths = np.linalg.norm(weights, axis=(1, 2))
    lengths[lengths == 0] = np.abs(values[lengths == 0]) + TINY
    weights = weights / lengths[:, None, None]
    values = values / lengths
    residuals = np.tensordot(weights, estimate.mixing) - values

    errors = estimate.errors
    size = len(errors.variances)
    basis, coordinates = estimate.factors
    rows = (basis.T @ weights).reshape(len(weights), -1)
    rows, residuals = _reduce(rows, residuals, values, estimate.tolerance)
    # Orthonormal in units of E's standard deviations, the constraints are well conditioned.
    roots = np.sqrt(errors.variances)
    rows = (coordinates.T @ rows.reshape(-1, size, size) * roots).reshape(-1, size**2)
    rows, triangle = np.linalg.qr(rows.T)
    on_errors = rows.T.reshape(-1, size, size) / roots
    covariance = np.tensordot(on_errors, errors.times(on_errors), ((1, 2), (1, 2)))
    residuals = np.linalg.solve(triangle.T, residuals)
    statistic = float(residuals @ np.linalg.solve(covariance, residuals))
    return outcome(statistic, len(triangle), errors.freedom)


def zeros_test(estimate: Estimate, zeros: Booleans) -> WaldTest:
    """Test that some entries (used channels, k) are all zero."""
    restricted = estimate.restrict(estimate.padded(zeros))
    return outcome(restricted.statistic, restricted.df, estimate.errors.freedom)


def outcome(statistic: float, df: int, freedom: float) -> WaldTest:
    """Refer a statistic to its distribution, for variances with so many degrees of freedom."""
    from scipy.special import chdtrc, fdtrc

    if df == 0:
        raise LagsepError(
            "There is nothing to test: the hypothesis is empty, concerns only channels that were "
            "left out, or holds for any estimate from these data."
        )
    if np.isinf(freedom):
        return WaldTest(statistic, df, float(chdtrc(df, statistic)))
    if freedom <= 4:  # The square of Student's t then has no variance.
        return WaldTest(statistic, df, float(fdtrc(df, freedom, statistic / df)))
    # Each variance is estimated by itself, so the statistic is a sum of such squares. This multiple
    # of F has the same mean and variance, as in Welch (1951).
    pooled = 4 + (df + 2) * (freedom - 4) / 3
    scale = freedom / (freedom - 2) * (pooled - 2) / pooled
    return WaldTest(statistic, df, float(fdtrc(df, pooled, statistic / df / scale)))


def _reduce(
    rows: Floats, residuals: Floats, values: Floats, tolerance: float
) -> tuple[Floats, Floats]:
    """Combine constraints into orthonormal ones, and refuse any that cannot all hold."""
    left, sizes, right = np.linalg.svd(rows, full_matrices=False)
    kept = sizes > tolerance
    inside = residuals @ left[:, kept]
    left_over = np.linalg.norm(residuals - left[:, kept] @ inside)
    # A constraint that is redundant to within the tolerance leaves several times that over.
    if left_over > 10 * tolerance * (1 + abs(values).max()):
        raise LagsepError(
            "The constraints contradict one another, or what holds exactly in these data, such as "
            "an average reference or the zeros of a channel that was left out."
        )
    return right[kept], inside / sizes[kept]
