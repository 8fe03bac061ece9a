"""Branch and bound, a whole level of the tree at a time.

Entries are decided in order, and a node is dropped once its bound passes the best cost known. If a
level has more nodes than the work limit allows, the most promising go on, and the proof is lost.
Costs here count the non-zeros: the statistic plus c for each.
"""

from typing import NamedTuple

import numpy as np

from lagsep.arrays import Booleans, Floats, Integers
from lagsep.inference.search.descent import LEAST_GAIN, REDUNDANT

#: About how many values one search may compute.
WORK = 4e7
#: Lets Cholesky factor a form with redundant entries.
_RIDGE = 1e-12


class Leaves(NamedTuple):
    """Patterns (count, entries) that beat a cost, best first, and whether they are all such."""

    zeros: Booleans
    complete: bool


def likelihood_leaves(values: Floats, covariance: Floats, penalty: float, ceiling: float) -> Leaves:
    """Search for y_h' inv(S_hh) y_h + c (n - |h|) below a ceiling."""
    deviations = np.sqrt(covariance.diagonal())
    values = values[None] / deviations
    matrices = covariance[None] / deviations / deviations[:, None]
    zeros = np.zeros(values.shape, bool)
    costs = np.zeros(1)
    work = WORK
    complete = True
    for entry, left in enumerate(reversed(range(len(covariance)))):
        pivots = matrices[:, 0, 0]
        lines = matrices[:, 0, 1:]
        free = pivots > REDUNDANT
        pivots = np.where(free, pivots, 1.0)
        slopes = lines / pivots[:, None]
        variances = matrices.diagonal(0, 1, 2)[:, 1:]
        # The children with a non-zero come first, and then those with a zero.
        costs = np.concatenate(
            [costs + penalty, np.where(free, costs + values[:, 0] ** 2 / pivots, np.inf)]
        )
        values = np.concatenate([values[:, 1:], values[:, 1:] - slopes * values[:, :1]])
        variances = np.concatenate([variances, variances - slopes * lines])
        bounds = costs + _least_to_come(values**2 / np.maximum(variances, REDUNDANT), penalty)

        # A node costs about this many values from here to its leaf. While the proof stands, most
        # nodes will be cut before that, so more may go on.
        room = work / (left**3 / 3 + 20 * left**2 + 50 * left + 50) * (4 if complete else 1)
        kept, whole = _survivors(bounds, ceiling, min(room, WORK / 8 / (left + 4) ** 2))
        complete = complete and whole
        work = work - len(kept) * (left**2 + 20 * left)
        is_zero, parents = np.divmod(kept, len(zeros))
        zeros = zeros[parents]
        costs = costs[kept]
        values = values[kept]
        zeros[:, entry] = is_zero
        matrices = matrices[parents, 1:, 1:]
        first = len(kept) - int(is_zero.sum())
        matrices[first:] -= slopes[parents[first:], :, None] * lines[parents[first:], None, :]
    return _leaves(zeros, costs, ceiling, complete)


def modified_leaves(form: Floats, penalty: float, ceiling: float) -> Leaves:
    """Search for the sum of form[h, h] + c (n - |h|) below a ceiling."""
    size = len(form)
    # As a sum of squares in which the nth involves only the first n entries.
    factor = np.linalg.cholesky((form + _RIDGE * np.diag(form.diagonal()))[::-1, ::-1])[::-1, ::-1]
    zeros = np.zeros((1, size), bool)
    costs = np.zeros(1)
    sums = np.zeros((1, size))
    complete = True
    for entry in range(size):
        steps = sums[:, 0], sums[:, 0] + factor[entry, entry]
        costs = np.concatenate([costs + penalty + steps[0] ** 2, costs + steps[1] ** 2])
        kept, whole = _survivors(costs, ceiling, WORK / (size + 10) ** 2)
        is_zero, parents = np.divmod(kept, len(zeros))
        zeros = zeros[parents]
        costs = costs[kept]
        complete = complete and whole
        zeros[:, entry] = is_zero
        sums = sums[parents, 1:] + is_zero[:, None] * factor[entry, entry + 1 :]
    return _leaves(zeros, costs, ceiling, complete)


def _leaves(zeros: Booleans, costs: Floats, ceiling: float, complete: bool) -> Leaves:
    order = np.argsort(costs, kind="stable")
    return Leaves(zeros[order[costs[order] < ceiling]], complete)


def _least_to_come(evidence: Floats, penalty: float) -> Floats:
    """Bound the cost of the open entries: with r non-zeros, one of the r + 1 clearest is zero."""
    count = evidence.shape[1]
    ranked = np.sort(evidence, axis=1) + penalty * np.arange(count - 1, -1, -1)
    return ranked.min(axis=1, initial=penalty * count)


def _survivors(bounds: Floats, ceiling: float, room: float) -> tuple[Integers, bool]:
    """Return the nodes that go on, in order, and whether they are all that could win."""
    kept = np.flatnonzero(bounds < ceiling - LEAST_GAIN)
    most = max(int(room), 1)
    if len(kept) <= most:
        return kept, True
    return np.sort(kept[np.argpartition(bounds[kept], most - 1)[:most]]), False
