"""A mixing matrix with the uncertainty of each weight."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagsep.arrays import TINY, Booleans, Floats
from lagsep.errors import LagsepError
from lagsep.fitting.replicates import Replicates
from lagsep.inference.error_model import ErrorModel
from lagsep.inference.estimate import Estimate
from lagsep.inference.hypotheses import groups_of, ignores_sizes, linear_hypothesis, mask_of
from lagsep.inference.verdicts import TOLERANCE, Strengths, strengths_of
from lagsep.inference.wald import WaldTest, linear_test, zeros_test
from lagsep.separation import Separation

#: An interval allows a column's size to be off by at most this share of its square.
_MOST_OFF = 0.9


@dataclass(frozen=True, eq=False, repr=False)
class ErrorBars:
    """All of `Inference` that patterns and summaries are made from."""

    separation: Separation
    kind: str
    errors: ErrorModel
    frame: Floats
    correlations: Floats
    groups: list[list[int]]
    replicates: Replicates | None = None

    @cached_property
    def standard_errors(self) -> Floats:
        """The standard error of each entry of the mixing matrix, (channels, k)."""
        return self._standard_errors(self.errors)

    @cached_property
    def pvalues(self) -> Floats:
        """The two-sided p-value of "this entry is zero", (channels, k). 1 at a left-out channel."""
        return self.errors.pvalues(self.separation.mixing, self._standard_errors(self._of_zeros))

    @property
    def interference(self) -> Floats:
        """The fit's figure of trust, `Diagnostics.interference`, of shape (k,)."""
        return self.separation.diagnostics.interference

    @cached_property
    def undecided(self) -> Booleans:
        """Whether each component is `Diagnostics.doubtful`, of shape (k,)."""
        return self.separation.diagnostics.doubtful

    def verdicts(
        self, tolerance: float = TOLERANCE, *, groups: Any = None, alpha: float = 0.05
    ) -> NDArray[np.str_]:
        """Say whether each source reaches each channel.

        A weight is measured in its channel's standard deviations, for the source at its power in
        this recording. It is "negligible" if its interval lies within the tolerance. Otherwise the
        source "reaches" the channel if the weight differs from zero, and else it is "unknown".

        Parameters
        ----------
        tolerance : float
            At 0.1, a negligible source holds under 1% of the channel's variance.
        groups : list of list of int, optional
            Judge what each of these groups of components holds together, which is sharp even if
            its members cannot be told apart. `groups` offers some.
        alpha : float
            The level of each verdict of "negligible", and the false discovery rate of "reaches".

        Returns
        -------
        ndarray of str, shape (channels, k) or (channels, groups)
            "unknown" at a channel that the fit left out.

        References
        ----------
        Y. Benjamini and Y. Hochberg (1995). Controlling the false discovery rate: a practical and
        powerful approach to multiple testing. J. Royal Statistical Society B 57(1).

        Examples
        --------
        >>> data = lagsep.simulate.mixture("ar4", 10_000, np.eye(3), rng=0).data
        >>> inference = lagsep.infer(lagsep.separate(data), data)
        >>> int((inference.verdicts() == "negligible").sum())
        6
        """
        check_share(tolerance, "tolerance", 0.1)
        check_share(alpha, "alpha", 0.05)
        return self.strengths(groups).verdicts(tolerance, alpha)

    def strengths(self, groups: Any = None) -> Strengths:
        """Return the numbers behind `verdicts`.

        Parameters
        ----------
        groups : list of list of int, optional
            By default each component by itself.
        """
        fit = self.separation
        members = groups_of(fit, range(fit.n_components) if groups is None else groups)
        relative = self.frame / np.maximum(fit.deviations, TINY)[:, None]
        return strengths_of(
            members, relative, self.errors, self.correlations, fit.diagnostics.groups
        )

    def confidence_interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return the lower and upper limits for each entry of the mixing matrix.

        They are about t standard errors from the estimate, and hold zero just if the p-value is
        above 1 - `level`.

        Parameters
        ----------
        level : float
            The coverage, between 0 and 1.

        Returns
        -------
        low, high : ndarray of shape (channels, k)

        Examples
        --------
        >>> mixing = [[1, 0, 0], [0.5, 1, 0], [0.4, 0.6, 1]]
        >>> data = lagsep.simulate.mixture("ar4", 10_000, mixing, rng=0).data
        >>> inference = lagsep.infer(lagsep.separate(data), data)
        >>> low, high = inference.confidence_interval(0.99)
        >>> bool(low[1, 0] < 0.5 < high[1, 0])
        True
        """
        check_share(level, "The level", 0.95)
        mixing = self.separation.mixing
        critical = self.errors.critical_value(1 - level)
        squares = (critical * self._standard_errors(self._of_zeros)) ** 2
        # What tests of zeros leave out of a column's size acts on the part that is clear of zero.
        sizes = (self.errors.scales - self._of_zeros.scales).diagonal()[: mixing.shape[1]]
        squares += np.minimum(critical**2 * sizes, _MOST_OFF) * np.maximum(mixing**2 - squares, 0)
        return mixing - np.sqrt(squares), mixing + np.sqrt(squares)

    def covariance(self) -> Floats:
        """Build the covariance of vec(mixing), with the columns stacked. Nothing else needs it.

        Returns
        -------
        ndarray of shape (channels * k, channels * k)
            For the sample at hand, so already divided by T.
        """
        return self.errors.dense(self.frame, self.separation.n_components)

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

        References
        ----------
        K. Illner et al. (2015). Model selection using limiting distributions of second-order blind
        source separation algorithms. Signal Processing. doi:10.1016/j.sigpro.2015.01.017.

        Examples
        --------
        Is component 0 as strong at the second channel as at the first?

        >>> mixing = [[1, 0, 0], [0.5, 1, 0], [0.4, 0.6, 1]]
        >>> data = lagsep.simulate.mixture("ar4", 10_000, mixing, rng=0).data
        >>> inference = lagsep.infer(lagsep.separate(data), data)
        >>> A = np.zeros((3, 3))
        >>> A[:2, 0] = [1, -1]
        >>> inference.wald_test(A.ravel(order="F"), 0).pvalue < 0.001
        True
        """
        weights, values = linear_hypothesis(self.separation, A, b)
        errors = self._of_zeros if ignores_sizes(weights, values) else self.errors
        return linear_test(self._estimate(errors), weights[:, self.separation.used], values)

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

        Examples
        --------
        >>> mixing = [[1, 0, 0], [0.5, 1, 0], [0.4, 0.6, 1]]
        >>> data = lagsep.simulate.mixture("ar4", 10_000, mixing, rng=0).data
        >>> inference = lagsep.infer(lagsep.separate(data), data)
        >>> test = inference.test_zeros([("ch0", 1), ("ch0", 2)])
        >>> test.df, test.pvalue > 0.05
        (2, True)
        """
        zeros = mask_of(self.separation, mask)[self.separation.used]
        return zeros_test(self._estimate(self._of_zeros), zeros)

    @cached_property
    def _of_zeros(self) -> ErrorModel:
        """The errors by which zeros are tested. The limiting ones stay as in the paper."""
        return self.errors if self.kind == "asymptotic" else self.errors.of_directions()

    def _standard_errors(self, errors: ErrorModel) -> Floats:
        return np.sqrt(errors.of_entries(self.frame)[:, : self.separation.n_components])

    def _estimate(self, errors: ErrorModel) -> Estimate:
        fit = self.separation
        return Estimate.of(self.frame[fit.used], errors, fit.n_components)


def check_share(value: object, what: str, example: float) -> None:
    """Refuse anything but a number between 0 and 1."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < 1:
        raise LagsepError(f"{what} must be between 0 and 1, such as {example}, not {value!r}.")
