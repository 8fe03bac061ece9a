"""How far a fit would move if its gradient changed, for many changes at once.

The loss is a sum over sources, less log |det W|. So its Hessian takes a step E to the matrix whose
row i is ``blocks[i] @ E[i]``, plus the transpose of E. For independent sources the blocks are
diagonal, and the pairs of sources come apart. On real recordings they are not.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.solvers.time_frequency.descent import moved, pairwise_inverse
from lagsep.solvers.time_frequency.likelihood import Likelihood, Point

#: A linear map of steps (parts, k, k).
Operator: TypeAlias = Callable[[Floats], Floats]

#: The step of the finite differences. Spiky sources make the loss far from quadratic at 0.05, and
#: single precision spoils the differences at 0.0005.
_PROBE = 0.005
#: For so few sources, measuring the blocks costs less than the fit did.
_FEW = 8
#: Measuring the blocks takes a pass for each source, and is done for up to so many. Beyond that,
#: the usual 32 parts take about as many passes for so many iterations on their own directions.
_MOST_MEASURED = 100
_ITERATIONS_BY_PASSES = 3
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

    Unless they are to be `exact`, which takes many passes, many sources are taken as independent.
    """
    size = len(point.rows)
    targets = changes * (np.eye(size) - 1)
    precondition = pairwise_inverse(likelihood, np.zeros((size, size)))
    by_passes = partial(_times_by_passes, likelihood, point)
    if (size > _FEW and not exact) or _pairs_suffice(by_passes, precondition, targets):
        steps = precondition(targets)
    elif size <= _MOST_MEASURED:
        by_blocks = partial(_times_by_blocks, _measured_blocks(likelihood, point))
        steps = _conjugate_gradients(by_blocks, precondition, targets, _ITERATIONS)
    else:
        steps = _conjugate_gradients(by_passes, precondition, targets, _ITERATIONS_BY_PASSES)
    return np.clip(steps, -_LARGEST_STEP, _LARGEST_STEP, out=steps)


def _pairs_suffice(times: Operator, precondition: Operator, targets: Floats) -> bool:
    """Try the pairs' Hessian on one typical target."""
    target = targets[::2].sum(axis=0) - targets[1::2].sum(axis=0)
    step = precondition(target)
    residual = times(step[None])[0] - target
    error = np.vdot(residual, precondition(residual))
    return bool(error <= _PAIRS_SUFFICE**2 * np.vdot(target, step))


def _times_by_passes(likelihood: Likelihood, point: Point, directions: Floats) -> Floats:
    """Multiply by the Hessian through differences, with a pass for each direction but zeros."""
    here = likelihood.gradient(point)
    images = np.zeros_like(directions)
    for image, direction in zip(images, directions, strict=True):
        if direction.any():
            scale = _PROBE / np.abs(direction).max()
            there = likelihood.gradient(likelihood.evaluate(moved(point.rows, scale * direction)))
            image[:] = (there - here) / scale
    return images


def _times_by_blocks(blocks: Floats, directions: Floats) -> Floats:
    images = (directions.swapaxes(0, 1) @ blocks).swapaxes(0, 1) + directions.mT
    return images * (1 - np.eye(len(blocks)))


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
    times: Operator, precondition: Operator, targets: Floats, iterations: int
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
    for _ in range(iterations):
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
        directions = is_going * (preconditioned + norms / (previous + TINY) * directions)
    return solutions
