"""A zero-phase high-pass filter that works block by block."""

import math
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from lagsep.arrays import Array, Booleans, Complexes, Floats, beside, to_numpy
from lagsep.errors import LagsepError
from lagsep.limits import check_memory
from lagsep.parallel import in_tiles
from lagsep.recording import as_recording
from lagsep.recording.base import BLOCK_VALUES, Recording, Transform

#: The kernel's reach to either side, in periods of the cutoff, and the shape of its window. By
#: Kaiser's formulas they give 70 dB outside a transition that is as wide as the cutoff.
_REACH, _KAISER = 2.2, 6.8
#: A gap of up to so many periods is bridged by a line. A longer one is an edge, like a seam.
_BRIDGED = 0.1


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
    """
    recording = as_recording(data, sampling_rate)
    if not (rate := recording.sampling_rate):
        raise LagsepError("A high-pass filter needs the sampling rate. Give it (--sampling-rate).")
    if not 0 < cutoff <= rate / 4:
        raise LagsepError(
            "The high-pass cutoff must be above 0 and at most a quarter of the sampling rate "
            f"({rate / 4:g} Hz), not {cutoff:g} Hz."
        )
    what, period = f"A high-pass filter at {cutoff:g} Hz", rate / cutoff
    check_memory(50 * period * (recording.n_channels + 4), what, "Use a higher cutoff.")
    notes = [*recording.notes, f"Fitted on a copy that was high-passed at {cutoff:g} Hz."]
    return replace(recording, read=_Rows(recording, _Filter(period)), notes=notes)


class _Filter:
    """Subtracts what a windowed sinc lets through. `period` is the cutoff's, in samples."""

    def __init__(self, period: float) -> None:
        self.reach = math.ceil(_REACH * period)
        self._period = period
        times = np.arange(-self.reach, self.reach + 1)
        kernel = np.sinc(2 * times / period) * np.kaiser(len(times), _KAISER)
        self._kernel = kernel / kernel.sum()
        self._responses: dict[int, Complexes] = {}

    def __call__(self, values: Floats, wanted: slice, complete: Booleans) -> Floats:
        """Filter part of (channels, samples). NaN and infinite values stay, and do not spread.

        At the `complete` samples, which a fit uses, all channels are filtered from those samples
        alone. Each channel's own gaps would give it a filter of its own, and raise the rank.
        """
        finite = np.isfinite(values)
        if complete.all() and finite.all():
            return self._unbroken(values, wanted)
        filtered = values.copy()
        for target, channel, own in zip(filtered, values, finite, strict=True):
            if (own & ~complete).any():
                self._filter_runs(target, channel, own)
            self._filter_runs(target, channel, own & complete)
        return filtered[:, wanted]

    def _filter_runs(self, target: Floats, channel: Floats, usable: Booleans) -> None:
        """Filter one channel's usable samples into their places in `target`."""
        present = np.flatnonzero(usable)
        breaks = np.flatnonzero(np.diff(present) > 2 + _BRIDGED * self._period) + 1
        for run in np.split(present, breaks) if len(present) else []:
            bridged = np.interp(np.arange(run[0], run[-1] + 1), run, channel[run])
            target[run] = self._unbroken(bridged[None], slice(0, len(bridged)))[0, run - run[0]]

    def _unbroken(self, values: Floats, wanted: slice) -> Floats:
        """Where the values end within reach, their trend is carried on, so drift leaves no kink."""
        values = values - values[:, :1]  # An offset then costs no digits.
        before = self._trend(values, self.reach - wanted.start)[:, ::-1]
        after = self._trend(values[:, ::-1], wanted.stop + self.reach - values.shape[1])
        padded = np.concatenate([before, values, after], axis=1)
        if (size := _fast_length(padded.shape[1])) not in self._responses:
            self._responses[size] = np.fft.rfft(self._kernel, size)
        slow = np.fft.irfft(np.fft.rfft(padded, size) * self._responses[size], size)
        return values[:, wanted] - slow[:, 2 * self.reach : padded.shape[1]]

    def _trend(self, values: Floats, count: int) -> Floats:
        """Fit a line to the first period, and follow it back from there for so many samples."""
        head = values[:, : math.ceil(self._period)]
        middle = (head.shape[1] - 1) / 2
        times = np.arange(head.shape[1]) - middle
        slope = np.vecdot(head, times) / max(times @ times, 0.5)
        return head.mean(axis=1)[:, None] - slope[:, None] * (middle + np.arange(1, count + 1))


