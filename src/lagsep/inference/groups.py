"""Components that belong together, such as those of one heart."""

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.separation import Separation

#: Power is summed over so many samples at a time. One heart's components peak a few apart.
_SMOOTHING = 8
#: Components belong together if the correlation of their powers is above this on average.
_TOGETHER = 0.3


def correlations(unmixing: Floats, covariance: Floats) -> Floats:
    """Return those of the components, of shape (k, k). Only some methods make them zero."""
    inner = unmixing @ covariance @ unmixing.T
    deviations = np.sqrt(inner.diagonal())
    return inner / np.outer(deviations, deviations)


def find_groups(fit: Separation, excerpt: Floats | None) -> list[list[int]]:
    """Group components that cannot be told apart, or that are loud at the same moments.

    `excerpt` holds stretches of the components (k + 1, stretches, length), and last their mask.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    size = fit.n_components
    if size == 1:
        return []
    likeness = np.eye(size) if excerpt is None else _power_correlations(excerpt)
    for group in fit.diagnostics.groups:
        likeness[np.ix_(group, group)] = 1.0
    distances = 1 - np.clip(likeness[np.triu_indices(size, 1)], 0, 1)
    labels = fcluster(linkage(distances, "average"), 1 - _TOGETHER, "distance")
    for group in fit.diagnostics.groups:  # In a tie the clusters could still part them.
        labels[np.isin(labels, labels[group])] = labels[group[0]]
    groups = [np.flatnonzero(labels == label).tolist() for label in dict.fromkeys(labels)]
    return [group for group in groups if len(group) > 1]


def _power_correlations(excerpt: Floats) -> Floats:
    flat = excerpt.reshape(len(excerpt), -1)
    frames = flat[:, : flat.shape[1] // _SMOOTHING * _SMOOTHING].reshape(len(flat), -1, _SMOOTHING)
    energies = np.vecdot(frames, frames)
    powers = energies[:-1, energies[-1] == _SMOOTHING]
    centred = powers - powers.sum(axis=1, keepdims=True) / max(powers.shape[1], 1)
    centred /= np.sqrt(np.vecdot(centred, centred) + TINY)[:, None]
    return centred @ centred.T
