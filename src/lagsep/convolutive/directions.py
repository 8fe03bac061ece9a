"""Delays between microphones, read from the slope of phase across frequency.

Every frequency counts alike, as in Knapp and Carter's (1976) phase transform, so the direct
sound stands out from its echoes as the highest peak of a correlation.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagsep.arrays import Floats
from lagsep.convolutive.frames import TINY, Matrices

#: Correlations are computed at so many lags in each sample.
OVERSAMPLING = 4
#: In standard deviations of chance: the height at which a frame's correlation shows a direction,
#: and the margin by which that direction must beat another.
HEARD = 3.0
AHEAD = 1.5


def phases(values: NDArray[Any]) -> NDArray[Any]:
    """Return complex values with their magnitudes made 1. Zero stays zero."""
    return values * (1 / (np.abs(values) + TINY))


def correlation(cross: NDArray[Any]) -> NDArray[Any]:
    """Turn cross-spectra (frequencies, ...) into correlations (..., lags), at the `lags`."""
    from scipy.fft import irfft

    size = 2 * (len(cross) - 1) * OVERSAMPLING
    return irfft(np.moveaxis(cross, 0, -1), size, norm="forward") / 2


def lags(n_frequencies: int) -> Floats:
    """Return the lag of each value of a `correlation`, in samples."""
    frame = 2 * (n_frequencies - 1)
    return np.fft.fftfreq(frame * OVERSAMPLING) * frame


def peak_delays(cross: NDArray[Any]) -> Floats:
    """Return the delay that fits each of the cross-spectra (frequencies, ...) best."""
    return lags(len(cross))[correlation(cross).argmax(axis=-1)]


def delay_response(delays: Floats, n_frequencies: int) -> Matrices:
    """Return the response of pure delays at each frequency: (frequencies, *delays.shape)."""
    # Each frequency is one more turn by the same angle, which is far quicker than exponentials.
    turns = np.empty((n_frequencies, *np.shape(delays)), complex)
    turns[0] = 1
    turns[1:] = np.exp(-1j * np.pi / (n_frequencies - 1) * delays)
    return turns.cumprod(axis=0)


def relative_phases(columns: NDArray[Any]) -> NDArray[Any]:
    """Return the phases of (frequencies, microphones, ...) relative to the first microphone's."""
    return phases(columns[:, 1:] * columns[:, :1].conj())
