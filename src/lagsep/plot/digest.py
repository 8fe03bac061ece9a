"""Reducing a recording of any length, block by block, to what a picture can show.

Nothing here needs Matplotlib, so the report draws from the same numbers as the plots.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from lagsep.arrays import Booleans, Floats, Integers, to_numpy
from lagsep.errors import LagsepError
from lagsep.progress import track
from lagsep.recording import Recording
from lagsep.recording.base import BLOCK_VALUES
from lagsep.separation import Separation

#: Spectra are averaged over about this many frames at most, spread evenly over the recording.
_MOST_FRAMES = 400
_CACHED_VALUES = 1 << 15


@dataclass(frozen=True)
class Block:
    """Rows from `start` on, as (signals, samples). `pieces` are where its segments start."""

    start: int
    values: Floats
    valid: Booleans
    pieces: Integers

    @classmethod
    def read(cls, recording: Recording, start: int, stop: int) -> "Block":
        """Read rows, with NaN in those that belong to no segment."""
        values = np.array(to_numpy(recording.read(start, stop)).T, np.float64, order="C")
        bounds = recording.segments.ravel()
        first, last = np.searchsorted(bounds, [start, stop - 1], "right")
        edges = np.r_[0, bounds[first:last] - start, stop - start]
        # Starts and stops alternate, so a row after an even number of them is outside.
        values[:, np.repeat(np.arange(first, last + 1) % 2 == 0, np.diff(edges))] = np.nan
        return cls(start, values, ~np.isnan(values.sum(axis=0)), np.unique(edges[:-1]))

    def filled(self) -> Floats:
        """Return the values with zeros in the gaps."""
        return self.values if self.valid.all() else np.where(self.valid, self.values, 0.0)

    def centred(self) -> Floats:
        """Return the values less their mean, with zeros in the gaps."""
        values = self.filled()
        centred = values - values.sum(axis=1, keepdims=True) / max(self.valid.sum(), 1)
        centred[:, ~self.valid] = 0.0
        return centred


def blocks(recording: Recording, start: int, stop: int, shortest: int = 1) -> Iterator[Block]:
    """Read a stretch in blocks of equal size."""
    count = max(1, (stop - start) // max(BLOCK_VALUES // recording.n_channels, shortest))
    edges = (start + (stop - start) * index // count for index in range(count + 1))
    for first, last in track(pairwise(edges), "Drawing", count):
        yield Block.read(recording, first, last)


class Envelope:
    """The least and the greatest value in each of some equal bins, so that no spike is lost.

    Attributes
    ----------
    edges : ndarray of shape (bins + 1,)
        The first sample of each bin, and the end.
    low, high : ndarray of shape (signals, bins)
        NaN where a whole bin is a gap.
    """

    def __init__(self, n_signals: int, start: int, stop: int, bins: int) -> None:
        bins = min(bins, stop - start)
        self.edges = start + np.arange(bins + 1) * (stop - start) // bins
        self.low, self.high = np.full((2, n_signals, bins), np.nan)

    @classmethod
    def of(cls, recording: Recording, start: int, stop: int, bins: int) -> "Envelope":
        """Reduce the samples from `start` to `stop`."""
        envelope = cls(recording.n_channels, start, stop, bins)
        for block in blocks(recording, start, stop):
            envelope.add(block)
        return envelope

    @property
    def exact(self) -> bool:
        """Whether each bin is one sample."""
        return bool(self.edges[-1] - self.edges[0] == len(self.edges) - 1)

    @property
    def limits(self) -> tuple[Floats, Floats]:
        """Each signal's least and greatest value, or 0 if it is all gaps."""
        low, high = np.fmin.reduce(self.low, axis=1), np.fmax.reduce(self.high, axis=1)
        return np.nan_to_num(low), np.nan_to_num(high)

    def add(self, block: Block) -> None:
        """Take in the next rows."""
        first = int(np.searchsorted(self.edges, block.start, "right")) - 1
        last = int(np.searchsorted(self.edges, block.start + len(block.valid)))
        cuts = np.maximum(self.edges[first:last] - block.start, 0)
        for extreme, kept in (np.fmin, self.low), (np.fmax, self.high):
            found = extreme.reduceat(block.values, cuts, axis=1)
            kept[:, first:last] = extreme(kept[:, first:last], found)


