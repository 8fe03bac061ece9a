"""The time-frequency likelihood, as functions of arrays.

Each source is Gaussian, with a variance of its own in each tile of the time-frequency plane. The
data come as stretches (k, stretches, length) in single precision, with a mask (stretches, length)
that is False in gaps and padding. They are sources that a rough fit has already separated.

`gaps` and `prefilter` condition them, as `filter_choice` decides and `lost` checks. `transform` and
`coefficients` divide them into tiles. `terms` and `likelihood` give the loss, which `descent`
minimises, and `hidden` finds the way out of a false minimum. `scores` sums the gradient over more
data than the likelihood holds, and `refits` turns parts of that sum into refits.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from lagsep.arrays import Array, Booleans, Floats
from lagsep.solvers.result import Stopping
from lagsep.solvers.time_frequency.descent import Descent, bounded, descend, moved, pairwise_inverse
from lagsep.solvers.time_frequency.filter_choice import choose_prefilter
from lagsep.solvers.time_frequency.gaps import bridged
from lagsep.solvers.time_frequency.hidden import uncovered
from lagsep.solvers.time_frequency.likelihood import Likelihood
from lagsep.solvers.time_frequency.lost import are_sources
from lagsep.solvers.time_frequency.prefilter import End, Prefilter
from lagsep.solvers.time_frequency.products import covariance_of, unmixed
from lagsep.solvers.time_frequency.scores import GradientSums

#: A fit stops within this share of its sampling error. So does a coarse one: sources that are
#: still fully mixed give a gradient that is hardly larger than chance.
PRECISION = 0.2
#: A coarse fit has so many samples for each entry of the matrix, and no fewer than so many in all.
_COARSE_PER_ENTRY = 4
_COARSE_SAMPLES = 8000
#: It is worth its while on one sample in so many.
_LEAST_STRIDE = 3
#: With this `least_contrast`, every angle is known to about a tenth, and the loss needs no change.
_DECISIVE = 100
#: One Newton step leaves a tenth of the coarse error or less, which is within the precision, given
#: this contrast, a stride up to this, and a turn no larger than this.
_ONE_STEP_CONTRAST = 500
_ONE_STEP_STRIDE = 12
_ONE_STEP_TURN = 0.1
#: A sample stands for a source that is no more than this many times louder in the whole recording.
_LOUDER = 1.5


@dataclass(frozen=True, eq=False)
class Sample:
    """The stretches that a fit is made on, bridged, filtered, and whitened again.

    Attributes
    ----------
    prefilter : Prefilter
    whitener : ndarray of shape (k, k)
    stretches : array of shape (k, stretches, length)
    mask : ndarray of shape (stretches, length)
    """

    prefilter: Prefilter
    whitener: Floats
    stretches: Array
    mask: Booleans

    @classmethod
    def of(cls, stretches: Array, mask: Booleans, spared: Collection[End] = ()) -> "Sample":
        """Choose a filter that keeps the `spared` ends of the spectrum, and apply it."""
        size = stretches.shape[0]
        stretches = bridged(stretches, mask)
        prefilter = choose_prefilter(stretches, mask, spared)
        if prefilter.gains is None:
            return cls(prefilter, np.eye(size), stretches, mask)

        # Without their drift, sources that were uncorrelated may be nearly the same.
        filtered, mask = prefilter.apply(stretches, mask)
        whitener = _nearest_whitener(covariance_of(filtered))
        return cls(prefilter, whitener, unmixed(whitener, filtered), mask)


@dataclass(frozen=True, eq=False)
class Solution:
    """A fit to a sample, with the `sums` that corrected it if there were any."""

    sample: Sample
    likelihood: Likelihood
    descent: Descent
    sums: GradientSums | None = None

    @classmethod
    def at(cls, sample: Sample, rows: Floats, stride: int = 1) -> "Solution":
        """Suit a likelihood to rows that unmix the sample's stretches, and take no step."""
        likelihood = Likelihood(sample.stretches, sample.mask, sample.prefilter.is_sharp, stride)
        point = likelihood.evaluate(rows)
        likelihood.adapt(point)
        return cls(sample, likelihood, Descent(rows, point, 0))

    @property
    def rows(self) -> Floats:
        """The rows that unmix the stretches as they were given."""
        return self.descent.rows @ self.sample.whitener

    def end_with_sources(self) -> End | None:
        """Return an end of the spectrum that the filter dropped, if only sources lie there."""
        likelihood = self.likelihood
        rows = self.rows / np.linalg.norm(self.descent.rows, axis=1, keepdims=True)
        variances = likelihood.hessian.T / np.maximum(likelihood.samples * likelihood.contrasts, 1)
        ends = self.sample.prefilter.lost.items()
        return next((end for end, lost in ends if are_sources(lost, rows, variances)), None)

    def refined(self) -> "Solution":
        """Go from a coarse likelihood to that of the whole sample, and take no step."""
        if self.likelihood.least_contrast < _DECISIVE:
            return Solution.at(self.sample, self.descent.rows)
        # Keeping the coarse loss spares the passes over grids that are of no use.
        sample = self.sample
        likelihood = Likelihood(sample.stretches, sample.mask, sample.prefilter.is_sharp)
        likelihood.take_over(self.likelihood)
        rows = self.descent.rows
        return Solution(sample, likelihood, Descent(rows, likelihood.evaluate(rows), 0))

    def measured(self) -> "Solution":
        """Evaluate at the rows, Hessian and all. A Newton step is only as good as that is fresh."""
        point = self.likelihood.evaluate(self.descent.rows, thorough=True)
        self.likelihood.curve_at(point)
        return replace(self, descent=self.descent._replace(point=point), sums=None)

    def descended(self, stopping: Stopping, precision: float) -> "Solution":
        """Go down to the optimum."""
        found = descend(self.likelihood, self.descent.point, stopping, precision)
        return replace(self, descent=found._replace(n_iter=self.descent.n_iter + found.n_iter))

    def searched(self, stopping: Stopping, precision: float) -> "Solution":
        """Go down to the optimum, and once more if two components there hide a source."""
        first = self.descended(stopping, precision)
        rows = uncovered(self.likelihood, first.descent.point.rows)
        if rows is None:
            return first
        point = self.likelihood.evaluate(rows, thorough=True)
        self.likelihood.adapt(point)
        return replace(self, descent=Descent(rows, point, first.descent.n_iter)).descended(
            stopping, precision
        )

    def corrected(self, sums: GradientSums) -> "Solution":
        """Take a Newton step to the optimum of a longer recording, given the sums of its gradient.

        The curvature is the pairs'. The sample's whole Hessian has flat directions of its own, and
        on real EEG a step along those goes far astray.
        """
        mean = sums.mean
        # In the sample this is 1. Where a source is much louder outside it, so is the curvature.
        loudness = mean.diagonal()
        excess = np.maximum(loudness / _LOUDER, 1.0)
        gradient = (mean - np.diag(loudness)) / excess / excess[:, None]
        step = bounded(-pairwise_inverse(self.likelihood, gradient)(gradient), gradient)
        rows = moved(self.descent.point.rows, step)
        return replace(self, descent=self.descent._replace(rows=rows), sums=sums)


