"""The shape of the bulk of some rows, which a few percent of glitches do not sway."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from lagsep.arrays import Booleans, Floats, Integers

#: One Gaussian value in 25 million lies so many standard deviations out.
FAR = 5.5
#: The tail is extrapolated from these quantiles. Below them are a Gaussian's, on one side and both.
_QUANTILES = (0.8, 0.95)
_ONE_SIDED = (0.842, 1.645)
_TWO_SIDED = (1.282, 1.960)


@dataclass(frozen=True, slots=True)
class Bulk:
    """The spread of rows about a baseline.

    Attributes
    ----------
    scales : ndarray of shape (channels,)
        Robust standard deviations.
    whitener : ndarray of shape (channels, channels)
        ``departures / scales @ whitener`` is white.
    centre : ndarray of shape (channels,)
        The whitened rows' median. The channels' own medians miss it in a nearly empty direction.
    faults : ndarray of shape (axes, channels)
        The patterns, scaled and at unit length, in which a fault of one sensor shows. Those of
        the channels themselves come first.
    axes : ndarray of shape (channels, axes)
        The same, whitened and at unit length.
    distance : float
        The Mahalanobis distance that the bulk's tail reaches.
    along : ndarray of shape (axes,)
        How far it reaches along each axis.
    """

    scales: Floats
    whitener: Floats
    centre: Floats
    faults: Floats
    axes: Floats
    distance: float
    along: Floats

    @classmethod
    def of(cls, values: Floats, departures: Floats) -> Self:
        """Measure stretches and their departures, both (stretches, length, channels)."""
        rows = departures.reshape(-1, departures.shape[2])
        rows = rows[~np.isnan(rows).any(axis=1)]
        scales = np.sort(np.abs(rows), axis=0)[int(_QUANTILES[0] * len(rows))] / _TWO_SIDED[0]
        standard = rows / scales
        whitener = _trimmed_whitener(standard)
        faults = _sensor_faults(values) / scales
        faults /= np.linalg.norm(faults, axis=1, keepdims=True)
        axes = (faults @ whitener).T
        axes /= np.linalg.norm(axes, axis=0)
        whitened = standard @ whitener
        gaussian = [_chi(len(scales), deviations) for deviations in (*_ONE_SIDED, FAR)]
        distance = _reach(np.linalg.norm(whitened, axis=1), *gaussian)
        along = _reach(np.abs(whitened @ axes), *_TWO_SIDED, FAR)
        centre = np.median(whitened[::8], axis=0)
        return cls(scales, whitener, centre, faults, axes, float(distance), along)

    def score(self, departures: Floats) -> "Scores":
        """Say how far out the rows of stretches are. Rows with a gap score zero."""
        standard = departures.reshape(-1, len(self.scales)) / self.scales
        whitened = standard @ self.whitener
        distances = np.sqrt(np.einsum("ij,ij->i", whitened, whitened))
        gaps = np.isnan(distances)
        whitened[gaps] = 0.0
        distances[gaps] = 0.0
        return Scores(self, standard, whitened, distances, np.abs(whitened @ self.axes))


@dataclass(frozen=True, slots=True)
class Scores:
    """How far out some rows are, in standard deviations of a bulk.

    Attributes
    ----------
    bulk : Bulk
    standard, whitened : ndarray of shape (rows, channels)
    distances : ndarray of shape (rows,)
        Mahalanobis distances.
    along : ndarray of shape (rows, axes)
        The size of the part that lies along each axis.
    """

    bulk: Bulk
    standard: Floats
    whitened: Floats
    distances: Floats
    along: Floats

    def on_axis(self, rows: Integers, slack: float = 1e-12) -> Booleans:
        """Say whether rows are usual but for one axis and a `slack` share of their squares."""
        squares = self.distances[rows] ** 2
        rest = squares - self.along[rows].max(axis=1) ** 2
        return rest < _chi(max(len(self.bulk.scales) - 1, 1), 4.0) ** 2 + slack * squares


def _chi(freedom: int, deviations: float) -> float:
    """Return the chi quantile that is as rare as a Gaussian value (Wilson and Hilferty 1931)."""
    variance = 2 / (9 * freedom)
    return math.sqrt(freedom * (1 - variance + deviations * math.sqrt(variance)) ** 3)


def _reach(sizes: Floats, lower: float, upper: float, far: float) -> Floats:
    """Extrapolate how far each column of sizes reaches.

    Gaussian data would have the quantiles `lower` and `upper`, and would reach `far`.
    """
    ordered = np.sort(sizes, axis=0)
    low, high = (ordered[int(quantile * len(sizes))] for quantile in _QUANTILES)
    heaviness = high / low * lower / upper
    # A power of five would suit a log-normal tail, and real ones are lighter. A still heavier
    # tail is made of events, which set their own limits.
    return high * far / upper * np.clip(heaviness**3, 1.0, 2.0)


def _trimmed_whitener(standard: Floats) -> Floats:
    """Whiten rows (rows, channels), without those that lie well beyond nine tenths of them."""
    rank = int(0.9 * len(standard))
    sizes = np.abs(standard).max(axis=1)
    for _ in range(2):
        bulk = standard[sizes <= 1.5 * np.partition(sizes, rank)[rank]]
        variances, directions = np.linalg.eigh(bulk.T @ bulk / len(bulk))
        # A duplicated channel leaves a direction empty.
        whitener = directions / np.sqrt(np.maximum(variances, 1e-10 * variances[-1]))
        sizes = np.linalg.norm(standard @ whitener, axis=1)
    return whitener


def _sensor_faults(values: Floats) -> Floats:
    """Return the patterns (axes, channels) in which a fault of one sensor shows."""
    n_channels = values.shape[2]
    jumps = np.diff(values, axis=1)
    cancelling = np.abs(jumps.sum(axis=2)) < 0.01 * np.abs(jumps).sum(axis=2)
    if cancelling.mean() > 0.5:
        # An average reference spreads a sensor's fault over all channels.
        return np.vstack([np.eye(n_channels), np.eye(n_channels) - 1 / n_channels])
    # A fault of the reference shows in all channels alike.
    return np.vstack([np.eye(n_channels), np.ones(n_channels)])
