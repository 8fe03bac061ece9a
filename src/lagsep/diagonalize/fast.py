"""The fast solver of the symmetric criterion: the sum of the squared diagonals of B C B'."""

import math
from functools import partial

from lagsep.arrays import Array, namespace
from lagsep.diagonalize.ascent import Slope, ascend, new_memory
from lagsep.diagonalize.result import Diagonalization, Stopping
from lagsep.diagonalize.stacks import leading_eigenvectors

#: Above this many multiplications per evaluation, float32 for the early steps pays.
_WORTH_FLOAT32 = 1 << 20


def solve(stack: Array, start: Array | None, stopping: Stopping) -> Diagonalization:
    """Find the rotation by L-BFGS, from `start` or from the stack's leading eigenvectors."""
    xp = namespace(stack)
    count, size, _ = stack.shape
    rotation = leading_eigenvectors(stack) if start is None else start
    precisions = [stack]
    if count * size**3 > _WORTH_FLOAT32 and stack.dtype == xp.float64:
        precisions.insert(0, xp.astype(stack, xp.float32))
    memory, n_iter = new_memory(), 0
    while True:
        left = Stopping(stopping.tol, stopping.max_iter - n_iter)
        found = ascend(partial(slope, precisions[0]), rotation, left, memory)
        rotation, n_iter = found.matrix, n_iter + found.n_iter
        if n_iter >= stopping.max_iter:
            break
        if len(precisions) > 1:
            del precisions[0]
        elif start is not None or (turned := leave_saddle(stack, rotation)) is None:
            break
        else:
            rotation = turned
    return stopping.result(rotation, n_iter, found.step)


def diagonals(stack: Array, rows: Array) -> Array:
    """Return the diagonals of B C B' for a stack (K, p, p), of shape (rows, K)."""
    return (images(stack, rows) @ rows[:, :, None])[:, :, 0]


def images(stack: Array, rows: Array) -> Array:
    """Return C b for every row b and matrix C, of shape (rows, K, p), in one product."""
    xp = namespace(stack)
    count, size, _ = stack.shape
    return xp.reshape(rows @ xp.reshape(stack, (-1, size)).T, (-1, count, size))


def slope(stack: Array, rotation: Array) -> Slope:
    """Evaluate half the criterion, with one large matrix product in the stack's precision."""
    xp = namespace(stack)
    rows = rotation if stack.dtype == rotation.dtype else xp.astype(rotation, stack.dtype)
    mapped = images(stack, rows)
    diagonals = mapped @ rows[:, :, None]
    # pull[i, j] is the sum over the stack of D[i, i] D[i, j], where D = B C B'.
    pull, diagonals = (diagonals.mT @ mapped)[:, 0, :] @ rows.T, diagonals[:, :, 0]
    if rows is not rotation:
        pull, diagonals = xp.astype(pull, rotation.dtype), xp.astype(diagonals, rotation.dtype)
    gradient = xp.reshape(pull - pull.T, (-1,))

    inner = diagonals @ diagonals.T
    power = xp.linalg.diagonal(inner)
    paired = power[:, None] + power
    value, epsilon = float(xp.sum(power)), float(xp.finfo(stack.dtype).eps)
    noise = xp.reshape(xp.sqrt(paired), (-1,)) * (epsilon * math.sqrt(value)) + 1e-300
    # The curvature for one pair is the sum of (D[i, i] - D[j, j])^2. Adding the gradient keeps
    # a step near the pair's best angle where that is flat, and the noise stops aimless ones.
    curvature = xp.abs(xp.reshape(paired - 2 * inner, (-1,))) + 2 * xp.abs(gradient) + 4 * noise
    return Slope(value / 2, gradient, lambda g: g / curvature, 8 * epsilon * value, noise)


def leave_saddle(stack: Array, rotation: Array) -> Array | None:
    """Turn a pair that sits at its worst angle, where the gradient is zero too, by 45 degrees."""
    xp = namespace(stack)
    size = stack.shape[1]
    rotated = rotation @ stack @ rotation.T
    diagonals = xp.linalg.diagonal(rotated)
    inner = diagonals.T @ diagonals
    power = xp.linalg.diagonal(inner)
    gain = 4 * xp.sum(rotated * rotated, axis=0) - (power[:, None] + power - 2 * inner)
    gain = gain * (1 - xp.eye(size, dtype=stack.dtype, device=stack.device))
    i, j = divmod(int(xp.argmax(xp.reshape(gain, (-1,)))), size)
    if gain[i, j] <= 1e-12 * xp.sum(power):
        return None
    turned = xp.asarray(rotation, copy=True)
    turned[i, :] = (rotation[i, :] + rotation[j, :]) / math.sqrt(2)
    turned[j, :] = (rotation[i, :] - rotation[j, :]) / math.sqrt(2)
    return turned
