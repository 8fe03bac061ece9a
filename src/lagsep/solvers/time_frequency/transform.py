"""The modified discrete cosine transform of stretches of samples, and how its frames form tiles."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lagsep.arrays import Array, Booleans, Integers, namespace, on_device_of

#: Tiles may leave this share of a stretch unused at its end.
_LEFT_OVER = 0.01
#: A short stretch gives up bands before frames, but only down to so many.
_FEWEST_BANDS = 8


@dataclass(frozen=True, slots=True)
class Grid:
    """A division of the time-frequency plane into tiles. No frame or tile leaves its stretch.

    Attributes
    ----------
    bands : int
        The samples from one frame to the next, which is also the number of bands. With one band,
        the coefficients are the samples themselves.
    frames : int
        A tile is so many successive frames of one band.
    """

    bands: int
    frames: int

    @property
    def span(self) -> int:
        """The samples that a tile lasts."""
        return self.bands * self.frames

    def fitted_to(self, length: int) -> Self:
        """Return the nearest grid whose tiles fill a stretch of a given length."""
        wanted = min(self.bands, max(length // self.frames, _FEWEST_BANDS), length)
        frames = min(self.frames, length // wanted)
        nearby = range(wanted - wanted // 4, min(wanted + wanted // 4, length // frames) + 1)

        def cost(bands: int) -> tuple[float, int]:
            return max(length % (bands * frames) / length, _LEFT_OVER), abs(bands - wanted)

        return type(self)(min(nearby, key=cost), frames)

    def filled_tiles(self, mask: Booleans) -> Integers:
        """Return the frames of the tiles that gaps leave mostly whole, as (frames, tiles).

        Frames are counted through all stretches, as `analyse` takes them.
        """
        count, length = mask.shape
        tiles = length // self.span
        firsts = np.arange(count)[:, None] * self._pieces(length) + self.frames * np.arange(tiles)
        if not mask.all():
            present = mask[:, : tiles * self.span].reshape(count, tiles, -1).sum(axis=2)
            firsts = firsts[2 * present > present.sum() / max(np.count_nonzero(present), 1)]
        return firsts.ravel() + np.arange(self.frames)[:, None]

    def analyse(self, stretches: Array, frames: Integers) -> Array:
        """Return the coefficients (k, bands, frames) of some frames of (k, stretches, length)."""
        xp = namespace(stretches)
        size, _, length = stretches.shape
        if self.bands == 1:
            samples = xp.reshape(stretches, (size, 1, -1))
            if len(frames) == samples.shape[2]:
                return samples
            return xp.take(samples, on_device_of(frames, stretches), axis=2)

        # A window is two pieces long. Mirror images fill the halves that overhang a stretch,
        # so that a signal's level does not turn into a step there.
        inside = stretches[:, :, : length // self.span * self.span]
        before = xp.flip(inside[:, :, : self.bands // 2], axis=2)
        after = xp.flip(inside[:, :, self.bands // 2 - self.bands :], axis=2)
        pieces = xp.reshape(xp.concat([before, inside, after], axis=2), (size, -1, self.bands))
        halves = (frames[:, None] + np.arange(2)).ravel()
        windows = xp.take(pieces, on_device_of(halves, stretches), axis=1)
        windows = xp.reshape(windows, (size, -1, 2 * self.bands))
        return on_device_of(_basis(self.bands), stretches) @ windows.mT

    def synthesise(self, coefficients: Array, frames: Integers, shape: tuple[int, int]) -> Array:
        """Apply the transpose of `analyse`, for stretches of a shape (stretches, length).

        Away from the ends of a stretch, that is its inverse.
        """
        xp = namespace(coefficients)
        size = coefficients.shape[0]
        count, length = shape
        if self.bands == 1 and len(frames) == count * length:
            return xp.reshape(coefficients, (size, count, length))

        # Frames that were not analysed take their coefficients from an added frame of zeros.
        places = np.full(count * self._pieces(length), len(frames))
        places[frames] = np.arange(len(frames))
        zeros = xp.zeros(
            (size, self.bands, 1), dtype=coefficients.dtype, device=coefficients.device
        )
        extended = xp.concat([coefficients, zeros], axis=2)
        in_order = xp.take(extended, on_device_of(places, coefficients), axis=2)
        if self.bands == 1:
            return xp.reshape(in_order, (size, count, length))

        basis = on_device_of(_basis(self.bands), coefficients)
        pieces = in_order.mT @ basis[:, : self.bands]
        pieces[:, 1:, :] += in_order.mT[:, :-1, :] @ basis[:, self.bands :]
        padded = xp.reshape(pieces, (size, count, -1))

        lead = self.bands // 2
        used = length // self.span * self.span
        result = xp.zeros((size, count, length), dtype=padded.dtype, device=padded.device)
        result[:, :, :used] = padded[:, :, lead : lead + used]
        result[:, :, :lead] += xp.flip(padded[:, :, :lead], axis=2)
        result[:, :, used + lead - self.bands : used] += xp.flip(
            padded[:, :, lead + used :], axis=2
        )
        return result

    def _pieces(self, length: int) -> int:
        """Count a stretch's pieces of `bands` samples, the mirrored ends included."""
        if self.bands == 1:
            return length
        return length // self.span * self.frames + 1


@lru_cache(maxsize=16)
def _basis(bands: int) -> NDArray[np.float32]:
    """Return cosines under a sine window (Princen and Bradley 1986), as (bands, 2 * bands)."""
    times = np.arange(2 * bands) + 0.5
    frequencies = np.pi * (np.arange(bands)[:, None] + 0.5) / bands
    window = np.sin(np.pi * times / (2 * bands))
    cosines = np.cos(frequencies * (times - bands / 2))
    return (np.sqrt(2 / bands) * window * cosines).astype(np.float32)
