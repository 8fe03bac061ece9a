"""The power in each source that is not its own, relative to its own.

The likelihood leaves the sources uncorrelated at each frequency whether or not they are apart, so
the evidence must come from elsewhere. Each function here measures one way to fail.
"""

from itertools import permutations

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.convolutive.directions import AHEAD, HEARD, correlation, relative_phases
from lagsep.convolutive.frames import TINY, Powers, Sound, Spectra, band_means, covariance_of, power
from lagsep.convolutive.likelihood import FLOOR, tile_variances

_BANDS = 32
#: Leaks are read from the tiles that hold this share of the leaking source's power.
_CLEAREST_SHARE = 0.4
#: A tile spans so many frames, since a leak comes late, with the echoes.
_TILE_FRAMES = 4

#: A band of so many frequencies of steady noise varies by 1.5 dB from frame to frame.
_STEADY_WIDTH = 16
#: Twice that, as a natural logarithm. Speech varies by over 8 dB.
_STEADY = np.log(2)

#: The levels of different talkers correlated by up to 0.45, and those of one talker by more.
_SAME_SOURCE = 0.5

#: A source is silent 15 dB below its mean.
_SILENT = 0.03
_MOST_PAIRS = 3
_MOST_FRAMES = 400
#: A tile is an onset if it has so many times the power of the two before it.
_ONSET = 10
#: A talker too many is noticed only while the loudest of three or more.
_UNNOTICED = 3


def interference(sound: Sound, sources: Sound, frame: int, short_frame: int) -> Floats:
    """Judge sources that were fitted with frames of the given length."""
    powers = power(sources.spectra(short_frame, window_power=2))
    strays = _strays(powers, sound.spectra(short_frame, window_power=2))
    leaks = _leakage(powers) + _sampling_error(power(sources.spectra(frame)))
    # What leaks from another source also comes from another direction, and must not count twice.
    return np.maximum(leaks, _UNNOTICED * strays) + _echoes(powers)


def steady(sources: Spectra) -> Booleans:
    """Say which sources keep their loudness. Two of those leave the likelihood nothing to go by."""
    powers = power(sources)
    spectrum = powers.mean(axis=2)
    n_bands = (len(powers) - 1) // _STEADY_WIDTH
    levels = np.log(band_means(powers / spectrum[..., None], n_bands) + FLOOR)
    return np.average(levels.std(axis=2), 0, band_means(np.sqrt(spectrum), n_bands)) < _STEADY


def shared_power(spectra: Spectra) -> Floats:
    """Judge sources by their coherence, if the fit had too few parameters to remove it."""
    covariance = covariance_of(spectra)
    spectrum = np.einsum("fkk->fk", covariance).real
    coherence = 1 - 1 / (spectrum * np.einsum("fkk->fk", np.linalg.inv(covariance)).real)
    n_frequencies, n_sources, n_frames = spectra.shape
    chance = (n_sources - 1) / n_frames
    # What chance could hide is counted as shared.
    excess = np.maximum(np.average(coherence, 0, spectrum) - chance, 0)
    excess += 2 * chance * np.linalg.norm(spectrum, axis=0) / spectrum.sum(axis=0)
    return excess / np.maximum(1 - excess, 1 / n_frequencies)


def envelope_correlations(powers: Powers) -> Floats:
    """Correlate the components' levels over tiles, down to 20 dB below each band's mean."""
    powers = band_means(_without_pauses(powers), _BANDS)
    means = powers.mean(axis=2, keepdims=True)
    levels = np.log(powers + 0.01 * means)
    levels -= levels.mean(axis=2, keepdims=True)
    levels *= means.sum(axis=1, keepdims=True) ** 0.25  # Loud bands count for more.
    return np.corrcoef(levels.swapaxes(0, 1).reshape(powers.shape[1], -1))


def _without_pauses(powers: Powers) -> Powers:
    """Drop frames 20 dB below the mean. Sources that pause together are not therefore mixed."""
    totals = powers.sum(axis=(0, 1))
    return powers.compress(totals > 0.01 * totals.mean(), axis=2)


def _echoes(powers: Powers) -> Booleans:
    """Say which sources rise and fall with a louder one, and so have nothing of their own."""
    totals = powers.sum(axis=(0, 2))
    return np.any((envelope_correlations(powers) > _SAME_SOURCE) & (totals[:, None] < totals), 1)


