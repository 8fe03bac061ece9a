"""What a fit is made from: sums over time, which add and subtract."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np

from lagsep.arrays import TINY, Array, Booleans, Floats, namespace, on_device_of, to_numpy
from lagsep.stacks import diagonals, transform_stack


@dataclass(frozen=True, eq=False)
class LaggedSums:
    """Lagged products of some rows, with each segment centred on its mean.

    Attributes
    ----------
    lags : tuple of int
    products : array of shape (1 + lags, channels + 1, channels + 1)
        Sums of x(t) x(t + lag)' over the valid pairs, symmetrised, starting with lag 0. The last
        channel is a constant 1, so its products are the pairs' sums and number.
    """

    lags: tuple[int, ...]
    products: Array

    def __add__(self, other: "LaggedSums") -> "LaggedSums":
        return LaggedSums(self.lags, self.products + other.products)

    def __sub__(self, other: "LaggedSums") -> "LaggedSums":
        return LaggedSums(self.lags, self.products - other.products)

    @cached_property
    def pairs(self) -> Floats:
        """The number of valid pairs at lag 0 and at each of `lags`."""
        return np.rint(to_numpy(self.products[:, -1, -1]))

    @cached_property
    def n_samples(self) -> int:
        """The number of samples outside the gaps."""
        return int(self.pairs[0])

    @cached_property
    def covariance(self) -> Floats:
        """The covariance at lag 0, of shape (channels, channels)."""
        return to_numpy(self.products[0, :-1, :-1]) / self.n_samples

    def lagged(self, rows: Floats | None = None) -> Array:
        """Return the mean product at each of `lags`, of the channels or of ``rows @ channels``."""
        sums = self.products[1:, :-1, :-1]
        pairs = on_device_of(np.maximum(self.pairs[1:, None, None], 1.0), sums)
        if rows is None:
            return sums / pairs
        stack = transform_stack(rows, sums)
        stack /= pairs
        return stack

    def autocorrelations(self, rows: Floats) -> Floats:
        """Return those of the signals ``rows @ channels``, of shape (rows, lags)."""
        padded = np.zeros((len(rows), rows.shape[1] + 1))
        padded[:, :-1] = rows
        sums = to_numpy(diagonals(self.products, on_device_of(padded, self.products)))
        means = sums / np.maximum(self.pairs, 1.0)
        return means[:, 1:] / np.maximum(means[:, :1], TINY)

    def at(self, lags: tuple[int, ...]) -> "LaggedSums":
        """Return the sums at only some of their lags."""
        if lags == self.lags:
            return self
        if lags == self.lags[: len(lags)]:
            return LaggedSums(lags, self.products[: len(lags) + 1, ...])
        position = {lag: index for index, lag in enumerate((0, *self.lags))}
        wanted = on_device_of(np.array([position[lag] for lag in (0, *lags)]), self.products)
        return LaggedSums(lags, namespace(self.products).take(self.products, wanted, axis=0))


class TimeBlock(NamedTuple):
    """The rows from `start` to `stop`, and their part of a recording's sums."""

    start: int
    stop: int
    sums: LaggedSums


class Samples(Protocol):
    """What a method keeps of the samples, if lagged products are not enough for it."""

    def without(self, start: int, stop: int) -> Self:
        """Return them with those rows of the recording left out."""

    def transformed(self, rows: Floats) -> Array:
        """Return the centred signals ``rows @ channels``, and last a row that is 0 in the gaps."""


@dataclass(frozen=True, eq=False)
class Statistics:
    """All that a method sees of a recording.

    Attributes
    ----------
    sums : LaggedSums
    varying : ndarray of bool, shape (channels,)
        False at a constant channel, which no component may use.
    samples : Samples or None
        What the method's `gather` gave, if it has one.
    """

    sums: LaggedSums
    varying: Booleans
    samples: Samples | None = None

    def without(self, block: TimeBlock) -> "Statistics":
        """Return the statistics of all but one block of time."""
        samples = self.samples and self.samples.without(block.start, block.stop)
        return Statistics(self.sums - block.sums.at(self.sums.lags), self.varying, samples)

    def at(self, lags: tuple[int, ...]) -> "Statistics":
        """Return the statistics at only some of their lags."""
        return self if lags == self.sums.lags else replace(self, sums=self.sums.at(lags))

    @cached_property
    def principal_axes(self) -> tuple[Floats, Floats]:
        """The principal components of the varying channels' correlations, strongest first.

        They are given by their variances, and by rows of weights on all channels in their units.
        """
        covariance = self.sums.covariance
        if not self.varying.all():
            covariance = covariance[np.ix_(self.varying, self.varying)]
        deviations = np.sqrt(np.maximum(covariance.diagonal(), TINY))
        variances, vectors = np.linalg.eigh(covariance / deviations / deviations[:, None])
        weights = np.zeros((len(variances), len(self.varying)))
        weights[:, self.varying] = vectors.T[::-1] / deviations
        return variances[::-1], weights
