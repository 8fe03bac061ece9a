"""Lagged moments: all that a second-order fit needs to know of a recording."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from lagsep.arrays import Array, Floats, namespace, on_device_of, to_numpy
from lagsep.errors import LagsepError, counted
from lagsep.recording import Layout
from lagsep.statistics.lags import describe_lags
from lagsep.statistics.products import fastest_products
from lagsep.statistics.spans import move_centre, widest
from lagsep.statistics.sums import LaggedSums
from lagsep.storage import PathLike, save_record


@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """Centred lagged products of a recording, which merge exactly with those of others.

    Attributes
    ----------
    lags : tuple of int
        The lags, in samples. Lag 0 is always held as well.
    mean : ndarray of shape (channels,)
        The mean over all segments.
    products : array of shape (1 + lags, channels + 1, channels + 1)
        Sums of x(t) x(t + lag)' over the valid pairs, symmetrised, with each segment centred.
        The last channel is a constant 1, so its products are the pairs' sums and number.
    between : ndarray of shape (channels, channels)
        The scatter of the segments' means, each counted once for every sample that it has.
    extremes : ndarray of shape (2, channels)
        The lowest and the highest centred value.
    longest : int
        The number of rows in the longest segment.
    n_segments : int
        Segments that have any valid sample.
    n_gaps : int
        Samples that were skipped because a channel is missing.
    layout : Layout
        Channel names and sampling rate.
    notes : list of str
        What was left out or decided while reading.
    head, tail : ndarray of shape (up to the longest lag, channels), or None
        The first and last rows, which `join` needs. None unless there is just one segment.

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> first = lagsep.lagged_moments(data[:4000], lags=10)
    >>> second = lagsep.lagged_moments(data[4000:], lags=10)
    >>> np.allclose(lagsep.separate(first.join(second)).mixing, lagsep.separate(data, 10).mixing)
    True
    """

    lags: tuple[int, ...]
    mean: Floats
    products: Array
    between: Floats
    extremes: Floats
    longest: int
    n_segments: int
    n_gaps: int
    layout: Layout
    notes: list[str] = field(default_factory=list)
    head: Floats | None = None
    tail: Floats | None = None

    @cached_property
    def sums(self) -> LaggedSums:
        """The lags and their products."""
        return LaggedSums(self.lags, self.products)

    @property
    def pairs(self) -> Floats:
        """The number of valid pairs at lag 0 and at each of `lags`."""
        return self.sums.pairs

    @property
    def n_samples(self) -> int:
        """The number of samples outside the gaps."""
        return self.sums.n_samples

    @property
    def covariance(self) -> Floats:
        """The covariance at lag 0, of shape (channels, channels)."""
        return self.sums.covariance

    @cached_property
    def peak(self) -> Floats:
        """The largest distance of a sample from its segment's mean, of shape (channels,)."""
        return abs(self.extremes).max(axis=0)

    @property
    def squared_offsets(self) -> Floats:
        """The mean square of what centring took off each channel, of shape (channels,)."""
        return self.mean**2 + self.between.diagonal() / self.n_samples

    @property
    def lagged(self) -> Array:
        """The mean symmetrised product at each of `lags`, of shape (lags, channels, channels)."""
        return self.sums.lagged()

    def pool(self, other: "Moments") -> Self:
        """Combine with the moments of separate segments, such as another file.

        Parameters
        ----------
        other : Moments
            With the same lags and channels. Named channels may come in another order.

        Returns
        -------
        Moments
            Those of a list of both inputs: no product crosses from one to the other.
        """
        other = self._aligned(other)
        mean, share = self._common_mean(other)
        apart = other.mean - self.mean
        return replace(
            self._merged(other, mean, self.products + other.products),
            between=self.between + other.between + self.n_samples * share * np.outer(apart, apart),
            extremes=widest(self.extremes, other.extremes),
            longest=max(self.longest, other.longest),
            n_segments=self.n_segments + other.n_segments,
            head=None,
            tail=None,
        )

    def join(self, later: "Moments") -> Self:
        """Combine with the moments of the rows that directly follow in time.

        Parameters
        ----------
        later : Moments
            With the same lags and channels. Both must be of one unbroken segment, of any length.

        Returns
        -------
        Moments
            Those of the two inputs end to end, including the products that straddle the cut.
        """
        later = self._aligned(later)
        if self.head is None or self.tail is None or later.head is None or later.tail is None:
            raise LagsepError("Only moments of one unbroken segment can be joined. Use pool().")
        mean, _ = self._common_mean(later)
        products = self._about(mean) + later._about(mean)
        products += on_device_of(
            _straddling(self.tail - mean, later.head - mean, self.lags), products
        )
        longest_lag = max(self.lags)
        return replace(
            self._merged(later, mean, products),
            extremes=widest(self._extremes_about(mean), later._extremes_about(mean)),
            longest=self.longest + later.longest,
            n_segments=max(self.n_segments, later.n_segments),
            head=np.concatenate([self.head, later.head])[:longest_lag],
            tail=np.concatenate([self.tail, later.tail])[-longest_lag:],
        )

    def save(self, path: PathLike) -> None:
        """Write the moments to an NPZ file, which `lagsep.load` reads.

        Parameters
        ----------
        path : path-like
            Where to write. The file appears whole or not at all.
        """
        save_record(path, self)

    def __repr__(self) -> str:
        return (
            f"<Moments: {counted(len(self.mean), 'channel')}, {counted(self.n_samples, 'sample')} "
            f"in {counted(self.n_segments, 'segment')}, lags {describe_lags(self.lags)}>"
        )

    def _common_mean(self, other: "Moments") -> tuple[Floats, float]:
        share = other.n_samples / max(self.n_samples + other.n_samples, 1)
        return self.mean + share * (other.mean - self.mean), share

    def _about(self, centre: Floats) -> Array:
        products = namespace(self.products).asarray(self.products, copy=True)
        move_centre(products, to_numpy(self.products[:, -1, :]), centre - self.mean)
        return products

    def _extremes_about(self, centre: Floats) -> Floats:
        return self.extremes + (self.mean - centre) if self.n_samples else 0 * self.extremes

    def _merged(self, other: "Moments", mean: Floats, products: Array) -> Self:
        return replace(
            self,
            mean=mean,
            products=products,
            n_gaps=self.n_gaps + other.n_gaps,
            notes=list(dict.fromkeys(self.notes + other.notes)),
        )

    def _aligned(self, other: "Moments") -> "Moments":
        """Put the other's channels in this order, or say why the two do not merge."""
        if other.lags != self.lags:
            raise LagsepError(
                f"The moments have different lags: {describe_lags(self.lags)} and "
                f"{describe_lags(other.lags)}."
            )
        order = self.layout.match(other.layout, "the first input", "the second")
        if order == sorted(order):
            return other
        xp = namespace(other.products)
        rows = on_device_of(np.array([*order, -1]), other.products)
        return replace(
            other,
            mean=other.mean[order],
            products=xp.take(xp.take(other.products, rows, axis=1), rows, axis=2),
            between=other.between[np.ix_(order, order)],
            extremes=other.extremes[:, order],
            head=None if other.head is None else other.head[:, order],
            tail=None if other.tail is None else other.tail[:, order],
        )


def _straddling(before: Floats, after: Floats, lags: tuple[int, ...]) -> Floats:
    """Add up the products from centred rows `before` a cut to those `after` it."""
    rows = np.concatenate([before, after])
    length = len(before)
    channels = rows.shape[1] + 1
    block = np.zeros((channels, length + max(lags)))
    block[:, : len(rows)] = np.column_stack([rows, np.ones(len(rows))]).T
    block[:, np.isnan(block).any(axis=0)] = 0.0

    def total() -> Floats:
        products = fastest_products((0, *lags), channels, length, length)
        products.add(block, length)
        return products.total()

    onwards = total()
    block[:, length:] = 0.0
    return onwards - total()
