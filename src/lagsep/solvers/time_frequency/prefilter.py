"""One filter for all sources, which leaves the mixing as it is."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from lagsep.arrays import Array, Booleans, Floats, fast_length, namespace, on_device_of
from lagsep.parallel import in_tiles

#: The ends of the spectrum that a filter may drop.
End: TypeAlias = Literal["noise", "drift"]


@dataclass(frozen=True, slots=True)
class Prefilter:
    """A zero-phase filter, followed by decimation.

    Attributes
    ----------
    gains : ndarray or None
        At equal steps from zero to the Nyquist frequency. None leaves the samples as they are.
    decimation : int
        One sample in so many is kept.
    is_sharp : bool
        Whether the sources' spectra differ in finer detail than the usual frames resolve.
    lost : dict of ndarray of shape (k,)
        For each dropped end that may hold only sources, those that have most of their power there.
    """

    gains: Floats | None = None
    decimation: int = 1
    is_sharp: bool = False
    lost: dict[End, Booleans] = field(default_factory=dict)

    def apply(self, stretches: Array, mask: Booleans) -> tuple[Array, Booleans]:
        """Filter stretches (k, stretches, length) whose gaps are bridged, and thin their mask."""
        if self.gains is None:
            return stretches, mask
        xp = namespace(stretches)
        size, count, length = stretches.shape
        thinned = mask[:, :: self.decimation]
        kept = thinned.shape[1]

        # Mirror images on both sides keep the circular convolution from joining the two ends.
        margin = min(len(self.gains) // self.decimation + 1, kept // 2)
        short = fast_length(kept + 2 * margin)
        before = margin * self.decimation
        after = short * self.decimation - length - before
        mirrored = np.pad(np.arange(length), (before, after), "symmetric")
        left = on_device_of(mirrored[:before][::-1].copy(), stretches)
        right = on_device_of(mirrored[before + length :], stretches)
        gains = self._response(short * self.decimation)[: short // 2 + 1]
        gains = on_device_of(gains.astype(np.float32), stretches)
        filtered = xp.empty((size, count, kept), dtype=stretches.dtype, device=stretches.device)

        def filter_some(sources: slice) -> None:
            some = stretches[sources, :, :]
            head = xp.flip(_continued(xp.take(some, left, axis=2), before), axis=2)
            ends = [head, some, _continued(xp.take(some, right, axis=2), before)]
            spectrum = xp.fft.rfft(xp.concat(ends, axis=2), norm="ortho")
            spectrum = spectrum[:, :, : short // 2 + 1] * gains
            signals = xp.fft.irfft(spectrum, n=short, norm="ortho")
            filtered[sources, :, :] = signals[:, :, margin : margin + kept]

        in_tiles(filter_some, size, count * length, stretches)
        return filtered, thinned

    def _response(self, length: int) -> Floats:
        """Return the gains for an FFT of a given length, from taps that fit within the margins."""
        assert self.gains is not None
        reach = len(self.gains) - 1
        taps = np.fft.irfft(self.gains)[:reach] * np.hanning(2 * reach + 1)[reach:-1]
        return 2 * np.fft.rfft(taps, length).real - taps[0]


def _continued(mirrored: Array, reach: int) -> Array:
    """Tilt a stretch's mirror image (k, stretches, samples), so that a trend goes on into it.

    The trend is that of its first `reach` samples. A kink would spread drift over every band.
    """
    times = np.arange(mirrored.shape[2], dtype=np.float32) + 0.5
    centred = times[:reach] - reach / 2
    slopes = mirrored[:, :, :reach] @ on_device_of(centred / (centred @ centred), mirrored)
    return mirrored - 2 * slopes[:, :, None] * on_device_of(times, mirrored)
