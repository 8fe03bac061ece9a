"""The one form that every input takes: segments of rows that are read in blocks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np

from lagsep.arrays import Array, Booleans, Floats, Integers, namespace, on_device_of, to_numpy
from lagsep.errors import LagsepError, counted
from lagsep.progress import track
from lagsep.recording.layout import Layout, locate
from lagsep.recording.readers import (
    Absent,
    Compute,
    Derived,
    Job,
    Read,
    Reader,
    Remembered,
    StoredRows,
)
from lagsep.recording.units import conversion

#: How many values a block holds when rows are copied or mapped.
BLOCK_VALUES = 1 << 19

#: A recording of up to so many values is small enough to keep in memory: 64 MiB as float64.
_SMALL_VALUES = 1 << 23

#: ``transform(rows, start)`` returns as many rows, for those of a recording from `start` on.
Transform: TypeAlias = Callable[[Array, int], Array]


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """A multichannel recording that is read in blocks and need not fit in memory.

    ``numpy.asarray(recording)`` loads it whole, as (samples, channels).

    Attributes
    ----------
    read : callable
        ``read(start, stop)`` returns those rows, of shape (stop - start, channels) and any real
        type. NaN marks a gap. The rows may be a view of the user's data and are never written to.
    n_samples : int
        The number of rows.
    channel_names : list of str
        One name per channel.
    segments : ndarray of shape (segments, 2)
        The start and stop of each unbroken stretch, in order. No lagged product crosses from one
        to the next, and rows outside all of them are left out of a fit.
    sampling_rate : float or None
        Samples per second, if known.
    named : bool
        Whether the names came with the data. Only such names are matched against a fit's.
    units : list of str or None
        Each channel's unit, if known.
    positions : ndarray of shape (channels, 2), or None
        Each sensor seen from above, nose up, with the head's outline at radius 1. NaN if unknown.
    notes : list of str
        What was left out or decided while reading.
    resolution : ndarray of shape (channels,), or None
        The step between the values that each channel was stored with, in the channel's unit, if
        the reader knows it. 0 for a channel that was not rounded.
    highpass : float or None
        The cutoff in hertz, if the rows come from `lagsep.highpass`.

    Examples
    --------
    >>> np.save("run.npy", np.random.default_rng(0).standard_normal((1000, 4)))
    >>> recording = lagsep.read("run.npy")
    >>> recording.channel_names
    ['ch0', 'ch1', 'ch2', 'ch3']
    >>> np.asarray(recording.select(["ch1", "ch2"])).shape
    (1000, 2)
    """

    read: Read
    n_samples: int
    channel_names: list[str]
    segments: Integers
    sampling_rate: float | None = None
    named: bool = True
    units: list[str] | None = None
    positions: Floats | None = None
    notes: list[str] = field(default_factory=list)
    resolution: Floats | None = None
    highpass: float | None = None

    @classmethod
    def from_reader(
        cls,
        read: Read,
        shape: tuple[int, int],
        *,
        channel_names: Sequence[str] | None = None,
        seams: Sequence[int] | Integers = (),
        **details: Any,
    ) -> Self:
        """Describe rows that a function can read.

        Parameters
        ----------
        read : callable
            As the attribute of that name.
        shape : (int, int)
            Samples and channels.
        channel_names : sequence of str, optional
            By default ch0, ch1 and so on.
        seams : sequence of int, optional
            The rows at which a new segment starts, in increasing order.
        **details
            Any of the other attributes.
        """
        n_samples, n_channels = shape
        edges = np.array([0, *seams, n_samples], np.intp)
        segments = edges.repeat(2)[1:-1].reshape(-1, 2)
        segments = segments[segments[:, 1] > segments[:, 0]]
        details.setdefault("named", channel_names is not None)
        if channel_names is None:
            channel_names = [f"ch{index}" for index in range(n_channels)]
        return cls(read, n_samples, list(channel_names), segments, **details)

    @property
    def n_channels(self) -> int:
        """The number of channels."""
        return len(self.channel_names)

    @property
    def shape(self) -> tuple[int, int]:
        """Samples and channels."""
        return self.n_samples, self.n_channels

    @property
    def lengths(self) -> Integers:
        """The number of rows in each segment."""
        return self.segments[:, 1] - self.segments[:, 0]

    @property
    def edges(self) -> Integers:
        """Where each segment and each stretch between two starts, and last where the rows end."""
        return np.unique([0, *self.segments.ravel(), self.n_samples])

    @property
    def is_unbroken(self) -> bool:
        """Whether all rows are one segment."""
        return self.segments.tolist() == [[0, self.n_samples]]

    @property
    def block_rows(self) -> int:
        """How many rows are read at a time."""
        return max(1, BLOCK_VALUES // self.n_channels)

    @property
    def layout(self) -> Layout:
        """The description of the channels, without the rows."""
        return Layout(
            self.channel_names, self.named, self.sampling_rate, self.units, self.positions
        )

    @property
    def is_small(self) -> bool:
        """Whether the rows would take little memory."""
        return self.n_samples * self.n_channels <= _SMALL_VALUES

    @property
    def reader(self) -> Reader:
        """`read`, with the rest of the readers' protocol."""
        return self.read if isinstance(self.read, Reader) else StoredRows(self.read)

    def blocks(self, label: str = "Reading") -> Iterator[tuple[int, Array]]:
        """Yield the first row number and the rows of each block, from start to end."""
        size = self.block_rows
        starts = range(0, self.n_samples, size)
        for start in track(starts, label, len(starts)):
            yield start, self.read(start, min(start + size, self.n_samples))

    def load(self) -> Array:
        """Return all rows as one float64 array of shape (samples, channels)."""
        probe = self.read(0, min(1, self.n_samples))
        xp = namespace(probe)
        rows = xp.empty(self.shape, dtype=xp.float64, device=probe.device)
        for start, block in self.blocks():
            rows[start : start + block.shape[0], :] = xp.astype(block, xp.float64, copy=False)
        return rows

    def in_segments(self, rows: Integers) -> Booleans:
        """Say of each of these row numbers whether it is in a segment."""
        # Starts and stops alternate, so a row after an odd number of them is inside.
        return np.searchsorted(self.segments.ravel(), rows, "right") % 2 == 1

    def where(self, row: int) -> str:
        """Say in words where a row is."""
        place = f"sample {row}"
        segment = int(np.searchsorted(self.segments[:, 1], row, "right"))
        if len(self.segments) > 1 and segment < len(self.segments):
            return f"{place} (sample {row - self.segments[segment, 0]} of segment {segment})"
        return f"{place} ({row / self.sampling_rate:g} s)" if self.sampling_rate else place

    def refuse_infinity(self, rows: Array, start: int) -> None:
        """Say where the first infinite value is, if rows read from `start` on hold one."""
        xp = namespace(rows)
        if xp.isdtype(rows.dtype, "real floating") and xp.any(infinite := xp.isinf(rows)):
            row, column = np.argwhere(to_numpy(infinite))[0]
            raise LagsepError(
                f"Channel {self.channel_names[column]} is infinite at "
                f"{self.where(start + int(row))}. Correct the value, or make it NaN to skip it."
            )

    def select(self, channels: Sequence[str]) -> Self:
        """Return the recording with only the named channels, in the order given."""
        return self.take(locate(channels, self.channel_names))

    def take(self, columns: list[int]) -> Self:
        """Return the recording with only the channels at these positions."""
        if columns == list(range(self.n_channels)):
            return self

        def pick(rows: Array, _: int) -> Array:
            return namespace(rows).take(rows, on_device_of(np.array(columns), rows), axis=1)

        layout = self.layout.take(columns)
        return replace(
            self.edited(pick),
            channel_names=layout.channel_names,
            units=layout.units,
            positions=layout.positions,
            resolution=None if self.resolution is None else self.resolution[columns],
        )

    def in_units(self, wanted: Mapping[int, str]) -> Self:
        """Return the recording with the voltages in some columns converted to other units."""
        if self.units is None:
            return self
        units = list(self.units)
        factors = np.ones(self.n_channels)
        for column, unit in wanted.items():
            if factor := conversion(units[column], unit):
                units[column] = unit
                factors[column] = factor
        if np.all(factors == 1):
            return self
        resolution = None if self.resolution is None else self.resolution * factors
        converted = self.edited(lambda rows, _: rows * factors)
        return replace(converted, units=units, resolution=resolution)

    def with_gaps(self, rows: Sequence[int]) -> Self:
        """Return the recording with these rows missing. They are in increasing order."""
        if not len(rows):
            return self
        return self.edited(partial(_blank, np.array(rows)))

    def map(self, function: Callable[[Array], Array], names: Sequence[str] | None = None) -> Self:
        """Return the recording passed row-wise through a function, as its blocks are read.

        `names` are those of the function's output columns, if they are not the same channels.
        """
        description = self.without_rows()

        def transform(rows: Array, start: int) -> Array:
            description.refuse_infinity(rows, start)
            return function(rows)

        mapped = replace(self.transformed(transform), resolution=None)
        if names is None:
            return mapped
        return replace(mapped, channel_names=list(names), named=True, units=None, positions=None)

    def refusing_infinity(self) -> Self:
        """Return the recording as one that refuses an infinite value when it is read."""
        return self.map(lambda rows: rows)

    def transformed(self, transform: Transform) -> Self:
        """Return the recording with each block passed through a transform as it is read."""
        return self.derived(partial(_transform, transform))

    def derived(self, compute: Compute, margin: int = 0) -> Self:
        """Return a recording whose rows are computed from these, and `margin` more either side."""
        return replace(self, read=Derived(self.reader, compute, margin))

    def edited(self, edit: Transform) -> Self:
        """Return the recording with values picked, blanked or moved before any filter."""
        return replace(self, read=self.reader.edited(partial(_transform, edit), 0))

    def unfiltered(self) -> Self:
        """Return the recording as it was before any high-pass filter."""
        return replace(self, read=self.reader.unfiltered(), highpass=None)

    def with_offset(self, offset: Floats | float) -> Self:
        """Return the recording with a filter's offset given, as in `Reader.with_offset`."""
        if self.highpass is None:
            return self
        return replace(self, read=self.reader.with_offset(offset))

    def remembered(self) -> Self:
        """Return a small recording as one that is read only once, and any other as it is."""
        if not self.is_small:
            return self
        return replace(self, read=Remembered(self.read, self.n_samples))

    def measure(
        self,
        measure: Callable[["Recording", int, int], Any],
        edges: Sequence[int] | None = None,
        **how: Any,
    ) -> list[Any]:
        """Sum over spans of the recording where its rows are: here, or on Dask's workers.

        Parameters
        ----------
        measure : callable
            ``measure(recording, start, stop)``, whose results for neighbours add with +.
        edges : sequence of int, optional
            Where the spans start, and last where they end. By default there is one span.
        **how
            The other fields of a `Job`.
        """
        job = Job(partial(_measure_with, self.without_rows(), measure), **how)
        return self.reader.run(job, [0, self.n_samples] if edges is None else edges)

    def without_rows(self) -> Self:
        """Return the description alone, which is cheap to send to another process."""
        return replace(self, read=Absent())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(to_numpy(self.load()), dtype)

    def __repr__(self) -> str:
        rate = f" at {self.sampling_rate:g} Hz" if self.sampling_rate else ""
        return (
            f"<Recording: {counted(self.n_channels, 'channel')}, "
            f"{counted(self.n_samples, 'sample')}{rate}, {counted(len(self.segments), 'segment')}>"
        )


