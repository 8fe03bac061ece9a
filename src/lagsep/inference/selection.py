"""Choosing a zero pattern: the criteria, and the columns that no criterion may touch."""

from numbers import Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.errors import LagsepError, counted
from lagsep.inference.errors import ErrorModel
from lagsep.inference.estimate import Estimate
from lagsep.inference.pattern import Pattern
from lagsep.inference.search import Found, minimise, minimise_modified
from lagsep.inference.search.rank import anchors, keeps_rank, restrict_with_rank
from lagsep.inference.wald import outcome, reduced_fit
from lagsep.parallel import own_threads
from lagsep.separation import Separation

if TYPE_CHECKING:
    from lagsep.inference.result import Inference

CRITERIA = ("ebic", "bic", "aic", "bic-mod", "aic-mod", "h-test", "fdr")
_TESTS = ("h-test", "fdr")
#: Zeros whose joint p-value is below this get a note.
_POOR_FIT = 1e-3
#: Zeros that shrink a column below this fraction are chosen again, with the sizes held fixed.
_LEAST_SIZE = 0.6
#: With more candidates, a second search is slow, so sizes are held wherever they could shrink.
_ONE_SEARCH = 1024


class _Choice(NamedTuple):
    """Zeros, the unit-free matrix under them, and their joint p-value."""

    estimate: Estimate
    found: Found
    mixing: Floats
    pvalue: float = 1.0
    held: bool = False

    @classmethod
    def under(cls, estimate: Estimate, found: Found, held: bool = False) -> "_Choice":
        """Estimate the other entries again, given the zeros."""
        (mixing, zeros, statistic, df), whole = restrict_with_rank(estimate, found.zeros)
        pvalue = outcome(statistic, df, estimate.errors).pvalue if df else 1.0
        found = Found(zeros, found.optimal and whole, found.search)
        return cls(estimate, found, mixing, pvalue, held)

    @property
    def shrunk(self) -> bool:
        """Whether a column of uncertain size has reached its zeros by shrinking.

        The formula allows that. Yet every source has some variance, and whether an entry is zero
        does not depend on how much.
        """
        return bool(np.vecdot(self.estimate.unmixing, self.mixing.T).min() < _LEAST_SIZE)


@own_threads()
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
    if penalty is None:
        choice = _by_tests(fit, errors, candidates, name, alpha, guarded=undecided)
    else:
        choice = _by_criterion(fit, errors, candidates, name, penalty, guarded=undecided)
    if choice.held:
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
    mixing[fit.used] = choice.mixing * choice.estimate.lengths[:, None]
    zeros[fit.used] = choice.found.zeros
    doubtful = candidates & (~zeros & (inference.pvalues > alpha))[fit.used]
    if penalty and zeros.any() and (count := sum(choice.estimate.evidence[doubtful] < penalty)):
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


def _by_criterion(
    fit: Separation,
    errors: ErrorModel,
    candidates: Booleans,
    name: str,
    penalty: float,
    guarded: bool,
) -> _Choice:
    """Minimise the criterion as it stands or, if that shrinks a column, with the sizes held."""
    search, plain = minimise_modified if name.endswith("-mod") else minimise, None
    # Shrinking a column to nothing costs 1 / Var E[j, j], or less if correlated ones share that.
    could_vanish = penalty * len(candidates) * np.maximum(errors.scales, 0).sum(axis=1).max() > 1
    if not (guarded and could_vanish and candidates.sum() > _ONE_SEARCH):
        estimate = Estimate.of(fit, errors)
        choice = _Choice.under(estimate, plain := search(estimate, candidates, penalty))
        if not (guarded and choice.shrunk):
            return choice
    estimate = Estimate.of(fit, errors.holding(fit.mixing))
    zeros, _, how = search(estimate, candidates, penalty)
    optimal = plain is not None and plain.optimal and np.array_equal(zeros, plain.zeros)
    return _Choice.under(estimate, Found(zeros, optimal, how), held=True)


def _by_tests(
    fit: Separation,
    errors: ErrorModel,
    candidates: Booleans,
    name: str,
    alpha: float,
    guarded: bool,
) -> _Choice:
    """Call zero what is not rejected, at level alpha or by Benjamini and Hochberg's rule."""
    strictest = alpha / candidates.size if name == "fdr" else alpha
    loose = errors.loose_sizes(strictest) & candidates.any(axis=0) & bool(guarded)
    pvalues = errors.holding(fit.mixing, loose).pvalues(fit.mixing)[fit.used]
    if name == "fdr":
        ranked = np.sort(pvalues[candidates])
        alpha = ranked[ranked * len(ranked) <= alpha * np.arange(1, len(ranked) + 1)].max(initial=0)
    estimate, zeros = Estimate.of(fit, errors), candidates & (pvalues > alpha)
    if not keeps_rank(estimate.mixing, zeros):
        zeros &= ~anchors(estimate.mixing, 1e-12 - np.log(np.maximum(pvalues, 1e-300)))
    found, held = Found(zeros, False, "one test per entry"), bool(loose.any())
    if errors.entrywise is not None:  # Only their own variances are known, so the others stay.
        return _Choice(estimate, found, np.where(zeros, 0.0, estimate.mixing), held=held)
    if (choice := _Choice.under(estimate, found, held)).shrunk and guarded:
        return _Choice.under(Estimate.of(fit, errors.holding(fit.mixing)), found, held=True)
    return choice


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
