"""The block jackknife: leave out one stretch of time, refit from what remains, and repeat."""

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.fitting.replicates import Fit
from lagsep.inference.errors import ErrorModel
from lagsep.separation import Separation


def jackknife(separation: Separation, fit: Fit, blocks: int | None) -> ErrorModel:
    """Estimate the errors of a fit from its replicates."""
    least_leak = separation.diagnostics.interference.min() / separation.n_components
    replicates = fit.replicates(blocks, least_leak)
    errors = replicates.gain_errors(fit.model.unmixing)
    covariances = (errors * errors.mT).sum(axis=0)
    np.fill_diagonal(covariances, 0.0)
    scales = errors.diagonal(0, 1, 2)
    entrywise = None
    if separation.n_components < separation.rank:
        entrywise = fit.screened.spread(
            (replicates.deviations(replicates.mixings) ** 2).sum(axis=0)
        )
    allowance, unsteady = np.zeros(separation.n_components), separation.diagnostics.unsteady
    allowance[unsteady] = _size_allowance(scales[:, unsteady])
    variances = (errors**2).sum(axis=0)
    freedom = len(errors) - 1
    return ErrorModel(variances, covariances, scales.T @ scales, freedom, entrywise, allowance)


def _size_allowance(deviations: Floats) -> Floats:
    """Return the variance that the deviations (blocks, k) of the columns' sizes leave out.

    A loud stretch outlasts a block, so neighbours are taken to follow an AR(1). Loud stretches are
    also rare, and skewness costs a t interval coverage in proportion to its square. The factor 2 is
    from simulation.
    """
    variances = (deviations**2).sum(axis=0)
    units = deviations / np.sqrt(variances + TINY)
    neighbours = (units[1:] * units[:-1]).sum(axis=0)
    neighbours = np.clip(neighbours + (1 + 3 * neighbours) / len(units), 0, 0.6)  # Kendall's bias.
    skew = 1 + 2 * (units**3).sum(axis=0) ** 2
    return variances * (skew**2 * (1 + neighbours) / (1 - neighbours) - 1)
