"""Short-time spectra, in which a room is an instantaneous mixture at each frequency."""

from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lagsep.arrays import Booleans, Integers

#: Complex values for each frequency, signal and frame, in that order.
Spectra: TypeAlias = NDArray[np.complex64]
#: Real values for each frequency, signal and frame. Single precision halves the time.
Powers: TypeAlias = NDArray[np.float32]
#: One complex matrix for each frequency: (frequencies, rows, columns).
Matrices: TypeAlias = NDArray[np.complexfloating[Any, Any]]

#: Added to a divisor that digital silence can make zero.
TINY = np.float32(1e-30)


@dataclass(frozen=True, eq=False)
class Sound:
    """Signals in memory, of shape (signals, samples), and which samples a frame may cover."""

    signals: NDArray[np.float32]
    valid: Booleans

    def starts(self, frame: int) -> Integers:
        """Return the first sample of each frame. Frames overlap by half, and cross no gap."""
        edges = np.flatnonzero(np.diff(self.valid, prepend=False, append=False))
        runs = [np.arange(low, high - frame + 1, frame // 2) for low, high in edges.reshape(-1, 2)]
        return np.concatenate([np.zeros(0, np.intp), *runs])

    def spectra(self, frame: int, window_power: int = 1) -> Spectra:
        """Transform each frame under a power of the sine window. The square is Hann's window."""
        from scipy.fft import rfft

        views = np.lib.stride_tricks.sliding_window_view(self.signals, frame, axis=1)
        frames = views[:, self.starts(frame)]
        frames *= (sine_window(frame) ** window_power).astype(np.float32)
        return np.ascontiguousarray(rfft(frames).transpose(2, 0, 1))


@cache
def sine_window(length: int) -> NDArray[np.float64]:
    """Return half a period of a sine, which is exactly 1 at the sample ``length // 2``."""
    return np.sin(np.pi * np.arange(length) / length)


def power(values: NDArray[Any]) -> NDArray[Any]:
    """Return the squared magnitudes."""
    return np.square(np.abs(values))


def adjoint(matrices: Matrices) -> Matrices:
    """Return the conjugate transpose of each matrix."""
    return matrices.conj().swapaxes(-1, -2)


def covariance_of(spectra: Spectra) -> Matrices:
    """Return the covariance at each frequency, in double precision."""
    # A few frequencies at a time, so that no large copy is made.
    parts = (part.astype(complex) for part in np.array_split(spectra, 16))
    products = [np.vecdot(part[:, None], part[:, :, None]) for part in parts]
    return np.concatenate(products) / spectra.shape[2]


def band_means(values: NDArray[Any], n_bands: int) -> NDArray[Any]:
    """Average the first axis, of frequencies, within equal bands. Frequency 0 is left out."""
    return values[1:].reshape(n_bands, -1, *values.shape[1:]).mean(axis=1)


def spread_bands(values: NDArray[Any], n_frequencies: int) -> NDArray[Any]:
    """Give each frequency the value of its band. Frequency 0 gets the first band's."""
    counts = np.full(len(values), (n_frequencies - 1) // len(values))
    counts[0] += 1
    return np.repeat(values, counts, axis=0)