def concatenate(parts: Sequence[Recording], labels: Sequence[str]) -> Recording:
    """Make recordings the segments of one, matching channels by name. `labels` name the parts."""
    first = parts[0]
    parts = [
        part.take(first.layout.match(part.layout, labels[0], label))
        for part, label in zip(parts, labels, strict=True)
    ]
    offsets = np.cumsum([0, *(part.n_samples for part in parts)])

    def read(start: int, stop: int) -> Array:
        low = min(int(np.searchsorted(offsets, start, "right")), len(parts)) - 1
        high = max(int(np.searchsorted(offsets, stop)), low + 1)
        pieces = [
            part.read(max(start - offset, 0), min(stop - offset, part.n_samples))
            for part, offset in zip(parts[low:high], offsets[low:high].tolist(), strict=True)
        ]
        return pieces[0] if len(pieces) == 1 else namespace(pieces[0]).concat(pieces)

    steps = [part.resolution for part in parts if part.resolution is not None]
    return replace(
        first,
        resolution=np.max(steps, axis=0) if len(steps) == len(parts) else None,
        read=read,
        n_samples=int(offsets[-1]),
        segments=np.concatenate([p.segments + at for p, at in zip(parts, offsets, strict=False)]),
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _transform(transform: Transform, read: Read, start: int, stop: int) -> Array:
    return transform(read(start, stop), start)


def _blank(missing: Integers, rows: Array, start: int) -> Array:
    first, last = missing.searchsorted([start, start + rows.shape[0]])
    if first == last:
        return rows
    is_missing = np.zeros((rows.shape[0], 1), bool)
    is_missing[missing[first:last] - start] = True
    xp = namespace(rows)
    return xp.where(on_device_of(is_missing, rows), xp.nan, xp.astype(rows, xp.float64, copy=False))


def _measure_with(
    description: Recording,
    measure: Callable[[Recording, int, int], Any],
    read: Read,
    start: int,
    stop: int,
) -> Any:
    return measure(replace(description, read=read), start, stop)
