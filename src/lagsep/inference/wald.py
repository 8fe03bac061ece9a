"""Wald tests of linear hypotheses on a mixing matrix (Illner et al., section 5.1)."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.errors import LagsepError
from lagsep.inference.errors import ErrorModel
from lagsep.inference.estimate import Estimate
from lagsep.recording import locate
from lagsep.separation import Separation


class WaldTest(NamedTuple):
    """The outcome of a Wald test.

    Attributes
    ----------
    statistic : float
        The squared distance from the hypothesis, in units of the covariance.
    df : int
        The number of independent constraints.
    pvalue : float
        From the chi-squared distribution or, after a jackknife, with ``statistic / df`` taken as F.
    """

    statistic: float
    df: int
    pvalue: float


def linear_test(fit: Separation, estimate: Estimate, constraints: Any, values: Any) -> WaldTest:
    """Test ``constraints @ vec(mixing) = values``."""
    weights, values = _hypothesis(fit, constraints, values)
    weights = weights[:, fit.used] * estimate.lengths[:, None]
    lengths = np.linalg.norm(weights, axis=(1, 2))
    lengths[lengths == 0] = np.abs(values[lengths == 0]) + 1e-300
    weights, values = weights / lengths[:, None, None], values / lengths
    residuals = np.tensordot(weights, estimate.mixing) - values
    errors, size = estimate.errors, fit.n_components

    if errors.entrywise is not None:
        variance = _single_variance(fit, errors, weights.any(axis=0)) / estimate.lengths**2
        residuals = _reduce(weights.sum(axis=(1, 2))[:, None], residuals, values, 1e-9)[1]
        return outcome(float(residuals @ residuals / variance.sum()), len(residuals), errors)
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
    return outcome(float(residuals @ np.linalg.solve(covariance, residuals)), len(triangle), errors)


def zeros_test(fit: Separation, estimate: Estimate, entries: Any) -> WaldTest:
    """Test that some entries are all zero."""
    zeros, errors = _mask(fit, entries)[fit.used], estimate.errors
    if errors.entrywise is not None and zeros.any():
        variance = _single_variance(fit, errors, zeros).sum()
        return outcome(float(fit.mixing[fit.used][zeros][0] ** 2 / variance), 1, errors)
    restricted = estimate.restrict(zeros)
    return outcome(restricted.statistic, restricted.df, errors)


def reduced_fit(fit: Separation, what: str, remedy: str) -> LagsepError:
    """Return the refusal of what cannot be calibrated with fewer components than the rank."""
    return LagsepError(
        f"{what} is not available with fewer components ({fit.n_components}) than the rank "
        f"({fit.rank}), since the subspace that was kept varies too. {remedy}, or keep them all."
    )


def outcome(statistic: float, df: int, errors: ErrorModel) -> WaldTest:
    """Refer a statistic to its distribution."""
    from scipy.special import chdtrc, fdtrc

    if df == 0:
        raise LagsepError(
            "There is nothing to test: the hypothesis is empty, concerns only channels that were "
            "left out, or holds for any estimate from these data."
        )
    if np.isinf(errors.freedom):
        return WaldTest(statistic, df, float(chdtrc(df, statistic)))
    return WaldTest(statistic, df, float(fdtrc(df, errors.freedom, statistic / df)))


def _reduce(
    rows: Floats, residuals: Floats, values: Floats, tolerance: float
) -> tuple[Floats, Floats]:
    """Combine constraints into orthonormal ones, and refuse any that cannot all hold."""
    left, sizes, right = np.linalg.svd(rows, full_matrices=False)
    kept = sizes > tolerance
    inside = residuals @ left[:, kept]
    if np.linalg.norm(residuals - left[:, kept] @ inside) > 10 * tolerance * (
        1 + abs(values).max()
    ):
        raise LagsepError(
            "The constraints contradict one another, or what holds exactly in these data, such as "
            "an average reference or the zeros of a channel that was left out."
        )
    return right[kept], inside / sizes[kept]


def _single_variance(fit: Separation, errors: ErrorModel, entries: Booleans) -> Floats:
    """Return, by used channel, the variance of the one entry that a reduced fit can test."""
    assert errors.entrywise is not None
    if entries.sum() > 1:
        raise reduced_fit(fit, "A joint test", "Test one entry at a time")
    return (errors.entrywise[fit.used] * entries).sum(axis=1)


def _hypothesis(fit: Separation, constraints: Any, values: Any) -> tuple[Floats, Floats]:
    """Check a hypothesis, and return its weights (constraints, channels, k) and values."""
    channels, size = fit.mixing.shape
    try:
        matrix, values = np.atleast_2d(np.asarray(constraints, float)), np.asarray(values, float)
    except (TypeError, ValueError):
        raise LagsepError("A and b must be arrays of numbers.") from None
    if matrix.ndim != 2 or matrix.shape[1] != channels * size or not len(matrix):
        raise LagsepError(
            f"A must have shape (constraints, {channels * size}), with a column for each entry of "
            f"the mixing matrix, columns stacked. Its shape is {matrix.shape}."
        )
    if values.shape not in [(), (len(matrix),), (len(matrix), 1)]:
        raise LagsepError(
            f"b must be a number, or hold one for each of the {len(matrix)} rows of A. "
            f"Its shape is {values.shape}."
        )
    if not (np.isfinite(matrix).all() and np.isfinite(values).all()):
        raise LagsepError("A and b must not hold NaN or infinite values.")
    return matrix.reshape(-1, size, channels).mT, values.ravel() + np.zeros(len(matrix))


def _mask(fit: Separation, entries: Any) -> Booleans:
    """Read a boolean matrix, one (channel, component) pair, or several."""
    shape = fit.mixing.shape
    given = np.array(list(entries) if isinstance(entries, set | zip) else entries, dtype=object)
    if given.size and all(isinstance(item, bool | np.bool_) for item in given.flat):
        if given.shape != shape:
            raise LagsepError(f"The mask has shape {given.shape}, and the mixing matrix {shape}.")
        return given.astype(bool)
    if given.shape == shape and np.isin(given, [0, 1]).all():
        if shape[1] != 2:
            return given.astype(bool)
        if not all(isinstance(entry, tuple) for entry in entries):
            raise LagsepError(
                "These zeros and ones could be a mask, or (channel, component) pairs. Give "
                "booleans for a mask, or tuples for pairs."
            )
    if given.size and (given.ndim not in (1, 2) or given.shape[-1] != 2):
        raise LagsepError(
            f"Give a boolean mask of shape {shape}, or a list of (channel, component) pairs."
        )
    mask = np.zeros(shape, bool)
    for channel, component in given.reshape(-1, 2):
        named = fit.channel_names
        row = locate([channel], named)[0] if isinstance(channel, str) else channel
        names = fit.component_names
        column = names.index(component) if component in names else component
        mask[_index(row, shape[0], "channel"), _index(column, shape[1], "component")] = True
    return mask


def _index(item: Any, count: int, noun: str) -> int:
    if isinstance(item, bool) or not isinstance(item, Integral) or not 0 <= int(item) < count:
        raise LagsepError(f"There is no {noun} {item!r}. They are numbered 0 to {count - 1}.")
    return int(item)
