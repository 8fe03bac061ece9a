"""Abrupt events that are signal after all: a spiky source, or a passage where all is louder."""

import math

import numpy as np

from lagsep.arrays import TINY, Booleans, Floats, Integers
from lagsep.chance import chi_squared_limit
from lagsep.statistics.glitches.robust import RIDGE, UNUSUAL

#: In standard errors, the evidence that there are sources at all, and then that one is among them.
_EVIDENCE = 3.5
_SOME_EVIDENCE = 2.0
#: A pattern may be off by this share, for rounding and for a loud signal under it.
_SLACK = 0.01
#: A passage has at least so many rows, and is at most so many times as loud as the rest.
_PASSAGE_ROWS = 50
_LOUDEST = 30
#: Chance spreads its gains as Marchenko and Pastur's law has it, times this for correlated rows.
_CORRELATED = 1.5
#: Outliers are picked for their height, which makes their surroundings alike by up to this cosine.
_ALIKE = 0.1


def of_sources(values: Floats, departures: Floats, scales: Floats, rows: Integers) -> Booleans:
    """Say which events a source made: it reaches other channels, and always in the same way.

    Parameters
    ----------
    values, departures : ndarray of shape (channels, stretches, length)
        As they were recorded, and less their baseline in units of the `scales`.
    rows : ndarray of shape (events,)
        Where each event peaks, counted through all stretches.
    """
    n_channels = len(values)
    found = np.zeros(len(rows), bool)
    if len(rows) < 2 or n_channels < 2:
        return found
    patterns = np.nan_to_num(departures.reshape(n_channels, -1).T[rows])
    channels = np.abs(patterns).argmax(axis=1)
    patterns *= np.sign(patterns[np.arange(len(rows)), channels])[:, None]
    unique = are_unique(values.reshape(n_channels, -1)[channels, rows])
    witnesses = unique & ~_of_the_reference(values, patterns, scales, channels)

    evidence = []
    for channel in np.unique(channels[witnesses]):
        others = np.arange(n_channels) != channel
        strength, _ = _lean(patterns[witnesses & (channels == channel)], others)
        evidence.append(strength)
        own = unique & (channels == channel)
        strength, leaning = _lean(patterns[own], others)
        found[own] = leaning & (strength > _SOME_EVIDENCE**2)
    return found & (sum(evidence) > chi_squared_limit(max(len(evidence), 1), _EVIDENCE))


def are_unique(peaks: Floats) -> Booleans:
    """Mark the peaks that do not come again exactly, as fill values do and no source's would."""
    _, kinds, repeats = np.unique(peaks, return_inverse=True, return_counts=True)
    return repeats[kinds] == 1


def _of_the_reference(
    values: Floats, patterns: Floats, scales: Floats, channels: Integers
) -> Booleans:
    """Say which patterns the reference explains: it adds the same to all channels."""
    n_channels = len(values)
    if n_channels == 2:  # Too many sources would look like that.
        return np.zeros(len(patterns), bool)
    faults = np.ones(patterns.shape)
    steps = np.diff(values[:, 0])
    if np.nansum(np.abs(steps.sum(axis=0))) < _SLACK * np.nansum(np.abs(steps)):
        # An average reference has no fault of its own, but spreads that of a sensor.
        faults = np.eye(n_channels)[channels] - 1 / n_channels
    faults /= scales.ravel()
    squares = np.vecdot(patterns, patterns)
    explained = np.vecdot(patterns, faults) ** 2 / np.vecdot(faults, faults)
    return squares - explained < chi_squared_limit(n_channels - 1, UNUSUAL) + _SLACK * squares


def _lean(patterns: Floats, others: Booleans) -> tuple[float, Booleans]:
    """Weigh the evidence that patterns lean one way in the other channels, and say which do."""
    heights = np.linalg.norm(patterns, axis=1)
    rests = patterns[:, others]
    evidence, slopes = _regression(rests, heights)
    leaning = rests @ slopes > heights * (slopes @ slopes) / 2
    if leaning.sum() < 2:
        return 0.0, np.zeros(len(rests), bool)
    # The others may be another source's, or glitches. Choosing has a price, as in a mixture model.
    price = 2 * math.log(math.comb(len(rests), int(leaning.sum())))
    chosen, _ = _regression(rests[leaning], heights[leaning])
    return max(evidence, chosen - price), leaning


