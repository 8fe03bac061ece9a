"""The fast solver of the symmetric criterion: the sum of the squared diagonals of B C B'."""

import math
from functools import partial

from lagsep.arrays import Array, namespace
from lagsep.parallel import in_tiles
from lagsep.solvers.ascent import Expansion, Memory, ascend
from lagsep.solvers.iteration import leading_eigenvectors
from lagsep.solvers.peaks import SEARCHING, PairTurns, higher_peak
from lagsep.solvers.result import Diagonalization, Stopping
from lagsep.stacks import images

#: Above this many multiplications per evaluation, float32 for the early steps pays.
_WORTH_FLOAT32 = 1 << 20
#: Keeps the product of two roots above zero for a stack that vanishes.
_UNDERFLOW = 1e-200


def solve(stack: Array, start: Array | None, stopping: Stopping) -> Diagonalization:
    """Find the rotation by L-BFGS, from `start` or from the stack's leading eigenvectors.

    From a given start it goes to the nearest maximum. Otherwise it also leaves saddles, and looks
    for a higher maximum where there may be several.
    """
    rotation = leading_eigenvectors(stack) if start is None else start
    precisions = _precisions(stack)
    memory = Memory()
    n_iter = 0
    may_search = stopping.tol < SEARCHING.tol
    while True:
        left = Stopping(stopping.tol, stopping.max_iter - n_iter)
        solution = ascend(partial(expansion, precisions[0]), rotation, left, memory)
        rotation = solution.matrix
        n_iter += solution.n_iter
        if n_iter >= stopping.max_iter:
            break
        if len(precisions) > 1:
            del precisions[0]
            continue
        if start is not None:
            break
        turns = PairTurns(stack, rotation)
        better = turns.off_saddle()
        if better is None and may_search:
            better = higher_peak(stack, turns, solve)
            may_search = False
        if better is None:
            break
        rotation = better
        memory = Memory()
    return stopping.result(rotation, n_iter, solution.step)


def _precisions(stack: Array) -> list[Array]:
    """Return the stack in each precision that the solver goes through."""
    xp = namespace(stack)
    count, size, _ = stack.shape
    if count * size**3 > _WORTH_FLOAT32 and stack.dtype == xp.float64:
        return [xp.astype(stack, xp.float32), stack]
    return [stack]


def expansion(stack: Array, rotation: Array) -> Expansion:
    """Evaluate half the criterion, with one large matrix product in the stack's precision."""
    xp = namespace(stack)
    rows = rotation if stack.dtype == rotation.dtype else xp.astype(rotation, stack.dtype)

    def sums_over(some: slice) -> tuple[Array, Array]:
        mapped = images(stack[some, ...], rows)
        diagonals = mapped @ rows[:, :, None]
        return (diagonals.mT @ mapped)[:, 0, :], diagonals[:, :, 0]

    count, size, _ = stack.shape
    (products, diagonals), *others = in_tiles(sums_over, count, size**2, stack)
    if others:
        products = sum((other[0] for other in others), start=products)
        diagonals = xp.concat([diagonals, *(other[1] for other in others)], axis=1)
    # products[i, j] is the sum over the stack of D[i, i] D[i, j], where D = B C B'.
    products = products @ rows.T
    if rows is not rotation:
        products = xp.astype(products, rotation.dtype)
        diagonals = xp.astype(diagonals, rotation.dtype)
    gradient = xp.reshape(products - products.T, (-1,))

    inner = xp.reshape(diagonals @ diagonals.T, (-1,))
    power = inner[:: size + 1]
    paired = xp.reshape(power[:, None] + power, (-1,))
    value = float(xp.sum(power))
    epsilon = float(xp.finfo(stack.dtype).eps)
    noise = xp.sqrt(paired + _UNDERFLOW) * (epsilon * math.sqrt(value + _UNDERFLOW))
    # The curvature for one pair is the sum of (D[i, i] - D[j, j])^2. Adding the gradient keeps
    # a step near the pair's best angle where that is flat, and the noise stops aimless ones.
    curvature = abs(paired - 2 * inner) + abs(gradient) + 4 * noise
    return Expansion(value / 2, gradient, lambda g: g / curvature, 8 * epsilon * value, noise)
