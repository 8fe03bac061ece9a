"""Keeping the rank of a mixing matrix while entries become zero."""

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.inference.estimate import Estimate, Restricted


def keeps_rank(mixing: Floats, zeros: Booleans) -> Booleans:
    """Say of patterns (..., channels, k) whether they leave full rank and a source per channel."""
    full = np.linalg.matrix_rank(np.where(zeros, 0.0, mixing)) == mixing.shape[1]
    return full & ~zeros.all(axis=-1).any(axis=-1)


def anchors(mixing: Floats, evidence: Floats) -> Booleans:
    """Choose entries with much evidence, one per row and column, that hold the rank."""
    chosen, rest = np.zeros(mixing.shape, bool), mixing.copy()
    for _ in range(mixing.shape[1]):  # Gaussian elimination with complete pivoting.
        row, column = np.unravel_index(np.argmax(np.abs(rest) * np.sqrt(evidence)), rest.shape)
        chosen[row, column] = True
        rest -= np.outer(rest[:, column], rest[row] / rest[row, column])
        rest[row] = rest[:, column] = 0.0
    others = np.flatnonzero(~chosen.any(axis=1))
    chosen[others, evidence[others].argmax(axis=1)] = True
    return chosen


def restrict_with_rank(estimate: Estimate, zeros: Booleans) -> tuple[Restricted, bool]:
    """Impose zeros, and say whether all of them could stay.

    Relations among the channels can take the rank where the pattern alone would not. The column
    that is most to blame then gives up its zeros.
    """
    kept = zeros.copy()
    while True:
        restricted = estimate.restrict(kept)
        _, sizes, directions = np.linalg.svd(estimate.unmixing @ restricted.mixing)
        if sizes[-1] > 1e-6:
            return restricted, np.array_equal(kept, zeros)
        kept[:, np.argmax((np.abs(directions[-1]) + 1e-12) * kept.any(axis=0))] = False
