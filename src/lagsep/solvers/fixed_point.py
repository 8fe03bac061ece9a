"""The fixed-point iteration of SOBIsym (Illner et al., section 3)."""

import numpy as np

from lagsep import stacks
from lagsep.arrays import TINY, Array, on_device_of, to_numpy
from lagsep.solvers import fast
from lagsep.solvers.iteration import distance_left, leading_eigenvectors
from lagsep.solvers.peaks import PairTurns
from lagsep.solvers.result import Diagonalization, Stopping

#: A share of the identity, too small to move the fixed point, for rows with no gradient.
_ANCHOR = 1e-9


def solve(stack: Array, start: Array | None, stopping: Stopping) -> Diagonalization:
    """Replace each row b by the sum of (b' C b) C b, and then all by the nearest rotation."""
    matrices = to_numpy(stack).astype(np.float64, copy=False)
    rotation = leading_eigenvectors(matrices) if start is None else to_numpy(start)
    moves: list[float] = []
    left = np.inf
    while left > stopping.tol and len(moves) < stopping.max_iter:
        images = stacks.images(matrices, rotation)
        gradient = ((images @ rotation[:, :, None]).mT @ images)[:, 0] @ rotation.T
        # A row on which the whole stack vanishes has no gradient. This keeps it where it is.
        gradient.flat[:: len(gradient) + 1] += _ANCHOR * gradient.trace() + TINY
        before, _, after = np.linalg.svd(gradient)
        turn = before @ after
        rotation = turn @ rotation
        moves.append(float(np.abs(turn - turn.T).max()) / 2)
        if (left := distance_left(moves)) <= stopping.tol:
            # Two similar sources creep so slowly that quicker pairs hide them from the rate.
            expansion = fast.expansion(matrices, rotation)
            real = expansion.gradient * (np.abs(expansion.gradient) > expansion.noise)
            left = max(left, float(np.abs(expansion.precondition(real)).max()))
        if (
            left <= stopping.tol
            and (turned := PairTurns(matrices, rotation).off_saddle()) is not None
        ):
            rotation = turned
            left = np.pi / 4
    return stopping.result(on_device_of(rotation, stack), len(moves), left)
