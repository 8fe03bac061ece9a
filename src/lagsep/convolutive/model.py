"""A room's mixing, frequency by frequency, and the filters in time that follow from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lagsep.arrays import Floats, Integers
from lagsep.convolutive.frames import Matrices, Sound, power, sine_window
from lagsep.convolutive.likelihood import regression, variances


@dataclass(frozen=True, eq=False)
class RoomModel:
    """Mixing and unmixing matrices at the frequencies of one frame.

    Attributes
    ----------
    mixing : ndarray of shape (frequencies, microphones, k)
    unmixing : ndarray of shape (frequencies, k, microphones)
    covariance : ndarray of shape (frequencies, microphones, microphones)
        That of the recording which was fitted.
    """

    mixing: Matrices
    unmixing: Matrices
    covariance: Matrices

    @classmethod
    def of(cls, unmixing: Matrices, covariance: Matrices) -> Self:
        """Complete the unmixing matrices, given the microphones' covariance at each frequency."""
        return cls(regression(unmixing, covariance), unmixing, covariance)

    @property
    def frame(self) -> int:
        """The length of a frame, and of a filter, in samples."""
        return 2 * (len(self.mixing) - 1)

    @cached_property
    def image_spectra(self) -> Floats:
        """The power of each source at each microphone, (frequencies, microphones, k)."""
        return power(self.mixing) * variances(self.unmixing, self.covariance)[:, None]

    def take(self, sources: Integers) -> Self:
        """Return the model with its sources in another order."""
        return replace(self, mixing=self.mixing[..., sources], unmixing=self.unmixing[:, sources])

    def loudest(self) -> Integers:
        """Return the microphone at which each source is loudest."""
        return self.image_spectra.sum(axis=0).argmax(axis=0)

    def heard_at(self, microphones: Integers) -> Matrices:
        """Return the unmixing matrices that give each source as it is at its own microphone."""
        gains = self.mixing[:, microphones, np.arange(len(microphones))]
        return gains[..., None] * self.unmixing

    def image_response(self, sources: list[int]) -> Matrices:
        """Return the matrices that turn the microphones into the sum of these sources' images.

        With more microphones than sources, something is left over, which is mostly late echoes.
        Each source takes a part in proportion to its power, so the images add up to the whole.
        """
        leftover = np.eye(self.mixing.shape[1]) - self.mixing @ self.unmixing
        powers = self.image_spectra.sum(axis=1)
        share = powers[:, sources].sum(axis=1) / powers.sum(axis=1)
        own = self.mixing[:, :, sources] @ self.unmixing[:, sources]
        return own + share[:, None, None] * leftover


def filters(response: Matrices) -> Floats:
    """Turn a response (frequencies, outputs, inputs) into taps (outputs, inputs, frame).

    The middle tap is at lag 0. The taper is 1 there, so responses that add up to the identity
    give filters that do.
    """
    taps = np.fft.fftshift(np.fft.irfft(np.ascontiguousarray(response.transpose(1, 2, 0))), axes=2)
    return taps * np.sqrt(sine_window(taps.shape[2]))


def interpolate(response: Matrices) -> Matrices:
    """Return a response at the frequencies of a frame twice as long."""
    taps = filters(response)
    padded = np.pad(taps, [(0, 0), (0, 0), (taps.shape[2] // 2,) * 2])
    return np.fft.rfft(np.fft.ifftshift(padded, axes=2)).transpose(2, 0, 1)


def convolve(taps: Floats, signals: NDArray[Any]) -> NDArray[Any]:
    """Pass signals (inputs, samples) through `filters`, in the signals' own precision."""
    from scipy.fft import irfft, next_fast_len, rfft

    n_outputs, n_inputs, frame = taps.shape
    n_samples = signals.shape[1]
    # Overlap-save, with pieces of a few frames, which keeps the filters' transforms small.
    n_pieces = -(-n_samples // (3 * frame))
    size = next_fast_len(frame + -(-n_samples // n_pieces), real=True)
    step = size - frame
    padded = np.pad(signals, [(0, 0), (frame // 2, frame // 2 + -n_samples % step)])
    pieces = rfft(np.lib.stride_tricks.sliding_window_view(padded, size, axis=1)[:, ::step])
    outputs = np.empty((n_outputs, n_samples), signals.dtype)
    for output, its_taps in zip(outputs, taps, strict=True):
        responses = rfft(its_taps.astype(signals.dtype), size)
        spectra = sum(responses[index] * pieces[index] for index in range(n_inputs))
        output[:] = irfft(spectra, size)[:, frame:].ravel()[:n_samples]
    return outputs


def unmixed(sound: Sound, unmixing: Matrices) -> Sound:
    """Return the sources in time."""
    return Sound(convolve(filters(unmixing), sound.signals), sound.valid)


def separated(sound: Sound, model: RoomModel) -> Sound:
    """Return a model's sources in time, each as it is at the microphone where it is loudest."""
    return unmixed(sound, model.heard_at(model.loudest()))
