"""Covariances in cells of the time-frequency plane.

Frames of the recording go through a cosine transform. A cell is a band of its coefficients or, if
sources swell and fade, the part of a band in which one source is the loudest.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Self

import numpy as np

from lagsep.arrays import TINY, Booleans, Floats, Integers, to_numpy
from lagsep.recording import Recording
from lagsep.recording.base import BLOCK_VALUES
from lagsep.statistics.grid import FixedStretches

#: The rows in a frame. It is shorter if all segments are, or if a jackknife would lack frames.
FRAME = 256
_SHORTEST = 32
_FEWEST_FRAMES = 32
#: A filter reads a long tile for any frame, so its sample lies in one place for so many values.
_VALUES_A_PLACE = 1 << 22
#: The most bands, and about how many cells there are if bands are divided by their loudest source.
_BANDS = 32
_DIVIDED_CELLS = 96
#: A covariance needs so many coefficients for each signal, and so many in all.
_PER_SIGNAL = 3
_FEWEST = 24
#: Sources swell if their power in a tile of so many bins has a relative variance over this.
_TILE = 16
_SWELLING = 0.25


@dataclass(frozen=True, eq=False)
class Cells:
    """Sums of products in each cell. Those of different rows add and subtract.

    Attributes
    ----------
    products : ndarray of shape (cells, signals, signals)
    counts : ndarray of shape (cells,)
        How many coefficients they sum. Those of a frame with gaps count for less.
    frequencies : ndarray of shape (cells,)
        The middle of each cell's band, in radians a sample.
    """

    products: Floats
    counts: Floats
    frequencies: Floats

    def __add__(self, other: "Cells") -> "Cells":
        return Cells(self.products + other.products, self.counts + other.counts, self.frequencies)

    def __sub__(self, other: "Cells") -> "Cells":
        return Cells(self.products - other.products, self.counts - other.counts, self.frequencies)

    def __getitem__(self, chosen: Booleans) -> "Cells":
        return Cells(self.products[chosen], self.counts[chosen], self.frequencies[chosen])

    @property
    def filled(self) -> Booleans:
        """Which cells hold enough for a covariance."""
        return self.counts >= _fewest(self.products.shape[1])

    @cached_property
    def covariances(self) -> Floats:
        """Those of the cells."""
        return self.products / self.counts[:, None, None]

    @cached_property
    def covariance(self) -> Floats:
        """That of all cells together."""
        return self.products.sum(axis=0) / self.counts.sum()

    @cached_property
    def shares(self) -> Floats:
        """Each cell's share of the coefficients."""
        return self.counts / self.counts.sum()


@dataclass(frozen=True, eq=False)
class Spectra:
    """Frames of some signals, transformed.

    Attributes
    ----------
    coefficients : ndarray of shape (bins, frames, signals)
    weights : ndarray of shape (frames,)
        The share of a full frame's degrees of freedom that each has.
    """

    coefficients: Floats
    weights: Floats

    @classmethod
    def of(cls, frames: Floats, rows: Floats) -> Self:
        """Transform the signals ``rows @ channels`` of frames (frames, length, channels).

        Each frame is centred by itself, and zero where it has NaN. Since that is the same linear
        map for all channels, it leaves the mixing as it was.
        """
        n_frames, length, n_channels = frames.shape
        by_time = frames.transpose(1, 0, 2).reshape(-1, n_channels)
        signals = (by_time @ rows.T).reshape(length, n_frames, -1)
        gaps = np.isnan(signals[:, :, 0])
        counts = length - gaps.sum(axis=0)
        if gaps.any():  # Otherwise a frame's mean goes to bin 0 by itself.
            signals[gaps] = 0.0
            signals -= signals.sum(axis=0) / np.maximum(counts, 1)[:, None]
            signals[gaps] = 0.0
        coefficients = (_cosines(length) @ signals.reshape(length, -1)).reshape(signals.shape)
        return cls(coefficients, np.maximum(counts - 1, 0) / max(length - 1, 1))

    def within(self, passband: Booleans | None) -> "Spectra":
        """Keep only some bins, scaled so that their mean power is still their variance."""
        if passband is None:
            return self
        return Spectra(self.coefficients[passband] * np.sqrt(passband.mean()), self.weights)


