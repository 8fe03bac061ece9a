"""Which separates better: a fit with sensor noise, or one that takes the noise for signal.

The first has no bias, and the second often has the smaller variance. Both are measured on the
directions of the columns in whitened signals, which stay well determined where the mixing matrix is
almost singular.
"""

from typing import NamedTuple, Self

import numpy as np

from lagsep.arrays import TINY, Booleans, Floats
from lagsep.asymptotics import RANDOM_LEAK, expected_leaks, sampled_freedom
from lagsep.solvers.sensor_noise import varying_sources
from lagsep.solvers.sensor_noise.cumulants import jackknife_variances, unit_columns
from lagsep.solvers.sensor_noise.information import power_covariances
from lagsep.solvers.sensor_noise.model import NoisyMixture
from lagsep.solvers.sensor_noise.scoring import refit_mixings
from lagsep.statistics.cells import Cells

#: Chance gives two equal sources a contrast of 1 a cell, and a fit turns them to where it is
#: larger: up to about this, in simulations with 2 to 8 of them.
_CHANCE_CONTRAST = 2.0


class Candidate(NamedTuple):
    """A mixing matrix (r, k), and the variance (k,) of the angle by which each column errs.

    If each `is_shown` to be a source, a group of arbitrary ones still spans the right space.
    The sources that it finds `alike` may be turned any way among themselves.
    """

    mixing: Floats
    variances: Floats
    is_shown: bool = False
    alike: Booleans | None = None

    @classmethod
    def plain(cls, mixing: Floats, refits: Floats, n_lags: int) -> Self:
        """Judge a noise-free fit by its refits (blocks, r, k), as its diagnostics would."""
        leaks = _leaks(mixing, refits)
        return cls(mixing, expected_leaks(leaks, sampled_freedom(leaks, n_lags)).sum(axis=0))

    @classmethod
    def noisy(cls, model: NoisyMixture, cells: Cells, blocks: list[Cells]) -> Self:
        """Judge a model by its refits, but for the sources that it cannot tell apart."""
        leaks = _leaks(model.mixing, refit_mixings(model, cells, blocks))
        # A leak's variance is about a quarter of one over the pair's contrast. Measured so, the
        # contrast also allows for cells that hold a few loud coefficients and many faint ones.
        by_refits = 1 / (4 * np.minimum(leaks, leaks.T) + TINY)
        contrasts = np.minimum(_contrasts(model, cells), by_refits)
        differ = contrasts > _CHANCE_CONTRAST * len(cells.counts)
        leaks = np.where(differ, np.minimum(leaks, RANDOM_LEAK), RANDOM_LEAK)
        np.fill_diagonal(leaks, 0.0)
        return cls(model.mixing, leaks.sum(axis=0), alike=np.any(leaks == RANDOM_LEAK, axis=0))


def errs_less(noisy: Candidate, plain: Candidate, probability: float) -> bool:
    """Say whether `noisy` has the smaller expected squared error, given the `probability` of noise.

    If there is noise, the squared distance between the two is the squared bias of `plain`, plus
    what its variance falls short by (Hausman 1978). If there is none, `noisy` is the worse by that
    whole distance. `plain` may have more columns, and those nearest to the other's count.
    """
    squared_cosines = (unit_columns(noisy.mixing).T @ unit_columns(plain.mixing)) ** 2
    nearest = squared_cosines.argmax(axis=1)
    others = plain.variances[nearest]
    # Between columns that are arbitrary in both, the distance says nothing. And only in `noisy` do
    # they cost the others anything: those of `plain` stay at right angles, and amplify no noise.
    judged = np.minimum(noisy.variances, others) < RANDOM_LEAK / 2
    nearness = squared_cosines.max(axis=1)
    if noisy.alike is not None and noisy.alike.any():
        # A turn among those is no sign of bias, so they are as near as the space that they span.
        space = np.linalg.qr(noisy.mixing[:, noisy.alike]).Q
        within = np.sum((space.T @ unit_columns(plain.mixing)) ** 2, axis=0)
        nearness = np.where(noisy.alike, within[nearest], nearness)
    distance = np.sum(1 - nearness, where=judged)
    counted = judged if noisy.is_shown else True
    excess = noisy.variances.sum(where=counted) - others.sum(where=judged)
    return bool(probability * (distance - 2 * excess) > (1 - probability) * distance)


def has_lookalikes(model: NoisyMixture, cells: Cells) -> bool:
    """Say whether any source's powers are, within chance, like another's or like white noise's."""
    first, second = np.triu_indices(model.mixing.shape[1], 1)
    contrasts = _contrasts(model, cells)[first, second]
    differ = np.all(contrasts > _CHANCE_CONTRAST * len(cells.counts))
    return not (differ and varying_sources(model, cells).all())


def _leaks(mixing: Floats, refits: Floats) -> Floats:
    """Return the jackknife's variance (k, k) of each column's turn towards each other one."""
    cosines = unit_columns(mixing).T @ unit_columns(refits)
    return jackknife_variances(cosines)


def _contrasts(model: NoisyMixture, cells: Cells) -> Floats:
    """Return the chi-squared statistic (k, k) of the difference between two sources' powers."""
    covariances = power_covariances(model, cells.counts)
    variances = np.einsum("bii->bi", covariances)
    of_differences = variances[:, :, None] + variances[:, None] - 2 * covariances
    weights = 1 / (of_differences + np.eye(variances.shape[1]))
    differences = model.powers[:, :, None] - model.powers[:, None]
    # A difference that is the same in every cell may as well be noise.
    differences -= np.average(differences, axis=0, weights=weights)
    return np.sum(weights * differences**2, axis=0)
