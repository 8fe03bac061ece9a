"""Keeping the rank of a mixing matrix while entries become zero."""

import numpy as np

from lagsep.arrays import Booleans
from lagsep.inference.estimate import Estimate, Restricted

#: A matrix has lost rank if it keeps less than this of some combination of the columns.
_SINGULAR = 1e-6


def keeps_rank(estimate: Estimate, zeros: Booleans) -> Booleans:
    """Say of patterns (..., channels, r) whether they leave full rank, and no channel empty.

    A channel that no source reaches is not empty if the components leave something over.
    """
    weights = np.where(zeros, 0.0, estimate.mixing)[..., : estimate.size]
    full = np.linalg.matrix_rank(weights) == estimate.size
    return full & ~zeros.all(axis=-1).any(axis=-1)


def anchors(estimate: Estimate) -> Booleans:
    """Choose entries with much evidence that are enough for `keeps_rank`."""
    chosen = np.zeros(estimate.mixing.shape, bool)
    rest = estimate.mixing[:, : estimate.size].copy()
    evidence = estimate.evidence[:, : estimate.size]
    for _ in range(estimate.size):  # Gaussian elimination with complete pivoting.
        row, column = np.unravel_index(np.argmax(np.abs(rest) * np.sqrt(evidence)), rest.shape)
        chosen[row, column] = True
        rest -= np.outer(rest[:, column], rest[row] / rest[row, column])
        rest[row] = rest[:, column] = 0.0
    if estimate.size == estimate.mixing.shape[1]:
        empty = np.flatnonzero(~chosen.any(axis=1))
        chosen[empty, evidence[empty].argmax(axis=1)] = True
    return chosen


def restrict_with_rank(estimate: Estimate, zeros: Booleans) -> tuple[Restricted, bool]:
    """Impose zeros, and say whether all of them could stay.

    Relations among the channels can take the rank where the pattern alone would not. The column
    that is most to blame then gives up its zeros.
    """
    kept = zeros.copy()
    while True:
        restricted = estimate.restrict(kept)
        gain = estimate.unmixing @ restricted.mixing[:, : estimate.size]
        _, sizes, directions = np.linalg.svd(gain, full_matrices=False)
        if sizes[-1] > _SINGULAR:
            return restricted, np.array_equal(kept, zeros)
        suspects = np.flatnonzero(kept.any(axis=0))
        kept[:, suspects[np.abs(directions[-1, suspects]).argmax()]] = False
