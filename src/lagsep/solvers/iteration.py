"""What several solvers share: where to start, and how far a slow iteration has yet to go."""

from collections.abc import Sequence

from lagsep.arrays import Array, namespace

#: A move this small is rounding, and says nothing of the rate.
_STILL = 1e-14
#: Moves that do not shrink are taken to, by this share each.
_SLOWEST = 1e-4
#: A start needs only a rough leading combination.
_POWER_ITERATIONS = 3


def leading_eigenvectors(stack: Array) -> Array:
    """Return, as rows, the eigenvectors of the stack's combination with the most to tell."""
    xp = namespace(stack)
    count, size, _ = stack.shape
    flat = xp.reshape(stack, (count, -1))
    traces = xp.sum(flat[:, :: size + 1], axis=1) / size**0.5
    weights = xp.sqrt(xp.vecdot(flat, flat))
    # Power iterations on the stack less its multiples of the identity, which no rotation changes.
    for _ in range(_POWER_ITERATIONS):
        weights = flat @ (weights @ flat) - traces * (weights @ traces)
    return xp.linalg.eigh(xp.reshape(weights @ flat, (size, size)))[1].T


def distance_left(moves: Sequence[float]) -> float:
    """Add the last move to all that would follow it, if moves went on shrinking as they have.

    An iteration with a linear rate of 0.999 is a thousand moves away from its limit.
    """
    if moves[-1] < _STILL:
        return moves[-1]
    rate = moves[-1] / max(moves[-2], _STILL) if len(moves) > 1 else 1.0
    return moves[-1] / max(1 - rate, _SLOWEST)
