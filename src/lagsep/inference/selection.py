"""Choosing a zero pattern: the criteria, and the columns that no criterion may touch."""

from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.errors import LagsepError, listing
from lagsep.inference.errors import ErrorModel
from lagsep.inference.estimate import Estimate
from lagsep.inference.pattern import Pattern
from lagsep.inference.search import Found, minimise, minimise_modified
from lagsep.inference.search.rank import anchors, keeps_rank, restrict_with_rank
from lagsep.inference.wald import outcome, reduced_fit

if TYPE_CHECKING:
    from lagsep.inference.result import Inference

CRITERIA = ("ebic", "bic", "aic", "bic-mod", "aic-mod", "h-test", "fdr")
_TESTS = ("h-test", "fdr")
#: Zeros whose joint p-value is below this get a note.
_POOR_FIT = 1e-3


def select(
    inference: "Inference", criterion: str | float, alpha: float, undecided: bool, modified: bool
) -> Pattern:
    """Do the work of `Inference.select_pattern`."""
    fit, notes = inference.separation, list[str]()
    name = _name(criterion, modified)
    if isinstance(alpha, bool) or not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise LagsepError(f"alpha must be between 0 and 1, such as 0.05, not {alpha!r}.")
    reduced = inference.errors.entrywise is not None
    if reduced and name not in _TESTS:
        if name != "ebic":
            raise reduced_fit(fit, f"The criterion {name!r}", "Use 'fdr' or 'h-test'")
        name = "fdr"
        notes.append(
            "With fewer components than the rank, information criteria cannot be calibrated, so "
            "the zeros were chosen by the false discovery rate (FDR)."
        )
    weak = inference.undecided if undecided else np.zeros(fit.n_components, bool)
    candidates = np.tile(~weak, (len(fit.used), 1))
    penalty = None if name in _TESTS else _penalty(criterion, fit.n_samples, candidates.size)
    if penalty is None:
        strictest = alpha / candidates.size if name == "fdr" else alpha
        held = undecided & loose_sizes(inference.errors, strictest)
    else:
        held = undecided & _could_vanish(inference.errors, penalty * (len(fit.used) - 1))
    if len(named := np.flatnonzero(held & ~weak)):
        notes.append(
            "The size of these columns is too uncertain to weigh against their zeros, so it was "
            f"held fixed: {listing(named)}."
        )
    estimate = Estimate.of(fit, errors := inference.errors.holding(fit.mixing, held))
    if penalty is None:
        pvalues = errors.pvalues(fit.mixing)[fit.used]
        found = _by_tests(estimate.mixing, pvalues, candidates, name, alpha)
    else:
        search = minimise_modified if name.endswith("-mod") else minimise
        found = search(estimate, candidates, penalty)

    # Of a reduced fit only the entries' own variances are known, so the others stay as they are.
    mixing, zeros, whole = np.where(found.zeros, 0.0, estimate.mixing), found.zeros, True
    if not reduced:
        (mixing, zeros, statistic, df), whole = restrict_with_rank(estimate, found.zeros)
        if df and (pvalue := outcome(statistic, df, estimate.errors).pvalue) < _POOR_FIT:
            notes.append(
                f"Tested together, these zeros are rejected (p = {pvalue:.1g}). So some are "
                "real effects, each too small for the criterion to keep."
            )
    all_mixing, all_zeros = np.zeros(fit.mixing.shape), np.zeros(fit.mixing.shape, bool)
    all_mixing[fit.used], all_zeros[fit.used] = mixing * estimate.lengths[:, None], zeros
    return Pattern(
        zeros=all_zeros,
        mixing=all_mixing,
        optimal=found.optimal and whole,
        undecided=weak,
        criterion=name,
        penalty=penalty,
        alpha=float(alpha),
        search=found.search,
        notes=notes,
        inference=inference,
    )


def loose_sizes(errors: ErrorModel, alpha: float) -> Booleans:
    """Find the columns that tests at some level could call zero for their uncertain size alone.

    However well its direction is known, a column's t statistics are at most 1 / sd(E[j, j]). Yet
    every source has some variance, and whether an entry is zero does not depend on how much.
    """
    return 2 * errors.critical_value(alpha) * np.sqrt(errors.scales.diagonal()) > 1


def _could_vanish(errors: ErrorModel, reward: float) -> Booleans:
    """Find the columns that a criterion would gain by shrinking to nothing, for the same reason.

    That costs 1 / Var E[j, j], and less where correlated columns share the cost.
    """
    return reward * np.maximum(errors.scales, 0.0).sum(axis=1) > 1


def _name(criterion: str | float, modified: bool) -> str:
    if isinstance(criterion, Real) and not isinstance(criterion, bool) and 0 <= criterion < np.inf:
        return f"c={criterion:g}{'-mod' if modified else ''}"
    if not isinstance(criterion, str) or criterion not in CRITERIA:
        raise LagsepError(
            f"Unknown criterion {criterion!r}. Choose from {', '.join(CRITERIA)}, or give the "
            "penalty as a number that is not negative."
        )
    if modified and criterion in _TESTS:
        raise LagsepError(f"Only information criteria have a modified form, not {criterion!r}.")
    return f"{criterion.removesuffix('-mod')}-mod" if modified else criterion


def _penalty(criterion: str | float, n_samples: int, n_entries: int) -> float:
    """Return what each non-zero entry costs: c in Illner et al., eq. 4."""
    if not isinstance(criterion, str):
        return float(criterion)
    penalties = {"aic": 2.0, "bic": np.log(n_samples), "ebic": np.log(n_samples * n_entries**2.0)}
    return float(penalties[criterion.removesuffix("-mod")])


def _by_tests(
    mixing: Floats, pvalues: Floats, candidates: Booleans, name: str, alpha: float
) -> Found:
    """Call zero what is not rejected, at level alpha or by Benjamini and Hochberg's rule."""
    if name == "fdr":
        ranked = np.sort(pvalues[candidates])
        alpha = ranked[ranked * len(ranked) <= alpha * np.arange(1, len(ranked) + 1)].max(initial=0)
    zeros = candidates & (pvalues > alpha)
    if not keeps_rank(mixing, zeros):
        zeros &= ~anchors(mixing, 1e-12 - np.log(np.maximum(pvalues, 1e-300)))
    return Found(zeros, False, "one test per entry")
