"""Which source reaches which channel."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.display import Summarised, bullets, paragraphs, table
from lagsep.errors import counted, listing
from lagsep.inference.error_bars import ErrorBars
from lagsep.inference.tables import SHOWN, matrix_table
from lagsep.separation import Separation


@dataclass(frozen=True, eq=False, repr=False)
class Pattern(Summarised):
    """A choice of zeros in a mixing matrix.

    By default a zero is a negligible weight. By any other criterion it means no evidence of one.

    Attributes
    ----------
    zeros : ndarray of bool, shape (channels, k)
        False in undecided columns, and at channels that the fit left out.
    mixing : ndarray of shape (channels, k)
        The maximum-likelihood estimate under those zeros. It has full rank.
    refitted : bool
        False if negligible weights are not all zero when tested together. The other entries of
        `mixing` then stay as they were estimated.
    optimal : bool
        Whether no other pattern in the decided columns has a lower criterion, by proof. True for
        "verdicts", which need no search, and False for "h-test" and "fdr".
    undecided : ndarray of bool, shape (k,)
        Components that are too weakly determined to claim any zero.
    criterion : str
        The one that was used, such as "verdicts", or "c=5" for the number 5.
    penalty : float or None
        What the criterion charges for a non-zero entry. None if it is no information criterion.
    alpha : float
        The level of tests and verdicts, and of the intervals behind `largest_effects`.
    tolerance : float
        That of the verdicts.
    arguments : dict
        Those that `Inference.select_pattern` was given.
    search : str
        How the zeros were found.
    notes : list of str
    inference : Inference

    Examples
    --------
    >>> mixing = [[1, 0, 0], [0.5, 1, 0], [0.4, 0.6, 1]]
    >>> data = lagsep.simulate.mixture("ar4", 10_000, mixing, rng=0).data
    >>> inference = lagsep.infer(lagsep.separate(data), data)
    >>> inference.select_pattern().zeros
    array([[False,  True,  True],
           [False, False,  True],
           [False, False, False]])
    """

    zeros: Booleans
    mixing: Floats
    refitted: bool
    optimal: bool
    undecided: Booleans
    criterion: str
    penalty: float | None
    alpha: float
    tolerance: float
    arguments: dict[str, Any]
    search: str
    notes: list[str]
    inference: ErrorBars

    @cached_property
    def largest_effects(self) -> Floats:
        """At each zero, the largest size that its interval allows, (channels, k). NaN elsewhere."""
        low, high = self.inference.confidence_interval(1 - self.alpha)
        return np.where(self.zeros, np.maximum(-low, high), np.nan)

    def separation(self) -> Separation:
        """Return the fit with `mixing` as its mixing matrix.

        Removing a source then leaves the channels at its zeros untouched. If `mixing` was
        `refitted`, the unmixing matrix changes to match. Otherwise the sources stay as they were.

        Examples
        --------
        Removing a source then leaves alone the channels that it does not reach.

        >>> mixing = [[1, 0, 0], [0.5, 1, 0], [0.4, 0.6, 1]]
        >>> data = lagsep.simulate.mixture("ar4", 10_000, mixing, rng=0).data
        >>> inference = lagsep.infer(lagsep.separate(data), data)
        >>> cleaned = inference.select_pattern().separation().remove(data, [2])
        >>> np.array_equal(cleaned[:, :2], data[:, :2])
        True
        """
        fit = self.inference.separation
        note = f"{counted(int(self.zeros.sum()), 'weight')} set to zero by {self.criterion}."
        unmixing = fit.unmixing
        # A weight that is small at its channel may be needed to cancel a strong source in a weak
        # one. So the unmixing matrix follows only zeros that count as exact.
        if self.refitted:
            unmixing = np.asarray(np.linalg.solve(unmixing @ self.mixing, unmixing), float)
        return replace(
            fit,
            mixing=self.mixing,
            unmixing=unmixing,
            pattern=self.criterion,
            notes=[*fit.notes, note],
        )

    def table(self) -> dict[str, Any]:
        """Return the columns of `to_frame` as a dict of arrays."""
        fit = self.inference.separation
        return fit._columns(
            verdict=self.inference.verdicts(self.tolerance, alpha=self.alpha),
            estimate=fit.mixing,
            standard_error=self.inference.standard_errors,
            pvalue=self.inference.pvalues,
            zero=self.zeros,
            undecided=np.broadcast_to(self.undecided, self.zeros.shape),
            constrained=self.mixing,
            largest_effect=self.largest_effects,
        )

    def to_frame(self) -> Any:
        """Return the data frame of `Inference.to_frame`, with these zeros.

        "estimate" stays the plain one, which the standard error and the p-value belong to. Added
        are "undecided", "constrained" (the entry of `mixing`) and "largest_effect".
        """
        import pandas as pd

        return pd.DataFrame(self.table())

    def headline(self) -> str:
        """Say in two lines what was found, and how."""
        weak = int(self.undecided.sum())
        channels = len(self.inference.separation.used)
        weights = counted(channels * (len(self.undecided) - weak), "weight")
        found = f"{counted(int(self.zeros.sum()), 'zero')} among {weights}"
        if weak:
            found += f", with {weak} of {counted(len(self.undecided), 'component')} undecided"
        setting = f"level {self.alpha:g}" if self.penalty is None else f"penalty {self.penalty:.3g}"
        proof = "" if self.penalty is None else f", {'' if self.optimal else 'not '}proved optimal"
        return f"{found}\nCriterion {self.criterion} ({setting}), by {self.search}{proof}"

    def summary(self) -> str:
        """Describe the pattern and what it means, for a person to read."""
        small = self.inference.separation.n_components <= SHOWN
        meaning = []
        if self.zeros.any() and self.criterion != "verdicts":
            meaning.append("A zero means no evidence of an effect, not proof of none.")
        if self.zeros.any():
            allowed = f"the largest weight that the {100 * (1 - self.alpha):g}% interval allows"
            if small:
                meaning.append(f"In brackets is {allowed}.")
            else:
                meaning.append(f"The last column is {allowed} at any zero, in standard deviations.")
        if self.undecided.any():
            meaning.append(
                "These components are undecided (?), that is, too weakly determined to say which "
                f"channels they miss: {listing(np.flatnonzero(self.undecided), 12)}. Their weights "
                "are kept, and no zero is claimed for them."
            )
        return paragraphs(
            self.headline(),
            self._matrix() if small else self._by_component(),
            bullets("Notes", meaning + self.notes),
        )

    def _matrix(self) -> str:
        def cell(channel: int, component: int) -> str:
            if self.zeros[channel, component]:
                return f"0 [{self.largest_effects[channel, component]:.2g}]"
            return f"{self.mixing[channel, component]:.3g}{'?' * int(self.undecided[component])}"

        return matrix_table(self.inference.separation, cell)

    def _by_component(self) -> str:
        fit = self.inference.separation
        rows = []
        for component in np.flatnonzero(~self.undecided):
            zeros = self.zeros[:, component]
            reached = fit.used[~zeros[fit.used]]
            reached = reached[np.argsort(-fit.shares[reached, component], kind="stable")]
            allowed = self.largest_effects[zeros, component] / fit.deviations[zeros]
            names = listing((fit.channel_names[channel] for channel in reached), 4)
            rows.append(
                (component, names, zeros.sum(), f"{allowed.max():.1%}" if len(allowed) else "")
            )
        return table(["component", "kept at", "zeros", "zeros allow"], rows, "><>>") if rows else ""
