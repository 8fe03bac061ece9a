"""Spectra and autocorrelations of signals with seams and gaps, gathered block by block."""

import numpy as np

from lagsep.arrays import TINY, Floats, Integers
from lagsep.plot.axes import wide_band
from lagsep.plot.blocks import Block, centred_blocks
from lagsep.recording import Recording
from lagsep.spectra import summed_power

#: A frame lasts so many seconds, within these numbers of samples.
_SECONDS = 4
_FRAME_LIMITS = (512, 4096)
#: However short the recording, it gives so many frames to average, each of so many samples.
_FEWEST_FRAMES = 8
_SHORTEST_FRAME = 8
#: A frame spans so many of the longest lag, and a block so many frames.
_LAGS_IN_A_FRAME = 4
_FRAMES_IN_A_BLOCK = 4
#: A long recording is sampled by frames with so many values in all, within these counts.
_FRAMED_VALUES = 1 << 22
_FRAME_COUNTS = (100, 400)
#: Short segments give more frames, but no more than so many in the length of a full one.
_MOST_OVERLAID = 8
#: Frames are transformed in batches of about so many values, which stay in the cache.
_CACHED_VALUES = 1 << 15
#: Densities are drawn down to 120 dB below their peak.
_FLOOR = 1e-12
#: A lag has an estimate while the tapers keep this share of their weight there.
_LEAST_WEIGHT = 0.1
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Welch:
    """Welch's average over tapered frames, none of which crosses a seam or a gap.

    Attributes
    ----------
    rate : float or None
    shortest_block : int
        The samples that a block should have, so that few frames are cut short.
    """

    def __init__(self, recording: Recording, n_signals: int, longest_lag: int = 0) -> None:
        self.rate = recording.sampling_rate
        self._frame = _frame_length(recording, longest_lag)
        count = np.clip(_FRAMED_VALUES / (n_signals * self._frame), *_FRAME_COUNTS)
        self._frames_per_sample = min(_MOST_OVERLAID / self._frame, count / recording.n_samples)
        # For autocorrelations, frames are padded to twice their length, so that no lag wraps round.
        self._padded = 2 * self._frame if longest_lag else self._frame
        self._power = np.zeros((n_signals, self._padded // 2 + 1))
        self._tapers = np.zeros(self._padded // 2 + 1)
        self.shortest_block = _FRAMES_IN_A_BLOCK * self._frame

    @classmethod
    def of(cls, sources: Recording, longest_lag: int = 0) -> "Welch":
        """Read sources once, in memory that does not grow with their length."""
        welch = cls(sources, sources.n_channels, longest_lag)
        for block in centred_blocks(sources, 0, sources.n_samples, welch.shortest_block):
            welch.add(block)
        return welch

    def add(self, block: Block) -> None:
        """Take in the next rows."""
        starts, lengths = self._frames(block)
        offsets = np.arange(self._frame)
        phases = (offsets + 0.5) / lengths[:, None]
        tapers = np.where(phases < 1, np.sin(np.pi * phases) ** 2, 0.0)
        places = starts[:, None] + offsets
        means = block.filled.sum(axis=1) / max(block.valid.sum(), 1)
        batch = 1 + _CACHED_VALUES // (1 + tapers.size)
        for first in range(0, len(means), batch):
            some = slice(first, first + batch)
            frames = block.filled[some].take(places, axis=1, mode="clip") - means[some, None, None]
            self._power[some] += summed_power(frames * tapers, self._padded)
        self._tapers += summed_power(tapers, self._padded)

    def densities(self, bands: int) -> tuple[Floats, Floats]:
        """Return frequencies, and the power per unit of frequency (signals, bands) in decibels."""
        count = self._padded // 2
        rate = self.rate or 1.0
        if wide_band(self.rate):
            cuts = np.unique(np.geomspace(1, count + 1, bands + 1)[:-1].astype(np.intp))
        else:
            cuts = np.arange(1, count + 1, max(1, count // bands))
        widths = np.diff(cuts, append=count + 1)
        frequencies = (cuts + (widths - 1) / 2) / (2 * count) * rate

        power = np.add.reduceat(self._power, cuts, axis=1) / widths
        taper_energy = max(np.fft.irfft(self._tapers)[0], TINY)
        densities = 2 * power / rate / taper_energy
        floor = np.maximum(_FLOOR * densities.max(axis=1, keepdims=True), TINY)
        return frequencies, 10 * np.log10(np.maximum(densities, floor))

    def autocorrelations(self, longest_lag: int) -> Floats:
        """Return lags 0..longest_lag of each signal, or NaN where frames are too short for one."""
        sums = np.fft.irfft(self._power)[:, : longest_lag + 1]
        # Dividing by the tapers' own lagged products undoes their damping.
        weights = np.fft.irfft(self._tapers)[: longest_lag + 1]
        covariances = sums / np.where(weights > _LEAST_WEIGHT * weights[0], weights, np.nan)
        return covariances / np.maximum(covariances[:, :1], TINY)

    def _frames(self, block: Block) -> tuple[Integers, Integers]:
        """Cut unbroken runs into frames that overlap by half, and keep this block's share."""
        size = len(block.valid)
        cuts = np.union1d(block.pieces, np.flatnonzero(np.diff(block.valid)) + 1)
        is_run = block.valid[cuts]
        run_starts = cuts[is_run]
        run_lengths = np.diff(cuts, append=size)[is_run]

        # A run's frames start at even steps through the samples that its first frame leaves over.
        spare = np.maximum(run_lengths - self._frame, 0)
        counts = 1 + np.ceil(2 * spare / self._frame).astype(np.intp)
        run = np.repeat(np.arange(len(counts)), counts)
        step = np.arange(len(run)) - (np.cumsum(counts) - counts)[run]
        starts = run_starts[run] + step * spare[run] // np.maximum(counts[run] - 1, 1)
        lengths = np.minimum(run_lengths, self._frame)[run]

        # The longest frames go first. Multiples of the golden ratio spread out the equal ones.
        order = np.argsort(np.arange(len(run)) * _GOLDEN_RATIO % 1 - lengths)
        kept = order[: int(np.ceil(self._frames_per_sample * size))]
        return starts[kept], lengths[kept]


def _frame_length(recording: Recording, longest_lag: int) -> int:
    """Choose a power of two."""
    length = np.clip(_SECONDS * (recording.sampling_rate or 1), *_FRAME_LIMITS)
    length = min(length, recording.n_samples / _FEWEST_FRAMES)
    length = max(length, _LAGS_IN_A_FRAME * longest_lag)
    length = min(length, recording.lengths.max(initial=0))
    return 1 << int(np.ceil(np.log2(max(length, _SHORTEST_FRAME))))
