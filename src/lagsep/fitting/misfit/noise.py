"""What fitted sensor noise makes components have in common, which is no misfit."""

from typing import NamedTuple, Self

import numpy as np

from lagsep.arrays import EPSILON, TINY, Array, Floats
from lagsep.fitting.misfit.frames import SLICES


class SharedNoise(NamedTuple):
    """The noise that pairs of components share.

    Attributes
    ----------
    covariance : ndarray of shape (k, k)
        With a zero diagonal.
    spectrum : ndarray of shape (frequencies,)
        The share of that at each frequency of `spectra_of`.
    """

    covariance: Floats
    spectrum: Floats

    @classmethod
    def white(cls, covariance: Floats, n_frequencies: int) -> Self:
        """Spread the components' noise `covariance` evenly over the frequencies."""
        shared = covariance - np.diag(covariance.diagonal())
        return cls(shared, np.full(n_frequencies, 1 / n_frequencies))

    def filtered(self, spectra: Array, powers: Array) -> Self:
        """Measure the spectrum, by regressing each frequency's covariances on the noise's."""
        # Smooth weights do not move with the chance errors of the covariances.
        smooth = powers.reshape(len(powers), SLICES, -1).sum(axis=2, dtype=float)
        weights = 1 / np.maximum(smooth, EPSILON).repeat(len(self.spectrum) // SLICES, axis=1)
        weighted = (spectra * weights[:, :, None]).reshape(len(spectra), -1)
        predicted = (self.covariance @ weighted).reshape(spectra.shape)
        found = np.vecdot(weighted.reshape(spectra.shape), predicted).real.sum(axis=0)
        expected = np.sum(weights * (self.covariance**2 @ weights), axis=0)
        return self._replace(spectrum=found / (expected + TINY))

    def gains(self, filters: Floats) -> Floats:
        """Return the factors (m, m) by which some filters (m, taps) multiply the covariance."""
        frequencies = (np.arange(len(self.spectrum)) + 0.5) * np.pi / len(self.spectrum)
        responses = filters @ np.exp(1j * np.outer(np.arange(filters.shape[1]), frequencies))
        return (responses * self.spectrum @ responses.T.conj()).real
