"""Components that change over the recording: in their level, or in their power."""

import numpy as np

from lagsep.arrays import EPSILON, TINY, Floats

#: Components drift if they remember for longer than one of this many parts of the recording.
_PARTS = 32
#: The fall of an autocorrelation is followed over this ratio of lags, and extrapolated only if it
#: is less than the second there.
_SPAN_OF_LAGS = 12
_SLIGHT_FALL = 0.25
#: Power is compared between pieces of two frames, of which there must be so many.
_FEWEST_PIECES = 8
#: It varies if its squared coefficient of variation passes this, plus a multiple of chance's.
_LEAST_VARIATION = 0.05
_TIMES_CHANCE = 3
#: A steady Gaussian source varies most if it is one value throughout a piece: as chi-squared on 1.
_MOST_BY_CHANCE = 2.0


def drifting(autocorrelations: Floats, lags: tuple[int, ...], n_samples: float) -> list[int]:
    """Find components whose autocorrelations (k, lags) would take too long to fall to zero."""
    first = min(lags)
    last = max(lag for lag in lags if lag <= _SPAN_OF_LAGS * first)
    far = 1 - autocorrelations[:, lags.index(last)]
    if far.min() > _SLIGHT_FALL:
        return []
    far = np.maximum(np.abs(far), EPSILON)
    near = np.maximum(np.abs(1 - autocorrelations[:, lags.index(first)]), EPSILON)
    # The fall is linear in the lag for a random walk, and quadratic for a smooth signal.
    exponent = np.clip(np.log(far / near) / np.log(last / first), 1, 2) if last > first else 2
    memory = last * far ** (-1 / exponent)
    slow = (memory > n_samples / _PARTS) & (far < _SLIGHT_FALL) & (near <= far)
    return np.flatnonzero(slow).tolist()


def unsteady(frames: Floats, spectra: Floats) -> list[int]:
    """Find components whose power differs over time more than their spectra (k, points) explain.

    `frames`, of shape (k + 1, frames, length), holds the components and last their mask.
    """
    count = frames.shape[1] // 2
    if count < _FEWEST_PIECES:
        return []
    pieces = frames[:, : 2 * count].reshape(len(frames), count, -1)
    energies = np.vecdot(pieces, pieces).astype(np.float64)
    sizes = energies[-1]
    total = sizes.sum() + TINY
    expected = energies[:-1].sum(axis=1, keepdims=True) * (sizes / total)
    departures = energies[:-1] - expected
    variation = np.vecdot(departures, departures) / (np.vecdot(expected, expected) + TINY)
    # The power of n Gaussian samples has the variance 2 / n times the mean squared spectrum.
    by_chance = 2 * count / total * np.vecdot(spectra, spectra) / spectra.shape[1]
    limits = _LEAST_VARIATION + _TIMES_CHANCE * np.minimum(by_chance, _MOST_BY_CHANCE)
    return (variation > limits).nonzero()[0].tolist()
