"""Sensor noise among sources that differ only in their tails, where no covariance shows it.

This reads the cumulants that then join the model's likelihood, and tests what they show.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from lagsep.arrays import TINY, Booleans, Floats, Integers, to_numpy
from lagsep.chance import chi_squared_deviations, chi_squared_limit
from lagsep.solvers.sensor_noise import FEW_ENTRIES
from lagsep.solvers.sensor_noise.cumulants import (
    Cumulants,
    Tails,
    jackknife_variances,
    moments_of,
    unit_columns,
)
from lagsep.solvers.sensor_noise.evidence import DEVIATIONS
from lagsep.statistics.stretches import Batch, Stretches

#: The search measures the cumulants at every step, in a sample of at most so many values.
_HELD_VALUES = 1 << 21


def have_tails(frames: Floats, unmixing: Floats) -> Booleans:
    """Test on frames (frames, length, channels) which components are not Gaussian."""
    sources, present = _components(frames, unmixing)
    squares = sources[present] ** 2 / np.mean(sources[present] ** 2, axis=0)
    # A bell curve, less what a Gaussian of any nearby variance gives it. Bursts would swamp u^4.
    bells = np.zeros(sources.shape)
    bells[present] = np.exp(-squares / 2) - (5 - squares) / (4 * math.sqrt(2))
    return _squared_scores(bells.sum(axis=1)) > chi_squared_limit(1, DEVIATIONS)


def tails_show_noise(frames: Floats, unmixing: Floats) -> bool:
    """Test cheaply, on frames (frames, length, channels), whether cumulants are worth a pass.

    Noise makes the nonlinear part of one source's score correlate with another source. A fit can
    turn a pair so as to cancel the difference of its two correlations, but not their sum. And if
    noise hides what tells two sources apart, their two components are loud at the same times.
    Among many sources that adds little, and a loudness that all share would cost a long fit.
    """
    sources, present = _components(frames, unmixing)
    scores = np.tanh(sources)
    loudness = scores**2
    mean_loudness = np.einsum("fts->s", loudness) / np.count_nonzero(present)

    of_scores = (scores.mT @ sources).astype(np.float64)
    of_sources = (sources.mT @ sources).astype(np.float64)
    slopes = of_scores.sum(axis=0).diagonal() / (of_sources.sum(axis=0).diagonal() + TINY)
    # By Stein's lemma, this is zero for a Gaussian source, and its sign is that of the kurtosis.
    excess = 1 - mean_loudness - slopes
    # In this sum of a pair's two correlations and its covariance, any small leak cancels.
    nonlinear = excess * (of_scores - (slopes + excess / 2)[:, None] * of_sources)
    first, second = np.triu_indices(len(unmixing), 1)
    if _beyond_chance(nonlinear[:, first, second] + nonlinear[:, second, first]):
        return True
    if len(unmixing) ** 2 > FEW_ENTRIES:
        return False
    # Sources that swell are loud together by chance, for longer than a frame.
    loudness = _centred(loudness, present)
    return _beyond_chance((loudness.mT @ loudness)[:, first, second].astype(np.float64))


def _components(frames: Floats, unmixing: Floats) -> tuple[Floats, Booleans]:
    """Unmix and centre the frames, with zeros in their gaps, and say where there are none."""
    sources = frames @ unmixing.T
    present = ~np.isnan(sources[:, :, 0])
    sources[~present] = 0.0
    return _centred(sources, present), present


def _centred(frames: Floats, present: Booleans) -> Floats:
    """Subtract each frame's means from values that are zero unless `present`, in float32."""
    means = present[:, None] @ frames / np.maximum(present.sum(axis=1), 1)[:, None, None]
    centred: Floats = (frames - means).astype(np.float32)
    centred[~present] = 0.0
    return centred


def _beyond_chance(by_frame: Floats) -> bool:
    """Say whether statistics (frames, count) have a mean."""
    return bool(_squared_scores(by_frame).sum() > chi_squared_limit(by_frame.shape[1], DEVIATIONS))


def _squared_scores(by_frame: Floats) -> Floats:
    return by_frame.sum(axis=0) ** 2 / (np.sum(by_frame**2, axis=0) + TINY)


@dataclass(frozen=True, eq=False)
class NoisyTails:
    """What measures the cumulants of a recording's whitened signals.

    Attributes
    ----------
    stretches : Stretches
    whitener : ndarray of shape (k, channels)
    variance : float
        See `Cumulants`. It is the same for all mixing matrices, so that their losses compare.
    """

    stretches: Stretches
    whitener: Floats
    variance: float

    @classmethod
    def sampled(cls, stretches: Stretches, whitener: Floats, mixing: Floats) -> tuple[Self, Tails]:
        """Weigh the cumulants along a rough `mixing`. Also return those of a sample."""
        batch = stretches.transformed(whitener)
        stride = math.ceil(batch.mask.sum() * len(whitener) / _HELD_VALUES)
        signals = to_numpy(batch.values)[:, batch.mask][:, ::stride].astype(np.float64, order="C")

        def measure(mixing: Floats, variance: float) -> Cumulants:
            return Cumulants(mixing, moments_of(unit_columns(mixing), signals)[None], variance)

        variance = measure(mixing, 1.0).measured_variance
        return cls(stretches, whitener, variance), partial(measure, variance=variance)

    def read(self, edges: Integers, mixing: Floats) -> Cumulants:
        """Measure them in the whole recording, by block of time."""
        measure = partial(_moments_by_block, unit_columns(mixing), edges)
        blocks = self.stretches.total(measure, self.whitener, "Cumulants")
        return Cumulants(mixing, blocks, self.variance)


def no_nearer_singular(mixing: Floats, by_time: Floats) -> Floats:
    """Raise each singular value of the columns' directions to their standard error along it.

    One that is smaller would have the unmixing amplify those errors, and the noise, without bound.
    """
    left, values, right = np.linalg.svd(unit_columns(mixing), full_matrices=False)
    variances = jackknife_variances(left.T @ unit_columns(by_time))
    # A median ignores sources that cannot be told apart, whose refits only turn among themselves.
    errors = np.sqrt(len(values) * np.median(variances, axis=1))
    return left * np.maximum(values, errors) @ right * np.linalg.norm(mixing, axis=0)


def deviations(mixing: Floats, by_time: Floats) -> float:
    """Return by how many standard errors noise shows: only that makes the columns oblique."""
    size = mixing.shape[1]
    square = _obliqueness(mixing) ** 2 / jackknife_variances(_obliqueness(by_time))
    return max(chi_squared_deviations(float(square), min(size, size * (size - 1) // 2)), 0.0)


def _moments_by_block(directions: Floats, edges: Integers, batch: Batch) -> Floats:
    signals = to_numpy(batch.values)[:, batch.mask].astype(np.float64)
    rows = (batch.bounds[:, :1] + np.arange(batch.mask.shape[1]))[batch.mask]
    parts = np.split(signals, rows.searchsorted(edges[1:-1]), axis=1)
    return np.array([moments_of(directions, part) for part in parts])


def _obliqueness(mixings: Floats) -> Floats:
    """Return the root of the sum of the squared cosines between columns."""
    directions = unit_columns(mixings)
    return np.linalg.norm(np.triu(directions.mT @ directions, 1), axis=(-2, -1))
