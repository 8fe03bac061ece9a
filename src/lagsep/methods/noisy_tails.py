"""Sensor noise among sources that differ only in their tails, where no covariance shows it.

The cumulants give the directions of the mixing matrix. What those leave of the covariance is noise.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from lagsep.arrays import TINY, Booleans, Floats, Integers, to_numpy
from lagsep.chance import chi_squared_deviations, chi_squared_limit
from lagsep.methods.base import Model, Refits
from lagsep.methods.whitening import Whitening
from lagsep.solvers.sensor_noise.cumulants import Decomposition, Powers, cumulants_of, moments_of
from lagsep.solvers.sensor_noise.evidence import DEVIATIONS
from lagsep.statistics.stretches import Batch, Stretches

#: The cumulants cost the fourth power of the number of signals.
MOST_SIGNALS = 16
#: Sources and noise must make up the whitened covariance to within this. Sampling error leaves a
#: few hundredths, and two columns that share one source leave most of a direction.
_UNEXPLAINED = 0.2


def tails_show_noise(frames: Floats, unmixing: Floats) -> bool:
    """Test cheaply, on frames (frames, length, channels), whether cumulants are worth a pass.

    Noise makes the nonlinear part of one source's score correlate with another source. A fit can
    turn a pair so as to cancel the difference of its two correlations, but not their sum. And if
    noise hides what tells two sources apart, their two components are loud at the same times.
    """
    sources = frames @ unmixing.T
    present = ~np.isnan(sources[:, :, 0])
    sources[~present] = 0.0
    sources = _centred(sources, present)
    scores = np.tanh(sources)
    loudness = scores**2
    mean_loudness = np.einsum("fts->s", loudness) / np.count_nonzero(present)
    # Sources that swell are loud together by chance, for longer than a frame.
    loudness = _centred(loudness, present)

    of_scores = (scores.mT @ sources).astype(np.float64)
    of_sources = (sources.mT @ sources).astype(np.float64)
    slopes = of_scores.sum(axis=0).diagonal() / (of_sources.sum(axis=0).diagonal() + TINY)
    # By Stein's lemma, this is zero for a Gaussian source, and its sign is that of the kurtosis.
    excess = 1 - mean_loudness - slopes
    nonlinear = excess[:, None] * (of_scores - slopes[:, None] * of_sources)
    return _beyond_chance(nonlinear + nonlinear.mT) or _beyond_chance(loudness.mT @ loudness)


def _centred(frames: Floats, present: Booleans) -> Floats:
    """Subtract each frame's means from values that are zero unless `present`, in float32."""
    means = present[:, None] @ frames / np.maximum(present.sum(axis=1), 1)[:, None, None]
    centred: Floats = (frames - means).astype(np.float32)
    centred[~present] = 0.0
    return centred


def _beyond_chance(by_frame: Floats) -> bool:
    """Say whether symmetric matrices (frames, k, k) have a mean off their diagonal."""
    first, second = np.triu_indices(by_frame.shape[1], 1)
    pairs = by_frame[:, first, second].astype(np.float64)
    squares = pairs.sum(axis=0) ** 2 / (np.sum(pairs**2, axis=0) + TINY)
    return bool(squares.sum() > chi_squared_limit(len(first), DEVIATIONS))


