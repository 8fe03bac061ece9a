"""What white components have in common. They are alike in every band, so only tails show it."""

import numpy as np

from lagsep.arrays import TINY, Array, Floats
from lagsep.chance import normal_limit
from lagsep.fitting.misfit.frames import Frames

#: A component is white if none of so many equal bands has this many times their mean power.
_N_BANDS = 8
_FLAT = 1.3
#: How often any pair may stand out by chance.
_LEVEL = 0.005
#: Leaks are measured only where their variance is below this, so that they are linear.
_VAGUEST = 0.04


def compare_tails(
    frames: Frames, powers: Array, noise: Floats, volatility: Floats, groups: list[list[int]]
) -> Floats:
    """Return the power (k, k) that two components share, and no better unmixing could take away.

    `powers` and `noise` are as in `compare_bands`. Members of one of the `groups` are not compared,
    since they are mixtures of each other's sources.
    """
    shared = np.zeros(noise.shape)
    by_band = powers.reshape(len(powers), _N_BANDS, -1).sum(axis=2)
    white = np.flatnonzero(by_band.max(axis=1) < _FLAT * by_band.mean(axis=1))
    if len(white) < 2:
        return shared
    pairs = np.ix_(white, white)
    components = frames.values[white].reshape(len(white), -1)[:, frames.values[-1].ravel() > 0]
    limit = normal_limit(_LEVEL / len(white) ** 2)
    shared[pairs] = np.maximum(
        _shared_noise(components, noise[pairs], volatility[pairs], limit),
        _shared_spikes(components, noise[pairs], limit),
    )
    np.fill_diagonal(shared, 0.0)
    for group in groups:
        shared[np.ix_(group, group)] = 0.0
    return shared


def _shared_noise(components: Array, known: Floats, volatility: Floats, limit: float) -> Floats:
    """Return the covariances that leaks do not explain, if beyond `limit` standard errors.

    By Stein's lemma, Gaussian noise leaves g(y) - E[g'] y uncorrelated with other components, for
    any g. So that measures the true leaks.
    """
    n_samples = components.shape[1]
    scores = np.tanh(components)
    scores -= (1 - np.vecdot(scores, scores) / n_samples)[:, None] * components
    products = (scores @ components.T).astype(np.float64)
    own = products.diagonal() + TINY
    leaks = products / own[:, None]
    unexplained = np.abs(components @ components.T / n_samples - known - leaks - leaks.T)
    errors = np.sqrt(np.vecdot(scores, scores)) / np.abs(own)
    by_chance = np.hypot(errors, errors[:, None]) * np.sqrt(volatility)
    return unexplained * ((unexplained > limit * by_chance) & (by_chance < _VAGUEST**0.5))


def _shared_spikes(components: Array, known: Floats, limit: float) -> Floats:
    """Return the power u of a spiky source in two components, whose sizes it correlates by u².

    Sources that only swell together do so in neighbouring samples too, so changes of size count.
    """
    changes = np.diff(np.abs(components))
    changes /= np.sqrt(np.vecdot(changes, changes))[:, None] + np.finfo(changes.dtype).tiny
    # Gaussian noise correlates sizes too, by at most the square of its `known` covariance.
    correlations = changes @ changes.T - known**2
    squares = np.square(changes, out=changes)
    # Neighbouring changes share a sample, which raises the variance of their products by half.
    by_chance = np.sqrt(1.5 * squares @ squares.T)
    # The root of even a chance correlation is large, so only the part beyond chance counts.
    return np.sqrt(np.maximum(correlations - limit * by_chance, 0.0))
