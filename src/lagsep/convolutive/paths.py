"""The level and the delay of each source at each microphone, with error bars."""

from dataclasses import dataclass

import numpy as np

from lagsep.arrays import TINY, Floats, Integers
from lagsep.convolutive.directions import delay_response, peak_delays, phases
from lagsep.convolutive.frames import Matrices, Spectra, power
from lagsep.errors import LagsepError

#: The jackknife leaves out each of so many blocks of time, and each of so many sets of bands.
BLOCKS = 8
_BANDS = 64
#: A source stands out where it has so many times the power of all else.
_CLEAR = 30
_NEWTON_STEPS = 2


@dataclass(frozen=True, eq=False)
class Paths:
    """How each source reaches each channel, relative to the one at which it is loudest.

    Attributes
    ----------
    nearest : ndarray of shape (k,)
        The channel at which each source is loudest. Its level and delay are 0 by definition.
    levels : ndarray of shape (channels, k)
        In decibels. Minus infinity at a dead channel.
    delays : ndarray of shape (channels, k)
        Of the direct sound, in samples. Positive means later. 0 at a dead channel.
    level_errors, delay_errors : ndarray of shape (channels, k)
        Standard errors, in the same units.

    Examples
    --------
    Each source reaches the far microphone 6 dB fainter, and 12 or 7 samples later:

    >>> rng = np.random.default_rng(0)
    >>> syllables = np.repeat(rng.random((40, 2)) ** 4, 800, axis=0)
    >>> left, right = (syllables * rng.standard_normal(syllables.shape)).T
    >>> data = np.column_stack([left + np.roll(right, 12) / 2, right + np.roll(left, 7) / 2])
    >>> paths = lagsep.separate_convolutive(data, sampling_rate=8000).paths
    >>> paths.levels.min(axis=0).round()
    array([-6., -6.])
    >>> np.sort(paths.delays.max(axis=0)).round()
    array([ 7., 12.])
    """

    nearest: Integers
    levels: Floats
    delays: Floats
    level_errors: Floats
    delay_errors: Floats

    def level_intervals(self, confidence: float = 0.95) -> tuple[Floats, Floats]:
        """Return the lower and upper limits of the levels, each of shape (channels, k)."""
        return _intervals(self.levels, self.level_errors, confidence)

    def delay_intervals(self, confidence: float = 0.95) -> tuple[Floats, Floats]:
        """Return the lower and upper limits of the delays, each of shape (channels, k)."""
        return _intervals(self.delays, self.delay_errors, confidence)


def measure_paths(microphones: Spectra, sources: Spectra, rebuilding: Floats) -> Paths:
    """Regress the microphones on each source. `rebuilding` turns them into the channels."""
    powers = power(sources)
    total = powers.sum(axis=1)
    quiet = np.partition(total, total.shape[1] // 10, axis=1)[:, total.shape[1] // 10, None]
    columns = []
    for source in range(sources.shape[1]):
        # Only tiles in which the source stands out count. Elsewhere, what was taken for the
        # source is partly a leak or the microphones' own noise, and would bias the regression.
        own = powers[:, source]
        rest = total - own + quiet
        clarity = (own / (own + _CLEAR * rest)) ** 2
        weights = clarity / rest
        cross = _block_sums(microphones * (weights * sources[:, source].conj())[:, None])
        divisors = _with_each_left_out(_block_sums(weights * own)) + TINY
        responses = _with_each_left_out(cross) / divisors[..., None]
        responses = np.tensordot(responses, rebuilding.T, 1)
        columns.append(_column(responses, np.vecdot(clarity, own), clarity.sum(axis=1)))
    return Paths(*(np.stack(values, axis=-1) for values in zip(*columns, strict=True)))


def _column(
    responses: Matrices, spectrum: Floats, weights: Floats
) -> tuple[int, Floats, Floats, Floats, Floats]:
    """Describe one source from its responses (1 + blocks, frequencies, channels)."""
    responses = responses / np.abs(responses).max()
    # Echoes and leaks bias each band in their own way, which no block of time reveals.
    bands = np.arange(len(weights)) * _BANDS // len(weights)
    without_band = bands % BLOCKS != np.arange(BLOCKS)[:, None]

    spectra = power(responses) * spectrum[:, None]
    energies = np.concatenate([spectra.sum(axis=1), without_band @ spectra[0]])
    nearest = int(energies[0].argmax())
    levels = 10 * np.log10(energies / energies[:, [nearest]] + TINY)
    level_errors = np.maximum(*map(_jackknife, np.split(levels[1:], 2)))

    delays = np.zeros(len(energies[0]))
    delay_errors = np.zeros_like(delays)
    for channel in set(np.flatnonzero(energies[0])) - {nearest}:
        cross = weights * phases(responses[..., channel] * responses[..., nearest].conj())
        by_time = _delays(cross.T)
        by_band = _delays((cross[0] * without_band).T)
        delays[channel] = by_time[0]
        delay_errors[channel] = max(_jackknife(by_time[1:]), _jackknife(by_band))

    level = np.where(energies[0] > 0, levels[0], -np.inf)
    return nearest, level, delays, level_errors, delay_errors


def _delays(cross: Matrices) -> Floats:
    """Find the top of the correlation of each cross-spectrum (frequencies, replicates)."""
    frequencies = np.linspace(0, np.pi, len(cross))
    delays = peak_delays(cross.astype(np.complex64))
    for _ in range(_NEWTON_STEPS):
        turned = cross * delay_response(-delays, len(cross))
        delays -= (frequencies @ turned.imag) / (frequencies**2 @ turned.real + TINY)
    return delays


def _block_sums(values: Matrices) -> Matrices:
    """Sum the last axis, of frames, within blocks of time, which become the first axis."""
    blocks = np.array_split(values, BLOCKS, axis=-1)
    return np.array([np.einsum("...t->...", block) for block in blocks])


def _with_each_left_out(sums: Matrices) -> Matrices:
    """Return the total of the blocks' sums, and then the total without each."""
    total = sums.sum(axis=0, dtype=np.promote_types(sums.dtype, float))
    return np.concatenate([[total], total - sums])


def _jackknife(replicates: Floats) -> Floats:
    return np.sqrt(len(replicates) - 1) * replicates.std(axis=0)


def _intervals(values: Floats, errors: Floats, confidence: float) -> tuple[Floats, Floats]:
    from scipy.special import stdtrit

    if not 0 < confidence < 1:
        raise LagsepError(f"The confidence must lie between 0 and 1, not {confidence}.")
    margin = stdtrit(BLOCKS - 1, (1 + confidence) / 2) * errors
    return values - margin, values + margin
