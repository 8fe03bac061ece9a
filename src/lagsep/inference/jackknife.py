"""Error bars from refits that each leave out one block of time."""

from dataclasses import replace

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.fitting.replicates import Fit
from lagsep.inference.error_model import ErrorModel
from lagsep.inference.groups import correlations, find_groups
from lagsep.inference.result import Inference
from lagsep.separation import Separation


def jackknife(separation: Separation, fit: Fit, blocks: int | None = None) -> Inference:
    """Estimate the errors of a separation from the replicates of its fit."""
    # The separation's sizes may allow for short segments, and the errors must be in its terms.
    columns = fit.screened.columns
    model = replace(
        fit.model, mixing=separation.mixing[columns], unmixing=separation.unmixing[:, columns]
    )
    fit = replace(fit, model=model)
    covariance = fit.statistics.sums.covariance
    least_leak = separation.diagnostics.by_chance.min() / separation.n_components
    replicates = fit.replicates(blocks, least_leak)

    gains = replicates.gain_errors(model.unmixing)
    covariances = (gains * gains.mT).sum(axis=0)
    np.fill_diagonal(covariances, 0.0)
    sizes = gains.diagonal(0, 1, 2)
    variances = (gains**2).sum(axis=0) + separation.diagnostics.biases
    errors = ErrorModel(variances, covariances, sizes.T @ sizes, len(gains) - 1)

    residual, unmixing = _residual(fit)
    outside = (replicates.deviations(unmixing @ replicates.mixings) ** 2).sum(axis=0)
    mixings = np.array([fit.screened.spread(mixing) for mixing in replicates.mixings])
    return Inference(
        separation,
        "jackknife",
        errors.invertible().with_residual(outside),
        frame=np.hstack([separation.mixing, fit.screened.spread(residual)]),
        correlations=correlations(model.unmixing, covariance),
        groups=find_groups(separation, fit.screened.survey.unmixed_excerpt(model.unmixing)),
        replicates=replace(replicates, mixings=mixings),
    )


def _residual(fit: Fit) -> tuple[Floats, Floats]:
    """Return the principal components of what a model leaves over, as mixing and unmixing.

    There are as many as the rank exceeds the number of components.
    """
    model = fit.model
    covariance = fit.statistics.sums.covariance
    count = max(fit.settings.rank - fit.settings.n_components, 0)
    if not count:
        return model.mixing[:, :0], model.unmixing[:0]
    deviations = np.sqrt(np.maximum(covariance.diagonal(), TINY))
    leaving = np.eye(len(covariance)) - model.mixing @ model.unmixing
    standardised = leaving / deviations[:, None] * np.outer(*[fit.statistics.varying] * 2)
    variances, vectors = np.linalg.eigh(standardised @ covariance @ standardised.T)
    roots = np.sqrt(variances[-count:])
    axes = vectors[:, -count:]
    mixing = axes * roots * (deviations * fit.statistics.varying)[:, None]
    return mixing, (axes / roots).T @ standardised
