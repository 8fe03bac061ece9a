"""How much of the frequency band tells the sources apart."""

import numpy as np

from lagsep.arrays import TINY, Array, Booleans, Floats, to_numpy
from lagsep.solvers.time_frequency.terms import FLOOR

#: A 1/f spectrum rises above the noise's ripple in the lowest third of the band, and is not cut.
LEAST_DECIMATION = 4
#: Spectra are judged in so many bands.
_BANDS = 64
#: Slightly coloured sensor noise stays within this multiple of its median density.
_NOISE_RIPPLE = 1.5
#: The occupied band holds this share of the power of the signals' derivatives.
_OCCUPIED = 0.99
#: A difference counts from so many standard errors on, since each test is made many times over.
_ERRORS = 4
#: Spectra are compared in so many groups of bands, which widen with the frequency.
_GROUPS = 8
#: The bottom of a spectrum is one part in so many.
_SLOW = 8
#: So many bands are worth their cost if they give this share of the sources this many times the
#: information.
_FINE_BANDS = 256
_MANY = 0.25
_DETAIL_GAIN = 1.25


def oversampling(spectra: Floats, windows: Array) -> int:
    """Return by what factor signals can be decimated at little loss.

    `spectra` (k, frequencies) are the means over half-overlapping `windows` (k, count, length).
    """
    density, error = _density(spectra, windows)
    bands = density.shape[1]

    # If most of the band is empty, the median density is that of the sensor noise.
    ripple = _NOISE_RIPPLE + _ERRORS * error / np.sqrt(2)
    occupied = density > ripple * np.median(density, axis=1, keepdims=True)
    cut = _top_of_occupied(spectra, occupied)
    if cut * LEAST_DECIMATION <= bands:
        # A source that is nearly white, but for any drift, may need the whole band.
        is_white = density[:, cut:].sum(axis=1) > density[:, :cut].sum(axis=1)
        is_white |= ~occupied[:, 2:].any(axis=1)
        if _are_alike(density[is_white], cut, error) and _are_gaussian(windows, is_white):
            return bands // cut
    return 1


def differ_only_when_slow(spectra: Floats, windows: Array) -> bool:
    """Say whether signals are all Gaussian, and have spectra of one shape but for its bottom."""
    density, error = _density(spectra, windows)
    is_any = np.ones(len(density), bool)
    return _are_alike(density, density.shape[1] // _SLOW, error) and _are_gaussian(windows, is_any)


def differ_in_detail(spectra: Floats, windows: Array) -> bool:
    """Say whether bands four times as narrow would tell many sources from their nearest others."""
    size, count, length = windows.shape
    if length < 2 * _FINE_BANDS or size < 2:
        return False
    fine = spectra[:, 1:].reshape(size, _FINE_BANDS, -1).mean(axis=2)
    fine += FLOOR * fine.mean(axis=1, keepdims=True)
    coarse = fine.reshape(size, _BANDS, -1).mean(axis=2)
    # Each of two estimated spectra adds its relative variance to their contrast.
    chance = 2 / max(count * length / 4 / _FINE_BANDS - 1, 1)
    in_detail = (_least_contrasts(fine) + 1) / (1 + chance) - 1
    gaining = in_detail > _DETAIL_GAIN * _least_contrasts(coarse) + chance
    return bool(gaining.mean() >= _MANY)


def _least_contrasts(density: Floats) -> Floats:
    """Return, for each spectrum, the Whittle information that parts it from the nearest other."""
    ratios = density @ (1 / density).T / density.shape[1]
    contrasts = ratios * ratios.T - 1
    np.fill_diagonal(contrasts, np.inf)
    return contrasts.min(axis=1)


def _density(spectra: Floats, windows: Array) -> tuple[Floats, float]:
    """Return the spectra's means in bands (k, bands), and the relative error of one."""
    size, count, length = windows.shape
    bands = min(_BANDS, length // 2)
    # Under a Hann window, about half of the frequencies are independent.
    error = 1 / np.sqrt(count * length / 4 / bands)
    return spectra[:, 1:].reshape(size, bands, -1).mean(axis=2), error


def _top_of_occupied(spectra: Floats, occupied: Booleans) -> int:
    """Count the lowest bands that hold nearly all that is `occupied` (k, bands)."""
    # Weighing by the squared frequency keeps drift from passing for the whole signal.
    derivative = spectra[:, 1:] * np.arange(1, spectra.shape[1]) ** 2
    derivative = occupied * derivative.reshape(*occupied.shape, -1).sum(axis=2)
    derivative = derivative[occupied.any(axis=1)]
    if not len(derivative):
        return occupied.shape[1]
    shares = np.mean(derivative / derivative.sum(axis=1, keepdims=True), axis=0)
    return int(np.searchsorted(shares.cumsum(), _OCCUPIED)) + 1


def _are_alike(density: Floats, cut: int, error: float) -> bool:
    """Say whether spectra have one shape from band `cut` up, given a band's relative error."""
    if len(density) < 2:
        return True
    ratios = np.log(density[:, cut:])
    ratios -= ratios.mean(axis=0)
    ratios -= ratios.mean(axis=1, keepdims=True)
    growth = (density.shape[1] + 1) / (cut + 1)
    edges = np.unique(np.rint((cut + 1) * (growth ** (np.arange(_GROUPS + 1) / _GROUPS) - 1)))
    sums = np.add.reduceat(ratios, edges[:-1].astype(int), axis=1)
    return bool(np.all(np.abs(sums) < _ERRORS * error * np.sqrt(np.diff(edges))))


def _are_gaussian(windows: Array, which: Booleans) -> bool:
    """Test the kurtosis of some signals' differences, which hold no drift."""
    if not which.any():
        return True
    changes = np.diff(to_numpy(windows)[which].astype(np.float64), axis=2)
    # Those of a smooth signal are smooth too, and would count as more samples than they are worth.
    earlier = changes[:, :, :-1]
    later = changes[:, :, 1:]
    memory = np.vecdot(earlier, later).sum(axis=1) / (
        np.vecdot(earlier, earlier).sum(axis=1) + TINY
    )
    squares = (later - np.maximum(memory, 0.0)[:, None, None] * earlier) ** 2
    kurtosis = np.mean(squares**2, axis=(1, 2)) / (np.mean(squares, axis=(1, 2)) ** 2 + TINY) - 3
    # Mixtures of many sources are each nearly Gaussian, and show it only together.
    largest = max(np.abs(kurtosis).max(), abs(kurtosis.sum()) / np.sqrt(len(kurtosis)))
    return bool(largest < _ERRORS * np.sqrt(2 * 24 / squares[0].size))
