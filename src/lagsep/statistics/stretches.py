"""A recording as equally long stretches, for a method that looks at frames of samples."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np

from lagsep.arrays import TINY, Array, Booleans, Floats, Integers, namespace, on_device_of, to_numpy
from lagsep.recording import Recording
from lagsep.statistics.sums import LaggedSums

#: A sample holds about so many values, 32 MiB in single precision,
_SAMPLE_VALUES = 1 << 23
#: but never fewer samples than this for each channel.
_SAMPLES_PER_CHANNEL = 100
#: A recording up to so many times that size is held whole, which costs less than a second pass.
_HELD_WHOLE = 1.5
#: If gaps leave less than this share of a sample, a pass looks for the fuller stretches.
_LEAST_PRESENT = 0.25
#: It has missed something if a signal is this many times louder in the whole recording.
_LOUDER = 2.0
#: The loudest stretches are then added to it, up to this share of its size.
_MOST_ADDED = 0.25
_SINGLE = float(np.finfo(np.float32).eps)
#: A stretch is at most so long, and short enough that a sample holds so many.
_LONGEST = 1 << 15
_FEWEST_IN_A_SAMPLE = 32
#: Segments of many lengths are cut shorter until padding adds no more than this share,
_MOST_PADDING = 0.25
#: or until they are this short.
_SHORTEST = 32
#: Stretches are read about so many values at a time, in so many spans that threads share.
_BATCH_VALUES = 1 << 18
_SPANS = 8


class Batch(NamedTuple):
    """Some stretches of k signals, each centred by itself.

    Attributes
    ----------
    values : array of shape (k, stretches, length)
        In single precision, with zeros in gaps and padding.
    mask : ndarray of shape (stretches, length)
        False in gaps and padding.
    bounds : ndarray of shape (stretches, 2)
        Where each starts and stops in the recording.
    """

    values: Array
    mask: Booleans
    bounds: Integers


@dataclass(frozen=True, eq=False)
class Stretches:
    """Where a recording is cut. Nothing is read until the signals to look at are known.

    Attributes
    ----------
    recording : Recording
    bounds : ndarray of shape (stretches, 2)
        No stretch crosses a seam.
    length : int
        Shorter stretches are padded to this.
    """

    recording: Recording
    bounds: Integers
    length: int

    @classmethod
    def of(cls, recording: Recording, lags: tuple[int, ...] = ()) -> Self:
        """Cut a recording. The cuts depend only on its shape and its seams."""
        lengths = recording.lengths
        longest = _LONGEST
        if lengths.sum() > _HELD_WHOLE * _sample_size(recording):
            longest = min(longest, _sample_size(recording) // _FEWEST_IN_A_SAMPLE)
        parts = math.ceil(lengths.max() / longest)
        while True:
            length = int(lengths.max()) // parts
            # The few samples that this division leaves over are not worth a stretch.
            counts = np.maximum(-(-(lengths - parts + 1) // length), 1)
            if (
                counts.sum() * length <= (1 + _MOST_PADDING) * lengths.sum()
                or length < 2 * _SHORTEST
            ):
                break
            parts *= 2

        segments = recording.segments.repeat(counts, axis=0)
        places = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
        starts = segments[:, 0] + length * places
        stops = np.minimum(starts + length, segments[:, 1])
        return cls(recording, np.column_stack([starts, stops]), length)

    def without(self, start: int, stop: int) -> Self:
        """Return the stretches with those rows of the recording as a gap."""
        return replace(self, recording=self.recording.with_gaps(range(start, stop)))

    def sampled(self) -> Integers:
        """Return the bounds of an evenly spread sample, which is all of a short recording."""
        size = _sample_size(self.recording)
        if self.recording.lengths.sum() <= _HELD_WHOLE * size:
            return self.bounds
        return _evenly(self.bounds, size // self.length)

    def transformed(self, rows: Floats) -> Batch:
        """Read the signals ``rows @ channels``, or an evenly spread sample if they are too many."""
        chosen = self.sampled()
        wanted = len(chosen)
        sample = self._joined(chosen, rows)
        if wanted < len(self.bounds) and sample.mask.mean() < _LEAST_PRESENT:
            counts = np.concatenate(self.total(_counted, rows[:1]))
            fuller = self.bounds[counts >= counts[counts > 0].mean()]
            sample = self._joined(_evenly(fuller, wanted), rows)
        return sample

    def representative(self, rows: Floats, sums: LaggedSums) -> Batch:
        """Read the signals as `transformed` does, and add any loud events that its sample missed.

        Those show against the whole recording's `sums`, in the covariance of the signals' changes,
        which holds no drift. Finding them takes a pass.
        """
        sample = self.transformed(rows)
        lag = min(sums.lags)
        if len(sample.bounds) == len(self.bounds) or lag >= self.length:
            return sample
        lagged = to_numpy(sums.at((lag,)).lagged(rows))[0]
        everywhere = 2 * (rows @ sums.covariance @ rows.T - lagged)
        variances, axes = np.linalg.eigh(_covariance_of_changes(sample, lag))
        variances = np.maximum(variances, _SINGLE * variances.max() + TINY)
        whitener = axes.T / np.sqrt(variances)[:, None]
        ratios, directions = np.linalg.eigh(whitener @ everywhere @ whitener.T)
        missed = directions.T[ratios > _LOUDER] @ whitener @ rows
        if not len(missed):
            return sample

        # In the sample, each of these signals' changes have a power of 1.
        powers = np.concatenate(self.total(partial(_powers_of_changes, lag), missed), axis=1)
        ranks = (-powers).argsort(axis=1).argsort(axis=1)
        ranks = np.where(powers > _LOUDER, ranks, len(self.bounds)).min(axis=0)
        loudest = np.argsort(ranks, kind="stable")[: math.ceil(_MOST_ADDED * len(sample.bounds))]
        loudest = loudest[ranks[loudest] < len(self.bounds)]
        bounds = np.unique(np.concatenate([sample.bounds, self.bounds[loudest]]), axis=0)
        del sample
        return self._joined(bounds, rows)

    def _joined(self, bounds: Integers, rows: Floats) -> Batch:
        """Read some of the stretches as one batch."""
        batches = replace(self, bounds=bounds).total(_listed, rows)
        if len(batches) == 1:
            return batches[0]
        values, masks, places = zip(*batches, strict=True)
        joined = namespace(values[0]).concat(values, axis=1)
        return Batch(joined, np.concatenate(masks), np.concatenate(places))

    def total(self, measure: Callable[[Batch], Any], rows: Floats, label: str = "Reading") -> Any:
        """Add up ``measure(batch)`` over all stretches of the signals ``rows @ channels``."""
        batches = len(self.bounds) * self.length * len(rows) // _BATCH_VALUES
        spans = np.array_split(self.bounds, max(min(batches, _SPANS, len(self.bounds)), 1))
        edges = [int(span[0, 0]) for span in spans] + [int(self.bounds[-1, 1])]
        results = self.recording.measure(
            partial(_measure_span, measure, rows, self.bounds, self.length),
            edges,
            lookahead=self.length,
            label=label,
            threaded=True,
        )
        return reduce(add, results).value


@dataclass(frozen=True)
class _Sum:
    """A sum that may have no terms, as in a part of the recording where no stretch starts."""

    value: Any = None

    def __add__(self, other: "_Sum") -> "_Sum":
        if self.value is None or other.value is None:
            return other if self.value is None else self
        return _Sum(self.value + other.value)


def _sample_size(recording: Recording) -> int:
    channels = recording.n_channels
    return max(_SAMPLE_VALUES // channels, _SAMPLES_PER_CHANNEL * channels)


def _evenly(bounds: Integers, most: int) -> Integers:
    count = min(most, len(bounds))
    return bounds[((np.arange(count) + 0.5) * len(bounds) // count).astype(int)]


def _listed(batch: Batch) -> list[Batch]:
    return [batch]


def _counted(batch: Batch) -> list[Integers]:
    return [batch.mask.sum(axis=1)]


def _changes(batch: Batch, lag: int) -> Iterator[Array]:
    """Yield the signals' changes over a lag in each stretch, with zeros where it meets a gap."""
    for index, mask in enumerate(batch.mask):
        values = batch.values[:, index, :]
        is_whole = on_device_of((mask[lag:] & mask[:-lag]).astype(np.float32), values)
        yield (values[:, lag:] - values[:, :-lag]) * is_whole


