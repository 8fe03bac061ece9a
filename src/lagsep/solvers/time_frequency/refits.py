"""How far a fit would move if its gradient changed, for many changes at once.

The loss is a sum over sources, less log |det W|. So its Hessian takes a step E to the matrix whose
row i is ``blocks[i] @ E[i]``, plus the transpose of E. For independent sources the blocks are
diagonal, and the pairs of sources come apart. On real recordings they are not.
"""

from collections.abc import Callable

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.solvers.time_frequency.descent import moved, pairwise_inverse
from lagsep.solvers.time_frequency.likelihood import Likelihood, Point

#: The step of the finite differences. Spiky sources make the loss far from quadratic at 0.05, and
#: single precision spoils the differences at 0.0005.
_PROBE = 0.005
#: For so few sources, measuring the blocks costs less than the fit did.
_FEW = 8
#: Conjugate gradients stop at this relative residual, or after so many iterations.
_RESIDUAL = 0.05
_ITERATIONS = 30
#: No direction counts as flatter than this, beside the pairs' Hessian, and they stop at such a one.
#: There the loss is held by its higher terms, and a linear step would go many times too far.
_FLATTEST = 0.5
#: The pairs' Hessian is kept if it leaves no more than this relative residual, 1 dB in variance.
_PAIRS_SUFFICE = 0.12
#: A refit that turns a source this far has lost it, and more would tell nothing.
_LARGEST_STEP = 0.5


def refit_steps(likelihood: Likelihood, point: Point, changes: Floats, exact: bool) -> Floats:
    """Return the steps (parts, k, k) that undo changes (parts, k, k) of the gradient at a point.

    Unless they are to be `exact`, which may take k passes, many sources are taken as independent.
    """
    size = len(point.rows)
    is_pair = 1 - np.eye(size)
    targets = -changes * is_pair
    precondition = pairwise_inverse(likelihood, np.zeros((size, size)))
    steps = precondition(targets)
    if (exact or size <= _FEW) and not _pairs_suffice(likelihood, point, precondition, targets):
        blocks = _measured_blocks(likelihood, point)

        def hessian_times(directions: Floats) -> Floats:
            return ((directions.swapaxes(0, 1) @ blocks).swapaxes(0, 1) + directions.mT) * is_pair

        steps = _conjugate_gradients(hessian_times, precondition, targets)
    return np.clip(steps, -_LARGEST_STEP, _LARGEST_STEP)


def _pairs_suffice(
    likelihood: Likelihood, point: Point, precondition: Callable[[Floats], Floats], targets: Floats
) -> bool:
    """Try the pairs' Hessian on one typical target, with one pass."""
    target = targets[::2].sum(axis=0) - targets[1::2].sum(axis=0)
    step = precondition(target)
    if not step.any():
        return True
    scale = _PROBE / np.abs(step).max()
    there = likelihood.gradient(likelihood.evaluate(moved(point.rows, scale * step)))
    residual = (there - likelihood.gradient(point)) / scale - target
    error = np.vdot(residual, precondition(residual)) / np.vdot(target, step)
    return bool(error <= _PAIRS_SUFFICE**2)


def _measured_blocks(likelihood: Likelihood, point: Point) -> Floats:
    """Measure the Hessian's blocks by differences, one column of every block in each pass."""
    size = len(point.rows)
    identity = np.eye(size)
    sources = np.arange(size)
    here = likelihood.gradient(point) + identity
    blocks = np.zeros((size, size, size))
    for shift in range(1, size):
        turn = identity + _PROBE * np.roll(identity, shift, axis=1)
        there = likelihood.gradient(likelihood.evaluate(turn @ point.rows)) + identity
        blocks[sources, (sources + shift) % size] = (
            np.linalg.solve(turn, there.T).T - here
        ) / _PROBE
    return (blocks + blocks.mT) / 2


def _conjugate_gradients(
    times: Callable[[Floats], Floats], precondition: Callable[[Floats], Floats], targets: Floats
) -> Floats:
    """Solve for each target, but stop where the curvature is too low (after Steihaug 1983)."""

    def dot(first: Floats, second: Floats) -> Floats:
        return (first * second).sum(axis=(1, 2), keepdims=True)

    solutions = np.zeros_like(targets)
    residuals = targets.copy()
    directions = precondition(residuals)
    norms = dot(residuals, directions)
    first_norms = norms
    is_going = norms > 0
    for _ in range(_ITERATIONS):
        images = times(directions)
        curvatures = dot(directions, images)
        lengths = is_going * norms / (np.maximum(curvatures, _FLATTEST * norms) + TINY)
        is_going &= curvatures > _FLATTEST * norms
        solutions += lengths * directions
        residuals -= lengths * images
        preconditioned = precondition(residuals)
        previous = norms
        norms = dot(residuals, preconditioned)
        is_going &= norms > _RESIDUAL**2 * first_norms
        # A residual that has grown would lead far along a direction that is flat only by chance.
        is_going &= norms < first_norms
        is_going &= np.abs(solutions).max(axis=(1, 2), keepdims=True) < _LARGEST_STEP
        if not is_going.any():
            break
        directions = preconditioned + is_going * norms / (previous + TINY) * directions
    return solutions
