"""Preconditioned L-BFGS over matrices that move by multiplication, B <- exp(E) B.

A gradient that is skew-symmetric gives skew-symmetric steps E, so a rotation stays a rotation.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from lagsep.arrays import Array, namespace
from lagsep.diagonalize.result import Diagonalization, Stopping

_MEMORY = 8
_LARGEST_STEP = 0.7
_HALVINGS = 12


class Slope(NamedTuple):
    """A criterion near one matrix: its value after a step E is about value + sum(gradient * E).

    `precondition` applies a positive-definite guess at the inverse curvature to a flat gradient.
    `rounding` is the error in `value`. Entries of the flat `gradient` that are no larger than
    `noise` are rounding too.
    """

    value: float
    gradient: Array
    precondition: Callable[[Array], Array]
    rounding: float
    noise: Array | float = 0.0


def ascend(
    slope_at: Callable[[Array], Slope],
    start: Array,
    stopping: Stopping,
    memory: deque[tuple[Array, Array, Array]] | None = None,
) -> Diagonalization:
    """Maximise a criterion from `start`. Calls that share a `memory` share its curvature."""
    xp = namespace(start)
    identity = xp.eye(start.shape[0], dtype=start.dtype, device=start.device)
    memory = new_memory() if memory is None else memory

    def moved(step: Array) -> Array:
        # The Cayley transform: exp(E) to second order, and exactly orthogonal for a skew E.
        half = xp.reshape(step, start.shape) / 2
        return 2 * xp.linalg.solve(identity - half, matrix) - matrix

    matrix, here = start, slope_at(start)
    for n_iter in range(1, stopping.max_iter + 1):
        step = _quasi_newton(here, memory)
        size = float(xp.max(xp.abs(step)))
        if size <= stopping.tol:
            return stopping.result(moved(step), n_iter, size)
        if xp.all(xp.abs(here.gradient) <= here.noise):
            return stopping.result(matrix, n_iter, 0.0)
        if size > _LARGEST_STEP:
            step = step * (_LARGEST_STEP / size)
        for _ in range(_HALVINGS):
            trial = moved(step)
            there = slope_at(trial)
            if _is_higher(here, there, step):
                break
            step = step / 2
        else:
            if not memory:
                break
            memory.clear()
            continue
        change = here.gradient - there.gradient
        if (curvature := xp.vecdot(step, change)) > 0:
            memory.append((step, change, curvature))
        matrix, here = trial, there
    return stopping.result(matrix, n_iter, size)


def new_memory() -> deque[tuple[Array, Array, Array]]:
    """Return an empty record of recent steps and the changes of gradient that they caused."""
    return deque(maxlen=_MEMORY)


def _quasi_newton(here: Slope, memory: deque[tuple[Array, Array, Array]]) -> Array:
    """The two-loop recursion (Nocedal and Wright, algorithm 7.4)."""
    dot = namespace(here.gradient).vecdot
    direction, weights = here.gradient, []
    for step, change, curvature in reversed(memory):
        weights.append(dot(step, direction) / curvature)
        direction = direction - weights[-1] * change
    direction = here.precondition(direction)
    for step, change, curvature in memory:
        direction = direction + (weights.pop() - dot(change, direction) / curvature) * step
    return direction


def _is_higher(here: Slope, there: Slope, step: Array) -> bool:
    gain = there.value - here.value
    if abs(gain) > here.rounding:
        return gain > 0
    # Where rounding hides the gain, the trapezoid rule on the two gradients still shows it.
    return bool(namespace(step).vecdot(step, here.gradient + there.gradient) > 0)
