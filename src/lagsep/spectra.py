"""Source spectra on a grid of frequencies, scaled so that their mean is the variance.

A grid of n points holds the midpoints of n equal parts of (0, pi). The mean over it is the exact
mean over frequency of any sum of cosines of order below 2n.
"""

from functools import lru_cache

import numpy as np

from lagsep.arrays import TINY, Complexes, Floats, Integers

_FINEST_GRID = 1 << 13
#: Up to this many values, a product with a cached table of waves is quicker than an FFT.
_TABLE = 1 << 17
#: Up to this many values in the Toeplitz matrices, one call beats the steps of a recursion.
_SOLVED_AT_ONCE = 20_000
#: White noise of this power keeps rounding from making a source perfectly predictable.
_ROUNDING_NOISE = 1e-9
#: The error in a source's variance that a rough spectrum may have.
_ROUGH_SLACK = 0.2


def responses(weights: Floats, lags: tuple[int, ...], points: int) -> Complexes:
    """Sum weight * exp(-i lag frequency) over the lags: (rows, lags) gives (rows, points)."""
    if len(lags) * points <= _TABLE:
        return (weights @ _waves(lags, points)).view(np.complex128)
    # On this grid the waves repeat every 4n lags, and the points are the odd bins of an FFT.
    padded = np.zeros((4 * points, len(weights)))
    np.add.at(padded, np.array(lags) % (4 * points), weights.T)
    return np.fft.rfft(padded.T)[:, 1::2]


def cosine_sums(weights: Floats, lags: tuple[int, ...], points: int) -> Floats:
    """Sum weight * cos(lag frequency) over the lags: (rows, lags) gives (rows, points)."""
    if len(lags) * points <= _TABLE:
        return weights @ _cosines(lags, points)
    return responses(weights, lags, points).real


def grid_size(longest_lag: int) -> int:
    """Return a number of points that resolves products of cosines up to the given lag."""
    return min(1 << max(7, (2 * longest_lag).bit_length()), 4 * _FINEST_GRID)


def spectra_of(autocorrelations: Floats, points: int) -> Floats:
    """Transform autocorrelations (sources, M + 1), for lags 0..M and zero beyond."""
    lags = tuple(range(1, autocorrelations.shape[1]))
    return autocorrelations[:, :1] + 2 * cosine_sums(autocorrelations[:, 1:], lags, points)


def autocorrelations_of(spectra: Floats, longest_lag: int) -> Floats:
    """Transform spectra (sources, points) back to autocorrelations at lags 0..longest_lag."""
    points = spectra.shape[1]
    odd = np.zeros((len(spectra), 2 * points))
    odd[:, 1::2] = spectra
    return np.fft.rfft(odd, 4 * points)[:, : longest_lag + 1].real / points


def leading(autocorrelations: Floats, lags: tuple[int, ...]) -> Floats:
    """Cut autocorrelations (sources, lags) down to lags 0, 1, 2..., as far as none is missing."""
    count = next((index for index, lag in enumerate(lags) if lag != index + 1), len(lags))
    at_lag_0 = np.ones((len(autocorrelations), 1))
    return np.concatenate([at_lag_0, autocorrelations[:, :count]], axis=1)


def tapered(autocorrelations: Floats, lags: tuple[int, ...], pairs: Floats) -> Floats:
    """Return `leading` as sums over the sum of squares, which have a positive spectrum.

    `pairs` says how many products each is the mean of, starting with lag 0.
    """
    known = leading(autocorrelations, lags)
    return known * (pairs[: known.shape[1]] / pairs[0])


def toeplitz(autocorrelations: Floats) -> Floats:
    """Return the covariance matrices (sources, M + 1, M + 1) of M + 1 samples in a row."""
    lags = np.arange(autocorrelations.shape[1])
    return autocorrelations[:, np.abs(lags[:, None] - lags)]


