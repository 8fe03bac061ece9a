"""Choosing a zero pattern: the criteria, and the columns that no criterion may touch."""

from numbers import Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.errors import LagsepError, counted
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
#: Zeros that shrink a column below this fraction are chosen again, with the sizes held fixed.
_LEAST_SIZE = 0.6


class _Choice(NamedTuple):
    """Zeros, the unit-free matrix under them, their joint p-value, and its most shrunk column."""

    found: Found
    mixing: Floats
    pvalue: float = 1.0
    least_size: float = 1.0


def select(
    inference: "Inference", criterion: str | float, alpha: float, undecided: bool, modified: bool
) -> Pattern:
    """Do the work of `Inference.select_pattern`."""
    fit, errors, notes = inference.separation, inference.errors, list[str]()
    name = _name(criterion, modified)
    if isinstance(alpha, bool) or not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise LagsepError(f"alpha must be between 0 and 1, such as 0.05, not {alpha!r}.")
    if errors.entrywise is not None and name not in _TESTS:
        if name != "ebic":
            raise reduced_fit(fit, f"The criterion {name!r}", "Use 'fdr' or 'h-test'")
        name = "fdr"
        notes.append(
            "With fewer components than the rank, information criteria cannot be calibrated, so "
            "the zeros were chosen by the false discovery rate (FDR)."
        )
    weak = inference.undecided & bool(undecided)
    candidates = np.tile(~weak, (len(fit.used), 1))
    penalty = None if name in _TESTS else _penalty(criterion, fit.n_samples, candidates.size)
    estimate, held = Estimate.of(fit, errors), np.zeros(fit.n_components, bool)
    search = minimise_modified if name.endswith("-mod") else minimise
    if penalty is None:
        if undecided:
            held = errors.loose_sizes(alpha / candidates.size if name == "fdr" else alpha)
        pvalues = errors.holding(fit.mixing, held).pvalues(fit.mixing)[fit.used]
        found = _by_tests(estimate.mixing, pvalues, candidates, name, alpha)
    else:
        found = search(estimate, candidates, penalty)
    choice = _imposed(estimate, found)

    # To the formula, a column of uncertain size can reach any zeros by shrinking. Yet every source
    # has some variance, and whether an entry is zero does not depend on how much.
    if undecided and choice.least_size < _LEAST_SIZE:
        held = np.ones_like(held)
        estimate = Estimate.of(fit, errors.holding(fit.mixing, held))
        if penalty is not None:
            zeros, _, how = search(estimate, candidates, penalty)
            found = Found(zeros, found.optimal and np.array_equal(zeros, found.zeros), how)
        choice = _imposed(estimate, found)
    if (held & ~weak).any():
        notes.append(
            "The overall size of some components is uncertain. It was held fixed, so that "
            "shrinking a whole column could not pass for zeros."
        )
    if choice.pvalue < _POOR_FIT:
        notes.append(
            f"Tested together, these zeros are rejected (p = {choice.pvalue:.1g}). So some are "
            "real effects, each too small for the criterion to keep."
        )
    mixing, zeros = np.zeros(fit.mixing.shape), np.zeros(fit.mixing.shape, bool)
    mixing[fit.used] = choice.mixing * estimate.lengths[:, None]
    zeros[fit.used] = choice.found.zeros
    doubtful = candidates & (~zeros & (inference.pvalues > alpha))[fit.used]
    if penalty and zeros.any() and (count := int((estimate.evidence[doubtful] < penalty).sum())):
        notes.append(
            f"The pattern keeps {counted(count, 'weight')} whose own interval "
            "includes zero. Such a weight rests on the chosen zeros being exact, and another "
            "pattern may fit about as well. The criterion 'fdr' judges each weight by itself."
        )
    return Pattern(
        zeros=zeros,
        mixing=mixing,
        optimal=choice.found.optimal,
        undecided=weak,
        criterion=name,
        penalty=penalty,
        alpha=float(alpha),
        search=choice.found.search,
        notes=notes,
        inference=inference,
    )


def _imposed(estimate: Estimate, found: Found) -> _Choice:
    """Estimate the other entries again, given the zeros."""
    if estimate.errors.entrywise is not None:  # Only the entries' own variances are known.
        return _Choice(found, np.where(found.zeros, 0.0, estimate.mixing))
    (mixing, zeros, statistic, df), whole = restrict_with_rank(estimate, found.zeros)
    pvalue = outcome(statistic, df, estimate.errors).pvalue if df else 1.0
    least_size = np.vecdot(estimate.unmixing, mixing.T).min()
    return _Choice(Found(zeros, found.optimal and whole, found.search), mixing, pvalue, least_size)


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
