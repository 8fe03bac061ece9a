"""Limiting covariances and the Cramér-Rao bound, for sources whose autocorrelations are known."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from lagsep.arrays import TINY, Booleans, Floats
from lagsep.asymptotics import UNBOUNDED, PairErrors, Sources, efficient_errors
from lagsep.conventions import conventional_order
from lagsep.errors import LagsepError, choose, listing
from lagsep.inference.error_model import ErrorModel
from lagsep.limits import check_memory
from lagsep.methods import METHODS
from lagsep.spectra import spectra_of
from lagsep.statistics import Lags, resolve_lags

#: The inverse of a spectrum is no finite sum of cosines, so it takes a fine grid.
_FINE = 1 << 12
#: Autocorrelations that differ by less than this are equal, and those given may be off by the next.
_EQUAL = 1e-9
_SLACK = 1e-6


def limiting_covariance(
    autocorrelations: ArrayLike,
    mixing: ArrayLike,
    lags: Lags,
    method: str = "sobi",
    of: str = "mixing",
) -> Floats:
    """Return the covariance that sqrt(T) vec(estimate) tends to, with the columns stacked.

    It holds for independent, stationary Gaussian sources of unit variance.

    Parameters
    ----------
    autocorrelations : array of shape (k, M + 1)
        Those of the sources at lags 0..M, in the order of the mixing matrix's columns, which may
        be any. They are taken to be zero beyond M.
    mixing : array of shape (channels, k)
    lags : int or sequence of int
        The estimator's lags. K means 1..K. "amuse" takes the first.
    method : {"sobi", "sobi-def", "amuse", "tdsep-avg", "mle"}
    of : {"mixing", "unmixing"}
        Which estimate. The unmixing matrix must be square.

    Returns
    -------
    ndarray of shape (channels * k, channels * k)

    Raises
    ------
    LagsepError
        If the method cannot tell two of the sources apart, or the result is too large to hold.

    References
    ----------
    K. Illner et al. (2015). Model selection using limiting distributions of second-order blind
    source separation algorithms. Signal Processing. doi:10.1016/j.sigpro.2015.01.017.

    Examples
    --------
    The standard errors of SOBI's weights, in a recording of 10,000 samples:

    >>> known = [process.autocorrelations(500) for process in lagsep.simulate.MODELS["ar4"]]
    >>> covariance = lagsep.limiting_covariance(known, np.eye(3), lags=10)
    >>> np.sqrt(covariance.diagonal() / 10_000).reshape(3, 3, order="F").round(3)
    array([[0.015, 0.007, 0.006],
           [0.005, 0.011, 0.01 ],
           [0.01 , 0.01 , 0.009]])
    """
    formula = formula_of(method)
    known = _checked(autocorrelations)
    used = resolve_lags(lags, None)
    inverted = choose({"mixing": False, "unmixing": True}, of, "matrix")
    matrix = _numbers(mixing, "mixing matrix")
    rule = METHODS[method].lags
    if matrix.shape[1] != len(known):
        raise LagsepError(
            f"The mixing matrix has shape {matrix.shape}, but the autocorrelations are those of "
            f"{len(known)} sources. Expected (channels, {len(known)})."
        )
    used, _ = rule.accept(method, used)

    # On this grid, means of the products in the formula are exact.
    points = known.shape[1] + max(used)
    check_memory(4 * points * len(known), "The sources' spectra", "Use shorter lags.")
    spectra = _positive_spectra(known, points) if rule.autoregressive else spectra_of(known, points)
    at_lags = np.pad(known, [(0, 0), (0, max(used))])[:, used]
    order = conventional_order(at_lags)  # Deflation extracts the sources in this order.
    errors = formula(Sources(used, at_lags[order], spectra[order]))
    back = np.ix_(np.argsort(order), np.argsort(order))
    errors = replace(errors, variances=errors.variances[back], covariances=errors.covariances[back])
    unbounded = _alike(at_lags) | (errors.variances > _SLACK * UNBOUNDED)
    np.fill_diagonal(unbounded, False)
    if len(alike := np.flatnonzero(unbounded.any(axis=0))):
        raise LagsepError(
            f"Method {method!r} cannot tell sources {listing(alike)} apart at these lags, so their "
            "limiting variances are infinite."
        )
    model = ErrorModel.limiting(errors, 1.0)
    return _of_unmixing(model, matrix) if inverted else model.dense(matrix, len(known))


def cramer_rao_bound(autocorrelations: ArrayLike) -> Floats:
    """Return the least variance that an unbiased estimator can have, for Gaussian sources.

    Parameters
    ----------
    autocorrelations : array of shape (k, M + 1)
        Those of the sources at lags 0..M. They are taken to be zero beyond M.

    Returns
    -------
    ndarray of shape (k, k)
        The bound on T Var of each entry of ``unmixing @ mixing``, which is infinite between
        sources of one spectrum. The diagonal is zero, as scale is arbitrary. So the sum bounds
        T (k - 1) times the mean squared minimum distance index.

    Examples
    --------
    >>> known = [process.autocorrelations(500) for process in lagsep.simulate.MODELS["ar4"]]
    >>> round(float(lagsep.cramer_rao_bound(known).sum()), 1)
    2.6
    """
    known = _checked(autocorrelations)
    spectra = _positive_spectra(known, known.shape[1])
    bound = efficient_errors(Sources((1,), known[:, 1:2], spectra)).variances
    bound[_alike(known)] = np.inf
    np.fill_diagonal(bound, 0.0)
    return bound


def formula_of(method: str) -> Callable[[Sources], PairErrors]:
    """Return a method's limiting covariance, or refuse by name."""
    if (formula := choose(METHODS, method, "method").formula) is None:
        raise LagsepError(
            f"Method {method!r} has no formula for its asymptotic covariance. Use the jackknife."
        )
    return formula


