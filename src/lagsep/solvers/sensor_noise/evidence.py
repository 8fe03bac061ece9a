"""A cheap test of whether sensor noise is what a noise-free fit has left unexplained."""

import math
from typing import NamedTuple

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.statistics.cells import Cells


class Evidence(NamedTuple):
    """What the correlations that are left between sources in each cell show.

    Attributes
    ----------
    residual : float
        Their squares, over what chance gives, once the best unmixing has removed what it can.
    explained : float
        The part of `residual` that sensor noise would remove.
    significant : bool
        Whether that is more than as many parameters would remove by chance.
    """

    residual: float
    explained: float
    significant: bool


def weigh_evidence(cells: Cells, sensors: Floats, unmixing: Floats) -> Evidence:
    """Test a square, noise-free `unmixing` of the signals, by linear regression.

    A small error in the unmixing leaves sources i and j with a covariance that follows their powers
    from cell to cell. White sensor noise leaves one that is the same in every cell.
    """
    first, second = np.triu_indices(len(unmixing), 1)
    covariances = unmixing @ cells.covariances @ unmixing.T
    powers = np.maximum(np.einsum("bii->bi", covariances), TINY)
    weights = np.sqrt(cells.counts[:, None] / powers[:, first] / powers[:, second])
    # Each array is (cells, pairs), and each pair has a regression of its own on the two powers.
    scores = covariances[:, first, second] * weights
    constant = weights.copy()
    leaks = [weights * powers[:, first], weights * powers[:, second]]
    for index, leak in enumerate(leaks):
        leak /= np.sqrt(np.maximum(np.sum(leak**2, axis=0), TINY))
        for rest in (scores, constant, *leaks[index + 1 :]):
            rest -= leak * np.sum(leak * rest, axis=0)

    # The constants of all pairs come from one variance for each sensor.
    patterns = unmixing @ sensors
    sizes = np.sqrt(np.maximum(np.sum(constant**2, axis=0), TINY))
    design = patterns[first] * patterns[second] * sizes[:, None]
    targets = np.sum(constant * scores, axis=0) / sizes
    # One level for all sensors is the more powerful test, where it is near the truth.
    common = design.sum(axis=1)
    common_score = max(float(common @ targets), 0.0) / max(float(np.linalg.norm(common)), TINY)
    design /= np.maximum(np.linalg.norm(design, axis=0), TINY)
    variances, _, rank, _ = np.linalg.lstsq(design, targets)
    explained = float(np.sum((design @ variances) ** 2))

    total = float(np.sum(scores**2))
    freedom = max(scores.size - 2 * len(first), 1)
    dispersion = max((total - explained) / freedom, 1.0)
    significant = (
        explained > chance(int(rank)) * dispersion or common_score**2 > chance(1) * dispersion
    )
    return Evidence(total / freedom, explained / freedom, significant)


def chance(freedom: int) -> float:
    """Return about the value that chi-square passes once in a thousand times."""
    return freedom + 3.09 * math.sqrt(2 * freedom) + 5.5
