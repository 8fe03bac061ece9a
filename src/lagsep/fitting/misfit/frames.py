"""An excerpt of components, cut into frames or transformed."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lagsep.arrays import Array, Floats

#: Samples in a frame. A real source's power hardly changes within one.
FRAME = 64
#: A spectrum is cut into so many equal slices.
SLICES = FRAME // 2
#: This share of a stretch is tapered, so that little leaks from strong bands into weak ones.
TAPERED = 0.25
#: The checks need so many samples outside the gaps.
_FEWEST_SAMPLES = 4 * FRAME


class Frames(NamedTuple):
    """An excerpt of components as (k + 1, frames, length), the last their mask, in float32."""

    values: Array
    n_stretches: int
    n_samples: float


def as_frames(excerpt: Floats) -> Frames | None:
    """Cut an excerpt (k + 1, stretches, length) into frames, unless it is too short to check."""
    whole = excerpt[:, :, : excerpt.shape[2] // FRAME * FRAME]
    n_samples = float(whole[-1].sum())
    if n_samples < _FEWEST_SAMPLES:
        return None
    values = whole.astype(np.float32).reshape(len(excerpt), -1, FRAME)
    return Frames(values, excerpt.shape[1], n_samples)


def spectra_of(frames: Frames) -> Array:
    """Transform each stretch: (k, frequencies, stretches). The squares sum to the variance."""
    components = frames.values[:-1]
    stretches = components.reshape(len(components), frames.n_stretches, -1)
    length = stretches.shape[2]
    scale = (2 / length / frames.n_samples) ** 0.5
    spectra = np.fft.rfft(stretches * (scale * _taper(length)))[:, :, : length // 2]
    return np.ascontiguousarray(spectra.mT)


@lru_cache(4)
def _taper(length: int) -> Array:
    """Return Tukey's window, with a mean square of 1."""
    from_the_ends = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    taper = np.sin(np.pi / 2 * np.minimum(from_the_ends / (TAPERED / 2 * length), 1)) ** 2
    return (taper / np.sqrt(np.mean(taper**2))).astype(np.float32)
