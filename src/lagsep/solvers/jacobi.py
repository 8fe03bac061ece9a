"""Jacobi rotations for the symmetric criterion (Cardoso and Souloumiac 1996), many at a time."""

import numpy as np

from lagsep.arrays import Array, Floats, on_device_of, to_numpy
from lagsep.solvers.iteration import distance_left, leading_eigenvectors
from lagsep.solvers.result import Diagonalization, Stopping

_ROUNDING = 8 * float(np.finfo(np.float64).eps)


def solve(stack: Array, start: Array | None, stopping: Stopping) -> Diagonalization:
    """Turn every pair of rows to its best angle, sweep after sweep."""
    matrices = to_numpy(stack).astype(np.float64, copy=False)
    size = matrices.shape[1]
    rotation = leading_eigenvectors(matrices) if start is None else to_numpy(start)
    # Each row b travels with its images C b, so that a turn need not touch the stack's columns.
    rows = np.concatenate([rotation[:, None], (rotation @ matrices).swapaxes(0, 1)], axis=1)
    rows = np.ascontiguousarray(rows)
    noise = _ROUNDING * float(np.linalg.norm(matrices))
    angles: list[float] = []
    left = np.inf
    while left > stopping.tol and len(angles) < stopping.max_iter:
        rows, largest = _sweep(rows, noise)
        angles.append(largest)
        left = distance_left(angles)
    rotation = rows[:: -1 if len(angles) % 2 else 1, 0].reshape(size, size).copy()
    return stopping.result(on_device_of(rotation, stack), len(angles), left)


def _sweep(rows: Floats, noise: float) -> tuple[Floats, float]:
    """Turn each pair once. Return the rows, now in reverse order, and the largest angle.

    Neighbours turn and swap places, starting from the first and the second row by turns. After p
    such steps every two rows have met, and the pairs of one step are always adjacent in memory.
    """
    size = len(rows)
    spare = np.empty_like(rows)
    angles = np.zeros((size, size // 2))
    turns = np.empty((size // 2, 2, 2))
    for step in range(size):
        first = step % 2
        if not (count := (size - first) // 2):
            continue
        last = first + 2 * count
        pairs = rows[first:last].reshape(count, 2, -1, size)
        turn = turns[:count]
        angles[step, :count] = angle = _best_angles(pairs, noise)
        turn[:, 0, 1] = turn[:, 1, 0] = np.cos(angle)
        turn[:, 1, 1] = np.sin(angle)
        turn[:, 0, 0] = -turn[:, 1, 1]
        np.matmul(turn, pairs.reshape(count, 2, -1), out=spare[first:last].reshape(count, 2, -1))
        spare[:first] = rows[:first]
        spare[last:] = rows[last:]
        rows, spare = spare, rows
    return rows, float(np.abs(angles).max(initial=0.0))


def _best_angles(pairs: Floats, noise: float) -> Floats:
    """Return the angles that maximise the squared diagonals of pairs (pairs, 2, 1 + K, p)."""
    blocks = pairs[:, :, 1:] @ np.ascontiguousarray(pairs[:, None, :, 0].mT)
    # Turning by an angle a multiplies each of these points by exp(-2ia). The criterion grows with
    # the squares of their real parts.
    points = blocks[:, 0, :, 0] - blocks[:, 1, :, 1] + 2j * blocks[:, 0, :, 1]
    total = np.vecdot(points.conj(), points)
    rounding = noise * (np.sqrt(np.vecdot(points, points).real) + noise)
    return np.arctan2(total.imag * (np.abs(total.imag) > rounding), total.real + rounding) / 4
