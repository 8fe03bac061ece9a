"""Error bars on a mixing matrix, and what they say."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lagsep.arrays import Booleans
from lagsep.display import Summarised, bullets, paragraphs
from lagsep.errors import counted, listing
from lagsep.inference.error_bars import ErrorBars, check_share
from lagsep.inference.estimate import Estimate
from lagsep.inference.pattern import Pattern
from lagsep.inference.selection import (
    Choice,
    Criterion,
    by_criterion,
    by_verdicts,
    without_vanishing,
)
from lagsep.inference.tables import SHOWN, verdict_table, weight_table
from lagsep.inference.verdicts import NEGLIGIBLE, TOLERANCE, UNKNOWN
from lagsep.parallel import own_threads

#: Zeros whose joint p-value is below this get a note.
_POOR_FIT = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class Inference(ErrorBars, Summarised):
    """The uncertainty of a separation's mixing matrix.

    Attributes
    ----------
    separation : Separation
    kind : {"jackknife", "asymptotic"}
    errors : ErrorModel
    frame : ndarray of shape (channels, rank)
        The mixing matrix, and then the directions that its components leave over.
    correlations : ndarray of shape (k, k)
        Those of the components.
    groups : list of list of int
        Components that belong together, to give to `verdicts`: they are loud at the same moments,
        as one heart's are, or cannot be told apart.
    replicates : Replicates or None
        After a jackknife, the refits' `mixings`, of shape (blocks, channels, k).

    Examples
    --------
    >>> mixing = [[1, 0, 0], [0.5, 1, 0], [0.4, 0.6, 1]]
    >>> data = lagsep.simulate.mixture("ar4", 10_000, mixing, rng=0).data
    >>> inference = lagsep.infer(lagsep.separate(data), data)
    >>> inference.standard_errors.shape
    (3, 3)
    >>> inference.pvalues < 0.001
    array([[ True, False, False],
           [ True,  True, False],
           [ True,  True,  True]])
    """

    @property
    def notes(self) -> list[str]:
        """Sentences on where these error bars should not be trusted."""
        checks = self.separation.diagnostics
        notes = []
        if not self.separation.converged:
            notes.append("The fit did not converge, which the error bars do not allow for.")
        if checks.groups:
            notes.append(
                "Only their groups get verdicts, for components that cannot be told apart: "
                f"{listing(np.flatnonzero(checks.confused), 12)}."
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
        return notes

    @own_threads()
    def select_pattern(
        self,
        criterion: str | float = "verdicts",
        *,
        alpha: float = 0.05,
        undecided: bool = True,
        modified: bool = False,
        tolerance: float = TOLERANCE,
    ) -> Pattern:
        """Decide which entries of the mixing matrix are zero, and estimate the others again.

        Parameters
        ----------
        criterion : str or float
            By default a weight is zero only if its verdict is "negligible", and it is not clearly
            real however small. The others call zero what there is no evidence for. They are the
            information criteria "ebic", "bic", "aic" or the penalty c for each non-zero entry, and
            their modified forms "bic-mod" and "aic-mod". "h-test" tests each entry at level
            `alpha`, and "fdr" holds the false discovery rate to it.
        alpha : float
        undecided : bool
            Whether those others leave weakly determined components alone, and hold the columns'
            sizes fixed. False follows Illner et al. to the letter.
        modified : bool
            Use the modified form of an information criterion, by default "ebic". It scores a
            pattern without estimating the other entries again.
        tolerance : float
            As in `verdicts`.

        Returns
        -------
        Pattern

        References
        ----------
        K. Illner et al. (2015). Model selection using limiting distributions of second-order blind
        source separation algorithms. Signal Processing. doi:10.1016/j.sigpro.2015.01.017.

        Examples
        --------
        >>> mixing = [[1, 0, 0], [0.5, 1, 0], [0.4, 0.6, 1]]
        >>> data = lagsep.simulate.mixture("ar4", 10_000, mixing, rng=0).data
        >>> inference = lagsep.infer(lagsep.separate(data), data)
        >>> int(inference.select_pattern().zeros.sum())
        3
        >>> inference.select_pattern("bic").optimal
        True
        """
        fit = self.separation
        check_share(alpha, "alpha", 0.05)
        arguments = {
            "criterion": criterion,
            "alpha": alpha,
            "undecided": undecided,
            "modified": modified,
            "tolerance": tolerance,
        }
        if criterion == "verdicts" and not undecided:  # That asks for the paper's kind of search.
            criterion = "ebic"
        n_entries = len(fit.used) * fit.n_components
        rule = Criterion.of(criterion, modified, alpha, fit.n_samples, n_entries)
        # The modified forms move no other entry, so they have no way to keep a column's size.
        sizes_held = undecided and not rule.name.endswith("-mod")
        estimate = self._estimate(self.errors.of_directions() if sizes_held else self.errors)
        if rule.name == "verdicts":
            verdicts = self.verdicts(tolerance, alpha=alpha)[fit.used]
            choice = by_verdicts(estimate, verdicts == NEGLIGIBLE, fit.n_samples, alpha)
            decided = (verdicts != UNKNOWN).any(axis=0)
        elif undecided:
            choose = partial(by_criterion, estimate, rule)
            choice, decided = without_vanishing(choose, estimate, ~self.undecided)
        else:
            decided = np.ones(fit.n_components, bool)
            choice = by_criterion(estimate, rule, decided)
        return self._pattern(estimate, rule, choice, decided, arguments)

    def to_frame(self) -> Any:
        """Return a pandas data frame with a row for each component and used channel.

        The columns are "channel", "component", "verdict", "estimate", "standard_error", "pvalue"
        and "zero". The zeros are those of the default `select_pattern`.
        """
        return self.select_pattern().to_frame().loc[:, :"zero"]

    def headline(self) -> str:
        """Say in one line what these error bars are."""
        fit = self.separation
        source = "the limiting covariance"
        if self.replicates:
            source = f"a jackknife over {len(self.replicates.shares)} blocks"
        return (
            f"Standard errors for {counted(fit.n_components, 'component')} at "
            f"{counted(len(fit.used), 'channel')}, from {source}"
        )

    def summary(self, tolerance: float = TOLERANCE) -> str:
        """Say which source reaches which channel and how surely, for a person to read.

        Parameters
        ----------
        tolerance : float
            As in `verdicts`.
        """
        weights = weight_table(self) if self.separation.n_components <= SHOWN else ""
        return paragraphs(
            verdict_table(self, tolerance), self.headline(), weights, bullets("Notes", self.notes)
        )

    def _pattern(
        self,
        estimate: Estimate,
        rule: Criterion,
        choice: Choice,
        decided: Booleans,
        arguments: dict[str, Any],
    ) -> Pattern:
        """Put a choice back into the channels' places and units."""
        fit = self.separation
        size = fit.n_components
        mixing = np.zeros(fit.mixing.shape)
        mixing[fit.used] = choice.mixing[:, :size] * estimate.lengths[:, None]
        zeros = np.zeros(fit.mixing.shape, bool)
        zeros[fit.used] = choice.found.zeros[:, :size]

        notes = []
        if choice.pvalue < _POOR_FIT:
            notes.append(
                f"Tested together, these zeros are rejected (p = {choice.pvalue:.1g}). So some are "
                "real effects, each too small for the criterion to keep."
            )
        if rule.penalty and zeros.any():
            kept = (decided & ~zeros & (self.pvalues > rule.alpha))[fit.used]
            if count := int(np.sum(estimate.evidence[:, :size][kept] < rule.penalty)):
                notes.append(
                    f"The pattern keeps {counted(count, 'weight')} whose own interval includes "
                    "zero. Such a weight rests on the chosen zeros being exact, and another "
                    "pattern may fit about as well. The default judges each weight by itself."
                )
        return Pattern(
            zeros=zeros,
            mixing=mixing,
            refitted=choice.refitted,
            optimal=choice.found.optimal,
            undecided=~decided,
            criterion=rule.name,
            penalty=rule.penalty,
            alpha=float(rule.alpha),
            tolerance=float(arguments["tolerance"]),
            arguments=arguments,
            search=choice.found.search,
            notes=notes,
            inference=self,
        )
