"""What components repeat of one another at another time."""

from typing import NamedTuple

import numpy as np

from lagsep.arrays import TINY, Array, Floats
from lagsep.chance import normal_limit
from lagsep.fitting.misfit.frames import SLICES
from lagsep.fitting.misfit.noise import SharedNoise

#: How often an echo may be found by chance. A real one stands far out, so this can be strict.
_LEVEL = 1e-4
#: So many components with the largest echoes are compared pair by pair. It bounds the cost.
_MOST_PAIRED = 16
#: Before echoes are sought, spectra are flattened down to this share of their mean. Below it there
#: may be only sensor noise.
_FLOOR = 0.03


class Echoes(NamedTuple):
    """What each component repeats of the others, earlier or later.

    Attributes
    ----------
    shares : ndarray of shape (k,)
        The share of its power that is such a copy. All zeros unless one is clearly there.
    pairs : ndarray of shape (k, k)
        The share that two components repeat of each other.
    delay : int
        The most samples by which a clear copy is shifted.
    """

    shares: Floats
    pairs: Floats
    delay: int


class _Peaks(NamedTuple):
    """The largest squares of cross-correlations, their delays (not 0), and the typical squares."""

    squares: Floats
    delays: Array
    typical: Floats
    length: int

    @classmethod
    def of(cls, cross_spectra: Array) -> "_Peaks":
        length = 2 * cross_spectra.shape[-1]
        squares = np.fft.irfft(cross_spectra, length)[..., 1:] ** 2
        places = squares.argmax(axis=-1) + 1
        delays = np.minimum(places, length - places)
        return cls(squares.max(axis=-1), delays, squares.mean(axis=-1), length)

    def shares(self, energies: Floats) -> Floats:
        """Relate the peaks to those of whole copies, given the products of the two energies."""
        # By chance the largest of n squares is 2 ln n times the typical one.
        beyond_chance = np.maximum(self.squares - 2 * np.log(self.length) * self.typical, 0.0)
        overlap = 1 - self.delays / self.length
        return beyond_chance / (energies * (2 * overlap / self.length) ** 2 + TINY)


def find_echoes(spectra: Array, powers: Array, noise: SharedNoise, volatility: Floats) -> Echoes:
    """Correlate each component with the sum of the others, at every delay, and then pairs."""
    size, n_frequencies, _ = spectra.shape
    slice_powers = powers.reshape(size, SLICES, -1).sum(axis=2)
    floored = slice_powers + _FLOOR / SLICES
    flat = spectra.reshape(size, SLICES, -1) / np.sqrt(floored)[:, :, None]
    flat = flat.reshape(spectra.shape)
    # Flattening colours the noise, so that it too would correlate at a delay.
    gains = np.repeat(floored**-0.5, n_frequencies // SLICES, axis=1)
    by_noise = noise.spectrum * gains
    peaks = _Peaks.of(
        np.vecdot(flat.sum(axis=0) - flat, flat) - by_noise * (noise.covariance @ gains)
    )

    # Sources that swell together are correlated more by chance at short delays than at the rest.
    by_chance = peaks.typical * (volatility.sum(axis=1) - volatility.diagonal()) / (size - 1)
    n_tests = size * 2 * n_frequencies
    clear = peaks.squares > normal_limit(_LEVEL / n_tests / 2) ** 2 * by_chance
    pairs = np.zeros((size, size))
    if not clear.any():
        return Echoes(np.zeros(size), pairs, 0)

    # Where one echo is clear, fainter ones count.
    energies = (slice_powers / floored).sum(axis=1, dtype=float)
    shares = peaks.shares(energies * energies.mean())
    # The sum does not say whose echo it is, and there two of opposite sign cancel.
    loudest = np.argsort(-shares, kind="stable")[:_MOST_PAIRED]
    by_frequency = np.ascontiguousarray(flat[loudest].swapaxes(0, 1))
    crossed = np.moveaxis(by_frequency @ by_frequency.mT.conj(), 0, -1)
    shared = noise.covariance[np.ix_(loudest, loudest)]
    crossed -= shared[:, :, None] * by_noise[loudest] * gains[loudest, None]
    paired = _Peaks.of(crossed).shares(np.outer(energies[loudest], energies[loudest]))
    pairs[np.ix_(loudest, loudest)] = paired
    np.fill_diagonal(pairs, 0.0)
    return Echoes(shares, pairs, int(peaks.delays[clear].max()))
