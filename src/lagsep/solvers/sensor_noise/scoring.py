"""Fisher scoring with Levenberg and Marquardt's damping, and refits by one step of it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Floats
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
#: No step moves a term of a log noise spectrum by more than this.
_LARGEST_CHANGE = 2.0


class Descent(NamedTuple):
    """Where scoring ended."""

    model: NoisyMixture
    loss: float
    n_iter: int


def descend(model: NoisyMixture, cells: Cells, max_iter: int = 40) -> Descent:
    """Maximise the likelihood from a start."""
    loss = model.loss(cells)
    damping = LEAST_DAMPING
    least_gain = _LEAST_GAIN * (model.mixing.size + model.cepstra.size)
    for n_iter in range(max_iter):
        gradient = Gradient.at(model, cells)
        free = (model.powers > 0) | (gradient.powers > 0)
        information = Information.at(model, cells.counts, free)
        misfit = (model.residual(cells) - 1.2) * model.freedom / 2
        enough = max(least_gain, _SHARE_OF_MISFIT * misfit)
        while True:
            (step,) = information.steps([gradient], damping)
            trial = _moved(model, step).standardised(cells)
            trial_loss = trial.loss(cells)
            if trial_loss < loss:
                break
            damping = max(10 * damping, _FIRST_DAMPING)
            if damping > _MOST_DAMPING or step.gain < enough:
                return Descent(model, loss, n_iter)
        if max(loss - trial_loss, step.gain) < enough:
            return Descent(trial, trial_loss, n_iter + 1)
        model = trial
        loss = trial_loss
        damping = max(damping / 10, LEAST_DAMPING)
    return Descent(model, loss, max_iter)


def refit_mixings(model: NoisyMixture, cells: Cells, blocks: list[Cells]) -> Floats:
    """Return the mixing matrices (blocks, r, k) that leaving out each block of the cells gives.

    What only the prior says of the noise is the same in all blocks, and would seem certain. So each
    refit also draws the prior's mean anew, by as much as makes a jackknife count it in full.
    """
    whole = Gradient.at(model, cells)
    doubts = np.random.default_rng(0).multivariate_normal(
        np.zeros(model.cepstra.size), model.prior / (len(blocks) - 1), len(blocks)
    )
    gradients = []
    for block, doubt in zip(blocks, doubts, strict=True):
        rest = Gradient.at(model, cells - block)
        kept = 1 - block.counts.sum() / cells.counts.sum()
        shared = rest.shared / kept - whole.shared
        shared[model.mixing.size :] += doubt
        gradients.append(Gradient(shared, rest.powers / kept - whole.powers))
    steps = Information.at(model, cells.counts, model.powers > 0).steps(gradients)
    return np.array(
        [
            _moved(model, step).standardised(cells - block).mixing
            for step, block in zip(steps, blocks, strict=True)
        ]
    )


def _moved(model: NoisyMixture, step: Step) -> NoisyMixture:
    return replace(
        model,
        mixing=model.mixing + step.mixing,
        powers=np.maximum(model.powers + step.powers, 0.0),
        cepstra=model.cepstra + np.clip(step.cepstra, -_LARGEST_CHANGE, _LARGEST_CHANGE),
    )
