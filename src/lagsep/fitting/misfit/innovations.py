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
    filters : ndarray of shape (m, taps)
        What makes the values of the components.
    """

    components: Integers
    values: Array
    scores: Array
    shares: Floats
    is_white: Booleans
    filters: Floats


def innovations_of(frames: Frames) -> Innovations:
    """Filter each component by its own autoregression, wherever its past is known."""
    flat = frames.values.reshape(len(frames.values), -1)
    usable = _have_a_past(frames)
    count = max(_MOST_VALUES // (len(flat) - 1), _ENOUGH_SAMPLES)
    usable = usable[: np.searchsorted(usable.cumsum(), count) + 1]
    series = flat[:-1, : len(usable)]
    filters, variances = prediction_filters(_autocovariances(series, flat[-1, : len(usable)].sum()))
    irregular = np.flatnonzero(variances[:, -1] > _LEAST_SHARE)
    values = np.empty((len(irregular), np.count_nonzero(usable)), np.float32)
    for row, component in enumerate(irregular):
        filtered = np.convolve(series[component], filters[component].astype(np.float32))
        values[row] = filtered[: len(usable)][usable]
    # Over the whole recording, each component has a variance of 1.
    shares = np.vecdot(values, values).astype(np.float64) / max(values.shape[1], 1) + _WHITE_NOISE
    values /= np.sqrt(shares)[:, None]
    filters = filters[irregular] / np.sqrt(shares)[:, None]
    is_white = variances[irregular, -1] > _WHITE * variances[irregular, 0]

    # By Stein's lemma, g(y) - E[g'] y is uncorrelated with any Gaussian part of y, for any g.
    n_samples = max(values.shape[1], 1)
    scores = np.tanh(values)
    scores -= (1 - np.vecdot(scores, scores) / n_samples)[:, None] * values
    own = np.vecdot(scores, values)
    sharp = np.vecdot(scores, scores) < (_VAGUEST * own) ** 2
    scores = scores[sharp]
    scores *= n_samples / own[sharp, None]
    return Innovations(
        irregular[sharp], values[sharp], scores, shares[sharp], is_white[sharp], filters[sharp]
    )


def _have_a_past(frames: Frames) -> Booleans:
    """Mark the samples that follow no gap and no start of a stretch, where all jump at once."""
    present = frames.values[-1].reshape(frames.n_stretches, -1) > 0
    usable = present.copy()
    usable[:, :_ORDER] = False
    for lag in range(1, _ORDER + 1):
        usable[:, lag:] &= present[:, :-lag]
    return usable.ravel()


def _autocovariances(series: Array, n_samples: float) -> Floats:
    """Return those at lags 0 to the order, of shape (k, lags)."""
    length = series.shape[1]
    sums = [np.vecdot(series[:, lag:], series[:, : length - lag]) for lag in range(_ORDER + 1)]
    covariances = np.array(sums, np.float64).T / max(n_samples, 1)
    covariances[:, 0] += _WHITE_NOISE
    return covariances
