"""Preconditioned L-BFGS over matrices that move by multiplication, B <- exp(E) B.

A gradient that is skew-symmetric gives skew-symmetric steps E, so a rotation stays a rotation.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from lagsep.arrays import TINY, Array, namespace
from lagsep.solvers.result import Diagonalization, Stopping

#: How many steps L-BFGS remembers.
_MEMORY = 10
#: No pair of rows need turn by more than 45 degrees, which is a little over this.
_LARGEST_STEP = 0.7
#: The line search halves a step so many times before it gives up on its direction.
_HALVINGS = 12
#: The next step is taken to shrink so many times less than the last did, and at most to this share.
_CAUTION = 5
_FASTEST_RATE = 0.01
#: Below this, two terms of the series of exp(E) are orthogonal to rounding.
_SMALL_STEP = 3e-5


class Expansion(NamedTuple):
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


class Memory:
    """Recent steps and the changes of gradient that they caused, in a ring.

    This is the compact form of L-BFGS (Byrd, Nocedal and Schnabel 1994), which takes a few matrix
    products where the two-loop recursion takes dozens of calls. `inverse` inverts the matrix of
    step @ change over the pairs in which the step is not the later one.
    """

    def __init__(self) -> None:
        self.count = 0

    def remember(self, step: Array, change: Array) -> None:
        """Record a step, unless the criterion curved the wrong way along it."""
        if not (curvature := float(step @ change)) > 0:
            return
        if not self.count:
            zeros = partial(namespace(step).zeros, dtype=step.dtype, device=step.device)
            self.steps = zeros((_MEMORY, *step.shape))
            self.changes = zeros((_MEMORY, *step.shape))
            self.inverse = zeros((_MEMORY, _MEMORY))
            self.curvatures = zeros(_MEMORY)
        slot = self.count % _MEMORY
        self.steps[slot, :] = step
        self.changes[slot, :] = change
        self.curvatures[slot] = curvature
        self.inverse[slot, :] = 0.0
        self.inverse[:, slot] = self.inverse @ (self.steps @ change) / -curvature
        self.inverse[slot, slot] = 1 / curvature
        self.count += 1

    def step_from(self, here: Expansion) -> Array:
        """Return the quasi-Newton step, flat."""
        if not self.count:
            return here.precondition(here.gradient)
        weights = self.inverse @ (self.steps @ here.gradient)
        step = here.precondition(here.gradient - weights @ self.changes)
        return step + (self.curvatures * weights - self.changes @ step) @ self.inverse @ self.steps


def ascend(
    expansion_at: Callable[[Array], Expansion],
    start: Array,
    stopping: Stopping,
    memory: Memory | None = None,
) -> Diagonalization:
    """Maximise a criterion from `start`. Calls that share a `memory` share its curvature."""
    xp = namespace(start)
    twice = 2 * xp.eye(start.shape[0], dtype=start.dtype, device=start.device)
    memory = memory or Memory()

    def moved(step: Array) -> Array:
        # The Cayley transform: exp(E) to second order, and exactly orthogonal for a skew E.
        turn = xp.reshape(step, start.shape)
        if size < _SMALL_STEP:
            return matrix + turn @ (matrix + turn @ matrix / 2)
        return 4 * xp.linalg.solve(twice - turn, matrix) - matrix

    matrix = start
    here = expansion_at(start)
    size = TINY
    for n_iter in range(1, stopping.max_iter + 1):
        step = memory.step_from(here)
        previous = size
        size = float(xp.max(abs(step)))
        # When steps shrink quickly, the one after this is known to be small without evaluating.
        following = size
        if memory.count:
            following *= min(max(_CAUTION * size / previous, _FASTEST_RATE), 1.0)
        if following <= stopping.tol:
            return stopping.result(moved(step), n_iter, following)
        if xp.all(abs(here.gradient) <= here.noise):
            return stopping.result(matrix, n_iter, 0.0)
        if size > _LARGEST_STEP:
            step = step * (_LARGEST_STEP / size)
        for _ in range(_HALVINGS):
            trial = moved(step)
            there = expansion_at(trial)
            if _is_higher(here, there, step):
                break
            step = step / 2
        else:
            if not memory.count:
                break
            memory.count = 0
            continue
        memory.remember(step, here.gradient - there.gradient)
        matrix = trial
        here = there
    return stopping.result(matrix, n_iter, size)


def _is_higher(here: Expansion, there: Expansion, step: Array) -> bool:
    gain = there.value - here.value
    if abs(gain) > here.rounding:
        return gain > 0
    # Where rounding hides the gain, the trapezoid rule on the two gradients still shows it.
    return bool(step @ (here.gradient + there.gradient) > 0)