@dataclass(frozen=True, eq=False)
class NoisyTails:
    """A fit to the cumulants of whitened signals, and its refits without each block of time.

    Attributes
    ----------
    stretches : Stretches
    edges : ndarray
        Those of the blocks.
    whitening : Whitening
    sensors : ndarray of shape (k, sensors)
        How each one's noise shows in the signals.
    blocks : ndarray
        The `moments_of` each block that is not all gaps.
    fit : Decomposition
    """

    stretches: Stretches
    edges: Integers
    whitening: Whitening
    sensors: Floats
    blocks: Floats
    fit: Decomposition

    @classmethod
    def of(
        cls,
        stretches: Stretches,
        edges: Integers,
        whitening: Whitening,
        sensors: Floats,
        start: Floats,
    ) -> Self:
        """Read the recording, and fit from a mixing matrix (k, k) as the `start`."""
        blocks = _read(stretches, edges, whitening)
        fit = Decomposition.near(cumulants_of(blocks.sum(axis=0), len(start)), start)
        return cls(stretches, edges, whitening, sensors, blocks, fit)

    @cached_property
    def powers(self) -> Powers:
        """The fit's sources and noise."""
        return self._powers(self.fit, np.zeros(self.sensors.shape[1]))

    @cached_property
    def by_time(self) -> Floats:
        """The refits' mixing matrices, of shape (blocks, k, k).

        Each guesses anew at the noise that does not show, so that a jackknife finds it as uncertain
        as the noise is large.
        """
        variances = self.powers.variances
        draws = np.random.default_rng(0).standard_normal((len(self.blocks), len(variances)))
        guesses = variances.max() * draws / math.sqrt(len(draws))
        pairs = zip(self._refitted, guesses, strict=True)
        return np.array([self._powers(refit, guess).mixing for (refit, _), guess in pairs])

    def holds(self) -> bool:
        """Say whether the cumulants are those of k independent sources, none of them Gaussian."""
        size = len(self.sensors)
        mixing, variances = self.powers
        covariance = mixing @ mixing.T + self.sensors * variances @ self.sensors.T
        if np.linalg.norm(covariance - np.eye(size), 2) > _UNEXPLAINED:
            return False
        cumulants = cumulants_of(self.blocks.sum(axis=0), size)
        freedom = math.comb(size + 3, 4) - size**2
        residuals = [refit.residual(rest) for refit, rest in self._refitted]
        variance = _jackknife(residuals).sum() / freedom
        misfit = self.fit.misfit(cumulants)
        if misfit >= variance * chi_squared_limit(freedom, DEVIATIONS):
            return False
        # A Gaussian source's column fits chance, or takes half of another source. It gains less
        # than all the k * k parameters would by chance.
        needed = misfit + variance * chi_squared_limit(size**2, DEVIATIONS)
        fewer = (self.fit.without(source).fitted(cumulants) for source in range(size))
        return all(each.misfit(cumulants) > needed for each in fewer)

    def deviations(self) -> float:
        """Return by how many standard errors noise shows: only that makes the columns oblique."""
        squares = _cosines(self.fit) ** 2 / self._variances_of_cosines
        return max(chi_squared_deviations(squares.sum(), len(squares)), 0.0)

    def refits(self, model: Model, edges: Integers) -> Refits:
        """Return those for blocks between any edges, in the channels and in a model's order."""
        tails = self
        if not np.array_equal(edges, self.edges):
            tails = replace(self, edges=edges, blocks=_read(self.stretches, edges, self.whitening))
        backward = self.whitening.backward
        reordering = np.linalg.inv(model.unmixing @ backward @ self.powers.mixing)
        counts = tails.blocks[:, 0, 0]
        return Refits(backward @ tails.by_time @ reordering, counts / counts.sum())

    def _powers(self, fit: Decomposition, guess: Floats) -> Powers:
        # The covariance holds each pair twice.
        error = math.sqrt(2 * np.median(self._variances_of_cosines))
        return Powers.of(fit.columns, error, self.sensors, guess)

    @cached_property
    def _variances_of_cosines(self) -> Floats:
        return _jackknife([_cosines(refit) for refit, _ in self._refitted]) + TINY

    @cached_property
    def _refitted(self) -> list[tuple[Decomposition, Floats]]:
        """Each refit, with the cumulants that it was fitted to."""
        others = self.blocks.sum(axis=0) - self.blocks
        cumulants = [cumulants_of(moments, len(self.sensors)) for moments in others]
        return [(self.fit.fitted(each), each) for each in cumulants]


def _read(stretches: Stretches, edges: Integers, whitening: Whitening) -> Floats:
    blocks = stretches.total(partial(_moments_by_block, edges), whitening.forward, "Cumulants")
    return blocks[blocks[:, 0, 0] > 0]


def _moments_by_block(edges: Integers, batch: Batch) -> Floats:
    signals = to_numpy(batch.values)[:, batch.mask].astype(np.float64)
    rows = (batch.bounds[:, :1] + np.arange(batch.mask.shape[1]))[batch.mask]
    parts = np.split(signals, rows.searchsorted(edges[1:-1]), axis=1)
    return np.array([moments_of(part) for part in parts])


def _cosines(fit: Decomposition) -> Floats:
    """Return those between the columns of each pair."""
    directions = fit.columns / np.linalg.norm(fit.columns, axis=0)
    return (directions.T @ directions)[np.triu_indices(len(directions), 1)]


def _jackknife(refits: list[Floats]) -> Floats:
    """Return the variances of an estimate's entries."""
    return (len(refits) - 1) * np.var(refits, axis=0)