def _alike(autocorrelations: Floats) -> Booleans:
    """Find the pairs of equal rows, for which the formulas divide rounding by rounding."""
    return np.array(
        [np.abs(autocorrelations - row).max(axis=1) < _EQUAL for row in autocorrelations]
    )


def _of_unmixing(errors: ErrorModel, mixing: Floats) -> Floats:
    size = len(mixing)
    lengths = np.linalg.norm(mixing, axis=1, keepdims=True) + TINY
    if mixing.shape != (size, size) or np.linalg.matrix_rank(mixing / lengths) < size:
        raise LagsepError("Only a square mixing matrix of full rank has one unmixing matrix.")
    # The transposed unmixing matrix errs by E', as the mixing matrix does by -E.
    unmixing = np.asarray(np.linalg.inv(mixing), np.float64)
    transposed = replace(errors, variances=errors.variances.T).dense(unmixing.T, size)
    return transposed.reshape((size,) * 4).transpose(1, 0, 3, 2).reshape(size**2, size**2)


def _positive_spectra(known: Floats, points: int) -> Floats:
    spectra = spectra_of(known, max(_FINE, 2 * points))
    if len(negative := np.flatnonzero(spectra.min(axis=1) <= 0)):
        raise LagsepError(
            f"The spectrum of source {negative[0]} is not positive. Give its autocorrelations to a "
            "longer lag, where they have died out."
        )
    return spectra


def _checked(autocorrelations: ArrayLike) -> Floats:
    known = _numbers(autocorrelations, "autocorrelations")
    if (
        known.shape[1] < 2
        or np.abs(known[:, 0] - 1).max() > _SLACK
        or np.abs(known).max() > 1 + _SLACK
    ):
        raise LagsepError(
            "The autocorrelations must have a row for each source, which starts with 1 at lag 0 "
            f"and goes on between -1 and 1. These have shape {known.shape}."
        )
    return known


def _numbers(values: ArrayLike, what: str) -> Floats:
    try:
        matrix = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise LagsepError(f"The {what} must be a two-dimensional array of finite numbers.")
    return matrix
