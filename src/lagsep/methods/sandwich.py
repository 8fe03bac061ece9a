"""Errors of a rotation that minimises squared nonlinear covariances, estimated from the samples."""

from collections.abc import Sequence

import numpy as np

from lagsep.arrays import Floats
from lagsep.asymptotics import UNBOUNDED, PairErrors, Sources, sampled_freedom
from lagsep.methods.base import Model
from lagsep.methods.nonlinear import Stretch, Term, sensitivities
from lagsep.statistics import Statistics

#: Sums over this many blocks of time stand for independent draws, whatever the sources' memory.
_BLOCKS = 64


def sandwich_errors(
    statistics: Statistics,
    model: Model,
    sources: Sources,
    terms: Sequence[Term],
    freedom: Floats | float = 0.0,
) -> PairErrors:
    """Linearise each pair's estimating equation, and take its variance over blocks of time.

    With S the sources' covariance, E[i, j] = a - S[i, j] / 2 and E[j, i] = -a - S[i, j] / 2. The
    angle a is the least-squares solution that takes entries [i, j] and [j, i] of all terms to 0.

    Parameters
    ----------
    statistics : Statistics
    model : Model
    sources : Sources
    terms : sequence of Term
    freedom : ndarray of shape (k, k), or float
        The part of `PairErrors.freedom` that comes from the lags.
    """
    assert statistics.samples is not None
    samples = statistics.samples.transformed(model.unmixing)
    size = len(model.unmixing)
    span = samples.shape[1] - max(sources.lags)
    count = max(min(_BLOCKS, span // 4), 2)
    stretch = Stretch(np.eye(size), samples, span // count * count, terms)
    signals = stretch.signals
    mask = stretch.mask

    def blocks(rows: Floats, lag: int = 0) -> Floats:
        return rows[:, stretch.at(lag)].reshape(len(rows), count, -1).swapaxes(0, 1)

    total = max(float(mask[stretch.at(0)].sum()), 1.0)
    shares = blocks(mask[None]).sum(axis=2, keepdims=True) / total
    centred = {
        name: values[:-1] - (values[:-1] @ mask / total)[:, None] * mask
        for name, values in stretch.values.items()
        if name != "identity"
    } | {"identity": signals}
    squares = signals * signals
    whitening = blocks(signals) @ blocks(signals).mT / 2
    scores = np.zeros_like(whitening)
    contrast = np.zeros((size, size))
    common = np.zeros((size, size))
    for term in terms:
        by_own, by_other = sensitivities(stretch.own_sums(term) / total)
        weights = term.weight * (by_own - by_other)
        scores += weights * (blocks(centred[term.f]) @ blocks(centred[term.g], term.lag).mT)
        contrast += weights * (by_own - by_other)
        common += weights * (by_own + by_other)
    scores -= common * whitening
    errors = (scores.mT - scores) / (contrast + contrast.T + 1 / UNBOUNDED) - whitening
    errors -= shares * errors.sum(axis=0)
    scale = count / (count - 1) / total
    variances = scale * (errors**2).sum(axis=0)
    covariances = scale * (errors * errors.mT).sum(axis=0)
    variances[contrast + contrast.T < UNBOUNDED**-0.5] = UNBOUNDED

    # The blocks would count a source's changing power as chance, and so hide it.
    excess = np.maximum(np.vecdot(squares, squares) / total - 3, 0.0)
    spectra = sources.spectra
    diagonal = slice(None, None, size + 1)
    variances.flat[diagonal] = np.vecdot(spectra, spectra) / (2 * spectra.shape[1]) + excess / 4
    covariances.flat[diagonal] = 0.0
    return PairErrors(variances, covariances, sampled_freedom(variances / total, freedom))