class _Rows:
    """A `Recording.read` that filters in fixed tiles, so that no value depends on the reads."""

    def __init__(self, source: Recording, filtered: _Filter) -> None:
        self._source, self._filter = source, filtered
        # With its margins, a whole tile has a length at which the transform is fast.
        size = _fast_length(max(BLOCK_VALUES // source.n_channels, 6 * filtered.reach))
        self._edges = np.unique([0, *source.segments.ravel(), source.n_samples])
        starts = [np.arange(*piece, size - 2 * filtered.reach) for piece in pairwise(self._edges)]
        self._starts = np.concatenate([*starts, [source.n_samples]])
        self._recent: dict[int, Floats] = {}

    def __call__(self, start: int, stop: int) -> Array:
        means = self._survey[0][:, None]
        rows = np.empty((len(means), stop - start))
        first, last = np.searchsorted(self._starts, [start + 1, stop]).tolist()
        for index in range(first - 1, last):
            begin, end = self._starts[index : index + 2].tolist()
            low, high = max(start, begin), min(stop, end)
            tile = self._tile(index)[:, low - begin : high - begin]
            np.add(tile, means, out=rows[:, low - start : high - start])
        return beside(rows.T, self._first_row)

    def after(self, transform: Transform) -> "_Rows":
        """Return the rows with a transform that comes before the filter."""
        return _Rows(self._source.transformed(transform, channelwise=True), self._filter)

    @cached_property
    def _first_row(self) -> Array:
        return self._source.read(0, 1)

    @cached_property
    def _survey(self) -> tuple[Floats, Booleans]:
        """Each channel's mean within the segments, and whether it is there most of the time."""
        sums, counts = np.zeros((2, self._first_row.shape[1]))
        edges = self._source.segments.ravel()
        for start, block in self._source.blocks("Filtering"):
            rows = to_numpy(block)
            inside = np.searchsorted(edges, start + np.arange(len(rows)), "right") % 2 == 1
            if inside.all() and np.isfinite(rows).all():
                counts += len(rows)
            else:
                valid = np.isfinite(rows) & inside[:, None]
                rows, counts = np.where(valid, rows, 0), counts + valid.sum(axis=0)
            sums += rows.sum(axis=0, dtype=np.float64)
        return sums / np.maximum(counts, 1), 2 * counts > counts.max()

    def _tile(self, index: int) -> Floats:
        if (tile := self._recent.get(index)) is not None:
            return tile
        start, stop = self._starts[index : index + 2].tolist()
        piece = int(np.searchsorted(self._edges, start, "right"))
        begin, end = self._edges[piece - 1 : piece + 1].tolist()
        low, high = max(start - self._filter.reach, begin), min(stop + self._filter.reach, end)
        source, wanted = to_numpy(self._source.read(low, high)).T, slice(start - low, stop - low)
        complete = (np.isfinite(source) | ~self._survey[1][:, None]).all(axis=0)

        def work(channels: slice) -> Floats:
            values = np.ascontiguousarray(source[channels], np.float64)
            return self._filter(values, wanted, complete)

        tile = np.concatenate(in_tiles(work, len(source), high - low, source))
        # Neighbouring reads overlap, so they often come back to the last two tiles.
        self._recent = dict([*self._recent.items(), (index, tile)][-2:])
        return tile


def _fast_length(least: int) -> int:
    """Round up to a power of two times 1, 3, 5 or 9."""
    return min(odd << (-(-least // odd) - 1).bit_length() for odd in (1, 3, 5, 9))
