"""Errors of a rotation that minimises squared nonlinear covariances, estimated from the samples."""

from collections.abc import Sequence

import numpy as np

from lagsep.arrays import Floats
from lagsep.asymptotics import UNBOUNDED, PairErrors, Sources
from lagsep.methods.base import Problem
from lagsep.methods.nonlinear import Stretch, Term, sensitivities

#: Sums over this many blocks of time stand for independent draws, whatever the sources' memory.
_BLOCKS = 64
#: The more Gaussian sources there are, the less Gaussian the search can make each one look. In
#: simulation, each adds about this many degrees of freedom to a pair's difference.
_PER_LOOKALIKE = 2.0
#: Variances from blocks are noisy themselves, which spreads the differences by about this factor.
_SPREAD = 1.6


def sandwich_errors(
    problem: Problem,
    rotation: Floats,
    sources: Sources,
    terms: Sequence[Term],
    freedom: Floats | float = 0.0,
) -> PairErrors:
    """Linearise each pair's estimating equation, and take its variance over blocks of time.

    With S the sources' covariance, E[i, j] = a - S[i, j] / 2 and E[j, i] = -a - S[i, j] / 2. The
    angle a is the least-squares solution that takes entries [i, j] and [j, i] of all terms to 0.

    Parameters
    ----------
    problem : Problem
    rotation : ndarray of shape (k, k)
    sources : Sources
    terms : sequence of Term
    freedom : ndarray of shape (k, k), or float
        The part of `PairErrors.freedom` that comes from the lags.
    """
    assert problem.samples is not None
    span = problem.samples.shape[1] - max(problem.lags)
    count = max(min(_BLOCKS, span // 4), 2)
    stretch = Stretch(rotation, problem.samples, span // count * count, terms)
    size, signals, mask = len(rotation), stretch.signals, stretch.mask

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
    scores, contrast, common = np.zeros_like(whitening), *np.zeros((2, size, size))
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
    variances, covariances = scale * (errors**2).sum(axis=0), scale * (errors * errors.mT).sum(0)
    variances[contrast + contrast.T < UNBOUNDED**-0.5] = UNBOUNDED

    # The blocks would count a source's changing power as chance, and so hide it.
    excess = np.maximum(np.vecdot(squares, squares) / total - 3, 0.0)
    spectra, diagonal = sources.spectra, slice(None, None, size + 1)
    variances.flat[diagonal] = np.vecdot(spectra, spectra) / (2 * spectra.shape[1]) + excess / 4
    covariances.flat[diagonal] = 0.0
    return PairErrors(variances, covariances, _freedom(variances / total, _SPREAD * freedom))


def _freedom(leaks: Floats, from_lags: Floats | float) -> Floats:
    """Count for each pair the components that chance might have made to look different."""
    differences = 1 / (4 * np.minimum(leaks, leaks.T) + 1e-300)
    alike = differences < 2 * (from_lags + _PER_LOOKALIKE * len(leaks))
    alike.flat[:: len(leaks) + 1] = True
    crowds = np.maximum(alike.sum(axis=1), 2)
    return from_lags + _PER_LOOKALIKE * np.minimum(crowds, crowds[:, None])
