"""A recording with its slow drift taken out, tile by tile as it is read."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lagsep.arrays import Array, Booleans, Floats, fast_length, on_device_of, to_numpy
from lagsep.errors import LagsepError
from lagsep.limits import check_memory
from lagsep.parallel import in_tiles
from lagsep.recording import as_recording
from lagsep.recording.base import Recording
from lagsep.recording.readers import Compute, Reader, Storage
from lagsep.recording.sinc import SincFilter

#: A tile with its margins is at least so many half-widths of the kernel, so a third is margin.
_HALF_WIDTHS_IN_A_TILE = 6
#: Neighbouring reads overlap, so they often come back to the last tiles. So many are kept.
_RECENT_TILES = 3
#: The tiles in memory span about so many periods of the cutoff, in each channel and a few more.
_PERIODS_HELD = 50
_SCRATCH_CHANNELS = 4


def highpass(data: Any, cutoff: float, *, sampling_rate: float | None = None) -> Recording:
    """Take slow drift out of a recording, as its blocks are read.

    Each channel keeps its mean, so a fit on the result can be applied to the unfiltered data.

    Parameters
    ----------
    data : array of shape (samples, channels), or any input that `separate` takes
        Each segment is filtered by itself, and gaps stay gaps.
    cutoff : float
        In hertz, where the amplitude is halved. Below half of it less than 0.1% is left, and
        above 1.5 times it less than 0.1% changes. Nothing is delayed.
    sampling_rate : float, optional
        In hertz, if the data do not carry it.

    Returns
    -------
    Recording

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> drifting = data + np.linspace(0, 100, len(data))[:, None]
    >>> filtered = lagsep.highpass(drifting, 1.0, sampling_rate=250)
    >>> np.allclose(np.std(filtered.load(), axis=0), data.std(axis=0), rtol=0.05)
    True
    """
    recording = as_recording(data, sampling_rate)
    if not (rate := recording.sampling_rate):
        raise LagsepError("A high-pass filter needs the sampling rate. Give it (--sampling-rate).")
    if not 0 < cutoff <= rate / 4:
        raise LagsepError(
            "The high-pass cutoff must be above 0 and at most a quarter of the sampling rate "
            f"({rate / 4:g} Hz), not {cutoff:g} Hz."
        )
    period = rate / cutoff
    check_memory(
        _PERIODS_HELD * period * (recording.n_channels + _SCRATCH_CHANNELS),
        f"A high-pass filter at {cutoff:g} Hz",
        "Use a higher cutoff.",
    )
    return replace(
        recording,
        read=Filtered(recording.reader, SincFilter(period), recording.without_rows()),
        highpass=float(cutoff),
        notes=[*recording.notes, f"Fitted on a copy that was high-passed at {cutoff:g} Hz."],
    )


class _Tile(NamedTuple):
    """Filtered (channels, samples), and the source's rows within half a kernel of their end."""

    filtered: Floats
    border: Floats


