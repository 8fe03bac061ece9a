"""The search for the zeros that minimise an information criterion (Illner et al., section 5.2)."""

from typing import NamedTuple

import numpy as np

from lagsep.arrays import Booleans, Integers
from lagsep.inference.estimate import Estimate
from lagsep.inference.search.bound import Leaves, likelihood_leaves, modified_leaves
from lagsep.inference.search.columns import search_columns
from lagsep.inference.search.descent import Sweep
from lagsep.inference.search.modified import descend_modified, inverse, modified_statistic
from lagsep.inference.search.rank import anchors, keeps_rank

#: The most entries in doubt for branch and bound, and for a search on their dense covariance.
_TREE_ENTRIES = 160
_DENSE_ENTRIES = 1024
#: The ranks of patterns with so many entries in all are checked in one call.
_CHECKED_AT_ONCE = 4096
_BY_COLUMNS = "local search by columns"


class Found(NamedTuple):
    """Zeros, whether they are proved to be the best that keep the rank, and the search's name."""

    zeros: Booleans
    optimal: bool
    search: str


def minimise(estimate: Estimate, candidates: Booleans, penalty: float) -> Found:
    """Minimise y_h' inv(S_hh) y_h - c |h| over the sets h of candidates."""
    zeros, search = _local_search(estimate, candidates, penalty)
    if not keeps_rank(estimate, zeros):
        spare = candidates & ~anchors(estimate)
        zeros, search = _local_search(estimate, spare, penalty)
    if zeros.sum() > _TREE_ENTRIES:
        return Found(zeros, False, search)
    restricted = estimate.restrict(zeros)
    cost = restricted.statistic - penalty * restricted.df
    # The statistic only grows with h. So if an entry is zero, it costs at least its own evidence
    # and at best all those with less evidence are zeros too.
    channels, columns = _by_evidence(estimate, candidates)
    least = estimate.evidence[channels, columns] - penalty * np.arange(len(channels), 0, -1)
    first = int(np.argmax(np.append(least, -np.inf) < cost))
    entries = channels, columns = channels[first:], columns[first:]
    if len(channels) > _TREE_ENTRIES:
        return Found(zeros, False, search)
    covariance = estimate.errors.among(estimate.mixing[channels], columns)
    ceiling = cost + penalty * len(channels)
    leaves = likelihood_leaves(estimate.mixing[entries], covariance, penalty, ceiling)
    return _best_leaf(estimate, leaves, entries, zeros)


def minimise_modified(estimate: Estimate, candidates: Booleans, penalty: float) -> Found:
    """Minimise y_h' inv(S)_hh y_h - c |h| over the sets h of candidates."""

    def cost(zeros: Booleans) -> float:
        return modified_statistic(estimate, zeros) + penalty * np.sum(candidates & ~zeros)

    def local_search(some: Booleans) -> Booleans:
        starts = np.zeros_like(some), search_columns(estimate, some, penalty)
        return min((descend_modified(estimate, some, penalty, start) for start in starts), key=cost)

    if not keeps_rank(estimate, zeros := local_search(candidates)):
        zeros = local_search(candidates & ~anchors(estimate))
    if candidates.sum() > _DENSE_ENTRIES:
        return Found(zeros, False, _BY_COLUMNS)
    entries = channels, columns = _by_evidence(estimate, candidates)
    steps = estimate.unmixing.T[channels] * estimate.mixing[entries][:, None]
    leaves = modified_leaves(inverse(estimate.errors).among(steps, columns), penalty, cost(zeros))
    return _best_leaf(estimate, leaves, entries, zeros)


def _local_search(estimate: Estimate, candidates: Booleans, penalty: float) -> tuple[Booleans, str]:
    zeros = search_columns(estimate, candidates, penalty)
    channels, columns = entries = np.nonzero(candidates)
    if not 0 < len(channels) <= _DENSE_ENTRIES:
        return zeros, _BY_COLUMNS
    covariance = estimate.errors.among(estimate.mixing[channels], columns)

    def descended(start: Booleans) -> tuple[float, Booleans]:
        sweep = Sweep(estimate.mixing[entries], covariance, start[entries])
        found = start.copy()
        sweep.descend(penalty)
        found[entries] = sweep.zeros
        statistic = sweep.values @ (estimate.mixing[entries] * sweep.zeros / sweep.deviations)
        return statistic - penalty * sweep.zeros.sum(), found

    cost, zeros = descended(zeros)
    # A false zero can turn a weak pair of columns the wrong way, and lock out many true ones. They
    # look zero by themselves, so those columns start again from them alone.
    locked = candidates & ~zeros & (estimate.evidence < penalty)
    if locked.any():
        rival_cost, rival = descended(np.where(locked.any(axis=0), locked, zeros))
        zeros = rival if rival_cost < cost else zeros
    return zeros, "local search"


def _by_evidence(estimate: Estimate, candidates: Booleans) -> tuple[Integers, Integers]:
    """List the candidates' channels and columns, the clearest non-zeros first."""
    channels, columns = np.nonzero(candidates)
    order = np.argsort(-estimate.evidence[candidates], kind="stable")
    return channels[order], columns[order]


def _best_leaf(
    estimate: Estimate, leaves: Leaves, entries: tuple[Integers, Integers], known: Booleans
) -> Found:
    """Take the first leaf that keeps the rank, or else the zeros that were known before."""
    search = "branch and bound" + ("" if leaves.complete else ", stopped at its work limit")
    step = max(1, _CHECKED_AT_ONCE // estimate.mixing.size)
    for first in range(0, len(leaves.zeros), step):
        some = leaves.zeros[first : first + step]
        patterns = np.zeros((len(some), *estimate.mixing.shape), bool)
        patterns[:, *entries] = some
        if (allowed := keeps_rank(estimate, patterns)).any():
            return Found(patterns[allowed.argmax()], leaves.complete, search)
    return Found(known, leaves.complete, search)