def prediction_filters(
    autocorrelations: Floats, orders: Integers | None = None
) -> tuple[Floats, Floats]:
    """Fit autoregressions to autocorrelations (sources, M + 1) by Levinson's recursion.

    Returns the filters (sources, M + 1) that turn each source into its innovations, with first
    coefficient 1, and the innovations' variances (sources, M + 1) at every order from 0 to M.
    With `orders`, each source's filter stops growing at its own.
    """
    known = autocorrelations.T
    filters = np.zeros(known.shape)
    variances = np.empty(known.shape)
    filters[0] = 1.0
    variances[0] = known[0]
    for order in range(1, len(known)):
        error = np.vecdot(filters[:order].T, known[order:0:-1].T)
        reflection = error / variances[order - 1]
        if orders is not None:
            reflection *= order <= orders
        filters[1 : order + 1] -= reflection * filters[order - 1 :: -1]
        variances[order] = variances[order - 1] - reflection * error
    return filters.T, variances.T


def best_orders(innovations: Floats, n_samples: float) -> Integers:
    """Choose by AIC among the orders whose innovation variances `prediction_filters` gave."""
    return np.argmin(n_samples * np.log(innovations) + 2 * np.arange(innovations.shape[-1]), -1)


def summed_power(frames: Floats, size: int) -> Floats:
    """Sum the periodograms of (..., frames, length), padded to `size`, to (..., frequencies)."""
    transforms = np.fft.rfft(frames, size).mT
    return np.vecdot(transforms, transforms).real


def sample_autocorrelations(stretches: Floats, longest_lag: int) -> Floats:
    """Sum lagged products within (sources, stretches, length), over the sum of squares."""
    size = 1 << (stretches.shape[2] + longest_lag - 1).bit_length()
    sums = np.fft.irfft(summed_power(stretches, size))[:, : longest_lag + 1]
    return sums / np.maximum(sums[:, :1], TINY)


def filter_autocovariances(filters: Floats) -> Floats:
    """Return, for lags 0..M, the sum of a(t) a(t + lag) over each filter of (sources, M + 1)."""
    size = filters.shape[1]
    return np.fft.irfft(np.abs(np.fft.rfft(filters, 2 * size)) ** 2)[:, :size]


def autoregressive_spectra(
    autocorrelations: Floats, points: int, n_samples: float | None = None, slack: float = 0.02
) -> Floats:
    """Return the spectra of the autoregressions with autocorrelations (sources, M + 1).

    The autocorrelations must be sums of products over the sum of squares, which keeps spectra
    positive. The grid has at least so many points. It is refined until it resolves the sharpest
    peak well enough that the variance is right to within `slack`, up to a limit that a sine
    meets. With `n_samples`, AIC chooses each one's order.
    """
    known = autocorrelations.copy()
    known[:, 0] = 1 + _ROUNDING_NOISE
    orders = tuple(range(known.shape[1]))
    best = None
    if n_samples is not None:
        innovations = prediction_filters(known)[1]
        # Past the digits that an ill-conditioned mixture leaves, the recursion breaks down.
        sound = np.cumprod(innovations > 0, axis=1, dtype=bool)
        best = best_orders(np.where(sound, innovations, 1.0), n_samples)
        known = known[:, : best.max() + 1]
        orders = orders[: best.max() + 1]
    if best is None and known.size * len(orders) < _SOLVED_AT_ONCE:
        filters = np.linalg.solve(toeplitz(known), np.eye(len(orders))[0])
        scales = filters[:, :1]
    else:
        filters, innovations = prediction_filters(known, best)
        scales = innovations[:, -1:]
    while True:
        spectra = scales / np.abs(responses(filters, orders, points)) ** 2
        variances = spectra.sum(axis=1, keepdims=True) / points
        if points >= _FINEST_GRID or np.abs(variances - 1).max() < slack:
            return spectra / variances
        points *= 4


def rough_spectra(autocorrelations: Floats, longest_lag: int) -> Floats:
    """Return `autoregressive_spectra` on a coarse grid, for an estimate of a fit's errors."""
    return autoregressive_spectra(autocorrelations, grid_size(longest_lag // 2), slack=_ROUGH_SLACK)


@lru_cache(32)
def _cosines(lags: tuple[int, ...], points: int) -> Floats:
    return _waves(lags, points)[:, ::2].copy()


@lru_cache(32)
def _waves(lags: tuple[int, ...], points: int) -> Floats:
    frequencies = np.pi * (np.arange(points) + 0.5) / points
    return np.exp(-1j * np.outer(lags, frequencies)).view(np.float64)
