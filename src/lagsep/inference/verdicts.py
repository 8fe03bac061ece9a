"""Whether a source reaches a channel, is negligible there, or may be either."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagsep.arrays import Booleans, Floats
from lagsep.inference.error_model import ErrorModel

REACHES = "reaches"
NEGLIGIBLE = "negligible"
UNKNOWN = "unknown"

#: A source with a weight of so many standard deviations holds 1% of a channel's variance.
TOLERANCE = 0.1


@dataclass(frozen=True, eq=False)
class Strengths:
    """How strongly each group of components reaches each channel, in its standard deviations.

    The square of a strength is the share of the channel's variance that the group holds. It does
    not depend on how the members are mixed among themselves.

    Attributes
    ----------
    groups : list of list of int
    values : ndarray of shape (channels, groups)
        For a group of one, the size of its weight.
    standard_errors : ndarray of shape (channels, groups)
        Infinite at a channel that the fit left out, and for a group that lacks a component which
        one of its members cannot be told apart from.
    critical_value : callable
    pvalues : ndarray of shape (channels, groups)
        Of "the group does not reach the channel".
    """

    groups: list[list[int]]
    values: Floats
    standard_errors: Floats
    pvalues: Floats
    critical_value: Callable[[float], float]

    def largest(self, alpha: float) -> Floats:
        """Return the largest strengths that a one-sided test at this level does not reject."""
        return self.values + self.critical_value(2 * alpha) * self.standard_errors

    def verdicts(self, tolerance: float, alpha: float) -> NDArray[Any]:
        """Judge each strength."""
        negligible = self.largest(alpha) < tolerance
        judged = np.isfinite(self.standard_errors)
        reaches = discoveries(self.pvalues, judged, alpha)
        return np.select([negligible, reaches], [NEGLIGIBLE, REACHES], UNKNOWN)


def strengths_of(
    groups: list[list[int]],
    frame: Floats,
    errors: ErrorModel,
    correlations: Floats,
    confused: list[list[int]],
) -> Strengths:
    """Measure groups of a frame's columns. Its rows are in their channels' standard deviations."""
    values = np.empty((len(frame), len(groups)))
    standard_errors = np.empty_like(values)
    by_member = np.empty_like(values)
    for column, group in enumerate(groups):
        weights = frame[:, group]
        variances = errors.of_entries(frame, group)
        shares = np.vecdot(weights @ correlations[np.ix_(group, group)], weights)
        values[:, column] = np.sqrt(np.maximum(shares, 0.0))
        # The members' variances summed bound that along any one mixture of them.
        standard_errors[:, column] = np.sqrt(variances.sum(axis=1))
        # That lets a vague member hide one that plainly reaches, so each is also tested.
        least = errors.pvalues(weights, np.sqrt(variances)).min(axis=1)
        by_member[:, column] = len(group) * least  # Bonferroni's correction.
        if any(0 < len(set(mixed) & set(group)) < len(mixed) for mixed in confused):
            standard_errors[:, column] = np.inf
    standard_errors[~frame.any(axis=1)] = np.inf
    pvalues = np.minimum(errors.pvalues(values, standard_errors), by_member)
    pvalues[np.isinf(standard_errors)] = 1.0
    return Strengths(groups, values, standard_errors, pvalues, errors.critical_value)


def discoveries(pvalues: Floats, tested: Booleans, alpha: float) -> Booleans:
    """Reject with a false discovery rate of `alpha`, by Benjamini and Hochberg's rule."""
    ranked = np.sort(pvalues[tested])
    passing = ranked * len(ranked) <= alpha * np.arange(1, len(ranked) + 1)
    return tested & (pvalues <= ranked[passing].max(initial=-1.0))
