"""What components still have in common, which they would not if the model held.

An error of the unmixing matrix makes components covary too, but in the same way at every frequency.
So what counts here is how bands of frequency disagree, what one component repeats of the others at
another time, and what their tails share. All work on the components alone, and so for every method.
"""

from typing import NamedTuple

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.diagnostics import CLEAR
from lagsep.fitting.misfit.bands import compare_bands
from lagsep.fitting.misfit.echoes import find_echoes
from lagsep.fitting.misfit.frames import FRAME, Frames, spectra_of
from lagsep.fitting.misfit.noise import SharedNoise
from lagsep.fitting.misfit.tails import compare_tails

#: A foreign source with the power u in each of two components makes them covary by u. The fit
#: takes up at least half of that, in simulations with one source too many.
_FOREIGN_PER_SHARED = 2.0
#: Swelling is measured over so many samples. Whole frames miss a tenth of it, which many pairs
#: together would show as a misfit.
_MOMENT = 16
#: The asymmetry at lags 1 and 2 counts from this size on, and from so many standard errors.
_LEAST_ASYMMETRY = 0.08
_STANDARD_ERRORS = 5
#: An echo within so many samples may be only the colour of a foreign source.
_SHORT_DELAY = 4

_CAUSES = {
    "drift": (
        "The likely cause is drift or a step, which takes up a component, so that a source is left "
        "without one. A high-pass filter (--highpass), or a higher one, removes drift, and NaN "
        "round a step cuts it."
    ),
    "delays": (
        "Components lead or lag one another. The likely cause is delays between the channels, or "
        "sources that drive each other, as in a brain or a heart. Judge such components in "
        "groups. If this is sound from spaced microphones, it needs a convolutive separation."
    ),
    "sources": (
        "The likely cause is more sources than channels, or noise in the sensors. More channels "
        "help."
    ),
}


class Misfit(NamedTuple):
    """How a model fails, in the terms of its errors.

    Attributes
    ----------
    volatility : ndarray of shape (k, k), or float
        The factor by which swelling and fading together raises the variance of covariances.
    excess : ndarray of shape (k, k), or float
        As in `Bands`.
    leaks : ndarray of shape (k, k)
        The squared leaks, perhaps filtered or delayed, that would explain what components share.
    foreign : ndarray of shape (k,)
        The power in each component that, by what it shares, is not its source's.
    asymmetry : float or None
        As `Diagnostics.misfit`.
    cause : str or None
    delay : int
        As in `Echoes`.
    """

    volatility: Floats | float
    excess: Floats | float
    leaks: Floats
    foreign: Floats
    asymmetry: float | None = None
    cause: str | None = None
    delay: int = 0

    @classmethod
    def none(cls, size: int) -> "Misfit":
        """Stand for a fit that cannot be checked."""
        return cls(1.0, 0.0, np.zeros((size, size)), np.zeros(size))


def find_misfit(
    frames: Frames,
    drifting: list[int],
    noise: Floats,
    sensors: Floats,
    groups: list[list[int]],
    is_filtered: bool = False,
) -> Misfit:
    """Look for what components have in common, beyond the covariance (k, k) of their `noise`.

    Those that are `drifting` hint at its cause. The `groups` are those that cannot be told apart.
    `sensors` is as in `compare_tails`. The noise is white unless it `is_filtered`.
    """
    size = len(noise)
    if size == 1:
        return Misfit.none(size)._replace(asymmetry=0.0)
    volatility = _volatility(frames)
    spectra = spectra_of(frames)
    powers = np.vecdot(spectra, spectra).real
    shared_noise = SharedNoise.white(noise, powers.shape[1])
    if is_filtered:
        shared_noise = shared_noise.filtered(spectra, powers)
    bands = compare_bands(spectra, powers, shared_noise, volatility, frames.n_samples)
    # Gaps are silences that all components share, and so leave fewer products at long delays.
    filled = frames.n_samples / frames.values[-1].size
    echoes = find_echoes(spectra, powers, shared_noise, volatility / filled)
    tails = compare_tails(frames, shared_noise, sensors, volatility, groups)
    shared = np.maximum(bands.shared, tails.shared)
    asymmetry, is_asymmetric = _asymmetry(frames.values)
    on_levels = _on_levels(frames)
    if not (bands.disagree or tails.disagree or echoes.shares.any() or on_levels.max() > CLEAR):
        return Misfit(volatility, 0.0, np.zeros((size, size)), tails.hidden, asymmetry)

    if drifting or on_levels.max() > CLEAR:
        kind = "drift"
    elif is_asymmetric or echoes.delay > _SHORT_DELAY:
        kind = "delays"
    else:
        kind = "sources"
    signs_of_foreign_power = [
        _FOREIGN_PER_SHARED * shared.max(axis=1),
        bands.out_of_phase.max(axis=1),
        echoes.shares,
        echoes.pairs.sum(axis=1),
        on_levels,
        tails.hidden,
    ]
    return Misfit(
        volatility,
        bands.excess,
        leaks=np.maximum(shared**2, echoes.pairs),
        foreign=np.max(signs_of_foreign_power, axis=0),
        asymmetry=asymmetry,
        cause=f"The model of instantaneous, independent sources does not hold. {_CAUSES[kind]}",
        delay=echoes.delay,
    )


def _volatility(frames: Frames) -> Floats:
    """Return `Misfit.volatility`, from how the components' energies in brief moments covary."""
    moments = frames.values[:-1].reshape(len(frames.values) - 1, -1, _MOMENT)
    energies = np.einsum("kmt,kmt->km", moments, moments).astype(np.float64)
    relative = energies / (energies.sum(axis=1, keepdims=True) + TINY)
    volatility = np.maximum(relative @ relative.T * (frames.n_samples / _MOMENT), 1.0)
    np.fill_diagonal(volatility, 1.0)
    return volatility


def _asymmetry(frames: Floats) -> tuple[float, bool]:
    """Return `Diagnostics.misfit`, and whether it is more than noise."""
    flat = frames.reshape(len(frames), -1)
    # The few pairs that join two stretches are unrelated samples, which add only noise.
    lagged = np.array([flat[:, :-lag] @ flat[:, lag:].T for lag in (1, 2)])
    pairs = max(float(lagged[:, -1, -1].max()), 1.0)
    largest = float((lagged - lagged.mT)[:, :-1, :-1].max()) / (2 * pairs)
    return largest, largest > max(_LEAST_ASYMMETRY, _STANDARD_ERRORS / pairs**0.5)


def _on_levels(frames: Frames) -> Floats:
    """Return the foreign share of each component that is a source on top of steps.

    A step may fall in the one channel of a source, and then leaves no trace in other components.
    But the two show as very slow and as fast power, with little between. The lesser is foreign.
    """
    components = frames.values[:-1]
    means = components @ np.full(FRAME, 1 / FRAME, np.float32)
    by_stretch = means.reshape(len(means), frames.n_stretches, -1)
    slow = (by_stretch.mean(axis=2) ** 2).mean(axis=1)
    between = by_stretch.var(axis=2).mean(axis=1)
    fast = np.vecdot(components, components).mean(axis=1) / FRAME - between - slow
    lesser = np.maximum(np.minimum(slow, fast) - between, 0.0)
    return lesser / np.maximum(np.maximum(slow, fast), CLEAR)
