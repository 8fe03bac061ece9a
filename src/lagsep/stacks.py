"""Products of a matrix B with a stack of symmetric matrices C, of shape (K, p, p)."""

import numpy as np

from lagsep.arrays import Array, namespace, on_device_of
from lagsep.parallel import in_tiles, worth_threads


def transform_stack(matrix: Array, stack: Array) -> Array:
    """Return B C B' for each C, where the stack lives."""
    rows = on_device_of(matrix, stack) if isinstance(matrix, np.ndarray) else matrix
    count, size, _ = stack.shape
    if not worth_threads(count * size**2, stack):
        return rows @ stack @ rows.T
    result = np.empty((count, len(rows), len(rows)), np.result_type(rows, stack))

    def transform(some: slice) -> None:
        np.matmul(rows @ stack[some], rows.T, result[some])

    in_tiles(transform, count, size**2, stack)
    return result


def diagonals(stack: Array, rows: Array) -> Array:
    """Return the diagonals of B C B', of shape (rows, K)."""

    def diagonals_of(some: slice) -> Array:
        return (images(stack[some, ...], rows) @ rows[:, :, None])[:, :, 0]

    parts = in_tiles(diagonals_of, stack.shape[0], stack.shape[1] ** 2, stack)
    return namespace(stack).concat(parts, axis=1)


def images(stack: Array, rows: Array) -> Array:
    """Return C b for every row b and matrix C, of shape (rows, K, p), in one product."""
    xp = namespace(stack)
    count, size, _ = stack.shape
    return xp.reshape(rows @ xp.reshape(stack, (-1, size)).T, (-1, count, size))
