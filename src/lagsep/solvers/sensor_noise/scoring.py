"""Fisher scoring with Levenberg and Marquardt's damping, and refits by one step of it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.solvers.sensor_noise.cumulants import Cumulants, Tails
from lagsep.solvers.sensor_noise.information import LEAST_DAMPING, Gradient, Information, Step
from lagsep.solvers.sensor_noise.model import NoisyMixture
from lagsep.statistics.cells import Cells

#: A fit stops when it expects to gain less than this in log-likelihood for each shared parameter.
#: It is then within a twentieth of a standard error of the optimum.
_LEAST_GAIN = 0.05**2 / 2
#: A model that does not hold is not worth polishing: it stops at this share of its misfit.
_SHARE_OF_MISFIT = 0.02
#: The damping after a first failed step, and the most.
_FIRST_DAMPING = 1e-3
_MOST_DAMPING = 1e3
#: No step moves a term of a log noise spectrum by more than this, or the noise could overflow.
_LARGEST_CHANGE = 2.0


class Descent(NamedTuple):
    """Where scoring ended."""

    model: NoisyMixture
    loss: float
    n_iter: int
    cumulants: Cumulants | None


def descend(
    model: NoisyMixture, cells: Cells, max_iter: int = 40, tails: Tails | None = None
) -> Descent:
    """Maximise the likelihood from a start, with what any `tails` add to it."""

    def measured(model: NoisyMixture, n_iter: int) -> Descent:
        cumulants = tails(model.mixing) if tails else None
        loss = model.loss(cells) + (cumulants.loss if cumulants else 0.0)
        return Descent(model, loss, n_iter, cumulants)

    best = measured(model, 0)
    damping = LEAST_DAMPING
    least_gain = _LEAST_GAIN * (model.mixing.size + model.cepstra.size)
    for n_iter in range(max_iter):
        model = best.model
        gradient = _gradient(model, cells, best.cumulants)
        free = (model.powers > 0) | (gradient.powers > 0)
        information = _information(model, cells, free, best.cumulants)
        misfit = (model.residual(cells) - 1.2) * model.freedom / 2
        enough = max(least_gain, _SHARE_OF_MISFIT * misfit)
        while True:
            (step,) = information.steps([gradient], damping)
            trial = measured(_moved(model, step).standardised(cells), n_iter + 1)
            if trial.loss < best.loss:
                break
            damping = max(10 * damping, _FIRST_DAMPING)
            if damping > _MOST_DAMPING or step.gain < enough:
                return best
        if max(best.loss - trial.loss, step.gain) < enough:
            return trial
        best = trial
        damping = max(damping / 10, LEAST_DAMPING)
    return best


def refit_mixings(
    model: NoisyMixture, cells: Cells, blocks: list[Cells], cumulants: Cumulants | None = None
) -> Floats:
    """Return the mixing matrices (blocks, r, k) that leaving out each block of the cells gives.

    What only the prior says of the noise is the same in all blocks, and would seem certain. So each
    refit also draws the prior's mean anew, by as much as makes a jackknife count it in full.
    """
    whole = _gradient(model, cells, cumulants)
    doubts = np.random.default_rng(0).multivariate_normal(
        np.zeros(model.cepstra.size), model.prior / (len(blocks) - 1), len(blocks)
    )
    gradients = []
    for index, (block, doubt) in enumerate(zip(blocks, doubts, strict=True)):
        rest = _gradient(model, cells - block, cumulants and cumulants.without(index))
        kept = 1 - block.counts.sum() / cells.counts.sum()
        shared = rest.shared / kept - whole.shared
        shared[model.mixing.size :] += doubt
        gradients.append(Gradient(shared, rest.powers / kept - whole.powers))
    steps = _information(model, cells, model.powers > 0, cumulants).steps(gradients)
    return np.array(
        [
            _moved(model, step).standardised(cells - block).mixing
            for step, block in zip(steps, blocks, strict=True)
        ]
    )


def _gradient(model: NoisyMixture, cells: Cells, cumulants: Cumulants | None) -> Gradient:
    gradient = Gradient.at(model, cells)
    if cumulants:
        gradient.shared[: model.mixing.size] += cumulants.gradient
    return gradient


def _information(
    model: NoisyMixture, cells: Cells, free: Booleans, cumulants: Cumulants | None
) -> Information:
    information = Information.at(model, cells.counts, free)
    if cumulants:
        information.reduced[: model.mixing.size, : model.mixing.size] += cumulants.information
    return information


def _moved(model: NoisyMixture, step: Step) -> NoisyMixture:
    return replace(
        model,
        mixing=model.mixing + step.mixing,
        powers=np.maximum(model.powers + step.powers, 0.0),
        cepstra=model.cepstra + np.clip(step.cepstra, -_LARGEST_CHANGE, _LARGEST_CHANGE),
    )
