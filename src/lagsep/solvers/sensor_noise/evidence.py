"""A cheap test of whether sensor noise is what a noise-free fit has left unexplained."""

import math
from typing import NamedTuple

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.chance import chi_squared_deviations
from lagsep.solvers.sensor_noise.start import tightest_bounds
from lagsep.statistics.cells import Cells

#: A more complex model must be this far beyond chance: at the 0.1% level.
DEVIATIONS = 3.09


class Evidence(NamedTuple):
    """What the correlations that are left between sources in each cell show.

    Attributes
    ----------
    residual : float
        Their squares, over what chance gives, once the best unmixing has removed what it can.
    freedom : int
        The degrees of freedom of that.
    explained : float
        The part of `residual` that sensor noise would remove.
    deviations : float
        How far that is beyond chance, as a standard normal value.
    variances : ndarray of shape (p,)
        A rough estimate of each sensor's noise.
    """

    residual: float
    freedom: int
    explained: float
    deviations: float
    variances: Floats


def weigh_evidence(cells: Cells, sensors: Floats, unmixing: Floats) -> Evidence:
    """Test a noise-free `unmixing` (k, r) of the signals, by linear regression.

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
    # Only powers that vary tell a constant from a leak. Chance adds 1 a cell to these squared
    # sizes, and seldom twice that, so that white sources would seem to show their noise.
    real = np.maximum(1 - 2 * len(cells.counts) / sizes**2, 0.0)
    design = patterns[first] * patterns[second] * (real * sizes)[:, None]
    targets = np.sum(constant * scores, axis=0) / sizes
    lengths = np.maximum(np.linalg.norm(design, axis=0), TINY)
    slopes, _, rank, _ = np.linalg.lstsq(design / lengths, targets)
    variances = slopes / lengths
    explained = float(np.sum((design @ variances) ** 2))

    # One level for all sensors is the more powerful test, where it is near the truth.
    common = design.sum(axis=1)
    level = max(common @ targets, 0.0) / max(common @ common, TINY)
    by_level = float(level * common @ targets)

    total = float(np.sum(scores**2))
    freedom = max(scores.size - 2 * len(first), 1)
    dispersion = max((total - explained) / freedom, 1.0)
    deviations = math.sqrt(by_level / dispersion)
    unequal = chi_squared_deviations((explained - by_level) / dispersion, max(int(rank) - 1, 1))
    if unequal < DEVIATIONS:
        variances = np.full_like(variances, level)
    else:
        deviations = max(deviations, unequal)
    variances = np.clip(variances, 0.0, tightest_bounds(cells, sensors))
    return Evidence(total / freedom, freedom, explained / freedom, deviations, variances)


def as_probability(deviations: float, cells: Cells) -> float:
    """Return the probability of noise that shows by so many standard errors.

    A priori, half of all recordings have none, and in the rest it holds any share of the variance.
    The standard error of that share is about 1 / sqrt(n). By Laplace's approximation the odds are
    then even at 2.7 standard errors for 10,000 samples.
    """
    log_odds = (deviations**2 - math.log(cells.counts.sum() / (2 * math.pi))) / 2
    return 1 / (1 + math.exp(-log_odds))
