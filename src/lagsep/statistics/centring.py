"""Rows made ready for multiplying: centred, with time along the last axis and zeros in the gaps.

A block has one row more than there are channels. That last row is 1 where a sample counts and 0
in gaps and padding, so its lagged products are the pair counts and the sums over those pairs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Array, Floats, Integers, namespace, on_device_of, to_numpy
from lagsep.errors import LagsepError
from lagsep.limits import MAX_VALUE
from lagsep.parallel import in_tiles
from lagsep.recording import Recording
from lagsep.scratch import scratch


@dataclass(frozen=True, slots=True)
class Filled:
    """What `fill` saw, as NumPy arrays.

    Attributes
    ----------
    counts : ndarray of shape (segments,)
        Samples outside the gaps.
    centres : ndarray of shape (segments, channels)
        What was subtracted.
    extremes : ndarray of shape (2, channels)
        The lowest and the highest centred value.
    absences : ndarray of shape (channels + 1,), or 0
        Neighbouring pairs of samples that each channel's gaps break; last, the empty rows.
    """

    counts: Floats
    centres: Floats
    extremes: Floats
    absences: Floats | float


class Run(NamedTuple):
    """Adjacent segments of one length, which are read and centred together."""

    start: int
    stop: int
    length: int


def batches_of(begins: Integers, ends: Integers, padding: int, size: int) -> Iterator[list[Run]]:
    """Share out segments of at most `size` samples among blocks of that size."""
    lengths = ends - begins
    changes = ((lengths[1:] != lengths[:-1]) | (begins[1:] != ends[:-1])).nonzero()[0] + 1
    batch: list[Run] = []
    room = size + padding
    for first, last in pairwise([0, *changes.tolist(), len(begins)]):
        length = int(lengths[first])
        while first < last:
            if room < length + padding:
                yield batch
                batch = []
                room = size + padding
            count = min(last - first, room // (length + padding))
            batch.append(Run(int(begins[first]), int(ends[first + count - 1]), length))
            first = first + count
            room = room - count * (length + padding)
    yield batch


def pack(recording: Recording, runs: list[Run], padding: int) -> tuple[Array, list[Filled]]:
    """Read whole segments into one block, each centred and followed by `padding` zeros."""
    widths = [(run.stop - run.start) // run.length * (run.length + padding) for run in runs]
    block = None
    offset = 0
    fillings = []
    for run, width in zip(runs, widths, strict=True):
        rows = recording.read(run.start, run.stop)
        block = empty_block(rows, sum(widths)) if block is None else block
        shape = (block.shape[0], -1, run.length + padding)
        view = namespace(block).reshape(block[:, offset : offset + width], shape)
        fillings.append(fill(view, rows, recording, run.start))
        offset += width
    return block, fillings


def empty_block(rows: Array, samples: int) -> Array:
    """Allocate a block for so many samples where the rows live."""
    return scratch((rows.shape[1] + 1, samples), rows)


def fill(
    block: Array, rows: Array, recording: Recording, start: int, centres: Floats | None = None
) -> Filled:
    """Write segments of equal length into a block, each followed by zeros.

    Parameters
    ----------
    block : array of shape (channels + 1, segments, length + padding)
        Overwritten.
    rows : array of shape (segments * length, channels)
        Rows of the recording from `start` on.
    recording, start
        Used to say where a bad value is.
    centres : ndarray of shape (segments, channels), optional
        What to subtract. By default, each segment's mean.
    """
    xp = namespace(block)
    channels = rows.shape[1]
    segments = block.shape[1]
    length = rows.shape[0] // segments
    source = xp.permute_dims(xp.reshape(rows, (segments, length, channels)), (2, 0, 1))
    values = block[:channels, :, :length]
    valid = block[channels, :, :length]
    block[:, :, length:] = 0.0

    def copy(tile: slice) -> Floats | float:
        where = (slice(None), tile) if segments == 1 else (tile, slice(None))
        values[:, *where] = _assignable(source[:, *where])
        valid[where] = 1.0
        with np.errstate(invalid="ignore", over="ignore"):
            if xp.isfinite(xp.sum(block[:, *where])):
                return 0.0
        if xp.any(xp.isinf(values[:, *where])):
            recording.refuse_infinity(rows, start)
        return _zero_gaps(values[:, *where], valid[where])

    tiles = (length, channels) if segments == 1 else (segments, channels * length)
    absences = sum(in_tiles(copy, *tiles, block))
    gaps = isinstance(absences, np.ndarray)
    counts = to_numpy(xp.sum(valid, axis=1)) if gaps else np.full(segments, float(length))
    divisor = on_device_of(np.maximum(counts, 1.0), block) if gaps else length
    given = None if centres is None else on_device_of(centres.T, block)

    def centre(some: slice) -> tuple[Array, Array, Array]:
        part = values[some, ...]
        padded = block[some, ...]  # Reductions are quicker unbroken.
        means = xp.sum(padded, axis=2) / divisor if given is None else given[some, :]
        part -= means[:, :, None]
        if gaps:
            part *= valid
        return means, xp.min(padded, axis=(1, 2)), xp.max(padded, axis=(1, 2))

    means, lows, highs = zip(*in_tiles(centre, channels, segments * length, block), strict=True)
    extremes = to_numpy(xp.concat(lows + highs)).reshape(2, channels)
    if not abs(extremes).max() < MAX_VALUE:
        name = recording.channel_names[abs(extremes).argmax() % channels]
        raise LagsepError(
            f"Channel {name} is too large to square. Rescale it, or make its fill values NaN."
        )
    return Filled(counts, to_numpy(xp.concat(means)).T, extremes, absences)


def _assignable(values: Array) -> Array:
    """Cast to float64, unless this is NumPy, which casts while it assigns."""
    xp = namespace(values)
    return values if isinstance(values, np.ndarray) else xp.astype(values, xp.float64, copy=False)


def _zero_gaps(values: Array, valid: Array) -> Floats:
    """Zero each sample in which any channel is missing, and count as `Filled.absences`."""
    xp = namespace(values)
    missing = xp.isnan(values)
    gaps = xp.any(missing, axis=0)
    empty = xp.all(missing, axis=0)
    values[missing] = 0.0
    valid[gaps] = 0.0
    values *= valid
    missing = missing & ~empty
    broken = xp.count_nonzero(missing[..., 1:] | missing[..., :-1], axis=(1, 2))
    return np.append(to_numpy(broken), float(xp.count_nonzero(empty)))
