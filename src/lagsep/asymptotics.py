"""Limiting variances of the estimators, for independent stationary Gaussian sources.

Write unmixing @ mixing = I + E, with the estimate on the left and the truth on the right. Each
pair (E[i, j], E[j, i]) is uncorrelated with every other, so two k x k matrices hold everything.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.spectra import cosine_sums

#: The variance reported for a pair that the estimator cannot separate at all.
UNBOUNDED = 1e30
#: The leak between two components that are mixed at a random angle, of up to 45 degrees.
RANDOM_LEAK = 0.18
#: The more alike sources there are, the more different a search can make each one look. In
#: simulation, each adds about this many degrees of freedom to a pair's difference.
_PER_LOOKALIKE = 2.0
#: Variances from blocks are noisy themselves, which spreads the differences by about this factor.
_SPREAD = 1.6


@dataclass(frozen=True, slots=True)
class Sources:
    """The second-order description of k sources of unit variance.

    Attributes
    ----------
    lags : tuple of int
        The lags that the estimator uses.
    autocorrelations : ndarray of shape (k, lags)
    spectra : ndarray of shape (k, points)
        On a grid of `lagsep.spectra`.
    options : mapping
        The estimator's settings, where its errors depend on them.
    """

    lags: tuple[int, ...]
    autocorrelations: Floats
    spectra: Floats
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class PairErrors:
    """The limiting covariance of sqrt(T) E.

    Attributes
    ----------
    variances : ndarray of shape (k, k)
        T Var E[i, j].
    covariances : ndarray of shape (k, k)
        T Cov(E[i, j], E[j, i]), with a zero diagonal.
    freedom : ndarray of shape (k, k), or float
        In how many independent ways chance could make two equal sources look different to the
        estimator. It sets how large a difference must be before it counts.
    """

    variances: Floats
    covariances: Floats
    freedom: Floats | float


def symmetric_errors(sources: Sources) -> PairErrors:
    """Errors of SOBI and TDSEP, whose pair weights are the differences of autocorrelations."""
    profiles = sources.autocorrelations
    # Only differences count, so taking out the mean costs nothing and saves digits.
    return _orthogonal_errors(sources, profiles - profiles.sum(axis=0) / len(profiles), 1.0, -1.0)


def deflation_errors(sources: Sources) -> PairErrors:
    """Errors of SOBIdef, whose pair weights are the autocorrelations of the one extracted first."""
    earlier = np.triu(np.ones((len(sources.spectra),) * 2), 1)
    errors = _orthogonal_errors(sources, sources.autocorrelations, earlier, earlier.T)
    return PairErrors(errors.variances, errors.covariances, symmetric_errors(sources).freedom)


def averaged_errors(sources: Sources) -> PairErrors:
    """Errors of the averaged TDSEP, whose pair weights are all 1."""
    errors = _orthogonal_errors(sources, np.ones_like(sources.autocorrelations), 1.0, 0.0)
    return PairErrors(errors.variances, errors.covariances, 1.0)


def efficient_errors(sources: Sources) -> PairErrors:
    """The Cramér-Rao bound, which Gaussian maximum likelihood attains."""
    return weighted_errors(sources.spectra, 1 / sources.spectra, len(sources.lags))


def weighted_errors(spectra: Floats, weights: Floats, order: int) -> PairErrors:
    """Errors of an estimator that, for each i, zeroes the cross-spectra weighted by weights[i].

    With g the weights, scaled so that g_i f_i has mean 1, that equation is to first order
    noise_ij + mean(g_i f_j) E_ij + E_ji = 0. Each pair of them is solved here.
    """
    points = spectra.shape[1]
    weights = weights * (points / np.vecdot(weights, spectra))[:, None]
    filtered = weights * spectra
    ratios, noise = (part @ spectra.T / points for part in (weights, weights * filtered))
    shared = filtered @ filtered.T / points
    product = ratios * ratios.T
    variances = np.abs(ratios.T * (ratios.T * noise - 2 * shared) + noise.T)
    covariances = shared * (product + 1) - ratios.T * noise - ratios * noise.T
    # Of the model's parameters, only those for the bands that carry weight can fit noise.
    freedom = np.maximum(order * points * shared**2 / (filtered**2 @ filtered.T**2 + TINY), 1.0)
    return _pair_errors(variances, covariances, (product - 1) ** 2, spectra, freedom)


def expected_leaks(
    leaks: Floats, freedom: Floats | float, caution: float = 0.0, most: float = RANDOM_LEAK
) -> Floats:
    """Correct limiting variances over T to the E[i, j]^2 of a finite sample, with a zero diagonal.

    Noise makes any two components look somewhat different, the more so the more lags there are,
    and the limiting variances take that for real. Its expected part comes off here, and `caution`
    times its standard deviation. A pair that is all noise gets `most`.
    """
    noise = freedom + caution * np.sqrt(2 * freedom)
    real = np.maximum(1 - 4 * noise * np.minimum(leaks, leaks.T), 0.0)
    leaks = leaks / (real**2 + leaks / most + TINY)
    leaks.flat[:: len(leaks) + 1] = 0.0
    return leaks


def effective_samples(pairs: Floats) -> float:
    """Return the length of an unbroken recording as noisy as lags with so many pairs each."""
    return float(len(pairs) / (1 / pairs).sum())


def sampled_freedom(leaks: Floats, from_lags: Floats | float) -> Floats:
    """Return `PairErrors.freedom` for variances of E that were estimated from blocks of time.

    To what the lags give, it adds the components that chance might have made to look different.
    """
    from_lags = _SPREAD * from_lags
    differences = 1 / (4 * np.minimum(leaks, leaks.T) + TINY)
    alike = differences < 2 * (from_lags + _PER_LOOKALIKE * len(leaks))
    np.fill_diagonal(alike, True)
    crowds = np.maximum(alike.sum(axis=1), 2)
    return from_lags + _PER_LOOKALIKE * np.minimum(crowds, crowds[:, None])


def _orthogonal_errors(
    sources: Sources, profiles: Floats, own: Floats | float, other: Floats | float
) -> PairErrors:
    """Errors of an estimator that solves sum_k w_k D_k[i, j] = 0 for whitened data.

    The weights of a pair are w = own * profiles[i] + other * profiles[j]. With l the
    autocorrelations and f the spectra,

        H_ij = sum_k w_k (cos(lag_k x) - l_ki) / sum_k w_k (l_ki - l_kj),

    and the variances and covariances are the means of f_i f_j H_ij H_ij and f_i f_j H_ij H_ji.
    Expanding the squares turns each into a few matrix products. Cosines and autocorrelations are
    both measured from 1, where they crowd for oversampled sources.
    """
    spectra = sources.spectra
    lags = sources.lags
    points = spectra.shape[1]
    drops = sources.autocorrelations - 1
    responses = cosine_sums(profiles, lags, points) - profiles.sum(axis=1, keepdims=True)
    once = spectra * responses
    mean_against = spectra.T / points
    plain, linear, square = (part @ mean_against for part in (spectra, once, once * responses))
    first = own * linear + other * linear.T
    second = own**2 * square + other**2 * square.T + 2 / points * own * other * (once @ once.T)

    inner = profiles @ drops.T
    at_i = own * inner.diagonal()[:, None] + other * inner.T
    at_j = own * inner + other * inner.diagonal()
    variances = np.abs(second - at_i * (2 * first - at_i * plain))
    covariances = (at_i + at_j) * first - second - at_i * at_j * plain
    contrast = at_i - at_j

    # For equal sources the differences of autocorrelation are noise. Its total variance over the
    # lags, divided by its variance along the difference that was seen, counts its dimensions.
    crossed = cosine_sums(sources.autocorrelations, lags, points)
    strengths = np.vecdot(sources.autocorrelations, sources.autocorrelations)[:, None]
    distances = _squared_cosines(lags, points) - 2 * crossed + strengths
    total = (spectra * distances) @ mean_against
    ratio = (
        np.abs(contrast) * np.minimum(total, total.T) / (np.minimum(variances, variances.T) + TINY)
    )
    freedom = np.minimum(np.maximum(ratio, 1.0), len(lags))
    return _pair_errors(variances, covariances, contrast**2, spectra, freedom)


@lru_cache(16)
def _squared_cosines(lags: tuple[int, ...], points: int) -> Floats:
    doubled = tuple(2 * lag for lag in lags)
    return (len(lags) + cosine_sums(np.ones((1, len(lags))), doubled, points)) / 2


def _pair_errors(
    variances: Floats,
    covariances: Floats,
    divisor: Floats,
    spectra: Floats,
    freedom: Floats | float,
) -> PairErrors:
    separable = divisor * UNBOUNDED > variances
    divisor = np.where(separable, divisor, 1.0)
    variances = np.where(separable, variances / divisor, UNBOUNDED)
    covariances = np.where(separable, covariances / divisor, 0.0)
    diagonal = slice(None, None, len(spectra) + 1)
    variances.flat[diagonal] = np.vecdot(spectra, spectra) / (2 * spectra.shape[1])
    covariances.flat[diagonal] = 0.0
    return PairErrors(variances, covariances, freedom)
