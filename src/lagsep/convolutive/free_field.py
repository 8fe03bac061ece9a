"""A room without echoes: one gain and one delay from each source to each microphone.

Steady sources, such as fans, cannot be separated frequency by frequency, since their covariance
is the same in every frame. With so few parameters, the differences in their spectra are enough.
"""

import numpy as np

from lagsep.arrays import Floats
from lagsep.convolutive.directions import (
    OVERSAMPLING,
    correlation,
    delay_response,
    lags,
    phases,
)
from lagsep.convolutive.frames import Matrices, adjoint
from lagsep.convolutive.likelihood import variances
from lagsep.convolutive.model import RoomModel

_MOST_STEPS = 100


def shows_delays(covariance: Matrices, n_frames: int) -> bool:
    """Say whether covariances are further from real than chance. If not, any rotation may fit."""
    scales = np.sqrt(np.einsum("fmm->fm", covariance).real)
    coherency = covariance / scales[:, :, None] / scales[:, None]
    # Chance gives 1/2.
    return bool(n_frames * np.mean(coherency.imag**2, axis=0).max() > 2)


def fit_free_field(covariance: Matrices) -> RoomModel:
    """Fit as many sources as microphones to their covariance at each frequency."""
    from scipy.optimize import minimize

    n_frequencies, size, _ = covariance.shape
    frequencies = np.linspace(0, np.pi, n_frequencies)[:, None, None]

    def mixing_of(parameters: Floats) -> Matrices:
        log_gains, delays = parameters.reshape(2, size, size)
        return signs * np.exp(log_gains) * delay_response(delays, n_frequencies)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        """Return Whittle's loss, with each source's spectrum left free, and its gradient."""
        mixing = mixing_of(parameters)
        unmixing = np.linalg.inv(mixing)
        spectra = variances(unmixing, covariance)
        value = np.log(spectra).sum(axis=1) + 2 * np.linalg.slogdet(mixing).logabsdet
        relative = np.eye(size) - unmixing @ covariance @ adjoint(unmixing) / spectra[..., None]
        # The derivative by the logarithm of each entry of the mixing matrices.
        by_entry = 2 * (adjoint(unmixing) @ relative).conj() * mixing
        gradient = [by_entry.real.mean(axis=0), (frequencies * by_entry.imag).mean(axis=0)]
        return value.mean(), np.ravel(gradient)

    delays, signs = _peaks(covariance)
    # Each source starts louder at one microphone. The loss has ridges where two sources are
    # equally loud, so each rotation of that choice is tried.
    starts = [np.ravel([np.roll(np.eye(size), shift, 0) / 2, delays]) for shift in range(size)]
    ends = [minimize(loss, start, jac=True, options={"maxiter": _MOST_STEPS}) for start in starts]
    best = min(ends, key=lambda end: end.fun)
    return RoomModel.of(np.linalg.inv(mixing_of(best.x)), covariance)


def _peaks(covariance: Matrices) -> tuple[Floats, Floats]:
    """Guess the delays and the signs of the gains, each (microphones, sources)."""
    n_frequencies, size, _ = covariance.shape
    correlations = correlation(phases(covariance[:, :, :2]))
    heights = np.abs(correlations)
    places = np.zeros((size, size), int)
    remaining = heights[1, 0].copy()
    for source in range(size):
        second = remaining.argmax()
        # A peak has side lobes, a few samples wide.
        remaining[
            (second + np.arange(-2 * OVERSAMPLING, 2 * OVERSAMPLING + 1)) % len(remaining)
        ] = 0
        # A further microphone's delay must fit its correlations with both of the first two.
        both = heights[2:, 0] * np.roll(heights[2:, 1], second, axis=1)
        places[1:, source] = [second, *both.argmax(axis=1)]
    signs = np.sign(np.take_along_axis(correlations[:, 0], places, axis=1))
    return lags(n_frequencies)[places], signs
