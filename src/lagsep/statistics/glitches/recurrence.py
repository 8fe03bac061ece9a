"""Which events share a pattern over the channels, as those of one source do."""

import numpy as np

from lagsep.arrays import Booleans, Floats, Integers
from lagsep.statistics.glitches.bulk import Scores

#: The chance that glitches in random directions pass for a source.
_LEVEL = 0.005
#: Only the largest so many events are compared with each other.
_MOST_COMPARED = 128
#: In standard deviations.
_LEAST_SCALE = 10.0


def of_sources(scores: Scores, peaks: Integers, far: Booleans, recorded: Floats) -> Booleans:
    """Say which far events belong to a source, because their pattern recurs and is no sensor's.

    Parameters
    ----------
    scores : Scores
    peaks : ndarray of shape (events,)
        The row at which each event is furthest out.
    far : ndarray of shape (events,)
        Which events are in question. The others only bear witness.
    recorded : ndarray of shape (rows, channels)
        The rows as they were recorded.
    """
    found = np.zeros(len(peaks), bool)
    if not far.any() or _hit_all_alike(scores.standard[peaks[far]]):
        return found
    heights = np.where(_are_filled(recorded, peaks), 0.0, scores.distances[peaks])
    chosen = np.argsort(-heights)[: min(np.count_nonzero(heights), _MOST_COMPARED)]
    if len(chosen) > 1:
        found[chosen] = _recur(scores, peaks[chosen], far[chosen])
    return found


def _are_filled(recorded: Floats, peaks: Integers) -> Booleans:
    """Say which peaks are the very same row as another. A source would add to what is there."""
    if np.all(recorded[1:] == recorded[:-1], axis=1).mean() > 0.1:  # All sources hold values.
        return np.zeros(len(peaks), bool)
    _, kinds, repeats = np.unique(recorded[peaks], axis=0, return_inverse=True, return_counts=True)
    return repeats[kinds] > 1


def _recur(scores: Scores, peaks: Integers, far: Booleans) -> Booleans:
    patterns = scores.standard[peaks]
    directions = patterns / np.linalg.norm(patterns, axis=1, keepdims=True)
    cosines = np.abs(directions @ scores.bulk.faults.T)
    nearest = cosines.argmax(axis=1)
    near_axis = far & (scores.on_axis(peaks) | (cosines.max(axis=1) > 0.95))
    spread = far & ~near_axis

    found = np.zeros(len(peaks), bool)
    if spread.any():
        found = spread & _aligned(patterns / _garbage_scales(patterns[spread]))
    for axis in np.unique(nearest[near_axis]):
        group = near_axis & (nearest == axis)
        found[group] = _beside_axis(scores, peaks[group], scores.bulk.axes[:, axis])

    # Of many glitches, a few fall on a source's line. Most of their size do not.
    heights = scores.distances[peaks]
    peers = np.abs(np.log2(heights[:, None] / heights)) < 1
    return found & ((peers & found).sum(axis=1) >= (peers & spread & ~found).sum(axis=1))


def _beside_axis(scores: Scores, peaks: Integers, axis: Floats) -> bool:
    """Say whether peaks, each of which is near an axis, together lie to one side of it."""
    if len(peaks) < 3:
        return False
    whitened = scores.whitened[peaks] - scores.bulk.centre
    heights = whitened @ axis
    # Regress the rest of each peak on its height. Under glitches the slope is zero.
    weights = heights / np.linalg.norm(heights)
    rests = whitened - np.outer(heights, axis)
    slope = weights @ rests
    # Its variance comes from leaving out each peak in turn, since one may outweigh the others.
    misses = np.sum((rests - np.outer(weights, slope)) ** 2, axis=1)
    variance = np.sum(misses * (weights / np.maximum(1 - weights**2, 1e-12)) ** 2)
    rounding = 1e-12 * (heights @ heights)
    return bool(slope @ slope > 4**2 * max(variance, 1.0, rounding))


def _hit_all_alike(patterns: Floats) -> bool:
    """Say whether most patterns (events, channels) are as large in one channel as in any other.

    Sources are seldom mixed so evenly, unless there are only two channels.
    """
    sizes = np.abs(patterns)
    # The signal under them has unit size, and the scales are known to about 5%.
    even = sizes.std(axis=1) < 1.3 + 0.05 * sizes.mean(axis=1)
    profile = np.median(sizes / sizes.mean(axis=1, keepdims=True), axis=0)
    return bool(len(profile) > 2 and even.mean() > 0.75 and profile.std() < 0.15)


def _garbage_scales(patterns: Floats) -> Floats:
    """Return scales that make glitches equally likely in all directions, and keep lines straight.

    A channel that the events hardly reach is not scaled up, since it holds only other signal.
    """
    return np.maximum(np.median(np.abs(patterns), axis=0), _LEAST_SCALE)


def _aligned(patterns: Floats) -> Booleans:
    """Say which patterns have more others near their line than chance would put there."""
    from scipy.special import betainc, gammainc

    n_events, n_channels = patterns.shape
    directions = patterns / np.linalg.norm(patterns, axis=1, keepdims=True)
    squared_sines = np.clip(1 - (directions @ directions.T) ** 2, 0.0, 1.0)
    squared_sines = np.sort(squared_sines, axis=1)[:, 1:]
    # Between random directions the squared sine has a beta distribution, and the number of
    # neighbours within an angle is nearly Poisson.
    expected = (n_events - 1) * betainc((n_channels - 1) / 2, 0.5, squared_sines)
    neighbours = np.arange(1, n_events)
    chances = gammainc(neighbours, expected)
    # Lines over 30 degrees apart are not one pattern. And with no more sources than channels,
    # each has a fair share of the events.
    chances[(squared_sines > 0.25) | (neighbours < n_events / (4 * n_channels))] = 1.0
    return chances.min(axis=1) < _LEVEL / n_events
