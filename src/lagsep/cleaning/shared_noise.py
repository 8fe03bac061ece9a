"""The sensor noise that a component shares with the others, and that must not go with it.

Unmixing shuts the other sources out of a component, and to do so can amplify the sensors' noise
many times. That noise cancels between the components. Taking one out whole would leave its noise
in the channels with the sign reversed. So what the kept components predict of it stays.
"""

from collections.abc import Sequence

import numpy as np

from lagsep.arrays import Floats


def component_covariance(unmixing: Floats, noise: Floats) -> Floats:
    """Return the covariance (k, k) of independent sources, with the noise that reaches them."""
    reached = unmixing * noise
    return np.eye(len(reached)) + reached @ reached.T


def unpredicted(covariance: Floats, removed: Sequence[int]) -> Floats:
    """Return the rows (removed, k) that give some components less their regression on the rest.

    They pass those sources whole, and the least of all else: a minimum-variance beamformer.
    """
    kept = np.setdiff1d(np.arange(len(covariance)), removed)
    rows = np.eye(len(covariance))[removed]
    rows[:, kept] = -np.linalg.solve(covariance[kept][:, kept], covariance[kept][:, removed]).T
    return rows