class Spectra:
    """Welch's average over tapered frames, none of which crosses a seam or a gap."""

    def __init__(self, n_signals: int, n_samples: int, frame: int) -> None:
        self.frame = frame
        self._density = min(8 / frame, _MOST_FRAMES / n_samples)
        self._power, self._tapers = np.zeros((n_signals, frame + 1)), np.zeros(frame + 1)

    def add(self, block: Block, centred: Floats) -> None:
        """Take in the next rows."""
        starts, lengths = self._frames(block)
        offsets = np.arange(self.frame)
        phases = (offsets + 0.5) / lengths[:, None]
        tapers = np.where(phases < 1, np.sin(np.pi * phases) ** 2, 0.0)
        places, batch = starts[:, None] + offsets, 1 + _CACHED_VALUES // (1 + tapers.size)
        for first in range(0, len(centred), batch):
            frames = centred[first : first + batch].take(places, axis=1, mode="clip")
            self._power[first : first + batch] += _summed_power(frames * tapers)
        self._tapers += _summed_power(tapers)

    def densities(self, rate: float | None, bands: int) -> tuple[Floats, Floats]:
        """Return frequencies, and the power per unit of frequency (signals, bands) in decibels."""
        count = self.frame
        if wide_band(rate):
            cuts = np.unique(np.geomspace(2, count + 1, bands + 1)[:-1].astype(np.intp))
        else:
            cuts = np.arange(1, count + 1, max(2, count // bands))
        widths = np.diff(cuts, append=count + 1)
        power = np.add.reduceat(self._power, cuts, axis=1) / widths
        power *= 2 / (rate or 1.0) / max(np.fft.irfft(self._tapers)[0], 1e-300)
        floor = np.maximum(1e-12 * power.max(axis=1, keepdims=True), 1e-300)
        frequencies = (cuts + (widths - 1) / 2) / (2 * count) * (rate or 1.0)
        return frequencies, 10 * np.log10(np.maximum(power, floor))

    def autocorrelations(self, longest_lag: int) -> Floats:
        """Return lags 0..longest_lag of each signal, or NaN where frames are too short for one."""
        sums, weights = (
            np.fft.irfft(power)[..., : longest_lag + 1] for power in (self._power, self._tapers)
        )
        # Dividing by the tapers' own lagged products undoes their damping.
        covariances = sums / np.where(weights > 0.1 * weights[0], weights, np.nan)
        return covariances / np.maximum(covariances[:, :1], 1e-300)

    def _frames(self, block: Block) -> tuple[Integers, Integers]:
        """Cut unbroken runs into frames that overlap by half, and keep this block's share."""
        size = len(block.valid)
        cuts = np.union1d(block.pieces, np.flatnonzero(np.diff(block.valid)) + 1)
        whole = block.valid[cuts]
        starts, runs = cuts[whole], np.diff(cuts, append=size)[whole]
        spare = np.maximum(runs - self.frame, 0)
        counts = 1 + -(-2 * spare // self.frame)
        run = np.repeat(np.arange(len(runs)), counts)
        place = np.arange(len(run)) - (np.cumsum(counts) - counts)[run]
        starts = starts[run] + place * spare[run] // np.maximum(counts[run] - 1, 1)
        lengths = np.minimum(runs, self.frame)[run]
        # The longest frames go first. Multiples of the golden ratio spread out the equal ones.
        order = np.argsort(np.arange(len(run)) * 0.618034 % 1 - lengths)
        kept = order[: int(np.ceil(self._density * size))]
        return starts[kept], lengths[kept]


@dataclass(frozen=True)
class Digest:
    """What one pass finds out about some signals. `kurtosis` is 3 for Gaussian ones."""

    envelope: Envelope
    spectra: Spectra
    kurtosis: Floats


def digest(recording: Recording, bins: int = 1000, longest_lag: int = 0) -> Digest:
    """Read a recording once, in memory that does not grow with its length."""
    count, n_samples = recording.n_channels, recording.n_samples
    frame = _frame_length(recording, longest_lag)
    envelope, spectra = Envelope(count, 0, n_samples, bins), Spectra(count, n_samples, frame)
    n_valid, second, fourth = 0, np.zeros(count), np.zeros(count)
    for block in blocks(recording, 0, n_samples, 4 * frame):
        centred = block.centred()
        envelope.add(block)
        spectra.add(block, centred)
        squares = np.square(centred, out=centred)
        n_valid += int(block.valid.sum())
        second += squares.sum(axis=1)
        fourth += np.vecdot(squares, squares)
    return Digest(envelope, spectra, n_valid * fourth / np.maximum(second**2, 1e-300))


def as_fitted(separation: Separation, data: Any) -> Recording:
    """Return `Separation.as_fitted`, if there is anything to draw."""
    recording = separation.as_fitted(data)
    if not recording.n_samples:
        raise LagsepError("There is nothing to draw: the data have no samples.")
    return recording


def fitted_sources(separation: Separation, recording: Recording, numbers: list[int]) -> Recording:
    """Return some sources with each segment centred, as in the fit. That can take a pass."""
    sources, starts = separation.stream_sources(recording).take(numbers), recording.segments[:, 0]
    if len(starts) < 2:
        return sources
    sums, counts = np.zeros((len(starts), len(numbers))), np.zeros(len(starts), np.intp)
    for block in blocks(sources, 0, sources.n_samples):
        owners = np.searchsorted(starts, block.start + block.pieces, "right") - 1
        np.add.at(sums, owners, np.add.reduceat(block.filled(), block.pieces, axis=1).T)
        np.add.at(counts, owners, np.add.reduceat(block.valid, block.pieces, dtype=np.intp))
    means = sums / np.maximum(counts, 1)[:, None]

    def read(start: int, stop: int) -> Floats:
        owners = np.searchsorted(starts, np.arange(start, stop), "right") - 1
        return to_numpy(sources.read(start, stop)) - means[owners]

    return replace(sources, read=read)


def seams(recording: Recording, start: int, stop: int) -> Integers:
    """Return the samples in a range at which a new segment starts, if few enough to draw."""
    starts = recording.segments[1:, 0]
    inside = starts[(starts > start) & (starts < stop)]
    return inside if len(inside) <= 60 else inside[:0]


def time_unit(rate: float | None, stop: int) -> tuple[float, str]:
    """Choose the unit of a time axis that ends at a sample: samples in one unit, and its name."""
    if not rate:
        return 1.0, "samples"
    units = [(86400, "days"), (3600, "h"), (60, "min")]
    seconds, name = next((unit for unit in units if stop / rate >= 5 * unit[0]), (1, "s"))
    return seconds * rate, name


def wide_band(rate: float | None) -> bool:
    """Tell whether frequencies span so much that they need a logarithmic axis."""
    return rate is not None and rate > 300


def _frame_length(recording: Recording, longest_lag: int) -> int:
    """Aim for four seconds, within what the segments allow and leaving several to average."""
    wanted = min(np.clip(4 * (recording.sampling_rate or 1), 512, 4096), recording.n_samples / 8)
    longest = recording.lengths.max(initial=0)
    return 1 << int(np.ceil(np.log2(max(min(max(wanted, 4 * longest_lag), longest), 8))))


def _summed_power(frames: Floats) -> Floats:
    """Pad frames (..., frames, length) to twice their length, so that no lag wraps round."""
    parts = np.fft.rfft(frames, 2 * frames.shape[-1]).view(np.float64)
    squares = np.einsum("...fi,...fi->...i", parts, parts)
    return squares[..., ::2] + squares[..., 1::2]
