"""Exact ways to add up lagged products, and the choice between them.

All take blocks with time along the last axis. ``add(block, length)`` adds x(t) x(t + lag)' for
each t below `length`, so a block must run on for `longest_lag` more samples, or zeros.
"""

from functools import lru_cache, partial
from typing import Protocol

import numpy as np

from lagsep.arrays import Array, Floats, Integers, fast_length, namespace, on_device_of
from lagsep.limits import MAX_BYTES
from lagsep.parallel import in_tiles
from lagsep.scratch import scratch

#: Up to so many lags and so long a window, a product with a table of cosines beats an inverse FFT.
_TABLE_LAGS = 160
_TABLE_SIZE = 4096
#: Direct products are tiled as if there were at most so many channels. With more, longer tiles
#: keep the partial sums few.
_TILED_CHANNELS = 32
#: Fewer channels than this would make tiles too large and too few, so then they cut across time.
_CHANNELS_FOR_TILES = 8
#: Dot products win up to so many lags times channels, and so many samples.
_FEW_DOTS = 56
_FEW_SAMPLES = 1 << 15
#: OpenBLAS wakes its threads for a longer dot product, which costs more than the product.
_LONGEST_DOT = 10_000


class Products(Protocol):
    """A running sum of lagged products."""

    def add(self, block: Array, length: int) -> None:
        """Add the products that start in the first `length` samples of (channels, samples)."""

    def total(self) -> Array:
        """Return the symmetrised sums, of shape (lags, channels, channels)."""


class DirectProducts:
    """One matrix product per lag."""

    def __init__(self, lags: tuple[int, ...]) -> None:
        self.lags = lags
        self.sums: Array = 0.0

    def add(self, block: Array, length: int) -> None:
        """Add the products that start in the first `length` samples of (channels, samples)."""
        xp = namespace(block)

        def multiply(time: slice) -> Array:
            now = block[:, time]
            return xp.stack([now @ block[:, time.start + n : time.stop + n].T for n in self.lags])

        parts = in_tiles(multiply, length, min(block.shape[0], _TILED_CHANNELS), block)
        self.sums = sum(parts, start=self.sums)

    def total(self) -> Array:
        """Return the symmetrised sums, of shape (lags, channels, channels)."""
        return (self.sums + self.sums.mT) / 2


class DotProducts(DirectProducts):
    """Dot products for lags 0, 1, 2... in one call, which is quickest for a few channels."""

    def add(self, block: Array, length: int) -> None:
        """Add the products that start in the first `length` samples of (channels, samples)."""
        longest_lag = self.lags[-1]
        inner = length - longest_lag
        if inner <= 0 or not isinstance(block, np.ndarray) or not np.all(block[-1, :length] == 1):
            super().add(block, length)
            return
        later = _windows(block, 1, length, len(self.lags)).transpose(1, 0, 2)[:, :, None]
        sums = np.vecdot(later[..., inner:], block[:, inner:length])
        # Before those last samples the last channel is 1 throughout, so its products are sums.
        for start in range(0, inner, _LONGEST_DOT):
            time = slice(start, min(start + _LONGEST_DOT, inner))
            sums[:, :-1, :-1] += np.vecdot(later[:, :-1, :, time], block[:-1, time])
        totals = block[:, :inner].sum(axis=1)
        sums[:, -1, :-1] += totals[:-1]
        sums[:, :, -1] += totals
        sums[1:, :, -1] += (block[:, inner:length] - block[:, :longest_lag]).cumsum(axis=1).T
        self.sums = self.sums + sums