def solve(
    sample: Sample,
    stopping: Stopping,
    precision: float = PRECISION,
    sum_gradient: Callable[[Solution], GradientSums] | None = None,
) -> Solution:
    """Fit the likelihood to a sample of roughly separated sources, from coarse to fine.

    `sum_gradient` sums a solution's gradient over all the stretches. Where the coarse fit is good,
    one Newton step from that does the work of the fine one.
    """
    size = len(sample.whitener)
    stride = int(sample.mask.sum()) // max(_COARSE_PER_ENTRY * size**2, _COARSE_SAMPLES)
    if stride < _LEAST_STRIDE:
        return Solution.at(sample, np.eye(size)).searched(stopping, precision)

    coarse = Solution.at(sample, np.eye(size), stride).searched(stopping, PRECISION).measured()
    if coarse.likelihood.least_contrast >= _DECISIVE:
        coarse.likelihood.spare_the_spectrum(coarse.descent.point)
    is_good = (
        coarse.likelihood.least_contrast >= _ONE_STEP_CONTRAST and not coarse.descent.shortfall
    )
    if sum_gradient and is_good and stride <= _ONE_STEP_STRIDE and precision >= PRECISION:
        sums = sum_gradient(coarse)
        corrected = coarse.corrected(sums)
        step = corrected.descent.rows @ np.linalg.inv(coarse.descent.rows) - np.eye(size)
        if np.abs(step).max() <= _ONE_STEP_TURN and sums.mean.diagonal().max() <= _LOUDER:
            return corrected
    return coarse.refined().descended(stopping, precision)


def _nearest_whitener(covariance: Floats) -> Floats:
    """Return the matrix that whitens signals and changes them least."""
    resolution = np.finfo(np.float32).eps
    variances = covariance.diagonal()
    deviations = np.sqrt(np.maximum(variances, resolution**2 * variances.max()))
    values, vectors = np.linalg.eigh(covariance / deviations / deviations[:, None])
    return vectors / np.sqrt(np.maximum(values, resolution * len(values))) @ vectors.T / deviations