def _leakage(powers: Powers) -> Floats:
    """Measure how much louder each source gets where another is loud.

    The tiles in which the other stands out most give the ratio of their powers. The same ratio
    with one source shifted in time is what chance gives.
    """
    tiles = band_means(_without_pauses(powers), min(4 * _BANDS, len(powers) - 1)) + TINY
    tiles = np.add.reduceat(tiles, np.arange(0, tiles.shape[2], _TILE_FRAMES), axis=2)
    _, n_sources, n_frames = tiles.shape
    leaks = np.zeros(n_sources)
    for source, other in permutations(range(n_sources), 2):
        shifts = n_frames * np.arange(4) // 4
        found, *chance = (_leak(np.roll(tiles[:, source], by, 1), tiles[:, other]) for by in shifts)
        leaks[source] += max(found - np.median(chance), 0)
    return leaks / tiles.sum(axis=(0, 2))


def _leak(source: Powers, other: Powers) -> float:
    source = source.reshape(_BANDS, -1)
    other = other.reshape(_BANDS, -1)
    order = np.argsort(source / other, axis=1)
    source = np.take_along_axis(source, order, axis=1)
    other = np.take_along_axis(other, order, axis=1)
    totals = other.sum(axis=1)
    clearest = other.cumsum(axis=1) - other < _CLEAREST_SHARE * totals[:, None]
    return totals @ (source.sum(axis=1, where=clearest) / other.sum(axis=1, where=clearest))


def _sampling_error(powers: Powers) -> Floats:
    """Return the Cramér–Rao bound on the leaks, which grows as sources rise and fall more alike."""
    _, n_sources, n_frames = powers.shape
    spectrum = powers.mean(axis=2)
    relative = powers / spectrum[..., None]
    # Entry (i, j) is the mean power of source j over the variance of source i.
    curvature = band_means((1 / tile_variances(relative)) @ relative.mT, _BANDS)
    curvature /= np.einsum("bii->bi", curvature)[..., None]
    information = n_frames * (curvature - 1 / curvature.mT)
    leaks = (1 - np.eye(n_sources)) / np.maximum(information, 1)
    # The bound is blind to the sources' sizes, but a loud one's echoes swamp a faint one. In
    # rooms, the leak grew about as the ratio of their amplitudes.
    amplitudes = np.sqrt(spectrum.sum(axis=0))
    leaks *= amplitudes / amplitudes[:, None]
    return np.average(leaks.sum(axis=2), 0, band_means(spectrum, _BANDS))


def _strays(powers: Powers, microphones: Spectra) -> Floats:
    """Return the share of each source's frames in which it comes from a second direction.

    A talker too many ends up in one source at some frequencies and in another at others. While that
    talker speaks, the source's tiles have another delay between the microphones.
    """
    partners = np.unique(np.linspace(1, microphones.shape[1] - 1, _MOST_PAIRS).astype(int))
    # The correlations are large, and a few hundred frames are enough.
    some = slice(None, None, 1 + powers.shape[2] // _MOST_FRAMES)
    observed = relative_phases(microphones[:, [0, *partners], some])
    # Echoes come from other directions too, so only the onsets of sounds count.
    before = np.maximum(np.roll(powers, 1, axis=2), np.roll(powers, 2, axis=2))[..., some]
    powers = powers[..., some]
    onsets = powers / (powers + _ONSET * before + TINY)
    shares = powers / (powers.sum(axis=1, keepdims=True) + TINY)
    audible = powers / (powers + _SILENT * powers.mean(axis=2, keepdims=True))
    weights = onsets * shares * audible
    weights /= np.sqrt(np.sum(weights**2, axis=0) / 2) + TINY  # Chance then scores about 1.
    loudness = np.sqrt(np.sum(powers * onsets, axis=0))
    # While a source is silent, its slightest leak comes from another direction.
    totals = powers.sum(axis=0)
    loudness *= totals > _SILENT * totals.mean(axis=1, keepdims=True)
    loudness /= loudness.sum(axis=1, keepdims=True)

    found = np.empty((len(loudness), len(partners)))
    for source, partner in np.ndindex(found.shape):
        scores = correlation(observed[:, partner] * weights[:, source])
        usual = (np.sqrt(loudness[source]) @ scores).argmax()
        elsewhere = scores > np.maximum(HEARD, scores[:, usual, None] + AHEAD)
        found[source, partner] = (loudness[source] @ elsewhere).max()
    # Among so many lags, some get a frame or two by chance.
    return np.median(found, axis=1) - 2 * loudness.max(axis=1)