def _covariance_of_changes(batch: Batch, lag: int) -> Floats:
    pairs = int(np.count_nonzero(batch.mask[:, lag:] & batch.mask[:, :-lag]))
    products = (to_numpy(each @ each.T).astype(np.float64) for each in _changes(batch, lag))
    return reduce(add, products) / max(pairs, 1)


def _powers_of_changes(lag: int, batch: Batch) -> list[Floats]:
    """Return, in a list, the power of each signal's changes in each stretch: (k, stretches)."""
    energies = [to_numpy(namespace(each).vecdot(each, each)) for each in _changes(batch, lag)]
    return [np.column_stack(energies) / batch.mask.shape[1]]


def _measure_span(
    measure: Callable[[Batch], Any],
    rows: Floats,
    bounds: Integers,
    length: int,
    recording: Recording,
    start: int,
    stop: int,
) -> _Sum:
    """Measure the stretches that start in a span of rows."""
    first, last = bounds[:, 0].searchsorted([start, stop])
    total = _Sum()
    for run in _runs(bounds[first:last], length, _BATCH_VALUES // recording.n_channels):
        total += _Sum(measure(_read(recording, rows, run, length)))
    return total


def _runs(bounds: Integers, length: int, samples: int) -> Iterator[Integers]:
    """Group stretches that lie close enough to be read at once, about `samples` to a group."""
    count = max(samples // length, 1)
    for near in np.split(bounds, np.flatnonzero(bounds[1:, 0] - bounds[:-1, 1] >= length) + 1):
        for first in range(0, len(near), count):
            yield near[first : first + count]


def _read(recording: Recording, rows: Floats, bounds: Integers, length: int) -> Batch:
    start = int(bounds[0, 0])
    block = recording.read(start, int(bounds[-1, 1]))
    xp = namespace(block)
    # Rows between segments may hold anything, and a gap in any channel is one in every signal.
    with np.errstate(invalid="ignore", over="ignore"):
        signals = on_device_of(rows, block) @ xp.astype(block, xp.float64, copy=False).T

    lengths = bounds[:, 1:] - bounds[:, :1]
    mask = np.arange(length) < lengths
    if block.shape[0] != mask.size or not mask.all():
        places = bounds[:, :1] - start + np.minimum(np.arange(length), lengths - 1)
        signals = xp.take(signals, on_device_of(places.ravel(), signals), axis=1)
    signals = xp.reshape(signals, (len(rows), *mask.shape))
    mask &= ~to_numpy(xp.isnan(signals[0, :, :]))

    if mask.all():
        signals -= xp.mean(signals, axis=2, keepdims=True)
    else:
        present = on_device_of(mask, signals)
        counts = on_device_of(np.maximum(mask.sum(axis=1, keepdims=True), 1.0), signals)
        means = xp.sum(xp.where(present, signals, 0.0), axis=2, keepdims=True) / counts
        signals = xp.where(present, signals - means, 0.0)
    return Batch(xp.astype(signals, xp.float32), mask, bounds)
