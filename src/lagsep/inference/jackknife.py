"""Error bars from refits that each leave out one block of time."""

from dataclasses import replace

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.fitting.replicates import Fit
from lagsep.inference.error_model import ErrorModel
from lagsep.inference.groups import correlations, find_groups
from lagsep.inference.result import Inference
from lagsep.separation import Separation

#: Of the degrees of freedom, this share always stays. A block that decides alone enlarges its own
#: standard error, which bounds t (Ibragimov and Müller 2010). The share is from simulation.
_LEAST_FREEDOM = 0.5
#: A few blocks that decide also make the two leaks of a pair seem too closely tied, and joint tests
#: too sure. Their covariance loses this much of the share of freedom lost. It is from simulation.
_LOOSENING = 0.3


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
    freedom = _freedom(gains)
    lost = 1 - freedom / (len(gains) - 1)
    covariances = (gains * gains.mT).sum(axis=0) * (1 - _LOOSENING * lost)
    np.fill_diagonal(covariances, 0.0)
    sizes = gains.diagonal(0, 1, 2)
    variances = (gains**2).sum(axis=0) + separation.diagnostics.biases
    errors = ErrorModel(variances, covariances, sizes.T @ sizes, freedom, replicates.axes)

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


def _freedom(gains: Floats) -> float:
    """Return the degrees of freedom of the leaks' variances, from deviations (blocks, k, k).

    They are fewer than the blocks if a few decide. With the kurtosis K of the blocks' parts, a
    variance is as precise as that of 2 / (K - 1) times as many Gaussian ones (Satterthwaite 1946).
    """
    count, size, _ = gains.shape
    squares = gains[:, ~np.eye(size, dtype=bool)] ** 2
    if not squares.any():
        return count - 1.0
    squares /= squares.sum(axis=0) + TINY
    # For Gaussian parts, the fourth powers then sum to 3 (n - 1) / (n (n + 1)).
    kurtosis = (squares**2).sum(axis=0).mean() * count * (count + 1) / (count - 1)
    return float((count - 1) * max(2 / max(kurtosis - 1, 2), _LEAST_FREEDOM))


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