class SpectralProducts:
    """Cross-spectra of overlapping windows, at a cost that hardly depends on the number of lags.

    Each window holds `hop` samples, the `longest_lag` that follow, and enough zeros that no product
    wraps round. Subtracting the products within the overlap leaves those that start in the hop.
    """

    def __init__(self, lags: tuple[int, ...], size: int) -> None:
        self.lags = lags
        self.longest_lag = max(lags)
        self.hop = size - 2 * self.longest_lag
        self.windows = _CrossSpectra(size)
        self.overlaps = _CrossSpectra(fast_length(2 * self.longest_lag))

    def add(self, block: Array, length: int) -> None:
        """Add the products that start in the first `length` samples of (channels, samples)."""
        hop = self.hop
        longest_lag = self.longest_lag
        whole = (length - 1) // hop
        self.windows.add(
            block, 0, hop, hop + longest_lag, whole, slice(whole * hop, length + longest_lag)
        )
        self.overlaps.add(block, hop, hop, longest_lag, whole, slice(length, length + longest_lag))

    def total(self) -> Array:
        """Return the symmetrised sums, of shape (lags, channels, channels)."""
        power = self.windows.power
        channels = self.windows.channels
        xp = namespace(power)
        packed = xp.empty((len(self.lags), power.shape[1]), dtype=xp.float64, device=power.device)

        def invert(pairs: slice) -> None:
            whole, overlaps = (part.at(self.lags, pairs) for part in (self.windows, self.overlaps))
            packed[:, pairs] = whole - overlaps

        in_tiles(invert, power.shape[1], self.windows.size, power)
        unpacked = xp.take(packed, on_device_of(_triangle(channels)[1], packed), axis=1)
        return xp.reshape(unpacked, (-1, channels, channels))


