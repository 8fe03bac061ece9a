"""Whether bands of frequency disagree about the unmixing."""

from typing import NamedTuple

import numpy as np

from lagsep.arrays import TINY, Array, Floats
from lagsep.chance import chi_squared_limit, normal_limit
from lagsep.fitting.misfit.frames import SLICES, TAPERED
from lagsep.fitting.misfit.noise import SharedNoise

#: The slices at which the bands start. They are narrow where real sources are strong.
_BANDS = np.array([0, 1, 3, 5, 8, 12, 18, 25])
#: Two degrees of freedom go to the errors E[i, j] and E[j, i].
_FREEDOM = len(_BANDS) - 2
#: By chance, the largest square among the bands is so many times the typical one.
_CHANCE_PEAK = 2 * np.log(len(_BANDS))
#: Covariances below this, in one band of unit-variance components, are too small to matter. Errors
#: of the second order leave them even where the model holds, in bands that are almost empty.
_IMMATERIAL = 1e-3
#: How often the bands may disagree by chance, in one pair or in all together.
_LEVEL = 0.01


class Bands(NamedTuple):
    """How the covariances of each pair of components differ between bands. Arrays are (k, k).

    Attributes
    ----------
    disagree : bool
        Whether they differ more than chance explains. If not, the others are zeros.
    excess : ndarray
        Their scatter beyond chance, as a multiple of what chance gives one sample.
    shared : ndarray
        The sum of their sizes, beyond chance and beyond what a better unmixing could take away.
    out_of_phase : ndarray
        The share of the row's power that is the column's, a quarter of a period earlier or later.
    """

    disagree: bool
    excess: Floats
    shared: Floats
    out_of_phase: Floats


def compare_bands(
    spectra: Array, powers: Array, noise: SharedNoise, volatility: Floats, n_samples: float
) -> Bands:
    """Compare the bands of `spectra_of`, whose `powers` (k, frequencies) sum over the stretches."""
    size, n_frequencies, _ = spectra.shape
    n_stretches = n_samples / (2 * n_frequencies)  # As many as the samples between gaps would fill.
    firsts = _BANDS * n_frequencies // SLICES
    shares = np.add.reduceat(noise.spectrum, firsts)[:, None, None]
    squared_shares = np.add.reduceat(noise.spectrum**2, firsts)[:, None, None]

    def products_by_band(left: Array, right: Array) -> Floats:
        rows, columns = (side.reshape(size, SLICES, -1).swapaxes(0, 1) for side in (left, right))
        return np.add.reduceat(rows @ columns.mT, _BANDS, dtype=float)

    parts = spectra.view(np.float32)
    covariances = products_by_band(parts, parts) - shares * noise.covariance
    # A real part has half the variance of a product. The taper leaves fewer independent ones.
    by_chance = products_by_band(powers, powers) * volatility + squared_shares * noise.covariance**2
    by_chance *= (1 + TAPERED / 2) / (2 * n_stretches)
    band_powers = covariances.diagonal(0, 1, 2)

    # Errors E[i, j] and E[j, i] would give covariances in proportion to the two components' powers.
    weights = 1 / (by_chance + _IMMATERIAL**2)
    own = band_powers[:, :, None]
    other = _regressed_out(band_powers[:, None, :], own, weights)
    residuals = _regressed_out(_regressed_out(covariances, own, weights), other, weights)
    scatter = (weights * residuals * residuals).sum(axis=0)
    scatter.flat[:: size + 1] = 0.0

    n_pairs = size * (size - 1) // 2
    in_one = scatter.max() > chi_squared_limit(_FREEDOM, normal_limit(_LEVEL / n_pairs))
    in_all = scatter.sum() / 2 > chi_squared_limit(_FREEDOM * n_pairs, normal_limit(_LEVEL))

    # No unmixing makes or removes a part that is out of phase, such as line noise leaves.
    quadratures = products_by_band(parts, (1j * spectra).view(np.float32))
    in_phase = np.max(weights * quadratures**2) < normal_limit(_LEVEL / quadratures.size) ** 2
    if in_phase and not (in_one or in_all):
        return Bands(False, *np.zeros((3, size, size)))
    beyond_chance = np.maximum(scatter - _FREEDOM, 0.0)
    shared = np.abs(residuals).sum(axis=0) * beyond_chance / (scatter + TINY)
    predicted = np.maximum(quadratures**2 - _CHANCE_PEAK * by_chance, 0.0)
    out_of_phase = (predicted / (band_powers[:, None, :] + _IMMATERIAL)).sum(axis=0)
    return Bands(True, beyond_chance / _FREEDOM / n_samples, shared, out_of_phase)


def _regressed_out(values: Floats, direction: Floats, weights: Floats) -> Floats:
    """Take a direction out of values (bands, k, k), by weighted least squares over the bands."""
    weighted = weights * direction
    slopes = (weighted * values).sum(axis=0) / ((weighted * direction).sum(axis=0) + TINY)
    return values - slopes * direction
