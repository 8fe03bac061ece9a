"""What is new in each sample of a component. Sources are spikiest there, and a line is faint."""

from typing import NamedTuple

import numpy as np

from lagsep.arrays import Array, Booleans, Floats, Integers
from lagsep.fitting.misfit.frames import Frames
from lagsep.spectra import prediction_filters

#: To bound the cost, so many values are used, unless that leaves fewer samples than the second.
_MOST_VALUES = 1 << 19
_ENOUGH_SAMPLES = 8192
#: The order of the autoregressions.
_ORDER = 4
#: They are fitted as if there were this much white noise, which outweighs float32's rounding.
_WHITE_NOISE = 1e-4
#: Innovations that hold less of a component's power are mostly the others' leaks, amplified.
_LEAST_SHARE = 0.1
#: A component is white if its innovations hold this share of its power.
_WHITE = 0.98
#: The tails must measure a leak to within this standard error. Nearly Gaussian ones do not.
_VAGUEST = 0.3


class Innovations(NamedTuple):
    """The innovations of the m components whose tails say something.

    Attributes
    ----------
    components : ndarray of int, shape (m,)
    values : ndarray of shape (m, samples)
        With unit variance, in float32.
    scores : ndarray of shape (m, samples)
        A function of the values, whose covariance with any signal is how much of their source that
        holds, whatever Gaussian noise the two share.
    shares : ndarray of shape (m,)
        How much of each component's power the innovations hold.
    is_white : ndarray of bool, shape (m,)
    gains : ndarray of shape (m, m)
        By these factors the filters multiply the covariances of white noise.
    """

    components: Integers
    values: Array
    scores: Array
    shares: Floats
    is_white: Booleans
    gains: Floats


def innovations_of(frames: Frames) -> Innovations:
    """Filter each component by its own autoregression, with the gaps closed up."""
    flat = frames.values.reshape(len(frames.values), -1)
    series = flat[:-1]
    if not flat[-1].all():
        series = series.compress(flat[-1] > 0, axis=1)
    series = series[:, : max(_MOST_VALUES // len(series), _ENOUGH_SAMPLES)]
    filters, variances = prediction_filters(_autocovariances(series))
    shares = variances[:, -1]  # Over the whole recording, each component has a variance of 1.
    is_white = shares > _WHITE * variances[:, 0]
    filters /= np.sqrt(shares)[:, None]
    irregular = np.flatnonzero(shares > _LEAST_SHARE)
    values = np.empty((len(irregular), series.shape[1] - _ORDER), np.float32)
    for row, component in enumerate(irregular):
        values[row] = np.convolve(series[component], filters[component].astype(np.float32), "valid")

    # By Stein's lemma, g(y) - E[g'] y is uncorrelated with any Gaussian part of y, for any g.
    n_samples = values.shape[1]
    scores = np.tanh(values)
    scores -= (1 - np.vecdot(scores, scores) / n_samples)[:, None] * values
    own = np.vecdot(scores, values)
    sharp = np.vecdot(scores, scores) < (_VAGUEST * own) ** 2
    scores = scores[sharp]
    scores *= n_samples / own[sharp, None]
    components = irregular[sharp]
    gains = filters[components] @ filters[components].T
    return Innovations(
        components, values[sharp], scores, shares[components], is_white[components], gains
    )


def _autocovariances(series: Array) -> Floats:
    """Return those at lags 0 to the order, of shape (k, lags)."""
    length = series.shape[1]
    sums = [np.vecdot(series[:, lag:], series[:, : length - lag]) for lag in range(_ORDER + 1)]
    covariances = np.array(sums, np.float64).T / length
    covariances[:, 0] += _WHITE_NOISE
    return covariances
