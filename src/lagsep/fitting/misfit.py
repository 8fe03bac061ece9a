"""What components still have in common, which they would not if the model held.

An error of the unmixing matrix makes components covary too, but in the same way at every frequency.
So what counts here is how bands of frequency disagree, and what one component repeats of the others
at another time. Both work on the components alone, and so for every method.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lagsep.arrays import TINY, Array, Floats
from lagsep.chance import chi_squared_limit, normal_limit

#: Samples in a frame. A real source's power hardly changes within one.
_FRAME = 64
#: A spectrum is cut into so many equal slices, and the bands start at these. They are narrow where
#: real sources are strong.
_SLICES = _FRAME // 2
_BANDS = np.array([0, 1, 3, 5, 8, 12, 18, 25])
#: This share of a stretch is tapered, so that little leaks from strong bands into weak ones.
_TAPERED = 0.25
#: Two degrees of freedom go to the errors E[i, j] and E[j, i].
_FREEDOM = len(_BANDS) - 2
#: Covariances below this, in one band of unit-variance components, are too small to matter. Errors
#: of the second order leave them even where the model holds, in bands that are almost empty.
_IMMATERIAL = 1e-3
#: How often the bands may disagree by chance, in one pair or in all together.
_LEVEL = 0.01
#: The same for an echo. A real one stands far out, so a strict level costs little.
_ECHO_LEVEL = 1e-4
#: Before echoes are sought, spectra are flattened down to this share of their mean. Below it there
#: may be only sensor noise.
_FLOOR = 0.03
#: The checks need so many samples outside the gaps.
_FEWEST_SAMPLES = 4 * _FRAME
#: A foreign source with the power u in each of two components makes them covary by u. The fit
#: takes up at least half of that, in simulations with one source too many.
_FOREIGN_PER_SHARED = 2.0
#: The asymmetry at lags 1 and 2 counts from this size on, and from so many standard errors.
_LEAST_ASYMMETRY = 0.08
_STANDARD_ERRORS = 5
#: An echo within so many samples may be only the colour of a foreign source.
_SHORT_DELAY = 4
#: A component is a step or a drift if the means of whole stretches hold this share of its power.
_LEVEL_SHARE = 0.3

_CAUSES = {
    "drift": (
        "The likely cause is drift or a step, which takes up a component, so that a source is left "
        "without one. A high-pass filter (--highpass) removes drift, and NaN round a step cuts it."
    ),
    "delays": (
        "Components lead or lag one another. The likely cause is delays between the channels, or "
        "sources that drive each other, as in a brain or a heart. For microphones use "
        "separate_convolutive; otherwise judge components in groups."
    ),
    "sources": (
        "The likely cause is more sources than channels, or noise in the sensors. More channels "
        "help, and the default method allows for such noise."
    ),
}


class Frames(NamedTuple):
    """An excerpt of components as (k + 1, frames, length), the last their mask, in float32."""

    values: Array
    n_stretches: int
    n_samples: float


class Misfit(NamedTuple):
    """How a model fails, in the terms of its errors.

    Attributes
    ----------
    volatility : ndarray of shape (k, k), or float
        The factor by which swelling and fading together raises the variance of covariances.
    excess : ndarray of shape (k, k), or float
        As in `_Bands`.
    leaks : ndarray of shape (k, k)
        The squared leaks, perhaps filtered or delayed, that would explain what components share.
    foreign : ndarray of shape (k,)
        The power in each component that, by what it shares, is not its source's.
    asymmetry : float or None
        As `Diagnostics.misfit`.
    cause : str or None
    """

    volatility: Floats | float
    excess: Floats | float
    leaks: Floats
    foreign: Floats
    asymmetry: float | None = None
    cause: str | None = None

    @classmethod
    def none(cls, size: int) -> "Misfit":
        """Stand for a fit that cannot be checked."""
        return cls(1.0, 0.0, np.zeros((size, size)), np.zeros(size))


class _Bands(NamedTuple):
    """How the covariances of each pair of components differ between bands. Arrays are (k, k).

    Attributes
    ----------
    disagree : bool
        Whether they differ more than chance explains. If not, the other two are zeros.
    excess : ndarray
        Their scatter beyond chance, as a multiple of what chance gives one sample.
    shared : ndarray
        The sum of their sizes, beyond chance and beyond what a better unmixing could take away.
    """

    disagree: bool
    excess: Floats
    shared: Floats


class _Echoes(NamedTuple):
    """What each component repeats of the others, earlier or later.

    Attributes
    ----------
    shares : ndarray of shape (k,)
        The share of its power that is such a copy. All zeros unless one is clearly there.
    delay : int
        The most samples by which a clear copy is shifted.
    """

    shares: Floats
    delay: int


def as_frames(excerpt: Floats) -> Frames | None:
    """Cut an excerpt (k + 1, stretches, length) into frames, unless it is too short to check."""
    whole = excerpt[:, :, : excerpt.shape[2] // _FRAME * _FRAME]
    n_samples = float(whole[-1].sum())
    if n_samples < _FEWEST_SAMPLES:
        return None
    values = whole.astype(np.float32).reshape(len(excerpt), -1, _FRAME)
    return Frames(values, excerpt.shape[1], n_samples)


def find_misfit(frames: Frames, drifting: list[int]) -> Misfit:
    """Look for what components have in common. Those that are `drifting` hint at its cause."""
    components = frames.values[:-1]
    size = len(components)
    if size == 1:
        return Misfit.none(size)._replace(asymmetry=0.0)
    energies = np.vecdot(components, components).astype(np.float64)
    relative = energies / (energies.sum(axis=1, keepdims=True) + TINY)
    volatility = np.maximum(relative @ relative.T * (frames.n_samples / _FRAME), 1.0)
    np.fill_diagonal(volatility, 1.0)
    spectra = _spectra(frames)
    powers = np.vecdot(spectra, spectra).real
    bands = _compare_bands(spectra, powers, volatility, frames.n_samples)
    echoes = _find_echoes(spectra, powers, volatility)
    asymmetry, is_asymmetric = _asymmetry(frames.values)
    if not (bands.disagree or echoes.shares.any()):
        return Misfit.none(size)._replace(volatility=volatility, asymmetry=asymmetry)

    if drifting or _has_levels(frames):
        kind = "drift"
    elif is_asymmetric or echoes.delay > _SHORT_DELAY:
        kind = "delays"
    else:
        kind = "sources"
    # An echo's source is one of the components that have an echo too.
    echoed = np.minimum(echoes.shares, echoes.shares[:, None]) * (1 - np.eye(size))
    return Misfit(
        volatility,
        bands.excess,
        leaks=np.maximum(
            bands.shared**2, echoed / max(int(np.count_nonzero(echoes.shares)) - 1, 1)
        ),
        foreign=np.maximum(_FOREIGN_PER_SHARED * bands.shared.max(axis=1), echoes.shares),
        asymmetry=asymmetry,
        cause=f"The model of instantaneous, independent sources does not hold. {_CAUSES[kind]}",
    )


def _spectra(frames: Frames) -> Array:
    """Transform each stretch: (k, frequencies, stretches). The squares sum to the variance."""
    components = frames.values[:-1]
    stretches = components.reshape(len(components), frames.n_stretches, -1)
    length = stretches.shape[2]
    scale = (2 / length / frames.n_samples) ** 0.5
    spectra = np.fft.rfft(stretches * (scale * _taper(length)))[:, :, : length // 2]
    return np.ascontiguousarray(spectra.mT)


def _compare_bands(spectra: Array, powers: Array, volatility: Floats, n_samples: float) -> _Bands:
    """Compare the bands of `_spectra`, whose `powers` (k, frequencies) sum over the stretches."""
    size, _, n_stretches = spectra.shape

    def products_by_band(values: Array) -> Floats:
        slices = values.reshape(size, _SLICES, -1).swapaxes(0, 1)
        return np.add.reduceat(slices @ slices.mT, _BANDS, dtype=float)

    covariances = products_by_band(spectra.view(np.float32))
    # A real part has half the variance of a product. The taper leaves fewer independent ones.
    by_chance = products_by_band(powers) * (volatility * (1 + _TAPERED / 2) / (2 * n_stretches))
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
    if not (in_one or in_all):
        return _Bands(False, *np.zeros((2, size, size)))
    beyond_chance = np.maximum(scatter - _FREEDOM, 0.0)
    shared = np.abs(residuals).sum(axis=0) * beyond_chance / (scatter + TINY)
    return _Bands(True, beyond_chance / _FREEDOM / n_samples, shared)


def _find_echoes(spectra: Array, powers: Array, volatility: Floats) -> _Echoes:
    """Correlate each component with the sum of the others, at every delay."""
    size, n_frequencies, _ = spectra.shape
    length = 2 * n_frequencies
    slice_powers = powers.reshape(size, _SLICES, -1).sum(axis=2)
    floored = slice_powers + _FLOOR / _SLICES
    flat = spectra.reshape(size, _SLICES, -1) / np.sqrt(floored)[:, :, None]
    flat = flat.reshape(spectra.shape)
    crossed = np.vecdot(flat.sum(axis=0) - flat, flat)
    squares = np.fft.irfft(crossed, length)[:, 1:] ** 2

    peaks = squares.max(axis=1)
    # Sources that swell together are correlated more by chance at short delays than at the rest.
    by_chance = squares.mean(axis=1) * (volatility.sum(axis=1) - 1) / (size - 1)
    places = squares.argmax(axis=1) + 1
    delays = np.minimum(places, length - places)
    clear = peaks > normal_limit(_ECHO_LEVEL / squares.size / 2) ** 2 * by_chance
    if not clear.any():
        return _Echoes(np.zeros(size), 0)
    # Where one echo is clear, fainter ones count. By chance the largest of n squares is 2 ln n.
    beyond_chance = np.maximum(peaks - 2 * np.log(length) * squares.mean(axis=1), 0.0)
    # A whole copy of one other component would give its energy over the number of frequencies,
    # times the share of a stretch that still overlaps at that delay.
    energies = (slice_powers / floored).sum(axis=1, dtype=float)
    whole_copy = energies * energies.mean() * ((1 - delays / length) / n_frequencies) ** 2
    return _Echoes(beyond_chance / (whole_copy + TINY), int(delays[clear].max()))


def _asymmetry(frames: Floats) -> tuple[float, bool]:
    """Return `Diagnostics.misfit`, and whether it is more than noise."""
    flat = frames.reshape(len(frames), -1)
    # The few pairs that join two stretches are unrelated samples, which add only noise.
    lagged = np.array([flat[:, :-lag] @ flat[:, lag:].T for lag in (1, 2)])
    pairs = max(float(lagged[:, -1, -1].max()), 1.0)
    largest = float((lagged - lagged.mT)[:, :-1, :-1].max()) / (2 * pairs)
    return largest, largest > max(_LEAST_ASYMMETRY, _STANDARD_ERRORS / pairs**0.5)


def _has_levels(frames: Frames) -> bool:
    stretches = frames.values[:-1].reshape(len(frames.values) - 1, frames.n_stretches, -1)
    return bool((stretches.mean(axis=2) ** 2).mean(axis=1).max() > _LEVEL_SHARE)


def _regressed_out(values: Floats, direction: Floats, weights: Floats) -> Floats:
    """Take a direction out of values (bands, k, k), by weighted least squares over the bands."""
    weighted = weights * direction
    slopes = (weighted * values).sum(axis=0) / ((weighted * direction).sum(axis=0) + TINY)
    return values - slopes * direction


@lru_cache(4)
def _taper(length: int) -> Array:
    """Return Tukey's window, with a mean square of 1."""
    from_the_ends = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    taper = np.sin(np.pi / 2 * np.minimum(from_the_ends / (_TAPERED / 2 * length), 1)) ** 2
    return (taper / np.sqrt(np.mean(taper**2))).astype(np.float32)
