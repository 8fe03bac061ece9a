"""Choosing which weights are zero, by each of the criteria."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.errors import LagsepError
from lagsep.inference.estimate import Estimate
from lagsep.inference.search import Found, minimise, minimise_modified
from lagsep.inference.search.rank import anchors, keeps_rank, restrict_with_rank
from lagsep.inference.verdicts import discoveries
from lagsep.inference.wald import outcome

CRITERIA = ("verdicts", "ebic", "bic", "aic", "bic-mod", "aic-mod", "h-test", "fdr")
#: These judge each weight by itself, at a level.
_BY_LEVEL = ("verdicts", "h-test", "fdr")
#: Zeros that leave a column less than this share of its length have not found where its source
#: is absent. They have shown that the data allow it to be absent everywhere.
_LEAST_LENGTH = 0.5


@dataclass(frozen=True)
class Criterion:
    """A rule for zeros.

    Attributes
    ----------
    name : str
    penalty : float or None
        What each non-zero entry costs: c in Illner et al., eq. 4.
    alpha : float
    """

    name: str
    penalty: float | None
    alpha: float

    @classmethod
    def of(
        cls, criterion: str | float, modified: bool, alpha: float, n_samples: int, n_entries: int
    ) -> "Criterion":
        """Read the arguments of `Inference.select_pattern`."""
        suffix = "-mod" if modified else ""
        is_number = isinstance(criterion, Real) and not isinstance(criterion, bool)
        if is_number and 0 <= float(criterion) < np.inf:
            return cls(f"c={criterion:g}{suffix}", float(criterion), alpha)
        if not isinstance(criterion, str) or criterion not in CRITERIA:
            raise LagsepError(
                f"Unknown criterion {criterion!r}. Choose from {', '.join(CRITERIA)}, or give the "
                "penalty as a number that is not negative."
            )
        if criterion == "verdicts" and modified:  # Asking for a form asks for a criterion.
            criterion = "ebic"
        if criterion in _BY_LEVEL:
            if modified:
                raise LagsepError(
                    f"Only information criteria have a modified form, not {criterion!r}."
                )
            return cls(criterion, None, alpha)
        plain = criterion.removesuffix("-mod")
        penalties = {"aic": 2.0, "bic": np.log(n_samples), "ebic": ebic(n_samples, n_entries)}
        return cls(plain + suffix if modified else criterion, float(penalties[plain]), alpha)


@dataclass(frozen=True)
class Choice:
    """Zeros in the frame of an `Estimate`, the weights under them, and their joint p-value.

    If the zeros only stand for small weights, the other weights are not `refitted` under them.
    """

    found: Found
    mixing: Floats
    pvalue: float
    refitted: bool = True


def ebic(n_samples: int, n_entries: int) -> float:
    """Return the penalty of the extended BIC (Chen and Chen 2008, with gamma = 1)."""
    return float(np.log(n_samples) + 2 * np.log(n_entries))


def by_verdicts(estimate: Estimate, negligible: Booleans, n_samples: int, alpha: float) -> Choice:
    """Call zero what is negligible, unless it is clearly real however small."""
    doubted = estimate.evidence < ebic(n_samples, negligible.size)
    zeros = _keeping_rank(estimate, estimate.padded(negligible) & doubted)
    found = Found(zeros, True, "one verdict per entry")
    choice = _under(estimate, found)
    if choice.pvalue > alpha and np.array_equal(choice.found.zeros, zeros):
        return choice
    # Some are small and not zero, so the other weights must not bend to make them so.
    return Choice(found, np.where(zeros, 0.0, estimate.mixing), 1.0, refitted=False)


def by_criterion(estimate: Estimate, criterion: Criterion, columns: Booleans) -> Choice:
    """Find zeros in some columns (k,), by an information criterion or a test of each entry."""
    candidates = estimate.padded(np.tile(columns, (len(estimate.mixing), 1)))
    if criterion.penalty is not None:
        search = minimise_modified if criterion.name.endswith("-mod") else minimise
        return _under(estimate, search(estimate, candidates, criterion.penalty))
    pvalues = estimate.errors.pvalues(np.sqrt(estimate.evidence), np.ones(1))
    if criterion.name == "fdr":
        rejected = discoveries(pvalues, candidates, criterion.alpha)
    else:
        rejected = pvalues <= criterion.alpha
    zeros = _keeping_rank(estimate, candidates & ~rejected)
    return _under(estimate, Found(zeros, False, "one test per entry"))


def without_vanishing(
    choose: Callable[[Booleans], Choice], estimate: Estimate, columns: Booleans
) -> tuple[Choice, Booleans]:
    """Choose zeros in some columns, and again without any that they make all but vanish.

    Returns the choice, and the columns that it was made in.
    """
    lengths = np.linalg.norm(estimate.mixing[:, : estimate.size], axis=0)
    while True:
        choice = choose(columns)
        left = np.linalg.norm(choice.mixing[:, : estimate.size], axis=0) / lengths
        vanishing = columns & (left < _LEAST_LENGTH)
        if not vanishing.any():
            return choice, columns
        columns = columns & ~vanishing


def _keeping_rank(estimate: Estimate, zeros: Booleans) -> Booleans:
    return zeros if keeps_rank(estimate, zeros) else zeros & ~anchors(estimate)


def _under(estimate: Estimate, found: Found) -> Choice:
    """Estimate the other entries again, given the zeros."""
    restricted, all_kept = restrict_with_rank(estimate, found.zeros)
    pvalue = 1.0
    if restricted.df:
        pvalue = outcome(restricted.statistic, restricted.df, estimate.errors.freedom).pvalue
    found = Found(restricted.zeros, found.optimal and all_kept, found.search)
    return Choice(found, restricted.mixing, pvalue)
