"""Preconditioned L-BFGS on relative steps (Ablin et al. 2018), with a loss that adapts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Floats
from lagsep.solvers.ascent import Expansion, Memory
from lagsep.solvers.result import Stopping
from lagsep.solvers.time_frequency.likelihood import Likelihood, Point

#: No step turns a source by more than this angle.
_LARGEST_TURN = 0.5
_HALVINGS = 8
#: The loss adapts again once the sources have turned this far, as a root mean square.
_STALE = 0.3
#: Each time, that distance grows by this factor, so that the loss settles in the end.
_SETTLING = 1.15
#: The error of each source's loss in single precision.
_ROUNDING = 2e-7


class Descent(NamedTuple):
    """Where a descent ended.

    Attributes
    ----------
    rows : ndarray of shape (k, k)
    point : Point
        The last evaluation, which is one short step from `rows`.
    n_iter : int
    shortfall : float
        The size of the next step if the iterations ran out, and otherwise 0.
    """

    rows: Floats
    point: Point
    n_iter: int
    shortfall: float = 0.0


def descend(likelihood: Likelihood, point: Point, stopping: Stopping, precision: float) -> Descent:
    """Go down from a point, until a step is within a share `precision` of the sampling error.

    The likelihood must be adapted to the point.
    """
    size = len(point.rows)
    memory = Memory()
    turned = np.zeros((size, size))
    stale = _STALE
    gradient = likelihood.gradient(point)
    for n_iter in range(1, stopping.max_iter + 1):
        expansion = Expansion(0.0, -gradient.ravel(), pairwise_inverse(likelihood, gradient), 0.0)
        step = bounded(memory.step_from(expansion).reshape(size, size), gradient)
        largest = float(np.abs(step).max())

        # An error of one standard deviation in every entry would make this size * (size - 1).
        chi_square = -likelihood.samples * np.vdot(gradient, step)
        is_close = chi_square <= precision**2 * size * (size - 1) or largest <= stopping.tol
        # A single pair may have turned far, and then the Hessian is wrong about just that pair.
        if is_close and np.abs(turned + step).max() <= stale / 2:
            return Descent(moved(point.rows, step), point, n_iter)

        is_stale = is_close or bool(np.linalg.norm(turned + step) > stale * np.sqrt(size))
        for _ in range(_HALVINGS):
            trial = likelihood.evaluate(moved(point.rows, step), thorough=is_stale)
            if _is_lower(likelihood, point, trial, step):
                break
            step = step / 2
            is_stale = True  # The curvature was wrong. Left so, spiky sources take twice the steps.
        else:
            if not memory.count:  # Not even the gradient leads down, so it is all rounding.
                return Descent(point.rows, point, n_iter)
            memory = Memory()
            continue

        point = trial
        turned += step
        if is_stale:
            likelihood.adapt(point, try_all=is_close)
            memory = Memory()
            turned[:] = 0.0
            stale *= _SETTLING
        else:
            memory.remember(step.ravel(), (likelihood.gradient(point) - gradient).ravel())
        gradient = likelihood.gradient(point)
    return Descent(point.rows, point, stopping.max_iter, largest)


def bounded(step: Floats, gradient: Floats) -> Floats:
    """Shorten the moves of the sources that would turn too far, and leave the others' alone."""
    squares = step**2
    turns = np.sqrt(np.maximum(squares.sum(axis=0), squares.sum(axis=1)))
    factors = _LARGEST_TURN / np.maximum(turns, _LARGEST_TURN)
    shortened = step * np.minimum(factors, factors[:, None])
    if np.vdot(shortened, gradient) < 0:
        return shortened
    return step * factors.min()


def _is_lower(likelihood: Likelihood, point: Point, trial: Point, step: Floats) -> bool:
    change = likelihood.loss(trial) - likelihood.loss(point)
    if abs(change) > _ROUNDING * len(step):
        return change < 0
    # Where rounding hides the change, the trapezoid rule on the two gradients still shows it.
    return bool(np.vdot(step, likelihood.gradient(point) + likelihood.gradient(trial)) < 0)


def moved(rows: Floats, step: Floats) -> Floats:
    """Apply exp(step) to second order, by the Cayley transform. `step` may be a stack."""
    twice = 2 * np.eye(len(rows))
    return 4 * np.linalg.solve(twice - step, rows) - rows


def pairwise_inverse(likelihood: Likelihood, gradient: Floats) -> Callable[[Floats], Floats]:
    """Return a function that solves [[h_ij, 1], [1, h_ji]] @ steps = values for each pair.

    That matrix is singular for two sources that are alike, and indefinite near a saddle. Its least
    eigenvalue is raised to the gradient along that direction, which bounds the step there.
    """
    smallest = 1 / likelihood.samples
    positive = np.maximum(likelihood.hessian, smallest)
    balanced = gradient / np.sqrt(positive)
    geometric = np.sqrt(positive * positive.T)
    least = np.abs(balanced - balanced.T) + smallest
    curvatures = positive * np.maximum(geometric, 1 + least) / geometric
    determinants = curvatures * curvatures.T - 1

    def solve(values: Floats) -> Floats:
        square = values.reshape(-1, *gradient.shape)
        steps = curvatures.T * square
        steps -= square.mT
        steps /= determinants
        return steps.reshape(values.shape)

    return solve
