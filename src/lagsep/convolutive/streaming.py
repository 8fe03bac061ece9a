"""Passes a recording through a bank of filters, block by block as it is read."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lagsep.arrays import Array, Floats, Integers, on_device_of, to_numpy
from lagsep.convolutive.model import convolve
from lagsep.recording import Recording
from lagsep.recording.readers import Read


def filtered(recording: Recording, taps: Floats, mean: Floats, offset: Floats) -> Recording:
    """Return ``taps * (recording - mean) + offset``, for taps (outputs, channels, frame).

    No filter reaches across a seam. A gap counts as silence, and stays a gap.
    """
    bank = _Filter(taps, mean, offset, recording.edges)
    return recording.refusing_infinity().derived(bank, margin=taps.shape[2] // 2)


@dataclass(frozen=True)
class _Filter:
    taps: Floats
    mean: Floats
    offset: Floats
    edges: Integers

    def __call__(self, read: Read, start: int, stop: int) -> Array:
        margin = self.taps.shape[2] // 2
        first = max(start - margin, 0)
        last = min(stop + margin, int(self.edges[-1]))
        rows = read(first, last)
        signals = np.array(to_numpy(rows).T, float, order="C") - self.mean[:, None]
        missing = np.isnan(signals)
        signals[missing] = 0

        outputs = np.empty((len(self.taps), last - first))
        for low, high in pairwise(np.unique(np.clip(self.edges, first, last)) - first):
            outputs[:, low:high] = convolve(self.taps, signals[:, low:high])
        if missing.any():
            made_from = self.taps.any(axis=2)
            outputs[made_from @ missing] = np.nan
        return on_device_of(outputs[:, start - first : stop - first].T + self.offset, rows)
