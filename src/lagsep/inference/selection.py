"""Choosing a zero pattern: the criteria, and the columns that no criterion may touch."""

from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.errors import LagsepError, listing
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
    fit, notes = inference.separation, []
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
    estimate = Estimate.of(fit, inference.errors)
    weak = inference.undecided if undecided else np.zeros(fit.n_components, bool)
    candidates, penalty = np.tile(~weak, (len(estimate.mixing), 1)), None
    if name in _TESTS:
        found = _by_tests(estimate.mixing, inference.pvalues[fit.used], candidates, name, alpha)
    else:
        penalty = _penalty(criterion, fit.n_samples, candidates.size)
        held = _could_vanish(estimate, penalty) & undecided
        estimate = _hold_scales(estimate, held)
        if len(named := np.flatnonzero(held & ~weak)):
            notes.append(
                "The search held the size of these columns fixed, since it is too uncertain to "
                f"weigh against their zeros: {listing(named)}."
            )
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


def _could_vanish(estimate: Estimate, penalty: float) -> Booleans:
    """Find the columns that a criterion would gain by shrinking to nothing.

    The normal approximation lets a column vanish at a cost of 1 / Var E[j, j], however well its
    direction is known, and that earns c at all channels but one. Yet every source has some
    variance, and whether an entry is zero does not depend on how much.
    """
    return penalty * (len(estimate.mixing) - 1) * estimate.errors.scales.diagonal() > 1


def _hold_scales(estimate: Estimate, held: Booleans) -> Estimate:
    errors, factors = estimate.errors, np.where(held, 1e-3, 1.0)
    scales, variances = errors.scales * np.outer(factors, factors), errors.variances.copy()
    np.fill_diagonal(variances, scales.diagonal())
    return replace(estimate, errors=replace(errors, variances=variances, scales=scales))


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