@dataclass(frozen=True, eq=False)
class Division:
    """How a recording is divided into cells.

    Attributes
    ----------
    rows : ndarray of shape (signals, channels)
        What makes the signals.
    edges : ndarray of shape (bands + 1,)
        The first bin of each band, and last the number of bins. Bin 0, the mean, is left out.
    meters : ndarray of shape (bands, signals, k), or None
        Rough sources, each at unit variance in each band. They tell which source is the loudest.
    passband : ndarray of bool, shape (length of a frame,), or None
        The bins that are kept, if not all are. `edges` counts only those.
    """

    rows: Floats
    edges: Integers
    meters: Floats | None = None
    passband: Booleans | None = None

    @classmethod
    def by_band(cls, rows: Floats, spectra: Spectra, most: int = _BANDS) -> Self:
        """Choose bands that are narrower where the signals have their power."""
        length = len(spectra.coefficients)
        affordable = spectra.weights.sum() * (length - 1) / (2 * _fewest(len(rows)))
        count = int(max(min(most, affordable), 1))
        power = np.einsum("bfi,bfi->b", spectra.coefficients[1:], spectra.coefficients[1:])
        roots = np.sqrt(power)
        density = np.cumsum(roots / max(roots.sum(), TINY) + 1 / len(roots))
        inner = density.searchsorted(np.arange(1, count) * 2 / count) // 2 * 2 + 1
        return cls(rows, np.unique([1, *inner[inner < length - 1], length]))

    def by_source(self, spectra: Spectra, unmixing: Floats) -> "Division":
        """Divide fewer bands by the loudest source of ``unmixing @ signals``, if they swell."""
        size = len(unmixing)
        affordable = spectra.weights.sum() * self.edges[-1] / (4 * _fewest(len(self.rows)))
        n_bands = min(max(_DIVIDED_CELLS // size, 4), _BANDS // 2, int(affordable / size))
        if size < 2 or n_bands < 1 or not _swell(spectra, unmixing):
            return self
        coarse = self.by_band(self.rows, spectra, n_bands)
        powers = np.vecdot(unmixing @ coarse.cells(spectra).covariances, unmixing)
        meters = unmixing.T / np.sqrt(np.maximum(powers, TINY))[:, None]
        return replace(self, edges=coarse.edges, meters=meters)

    def cells(self, spectra: Spectra) -> Cells:
        """Sum the products of transformed frames in each cell."""
        middles = (self.edges[:-1] + self.edges[1:] - 1) / 2 * np.pi / self.edges[-1]
        if self.meters is None:
            by_bin = spectra.coefficients.mT @ spectra.coefficients
            products = np.add.reduceat(by_bin, self.edges[:-1])
            return Cells(products, np.diff(self.edges) * spectra.weights.sum(), middles)

        n_bands, n_signals, size = self.meters.shape
        products = np.zeros((n_bands, size, n_signals, n_signals))
        counts = np.zeros((n_bands, size))
        for band, meters in enumerate(self.meters):
            coefficients = spectra.coefficients[self.edges[band] : self.edges[band + 1]]
            flat = coefficients.reshape(-1, n_signals)
            classes = _loudest(coefficients @ meters).ravel()
            counts[band] = np.bincount(classes, np.tile(spectra.weights, len(coefficients)), size)
            for source in range(size):
                own = flat[classes == source]
                products[band, source] = own.T @ own
        products = products.reshape(-1, n_signals, n_signals)
        return Cells(products, counts.ravel(), middles.repeat(size))

    def read(self, recording: Recording, edges: Integers) -> list[Cells]:
        """Read a recording once, and return the cells of each block of time between the `edges`."""
        measure = partial(_sum_span, self)
        return recording.measure(measure, edges.tolist(), lookahead=FRAME, label="Sensor noise")


def read_frames(recording: Recording, n_rows: int) -> tuple[Floats, float]:
    """Read frames with about `n_rows` from all over a recording, and say what share they are."""
    length = int(np.clip(recording.lengths.sum() // _FEWEST_FRAMES, _SHORTEST, FRAME))
    length = min(length, int(recording.lengths.max()))
    places = np.inf
    if recording.highpass is not None:
        places = max(recording.n_samples * recording.n_channels // _VALUES_A_PLACE, 2)
    stretches, share = FixedStretches.spread(recording.segments, length, n_rows, places)
    return stretches.read(recording), share


@lru_cache(maxsize=4)
def _cosines(length: int) -> Floats:
    """Return the orthonormal cosine transform."""
    matrix = np.cos(np.outer(np.arange(length), np.arange(length) + 0.5) * np.pi / length)
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def _fewest(n_signals: int) -> int:
    return max(_PER_SIGNAL * n_signals, _FEWEST)


def _swell(spectra: Spectra, unmixing: Floats) -> bool:
    """Say whether a typical source's power varies from frame to frame by more than chance.

    Chance does not move the odd and the even bins of a tile together.
    """
    length, n_frames, n_signals = spectra.coefficients.shape
    if length < 2 * _TILE:
        return False
    whole_tiles = spectra.coefficients[length % _TILE :].reshape(-1, n_signals)
    sources = (unmixing @ whole_tiles.T).reshape(len(unmixing), -1, _TILE // 2, 2, n_frames)
    even, odd = np.einsum("ktbpf,ktbpf->pktf", sources, sources)[:, :, 1:]  # Without the means.
    together = (even * odd).sum(axis=2) * np.sum(spectra.weights) ** 2 / np.sum(spectra.weights**2)
    ratios = together / np.maximum(even.sum(axis=2) * odd.sum(axis=2), TINY)
    return bool(np.median(ratios.mean(axis=1)) > 1 + _SWELLING)


def _loudest(sources: Floats) -> Integers:
    """Say for each coefficient of a band (bins, frames, k) which source is loudest in its frame.

    Even bins are told by the odd ones, and odd by even, so that no noise chooses its own cell.
    """
    classes = np.empty(sources.shape[:2], np.intp)
    for parity in (0, 1):
        others = sources[1 - parity :: 2]
        classes[parity::2] = np.einsum("bfk,bfk->fk", others, others).argmax(axis=1)
    return classes


def _sum_span(division: Division, recording: Recording, start: int, stop: int) -> Cells:
    """Sum over the frames whose own rows begin from `start` to `stop`."""
    n_bins = int(division.edges[-1])
    length = n_bins if division.passband is None else len(division.passband)
    stretches = FixedStretches.covering(recording.segments, length, start, stop)
    stretches = stretches[np.flatnonzero(stretches.firsts >= start)]
    stretches = replace(stretches, starts=stretches.firsts)
    total = None
    size = max(BLOCK_VALUES // (length * recording.n_channels), 1)
    for first in range(0, len(stretches), size):
        batch = stretches[first : first + size]
        block = to_numpy(recording.read(int(batch.starts[0]), int(batch.stops[-1])))
        spectra = Spectra.of(batch.cut(block, batch.starts[0]), division.rows)
        cells = division.cells(spectra.within(division.passband))
        total = cells if total is None else total + cells
    if total is None:
        return division.cells(Spectra(np.zeros((n_bins, 0, len(division.rows))), np.zeros(0)))
    return total
