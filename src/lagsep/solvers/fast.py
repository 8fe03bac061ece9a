"""The fast solver of the symmetric criterion: the sum of the squared diagonals of B C B'."""

import math
from functools import partial

import numpy as np

from lagsep.arrays import Array, namespace, to_numpy
from lagsep.parallel import in_tiles
from lagsep.solvers import jacobi
from lagsep.solvers.ascent import Memory, Slope, ascend
from lagsep.solvers.iteration import leading_eigenvectors
from lagsep.solvers.landscape import Landscape
from lagsep.solvers.result import Diagonalization, Stopping
from lagsep.stacks import diagonals, images

#: Above this many multiplications per evaluation, float32 for the early steps pays.
_WORTH_FLOAT32 = 1 << 20
#: The search for a higher maximum: its most restarts, their multiplications per evaluation in
#: all, how far each climbs, and the Jacobi sweeps that give one more start.
_RESTARTS, _SEARCH_BUDGET = 4, 1 << 21
_SEARCHING, _SWEEPS = Stopping(tol=3e-4, max_iter=300), Stopping(tol=0.05, max_iter=30)


def solve(stack: Array, start: Array | None, stopping: Stopping) -> Diagonalization:
    """Find the rotation by L-BFGS, from `start` or from the stack's leading eigenvectors.

    From a given start it goes to the nearest maximum. Otherwise it also leaves saddles, and looks
    for a higher maximum where there may be several.
    """
    xp = namespace(stack)
    count, size, _ = stack.shape
    rotation = leading_eigenvectors(stack) if start is None else start
    precisions = [stack]
    if count * size**3 > _WORTH_FLOAT32 and stack.dtype == xp.float64:
        precisions.insert(0, xp.astype(stack, xp.float32))
    memory, n_iter, search = Memory(), 0, stopping.tol < _SEARCHING.tol
    while True:
        left = Stopping(stopping.tol, stopping.max_iter - n_iter)
        found = ascend(partial(slope, precisions[0]), rotation, left, memory)
        rotation, n_iter = found.matrix, n_iter + found.n_iter
        if n_iter >= stopping.max_iter:
            break
        if len(precisions) > 1:
            del precisions[0]
            continue
        if start is not None:
            break
        landscape = Landscape(stack, rotation)
        if (turned := landscape.off_saddle()) is None and search:
            turned, search = _higher_peak(stack, landscape), False
        if turned is None:
            break
        rotation, memory = turned, Memory()
    return stopping.result(rotation, n_iter, found.step)


def _higher_peak(stack: Array, landscape: Landscape) -> Array | None:
    """Where the criterion is rugged, climb from other starts, as many as a fixed budget buys."""
    if not len(rows := landscape.rugged_rows()):
        return None
    count, size, _ = stack.shape
    if not (tries := min(_SEARCH_BUDGET // (count * len(rows) ** 3), _RESTARTS)):
        return None
    rotated = to_numpy(landscape.rotated)
    part = np.ascontiguousarray(rotated[:, rows[:, None], rows])
    # Eigenvectors of fixed combinations turn with the stack, which keeps the fit equivariant.
    weights = np.random.default_rng(0).standard_normal((tries, count))
    starts = np.linalg.eigh(np.tensordot(weights, part, 1))[1].mT
    turns = [solve(part, start, _SEARCHING).matrix for start in starts]
    rivals = [landscape.turned(rows, max(turns, key=partial(_criterion, part)))]
    if count * size**3 <= _SEARCH_BUDGET:
        rivals.append(jacobi.solve(stack, None, _SWEEPS).matrix)
    best = max(
        (solve(stack, rival, _SEARCHING).matrix for rival in rivals), key=partial(_criterion, stack)
    )
    return best if _criterion(stack, best) > landscape.value * (1 + 1e-7) else None


def _criterion(stack: Array, rotation: Array) -> float:
    return float(namespace(stack).sum(diagonals(stack, rotation) ** 2))


def slope(stack: Array, rotation: Array) -> Slope:
    """Evaluate half the criterion, with one large matrix product in the stack's precision."""
    xp = namespace(stack)
    rows = rotation if stack.dtype == rotation.dtype else xp.astype(rotation, stack.dtype)

    def sums_over(some: slice) -> tuple[Array, Array]:
        mapped = images(stack[some, ...], rows)
        diagonals = mapped @ rows[:, :, None]
        return (diagonals.mT @ mapped)[:, 0, :], diagonals[:, :, 0]

    count, size, _ = stack.shape
    (pull, diagonals), *others = in_tiles(sums_over, count, size**2, stack)
    if others:
        pull = sum((other[0] for other in others), start=pull)
        diagonals = xp.concat([diagonals, *(other[1] for other in others)], axis=1)
    # pull[i, j] is the sum over the stack of D[i, i] D[i, j], where D = B C B'.
    pull = pull @ rows.T
    if rows is not rotation:
        pull, diagonals = xp.astype(pull, rotation.dtype), xp.astype(diagonals, rotation.dtype)
    gradient = xp.reshape(pull - pull.T, (-1,))

    inner = xp.reshape(diagonals @ diagonals.T, (-1,))
    power = inner[:: size + 1]
    paired = xp.reshape(power[:, None] + power, (-1,))
    value, epsilon = float(xp.sum(power)), 2.0 ** (-52 if stack.dtype == xp.float64 else -23)
    noise = xp.sqrt(paired + 1e-200) * (epsilon * math.sqrt(value + 1e-200))
    # The curvature for one pair is the sum of (D[i, i] - D[j, j])^2. Adding the gradient keeps
    # a step near the pair's best angle where that is flat, and the noise stops aimless ones.
    curvature = abs(paired - 2 * inner) + abs(gradient) + 4 * noise
    return Slope(value / 2, gradient, lambda g: g / curvature, 8 * epsilon * value, noise)
