"""SOBIdef's route: one row b at a time, each with the largest sum of (b' C b)^2 that is left."""

from contextlib import suppress

import numpy as np

from lagsep import stacks
from lagsep.arrays import EPSILON, Floats
from lagsep.solvers import fast
from lagsep.solvers.result import ROUGHLY, Diagonalization, Stopping

#: Illner et al. start each row from the best of this many random vectors per dimension left.
_DRAWS = 100
#: The draws are scored in batches of about so many values.
_BLOCK_VALUES = 1 << 18
#: Strengths within this share of the largest are in no particular order.
_TIE = 1e-10
#: Newton's steps are cut to this, in radians, beyond which the sphere is far from its tangent.
_LARGEST_STEP = 0.3


def solve(stack: Floats, stopping: Stopping, rng: np.random.Generator) -> Diagonalization:
    """Extract the rows of a rotation, strongest first."""
    size = stack.shape[1]
    draws = rng.standard_normal((_DRAWS * size, size))
    solution = _extract(stack, _own_axes(stack), stopping, draws)
    # A row that is stronger than an earlier one shows that the earlier start missed the maximum.
    for _ in range(size):
        strengths = _strengths(stack, solution.matrix)
        if not solution.converged or np.all(np.diff(strengths) <= _TIE * strengths[0]):
            break
        solution = refine(stack, solution.matrix[np.argsort(-strengths)], stopping)
    return solution


def refine(stack: Floats, start: Floats, stopping: Stopping) -> Diagonalization:
    """Move the rows of a rotation to their nearest maxima, in the order that they have."""
    return _extract(stack, start, stopping, None)


def _own_axes(stack: Floats) -> Floats:
    """Return axes that turn with the stack, in order and sign too.

    Random vectors drawn along these make the estimate affine equivariant for any one seed.
    """
    axes = fast.solve(stack, None, ROUGHLY).matrix
    axes = axes[np.argsort(-_strengths(stack, axes))]
    return axes * np.where(axes @ (stack[0] @ axes[0]) < 0, -1.0, 1.0)[:, None]


def _extract(
    stack: Floats, axes: Floats, stopping: Stopping, draws: Floats | None
) -> Diagonalization:
    """Take rows out of the space of `axes`. The iterations reported are the slowest row's."""
    rows = np.empty_like(axes)
    n_iter = 1
    step = 0.0
    rest = _along(axes, stack)
    scale = float(np.linalg.norm(stack))
    for size in range(len(axes), 1, -1):
        start = np.eye(1, size)[0] if draws is None else _best(rest, draws[: _DRAWS * size, :size])
        solution = _climb(rest, start, stopping, scale)
        n_iter = max(n_iter, solution.n_iter)
        step = max(step, solution.step)
        rows[-size] = solution.matrix @ axes
        others = _complement(solution.matrix, int(np.argmax(np.abs(start))))
        axes = others @ axes
        rest = _along(others, rest)
    rows[-1] = axes[0]
    return stopping.result(rows, n_iter, step)


def _best(stack: Floats, draws: Floats) -> Floats:
    """Return the strongest direction among random ones and the axes.

    In many dimensions no random vector comes close to a source, so the axes compete too.
    """
    size = stack.shape[1]
    own = stack.diagonal(0, 1, 2)
    on_axes = np.vecdot(own.T, own.T)
    best = np.eye(1, size, int(on_axes.argmax()))[0]
    strongest = on_axes.max()
    # (b' C b)^2 is at most |C b|^2, which rules most draws out at the price of one matrix.
    flat = stack.reshape(-1, size)
    lengths = np.vecdot(draws, draws)
    hopeful = np.vecdot(draws @ (flat.T @ flat), draws) > strongest * lengths
    draws = draws[hopeful] / np.sqrt(lengths[hopeful, None])
    rows = max(_BLOCK_VALUES // len(flat), 64)
    for first in range(0, len(draws), rows):
        strengths = _strengths(stack, draws[first : first + rows])
        if strengths.max() > strongest:
            best = draws[first + strengths.argmax()]
            strongest = strengths.max()
    return best


def _climb(stack: Floats, row: Floats, stopping: Stopping, scale: float) -> Diagonalization:
    """Solve the paper's estimating equation for one row, by Newton's method on the sphere.

    Where that would not climb, go to the top eigenvector of M, the sum of (b' C b) C. That always
    does, and the paper's step b <- M b is one power iteration towards it.
    """
    count, size, _ = stack.shape
    flat = stack.reshape(-1, size)
    identity = np.eye(size)
    images = (flat @ row).reshape(count, size)
    values = images @ row
    for n_iter in range(1, stopping.max_iter + 1):
        strength = values @ values
        rounding = 8 * EPSILON * scale * (strength**0.5 + EPSILON * scale)
        across = images - values[:, None] * row
        gradient = values @ across
        weighted = (values @ stack.reshape(count, -1)).reshape(size, size)
        # The last term takes the radial direction out of the curvature.
        curvature = strength * identity - weighted - 2 * across.T @ across
        radial = row[:, None] * (gradient + strength / 2 * row)
        curvature += radial + radial.T
        moved = None
        with suppress(np.linalg.LinAlgError):
            np.linalg.cholesky(curvature)
            step = np.linalg.solve(curvature, gradient)
            if (left := float(np.abs(step).max())) <= stopping.tol:
                return stopping.result(_unit(row + step), n_iter, left)
            moved = _unit(row + step * min(1.0, _LARGEST_STEP / left))
            images = (flat @ moved).reshape(count, size)
            values = images @ moved
        if moved is None or values @ values < strength - rounding:
            moved = np.linalg.eigh(weighted)[1][:, -1]
            images = (flat @ moved).reshape(count, size)
            values = images @ moved
            left = float(np.abs(moved - (moved @ row) * row).max())
        if np.abs(gradient).max() <= rounding and values @ values <= strength + rounding:
            return stopping.result(row, n_iter, 0.0)
        row = moved
    return stopping.result(row, stopping.max_iter, max(left, 2 * stopping.tol))


def _complement(row: Floats, axis: int) -> Floats:
    """Return orthonormal rows across `row`, as near as can be to all the axes but one."""
    mirror = row.copy()
    mirror[axis] += np.copysign(1.0, row[axis])
    reflection = np.eye(len(row)) - mirror[:, None] * (mirror / abs(mirror[axis]))
    return reflection[np.arange(len(row)) != axis]


def _along(axes: Floats, stack: Floats) -> Floats:
    return axes @ (stack.reshape(-1, stack.shape[2]) @ axes.T).reshape(len(stack), -1, len(axes))


def _strengths(stack: Floats, rows: Floats) -> Floats:
    values = stacks.diagonals(stack, rows)
    return np.vecdot(values, values)


def _unit(row: Floats) -> Floats:
    return row / (row @ row) ** 0.5