def _regression(rests: Floats, heights: Floats) -> tuple[float, Floats]:
    """Return Student's test, as the square of a normal value (Wallace 1959), and the slopes."""
    slopes = heights @ rests / (heights @ heights)
    unexplained = np.sum((rests - np.outer(heights, slopes)) ** 2) / (np.sum(rests**2) + TINY)
    return -(len(rests) - 1.5) * math.log(max(unexplained, _SLACK)), slopes


def share_a_pattern(pulls: Floats, precision: Floats, scales: Floats) -> bool:
    """Say whether one pattern explains some spikes better than faults do, of sensors or reference.

    Low spikes show in no channel by itself, so this weighs them by all that predicts their rows.

    Parameters
    ----------
    pulls : ndarray of shape (channels, spikes)
        The `precision` times each spike's departures from their prediction.
    precision : ndarray of shape (channels, channels)
        That of such departures in the usual rows.
    scales : ndarray of shape (channels, 1, 1)
        The departures' units.
    """
    n_channels, count = pulls.shape
    if n_channels < 2:
        return False
    faults = np.eye(n_channels)
    if n_channels > 2:  # Otherwise too many sources would look like the reference.
        faults = np.vstack([faults, 1 / scales.ravel()])
    # How much of its squared distance from the usual rows each spike loses by either account.
    as_faults = (faults @ pulls) ** 2 / np.vecdot(faults @ precision, faults)[:, None]
    sharpnesses, axes = np.linalg.eigh(precision)
    whitened = axes.T @ pulls / np.sqrt(np.maximum(sharpnesses, RIDGE * sharpnesses[-1]))[:, None]
    as_a_source = (np.linalg.eigh(whitened @ whitened.T).eigenvectors[:, -1] @ whitened) ** 2
    left = np.vecdot(whitened.T, whitened.T) - as_a_source
    fits = left < chi_squared_limit(n_channels - 1, UNUSUAL) + _SLACK * as_a_source
    if np.count_nonzero(fits) <= count / 2:
        return False
    gain = np.sum(as_a_source - as_faults.max(axis=0), where=fits)
    return bool(gain > chi_squared_limit(n_channels - 1, _EVIDENCE))


def share_a_waveform(windows: Floats) -> bool:
    """Say whether events (events, rows) have one shape round their middle rows, as beats do.

    Beside a spike the signal goes on as it would have, so the middle rows themselves do not count.
    """
    middle = windows.shape[1] // 2
    signs = np.sign(windows[:, middle] - np.median(windows, axis=1))
    shapes = signs[:, None] * np.diff(np.delete(windows, middle, axis=1))
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True) + TINY
    cosines = (shapes @ shapes.T)[np.triu_indices(len(shapes), 1)]
    by_chance = 1 / math.sqrt(cosines.size * shapes.shape[1])
    return bool(cosines.mean() > max(_ALIKE, UNUSUAL * by_chance))


def is_louder_signal(rows: Floats, loud: Booleans) -> bool:
    """Say whether some of the rows (rows, channels) are a passage in which all is louder alike.

    They then have the covariances of the others, at lags 0 and 1, but for one factor.
    """
    pairs = np.hstack([rows[:-1], rows[1:]])
    whole = ~np.isnan(pairs).any(axis=1)
    passage = pairs[whole & loud[:-1] & loud[1:]]
    size = pairs.shape[1]
    if len(passage) < max(_PASSAGE_ROWS, 8 * size):
        return False
    usual = pairs[whole & ~loud[:-1] & ~loud[1:]]
    ratios = np.linalg.lstsq(usual.T @ usual, passage.T @ passage)[0]
    gains = np.sqrt(np.abs(np.linalg.eigvals(ratios)))
    spread = (gains.max() - gains.min()) / (gains.max() + gains.min())
    loudness = gains.mean() * math.sqrt(len(usual) / len(passage))
    return bool(spread < _CORRELATED * math.sqrt(size / len(passage)) and loudness < _LOUDEST)
