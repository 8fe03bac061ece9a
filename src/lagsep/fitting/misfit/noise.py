"""Keeping sensor noise that a fit allowed for from counting as misfit."""

import numpy as np

from lagsep.arrays import Floats


def with_independent_noise(excerpt: Floats, patterns: Floats) -> Floats:
    """Add just enough noise to an excerpt of components that their noise is uncorrelated.

    `patterns` (k, channels) says how much of each sensor's noise each component holds. Sharing it,
    they covary even where the model holds. The result has unit variance again.
    """
    covariance = patterns @ patterns.T
    deviations = np.sqrt(covariance.diagonal())
    if not deviations.all():
        return excerpt
    values, vectors = np.linalg.eigh(covariance / deviations / deviations[:, None])
    # Fill every direction up to the strongest.
    filling = deviations[:, None] * vectors * np.sqrt(values[-1] - values)
    components = excerpt[:-1]
    mask = excerpt[-1:]
    draws = np.random.default_rng(0).standard_normal(components.shape)
    filled = components + np.tensordot(filling, draws, 1) * mask
    sizes = np.sqrt(1 + values[-1] * deviations**2)
    return np.concatenate([filled / sizes[:, None, None], mask])
