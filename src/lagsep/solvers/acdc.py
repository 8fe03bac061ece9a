"""ACDC (Yeredor 2002): the least-squares fit of C = A L A' to a stack, with each L diagonal.

A need not be orthogonal. Its columns are held as rows here, and B is its inverse.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from lagsep import stacks
from lagsep.arrays import EPSILON, TINY, Array, Floats, on_device_of, to_numpy
from lagsep.solvers import fast
from lagsep.solvers.ascent import Expansion, Memory, ascend
from lagsep.solvers.result import Diagonalization, Stopping

#: Channels whose scales differ by more than this factor are taken to be in different units.
_OTHER_UNITS = 16.0
#: Balancing halves the logarithm of its error at each step, so this many reach rounding.
_BALANCING_STEPS = 60
#: Quasi-Newton steps between two sweeps, and the move below which a sweep finds nothing new.
_BETWEEN_SWEEPS = 20
_STILL = 0.01
#: An exact fit is sought to this tolerance in so many steps, and may leave this off the diagonal.
_TIGHT = 1e-11
_TIGHT_STEPS = 200
_EXACT = 1e-9
#: Added to eigenvalues and curvatures that may vanish, so that steps stay finite.
_RIDGE = 1e-12
_FLATTEST = 1e-10


def solve(stack: Array, start: Array | None, stopping: Stopping) -> Diagonalization:
    """Fit a stack that need not be whitened, nor hold any definite matrix."""
    matrices = to_numpy(stack).astype(np.float64, copy=False)
    scales = _channel_scales(matrices)
    matrices = matrices / scales / scales[:, None]
    norms = np.linalg.norm(matrices, axis=(1, 2), keepdims=True) + TINY
    if start is None:
        live, null = _spaces(matrices / norms)
        if len(live) and len(null):
            # A column in the null space explains nothing, so it would drift onto another.
            solution = solve(live @ matrices @ live.T, None, stopping)
            rows = np.vstack([solution.matrix @ live, null])
            return replace(solution, matrix=on_device_of(rows / scales, stack))
        solution, exact = _balanced_fit(matrices / norms, stopping)
    else:
        solution = Diagonalization(to_numpy(start) * scales)
        exact = False
    if not exact:
        # A matrix or two that outweigh all the others would leave the fit undetermined.
        heaviest = _OTHER_UNITS**2 * np.sort(norms[norms > TINY])[-3:].min(initial=np.inf)
        solution = refine(matrices / np.maximum(norms / heaviest, 1.0), solution.matrix, stopping)
    return stopping.result(
        on_device_of(solution.matrix / scales, stack), solution.n_iter, solution.step
    )


def refine(stack: Floats, start: Floats, stopping: Stopping) -> Diagonalization:
    """Go from B = `start` to a fixed point of the alternating steps.

    They converge linearly, and very slowly on real data. So between sweeps, quasi-Newton steps
    on the same criterion go the rest of the way.
    """
    columns = _unit(np.linalg.inv(start).T)
    memory = Memory()
    n_iter = 0
    while True:
        allowed = min(_BETWEEN_SWEEPS, stopping.max_iter - n_iter)
        solution = ascend(
            partial(expansion, stack), columns, Stopping(stopping.tol, allowed), memory
        )
        columns = _unit(solution.matrix)
        n_iter = n_iter + solution.n_iter
        if n_iter >= stopping.max_iter:
            break
        # A sweep can also leave a saddle, or carry a column through the span of the others.
        swept = sweep(stack, columns)
        if solution.converged and np.abs(swept - columns).max() < _STILL:
            break
        here = expansion(stack, columns)
        if expansion(stack, swept).value > here.value + here.rounding:
            columns = swept
        elif solution.converged or solution.n_iter < allowed:
            break
    return stopping.result(_unit(np.linalg.inv(columns).T), n_iter, solution.step)


def sweep(stack: Floats, columns: Floats) -> Floats:
    """Fit the diagonals (DC), and then each column with all else fixed (AC)."""
    loadings = _loadings(columns @ columns.T, stacks.diagonals(stack, columns))
    inner = loadings @ loadings.T
    columns = columns.copy()
    targets = np.tensordot(loadings, stack, 1)
    for index, target in enumerate(targets):
        others = inner[index] * (np.arange(len(inner)) != index)
        values, vectors = np.linalg.eigh(target - (columns.T * others) @ columns)
        if values[-1] > 0 and inner[index, index] > 0:
            length = (values[-1] / inner[index, index]) ** 0.5
            columns[index] = vectors[:, -1] * np.copysign(length, vectors[:, -1] @ columns[index])
    return _unit(columns)


def expansion(stack: Floats, columns: Floats) -> Expansion:
    """Evaluate half the sum of squares that the columns explain, with the best diagonals."""
    size = len(columns)
    images = stacks.images(stack, columns)
    diagonals = (images @ columns[:, :, None])[:, :, 0]
    overlaps = columns @ columns.T
    loadings = _loadings(overlaps, diagonals)
    inner = loadings @ loadings.T
    normal = inner * overlaps
    by_column = (loadings[:, None] @ images)[:, 0] - normal @ columns
    value = float(np.vdot(diagonals, loadings)) / 2
    gradient = 2 * by_column @ columns.T

    # Curvature: `normal` couples the columns, and two with like diagonals can turn together.
    power = np.sqrt(inner.diagonal()) + EPSILON * abs(value) ** 0.5 + TINY**0.5
    noise = 8 * EPSILON * power * abs(size * value) ** 0.5
    root = _inverse_root(normal / power / power[:, None]) / power
    left, strengths, right = np.linalg.svd(columns)
    frame = left / (strengths + _RIDGE) @ left.T
    gradient_sizes = np.abs(root @ by_column @ (left @ right).T)
    likeness = inner / power / power[:, None] * (1 - np.eye(size))
    likeness /= 1 + 2 * (gradient_sizes + gradient_sizes.T) / (power + power[:, None]) + _FLATTEST

    def precondition(direction: Floats) -> Floats:
        even = root @ direction.reshape(size, size) @ frame
        return (root.T @ ((even - likeness * even.T) / (2 - 2 * likeness**2)) @ frame).ravel()

    rounding = 16 * EPSILON * float(power.sum()) ** 2
    return Expansion(value, gradient.ravel(), precondition, rounding, np.repeat(noise, size))


def _loadings(overlaps: Floats, diagonals: Floats) -> Array:
    """Return the best diagonals L, of shape (p, K), from A' A and the diagonals of A' C A."""
    return np.linalg.solve(overlaps**2 * (1 + 16 * EPSILON * np.eye(len(overlaps))), diagonals)


def _channel_scales(stack: Floats) -> Floats:
    """Return scales that even out the channels, or ones if they are even enough as they are.

    Least squares would fit the channels with the largest units, and ignore the rest.
    """
    sizes = np.abs(stack).max(axis=0)
    scales = np.ones(stack.shape[1])
    for _ in range(_BALANCING_STEPS):
        norms = np.linalg.norm(sizes / scales / scales[:, None], axis=1)
        scales *= np.sqrt(np.where(norms > 0, norms, 1.0))
    return scales if scales.max() > _OTHER_UNITS * scales.min() else np.ones_like(scales)


def _spaces(stack: Floats) -> list[Floats]:
    """Return orthonormal rows for the space that the stack spans, and for where it vanishes."""
    tall = stack.reshape(-1, stack.shape[1])
    axes = np.linalg.svd(tall, full_matrices=False).Vh
    return np.split(axes, [np.linalg.matrix_rank(tall)])


def _balanced_fit(stack: Floats, stopping: Stopping) -> tuple[Diagonalization, bool]:
    """Fit in coordinates where A is near orthogonal, and say whether nothing is left over.

    An exact fit is the best in any coordinates, and the caller's own may be too ill-conditioned
    to find it in.
    """
    rows = _balancer(stack)
    balanced = rows @ stack @ rows.T
    balanced = (balanced + balanced.mT) / 2
    rounding = 64 * EPSILON * np.vecdot(rows, rows).max()

    def is_exact(matrix: Floats) -> bool:
        rest = matrix @ balanced @ matrix.T * (1 - np.eye(len(matrix)))
        return bool(np.abs(rest).max() <= rounding + _EXACT)

    tight = replace(stopping, tol=min(stopping.tol, _TIGHT))
    solution = fast.solve(balanced, None, tight)
    if not is_exact(solution.matrix):
        polished = refine(
            balanced, solution.matrix, replace(tight, max_iter=min(tight.max_iter, _TIGHT_STEPS))
        )
        if polished.converged or is_exact(polished.matrix):
            solution = polished
    unbalanced = Diagonalization(_unit(solution.matrix @ rows), n_iter=solution.n_iter)
    return unbalanced, is_exact(solution.matrix)


def _balancer(stack: Floats) -> Floats:
    """Find B for which the squares of B C B' add up to the identity: a stand-in for whitening."""
    size = stack.shape[1]
    rows = np.eye(size)
    for _ in range(_BALANCING_STEPS):
        tall = (rows @ stack @ rows.T).reshape(-1, size)
        _, strengths, vectors = np.linalg.svd(np.linalg.qr(tall, "r"))
        # Where the whole stack vanishes there is only rounding, which must not be blown up.
        real = strengths > 16 * EPSILON * np.sum((vectors @ rows) ** 2, axis=1)
        if np.abs(strengths[real] - 1).max(initial=0.0) < _TIGHT:
            break
        rows = vectors / np.sqrt(np.where(real, strengths, 1.0))[:, None] @ rows
    return rows


def _inverse_root(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return vectors / np.sqrt(np.maximum(values, _RIDGE)) @ vectors.T


def _unit(rows: Array) -> Floats:
    return rows / np.sqrt(np.vecdot(rows, rows))[:, None]