class _CrossSpectra:
    """The sum over zero-padded windows of Re(F F*), one upper triangle per frequency."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.channels = 0
        self.power: Array = None

    def add(self, block: Array, start: int, hop: int, width: int, count: int, last: slice) -> None:
        """Add `count` windows of `width` samples that begin `hop` apart, and then a last one."""
        xp = namespace(block)
        device = block.device
        channels = block.shape[0]
        frequencies = self.size // 2 + 1
        upper = on_device_of(_triangle(channels)[0], block)
        if self.power is None:
            self.channels = channels
            self.power = xp.zeros((frequencies, upper.shape[0]), dtype=xp.float64, device=device)
        spectra = scratch((frequencies, channels, count + 1), block, xp.complex128)

        def transform(some: slice, which: slice) -> None:
            shape = (some.stop - some.start, which.stop - which.start, self.size)
            windows = scratch(shape, block)
            windows[:, :, width:] = 0.0
            full = min(which.stop, count) - which.start
            rows = block[some, start + hop * which.start :]
            windows[:, :full, :width] = _windows(rows, hop, width, full)
            if which.stop > count:
                windows[:, full, :] = 0.0
                windows[:, full, : last.stop - last.start] = block[some, last]
            spectra[:, some, which] = xp.permute_dims(_transform(windows), (2, 0, 1))

        def multiply(band: slice) -> None:
            parts = _real_and_imaginary(spectra[band, ...])
            products = xp.reshape(parts @ parts.mT, (-1, channels * channels))
            self.power[band, :] += xp.take(products, upper, axis=1)

        if channels >= _CHANNELS_FOR_TILES:
            in_tiles(
                partial(transform, which=slice(0, count + 1)),
                channels,
                (count + 1) * self.size,
                block,
            )
        else:
            in_tiles(partial(transform, slice(0, channels)), count + 1, channels * self.size, block)
        in_tiles(multiply, frequencies, channels * (channels // 2 + count), block)

    def at(self, lags: tuple[int, ...], pairs: slice) -> Array:
        """Transform back to the sums of products, of shape (lags, pairs)."""
        xp = namespace(self.power)
        power = self.power[:, pairs]
        if len(lags) <= _TABLE_LAGS and self.size <= _TABLE_SIZE:
            return on_device_of(_inverse_transform(lags, self.size), power) @ power
        every = xp.fft.irfft(xp.astype(power, xp.complex128), n=self.size, axis=0)
        return xp.take(every, on_device_of(np.array(lags), power), axis=0)


def fastest_products(lags: tuple[int, ...], channels: int, samples: int, block: int) -> Products:
    """Choose the quicker way for so many samples, which come `block` at a time."""
    is_run = lags == tuple(range(len(lags)))
    if is_run and len(lags) * channels <= _FEW_DOTS and samples <= _FEW_SAMPLES:
        return DotProducts(lags)
    size = _fastest_size(len(lags), max(lags), channels, samples, block)
    return SpectralProducts(lags, size) if size else DirectProducts(lags)


@lru_cache(64)
def _fastest_size(n_lags: int, longest_lag: int, channels: int, samples: int, block: int) -> int:
    """Return the best window size, or 0 for direct products.

    The coefficients are nanoseconds, fitted to timings on an AVX2 machine. Both ways are exact, so
    a poor guess costs only time.
    """
    blocks = -(-samples // block)
    pairs = channels**2
    costs = {0: n_lags * (samples * channels * (0.6 + 0.035 * channels) + 3e3 * blocks)}
    size = fast_length(max(3 * longest_lag, 32))
    while longest_lag and size < 64 * longest_lag + 256:
        points = size + 2 * longest_lag
        windows = samples / (size - 2 * longest_lag) + blocks / 2
        per_point = (
            windows * (2.2 * channels + 0.026 * pairs) + blocks * (300 + 0.3 * pairs) + pairs
        )
        if points * pairs * 2 <= MAX_BYTES:  # Half the frequencies of half the pairs, 8 bytes each.
            slower = 1.0 if size.bit_count() == 1 else 1.06  # FFTs like powers of two best.
            costs[size] = slower * points * per_point + 100 * windows * channels + 8e4 * blocks
        size = fast_length(size + 1)
    return min(costs, key=costs.__getitem__)


@lru_cache(8)
def _inverse_transform(lags: tuple[int, ...], size: int) -> Floats:
    """Return the rows of the inverse FFT of a real, even spectrum that give some lags."""
    rows = np.cos(2 * np.pi / size * np.arange(size))[np.outer(lags, range(size // 2 + 1)) % size]
    rows[:, 1:-1] *= 2
    return rows / size


@lru_cache(8)
def _triangle(channels: int) -> tuple[Integers, Integers]:
    """Index a flat symmetric matrix's upper triangle, and the matrix from that triangle."""
    rows, columns = np.triu_indices(channels)
    unpack = np.empty((channels, channels), np.intp)
    unpack[rows, columns] = unpack[columns, rows] = np.arange(len(rows))
    return rows * channels + columns, unpack.ravel()


def _windows(rows: Array, hop: int, width: int, count: int) -> Array:
    """Cut (channels, samples) into (channels, count, width); NumPy can do so without a copy."""
    if isinstance(rows, np.ndarray):
        across, along = rows.strides
        shape = (len(rows), count, width)
        strides = (across, hop * along, along)
        return np.lib.stride_tricks.as_strided(rows, shape, strides)
    xp = namespace(rows)
    device = rows.device
    index = hop * xp.arange(count, device=device)[:, None] + xp.arange(width, device=device)
    taken = xp.take(rows, xp.reshape(index, (-1,)), axis=1)
    return xp.reshape(taken, (rows.shape[0], count, width))


def _transform(windows: Array) -> Array:
    """Return the FFT along the last axis; NumPy can write it to memory that is used again."""
    if not isinstance(windows, np.ndarray):
        return namespace(windows).fft.rfft(windows)
    shape = (*windows.shape[:-1], windows.shape[-1] // 2 + 1)
    return np.fft.rfft(windows, out=scratch(shape, windows, np.complex128))


def _real_and_imaginary(values: Array) -> Array:
    """Lay both parts along the last axis, in any order; NumPy can do so without a copy."""
    if isinstance(values, np.ndarray):
        return values.view(np.float64)
    xp = namespace(values)
    return xp.concat([xp.real(values), xp.imag(values)], axis=-1)