class Filtered(Reader):
    """Rows that are filtered in fixed tiles, so that no value depends on how they are read.

    Parameters
    ----------
    source : Reader
    sinc : SincFilter
    description : Recording
        Gives the segments, and the number of channels that sets the size of a tile.
    offset : ndarray of shape (channels,), or float, optional
        What to add after the filter. By default each channel's mean.
    totals : dict, optional
        `_totals` of the tiles that have been read from this source, by their number.
    """

    def __init__(
        self,
        source: Reader,
        sinc: SincFilter,
        description: Recording,
        offset: Floats | float | None = None,
        totals: dict[int, Floats] | None = None,
    ) -> None:
        self._source = source
        self._sinc = sinc
        self._description = description
        self._offset = offset
        self._totals = {} if totals is None else totals
        self._recent: dict[int, _Tile] = {}
        self._like: Array = None

        # With its margins, a whole tile has a length at which the transform is fast.
        least = _HALF_WIDTHS_IN_A_TILE * sinc.half_width
        padded = fast_length(max(description.block_rows, least))
        self._length = padded - 2 * sinc.half_width
        self._edges = description.edges
        starts = [np.arange(*piece, self._length) for piece in pairwise(self._edges)]
        self._starts = np.concatenate([*starts, [description.n_samples]])

    def __call__(self, start: int, stop: int) -> Array:
        """Return those rows."""
        if start == stop:
            return self._source(start, stop)
        offset = np.reshape(self.offset(), (-1, 1))
        first, last = np.searchsorted(self._starts, [start + 1, stop]).tolist()
        rows = None
        for index in range(first - 1, last):
            begin, end = self._starts[index : index + 2].tolist()
            low = max(start, begin)
            high = min(stop, end)
            part = self._tile(index)[:, low - begin : high - begin]
            if rows is None:
                rows = np.empty((len(part), stop - start))
            np.add(part, offset, out=rows[:, low - start : high - start])
        assert rows is not None
        return on_device_of(rows.T, self._like)

    @property
    def storage(self) -> Storage:
        """The bottom of the chain."""
        return self._source.storage

    @property
    def overlap(self) -> int:
        """A read reaches to the ends of its tiles, and half the kernel beyond."""
        return self._length + self._sinc.half_width + self._source.overlap

    def reading(self, storage: Storage) -> Reader:
        """Return the same chain on another storage."""
        return Filtered(self._source.reading(storage), self._sinc, self._description, self.offset())

    def edited(self, edit: Compute, margin: int) -> Reader:
        """Return the rows with an edit that comes before the filter."""
        return Filtered(self._source.edited(edit, margin), self._sinc, self._description)

    def unfiltered(self) -> Reader:
        """Return the rows as an edit sees them."""
        return self._source.unfiltered()

    def with_offset(self, offset: Floats | float) -> Reader:
        """Return the rows with another offset. Reading them also finds the means for this one."""
        return Filtered(self._source, self._sinc, self._description, offset, self._totals)

    def offset(self) -> Floats | float:
        """Return each channel's mean within the segments. It takes a pass, if none was made."""
        if self._offset is None:
            tiles = np.flatnonzero(self._description.in_segments(self._starts[:-1])).tolist()
            if self._totals.keys() >= set(tiles):
                sums, counts = np.sum([self._totals[index] for index in tiles], axis=0)
            else:
                unfiltered = replace(self._description, read=self._source)
                ((sums, counts),) = unfiltered.measure(_span_totals)
            self._offset = sums / np.maximum(counts, 1)
        return self._offset

    def _tile(self, index: int) -> Floats:
        """Return one filtered tile, of shape (channels, samples)."""
        if index in self._recent:
            return self._recent[index].filtered
        start, stop = self._starts[index : index + 2].tolist()
        piece = int(np.searchsorted(self._edges, start, "right"))
        begin, end = self._edges[piece - 1 : piece + 1].tolist()
        low = max(start - self._sinc.half_width, begin)
        high = min(stop + self._sinc.half_width, end)
        # The tile before has read the rows round their border already.
        before = self._recent.get(index - 1)
        if before and start > begin and high > low + len(before.border):
            rows = self._source(low + len(before.border), high)
            signals = np.concatenate([before.border, to_numpy(rows)]).T
        else:
            rows = self._source(low, high)
            signals = to_numpy(rows).T
        self._like = rows[:0, :]
        wanted = slice(start - low, stop - low)
        self._totals[index] = _totals(signals.T[wanted])
        complete = _complete(np.isfinite(signals))

        def work(channels: slice) -> Floats:
            values = np.ascontiguousarray(signals[channels], np.float64)
            return self._sinc(values, wanted, complete)

        tile = np.concatenate(in_tiles(work, len(signals), high - low, signals))
        border = signals.T[max(stop - self._sinc.half_width, low) - low :].copy()
        self._recent = dict([*self._recent.items(), (index, _Tile(tile, border))][-_RECENT_TILES:])
        return tile


def _complete(finite: Booleans) -> Booleans:
    """Find the samples that a fit can use: it leaves out channels that are mostly missing."""
    counts = np.count_nonzero(finite, axis=1)
    return finite[2 * counts > counts.max()].all(axis=0)


def _totals(rows: Floats) -> Floats:
    """Return each channel's sum and number of finite values, of shape (2, channels)."""
    finite = np.isfinite(rows)
    if finite.all():
        return np.array([rows.sum(axis=0, dtype=np.float64), np.full(rows.shape[1], len(rows))])
    return np.array([rows.sum(axis=0, dtype=np.float64, where=finite), finite.sum(axis=0)])


def _span_totals(recording: Recording, first: int, last: int) -> Floats:
    size = recording.block_rows
    totals = []
    for start in range(first, last, size):
        stop = min(start + size, last)
        rows = to_numpy(recording.read(start, stop))
        inside = recording.in_segments(np.arange(start, stop))
        totals.append(_totals(rows if inside.all() else rows[inside]))
    return np.sum(totals, axis=0)
