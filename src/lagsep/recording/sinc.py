"""A zero-phase high-pass filter for signals with gaps."""

import math

import numpy as np

from lagsep.arrays import Booleans, Complexes, Floats, fast_length

#: The kernel's half-width in periods of the cutoff, and the shape of its window. By Kaiser's
#: formulas they give 70 dB outside a transition that is as wide as the cutoff.
_HALF_WIDTH = 2.2
_KAISER_BETA = 6.8
#: A gap of up to so many periods is bridged by a line. A longer one is an edge, like a seam.
_BRIDGED = 0.1


class SincFilter:
    """Subtracts what a windowed sinc lets through. `period` is the cutoff's, in samples."""

    def __init__(self, period: float) -> None:
        self.half_width = math.ceil(_HALF_WIDTH * period)
        self._period = period
        times = np.arange(-self.half_width, self.half_width + 1)
        kernel = np.sinc(2 * times / period) * np.kaiser(len(times), _KAISER_BETA)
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
        if not len(present):
            return
        missing_between = np.diff(present) - 1
        # One missing sample is always bridged, however short the period.
        breaks = np.flatnonzero(missing_between > 1 + _BRIDGED * self._period) + 1
        for run in np.split(present, breaks):
            bridged = np.interp(np.arange(run[0], run[-1] + 1), run, channel[run])
            filtered = self._unbroken(bridged[None], slice(0, len(bridged)))
            target[run] = filtered[0, run - run[0]]

    def _unbroken(self, values: Floats, wanted: slice) -> Floats:
        """Where the values end within the kernel, their trend goes on, so drift leaves no kink."""
        values = values - values[:, :1]  # An offset then costs no digits.
        before = self._trend(values, self.half_width - wanted.start)[:, ::-1]
        after = self._trend(values[:, ::-1], wanted.stop + self.half_width - values.shape[1])
        padded = np.concatenate([before, values, after], axis=1)
        size = fast_length(padded.shape[1])
        if size not in self._responses:
            self._responses[size] = np.fft.rfft(self._kernel, size)
        slow = np.fft.irfft(np.fft.rfft(padded, size) * self._responses[size], size)
        return values[:, wanted] - slow[:, 2 * self.half_width : padded.shape[1]]

    def _trend(self, values: Floats, count: int) -> Floats:
        """Fit a line to the first period, and follow it back from there for so many samples."""
        head = values[:, : math.ceil(self._period)]
        middle = (head.shape[1] - 1) / 2
        times = np.arange(head.shape[1]) - middle
        slope = np.vecdot(head, times) / ((times @ times) or 1.0)  # One sample has no slope.
        return head.mean(axis=1)[:, None] - slope[:, None] * (middle + np.arange(1, count + 1))
