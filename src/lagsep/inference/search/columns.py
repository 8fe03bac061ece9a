"""Local search one column at a time, for matrices whose covariance is too large to hold.

Columns i and j share only the pair (E[i, j], E[j, i]). So each column is searched by itself, with
a mean and a variance for its part of E that sum up what the zeros of the others say. That is
Gaussian belief propagation, and a pass costs k^4 operations in k^2 memory.
"""

import numpy as np

from lagsep.arrays import Booleans
from lagsep.inference.estimate import Estimate
from lagsep.inference.search.descent import Sweep
from lagsep.progress import track

#: Passes end when nothing changes, which takes two or three. Beliefs can also go in a circle.
_PASSES = 8
#: The others' zeros never leave an error less than this share of its variance.
_LEAST_SHARE = 1e-10


def search_columns(estimate: Estimate, candidates: Booleans, penalty: float) -> Booleans:
    """Find good zeros among the candidates, starting from those that look zero one by one."""
    errors = estimate.errors
    size = candidates.shape[1]
    zeros = candidates & (estimate.evidence < penalty)
    means = np.eye(size)
    variances = errors.variances.copy()
    # The best-determined columns go first, so that the others hear from them.
    order = np.argsort(variances.sum(axis=0), kind="stable")
    order = order[candidates.sum(axis=0)[order] > 0].tolist()
    for turn in range(_PASSES):
        before = zeros.copy()
        for column in track(order, "Zero pattern", len(order)):
            rows = estimate.mixing[candidates[:, column]]
            mean = means[:, column]
            variance = variances[:, column]
            start = zeros[candidates[:, column], column]
            sweep = Sweep(rows @ mean, rows * variance @ rows.T, start)
            sweep.descend(penalty)
            found = zeros[candidates[:, column], column] = sweep.zeros

            rows = rows[found] / sweep.deviations[found, None]
            precision = -np.vecdot(rows.T @ sweep.matrix[found][:, found], rows.T)
            precision = np.clip(precision, 0.0, 1 / variance)
            shared = errors.covariances[column]
            gain = shared / (1 + precision * (errors.variances[:, column] - variance))
            means[column] = gain * (precision * mean - sweep.values[found] @ rows)
            means[column, column] = 1.0
            prior = errors.variances[column]
            variances[column] = np.maximum(prior - gain * shared * precision, _LEAST_SHARE * prior)
        if turn and np.array_equal(zeros, before):
            break
    return zeros
