"""Error bars on a mixing matrix."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.display import Summarised, bullets, paragraphs, table
from lagsep.errors import LagsepError, counted, listing
from lagsep.inference.errors import ErrorModel
from lagsep.inference.estimate import Estimate
from lagsep.inference.pattern import Pattern
from lagsep.inference.selection import select
from lagsep.inference.tables import SHOWN, matrix_table
from lagsep.inference.wald import WaldTest, linear_test, reduced_fit, zeros_test
from lagsep.separation import Separation

#: With more interference than this, a component is undecided.
_WEAK = 0.25


@dataclass(frozen=True, eq=False, repr=False)
class Inference(Summarised):
    """The uncertainty of a separation's mixing matrix.

    Attributes
    ----------
    separation : Separation
    kind : {"jackknife", "asymptotic"}
    errors : ErrorModel
    """

    separation: Separation
    kind: str
    errors: ErrorModel

    @cached_property
    def standard_errors(self) -> Floats:
        """The standard error of each entry of the mixing matrix, (channels, k)."""
        return self.errors.standard_errors(self.separation.mixing)

    @cached_property
    def pvalues(self) -> Floats:
        """The two-sided p-value of "this entry is zero", (channels, k). 1 at a left-out channel."""
        return self.errors.pvalues(self.separation.mixing)

    @cached_property
    def interference(self) -> Floats:
        """The power that each component is expected to take from or give to the others, (k,).

        It is the larger of the two, relative to the component's own, by this covariance.
        """
        leaks = self.errors.variances * (1 - np.eye(self.separation.n_components))
        return np.maximum(leaks.sum(axis=0), leaks.sum(axis=1))

    @cached_property
    def undecided(self) -> Booleans:
        """Whether each component has `interference` above 0.25 or is mixed with another, (k,)."""
        return (self.interference > _WEAK) | self.separation.diagnostics.confused

    @property
    def notes(self) -> list[str]:
        """Sentences on where these error bars should not be trusted."""
        fit, notes = self.separation, []
        checks = fit.diagnostics
        if not fit.converged:
            notes.append("The fit did not converge, which the error bars do not allow for.")
        if groups := checks.groups:
            notes.append(
                "Error bars mean little for components that cannot be told apart: "
                f"{listing(sorted(member for group in groups for member in group), 12)}."
            )
        if len(weak := np.flatnonzero(self.undecided & ~checks.confused)):
            notes.append(
                "Error bars are rough for weakly determined components, with interference above "
                f"-6 dB: {listing(weak, 12)}."
            )
        if len(loose := np.flatnonzero(self.errors.loose_sizes(0.05) & ~self.undecided)):
            notes.append(
                "The size of these components is very uncertain, as when a source comes in a "
                f"few bursts, which keeps all their p-values large: {listing(loose, 12)}."
            )
        if checks.drifting:
            notes.append(
                "Error bars are not justified for components that drift like a random walk: "
                f"{listing(checks.drifting, 12)}. A high-pass filter removes drift."
            )
        if checks.unsteady and self.kind == "asymptotic":
            notes.append(
                "The limiting covariance is likely too small, since the power of these components "
                f"varies: {listing(checks.unsteady, 12)}. The jackknife allows for that."
            )
        if self.errors.entrywise is not None:
            notes.append("With fewer components than the rank, entries are tested one at a time.")
        return notes

    def confidence_interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return the lower and upper limits for each entry of the mixing matrix.

        They are t standard errors from the estimate. After a jackknife they are wider for a source
        whose power varies, since its size is less certain than the blocks suggest.

        Parameters
        ----------
        level : float
            The coverage, between 0 and 1.

        Returns
        -------
        low, high : ndarray of shape (channels, k)
        """
        if not isinstance(level, Real) or not 0 < level < 1:
            raise LagsepError(f"The level must be between 0 and 1, such as 0.95, not {level!r}.")
        margin = self.errors.margins(self.separation.mixing, 1 - level)
        return self.separation.mixing - margin, self.separation.mixing + margin

    def covariance(self) -> Floats:
        """Build the covariance of vec(mixing), with the columns stacked. Nothing else needs it.

        Returns
        -------
        ndarray of shape (channels * k, channels * k)
            For the sample at hand, so already divided by T.
        """
        if self.errors.entrywise is not None:
            raise reduced_fit(self.separation, "The joint covariance", "Use standard_errors")
        return self.errors.dense(self.separation.mixing)

    def wald_test(self, A: Any, b: Any = 0.0) -> WaldTest:
        """Test the hypothesis ``A @ vec(mixing) = b``.

        Parameters
        ----------
        A : array of shape (constraints, channels * k)
            vec stacks the columns, as ``mixing.ravel(order="F")`` does. Redundant constraints
            lower the degrees of freedom, and contradictory ones are an error.
        b : array of shape (constraints,), or float

        Returns
        -------
        WaldTest
            With `statistic`, `df` and `pvalue`.
        """
        return linear_test(self.separation, Estimate.of(self.separation, self.errors), A, b)

    def test_zeros(self, mask: Any) -> WaldTest:
        """Test that some entries of the mixing matrix are all zero.

        Parameters
        ----------
        mask : array of bool, shape (channels, k), or list of (channel, component)
            In a pair, each is an index or a name, as in ``[("Fp1", 0), (3, "source2")]``.
            Channels that the fit left out count for nothing.

        Returns
        -------
        WaldTest
            With `statistic`, `df` and `pvalue`.
        """
        return zeros_test(self.separation, Estimate.of(self.separation, self.errors), mask)

    def select_pattern(
        self,
        criterion: str | float = "ebic",
        *,
        alpha: float = 0.05,
        undecided: bool = True,
        modified: bool = False,
    ) -> Pattern:
        """Decide which entries of the mixing matrix are zero, and estimate the others again.

        Parameters
        ----------
        criterion : str or float
            An information criterion: "ebic", "bic", "aic", or the penalty c for each non-zero
            entry. "bic-mod" and "aic-mod" are the modified forms. "h-test" tests each entry at
            level `alpha`, and "fdr" holds the false discovery rate to it. With fewer components
            than the rank only these two work, and "ebic" falls back to "fdr".
        alpha : float
        undecided : bool
            Whether weakly determined components stay out of the search, and no column may shrink
            its way to zeros. False follows Illner et al. to the letter, and calls entries zero for
            mere lack of evidence.
        modified : bool
            Use the modified form of any information criterion, which scores a pattern without
            estimating the other entries again.

        Returns
        -------
        Pattern
        """
        return select(self, criterion, alpha, undecided, modified)

    def to_frame(self) -> Any:
        """Return a pandas data frame with a row for each component and used channel.

        The columns are "channel", "component", "estimate", "standard_error", "pvalue" and "zero".
        The zeros are those of the default `select_pattern`.
        """
        return self.select_pattern().to_frame().loc[:, :"zero"]

    def headline(self) -> str:
        """Say in one line what these error bars are."""
        fit, source = self.separation, "the limiting covariance"
        if self.kind == "jackknife":
            source = f"a jackknife over {self.errors.freedom + 1:.0f} blocks"
        return (
            f"Standard errors for {counted(fit.n_components, 'component')} at "
            f"{counted(len(fit.used), 'channel')}, from {source}"
        )

    def summary(self) -> str:
        """Describe the error bars and any doubts about them, for a person to read."""
        fit = self.separation
        if fit.n_components <= SHOWN:
            body = matrix_table(
                fit, lambda *entry: f"{fit.mixing[entry]:.3g} ({self.standard_errors[entry]:.2g})"
            )
        else:
            relative = (
                self.standard_errors[fit.used] / Estimate.of(fit, self.errors).lengths[:, None]
            )
            rows = zip(
                range(fit.n_components),
                (f"{level:.0f} dB" for level in 10 * np.log10(self.interference)),
                (f"{error:.1%}" for error in np.median(relative, axis=0)),
                (self.pvalues < 0.05).sum(axis=0),
                np.where(self.undecided, "undecided", ""),
                strict=True,
            )
            header = ["component", "interference", "median error / channel s.d.", "p < 0.05", ""]
            body = table(header, rows, ">>>><")
        return paragraphs(self.headline(), body, bullets("Notes", self.notes))

    def __repr__(self) -> str:
        return f"<Inference: {self.headline()}>"
