"""Whether a recording is worth searching for glitches, from what one pass over it has seen.

A few glitches that matter show in the peaks, many show in the excerpt, and a burst shows in the
comb. Real EEG, ECG and sound have large values of their own, and normally pass.
"""

import math

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.scratch import scratch
from lagsep.statistics.glitches.leaps import LEAST_HEIGHT
from lagsep.statistics.glitches.robust import RIDGE, UNUSUAL, deviations, quantiles
from lagsep.statistics.glitches.rule import STUCK_ROWS

#: Blinks and heartbeats stay under so many standard deviations of their channel, and so many of
#: its steps. A channel that strays further may hide a glitch in its drift.
_LIVELY_PEAK = 25
_DRIFTING = 200
#: Outliers make a variance so many times that of its bulk. Real signals seldom do.
_SPOILT = 3.0
#: Innovations are measured in so many rows, and in at least so many for each channel.
_ROWS = 1024
_ROWS_EACH = 8
#: A Gaussian's kurtosis has a long tail, and seldom lies so many standard errors out.
_HEAVY = 7
#: A burst of 2% shows in the sum of two neighbours of so many parts of the comb.
_PARTS = 128
#: In a steady signal, pieces of so many rows differ in loudness by less than this ratio.
_PIECE = 64
_STEADY = 1.55
#: Lively sources spread the rows' energies over so many times as wide a range as Gaussian ones.
_UNEVEN = 1.25
#: A tenth of a Gaussian lies more than so many standard deviations below its median.
_BELOW_THE_MEDIAN = 1.282


def suspicious(
    variances: Floats, peaks: Floats, n_samples: int, excerpt: Floats, comb: Floats
) -> bool:
    """Say whether a recording may hold glitches that would harm a fit.

    Parameters
    ----------
    variances, peaks : ndarray of shape (channels,)
        Each channel's variance, and its largest distance from its segment's mean.
    n_samples : int
    excerpt, comb : ndarray
        As in `Survey`.
    """
    variances = variances + TINY
    highest = max(peaks * peaks / variances)
    if highest > _LIVELY_PEAK**2 or _are_stuck(excerpt[:-1], variances):
        return True

    pairs = _with_the_rows_before(excerpt)
    precision, steps = _precision_and_steps(pairs)
    if any(peaks * peaks > _DRIFTING**2 * steps):
        return True
    # What neither the other channels nor the row before predict, at unit length.
    own = slice(len(peaks))
    innovations = precision[own] / np.sqrt(precision.diagonal()[own, None]) @ pairs
    if np.isnan(comb.sum()):
        comb = comb[:, ~np.isnan(comb).any(axis=0)]
    if not (pairs.size and comb.size):  # There are too many gaps to judge.
        return True
    levels = comb / np.sqrt(np.vecdot(comb, comb) + TINY)[:, None]
    gaussian = _largest_square(n_samples * len(peaks))
    heavy = highest > gaussian or _are_heavy(innovations) or _are_heavy(levels)
    if not (heavy or _has_burst(comb)):
        return False

    # The data are not Gaussian. If they are lively, it takes more to suspect them.
    bulk = deviations(comb - quantiles(comb)).ravel()
    spikiness = np.mean(innovations**2, axis=1) / (deviations(innovations).ravel() ** 2 + TINY)
    return bool(
        np.any((peaks > LEAST_HEIGHT * bulk) & (variances > _SPOILT * bulk**2))
        or spikiness.max() > _SPOILT
        or (_is_steady(excerpt) and _is_evenly_loud(np.sum(precision @ pairs * pairs, axis=0)))
    )


def _largest_square(count: int) -> float:
    """Return what the largest square of so many Gaussian values passes once in 500 times."""
    return 2 * math.log(100 * max(count, 1))


def _are_stuck(levels: Floats, variances: Floats) -> bool:
    """Say whether a channel of some stretches holds an outlying value, as a stuck one would."""
    step = STUCK_ROWS // 2
    # Any such run holds two neighbours of these values, and all between them.
    spaced = levels[:, :, ::step]
    same = spaced[:, :, 1:] == spaced[:, :, :-1]
    if not np.count_nonzero(same):
        return False
    channel, stretch, place = same.nonzero()
    runs = levels[channel[:, None], stretch[:, None], step * place[:, None] + np.arange(step + 1)]
    return bool(np.any((np.ptp(runs, axis=1) == 0) & (runs[:, 0] ** 2 > 2 * variances[channel])))


def _with_the_rows_before(excerpt: Floats) -> Floats:
    """Stack the first rows of each stretch on the rows before them: (2 * channels, rows)."""
    n_channels = len(excerpt) - 1
    length = max(_ROWS, _ROWS_EACH * n_channels) // excerpt.shape[1]
    some = excerpt[:, :, : max(length, 2)]
    pairs = scratch((2 * n_channels, some.shape[1], some.shape[2] - 1), excerpt)
    pairs[:n_channels] = some[:-1, :, 1:]
    pairs[n_channels:] = some[:-1, :, :-1]
    pairs = pairs.reshape(2 * n_channels, -1)
    if np.count_nonzero(some[-1]) == some[-1].size:
        return pairs
    return pairs[:, (some[-1, :, 1:] * some[-1, :, :-1]).ravel() > 0]


def _precision_and_steps(pairs: Floats) -> tuple[Floats, Floats]:
    """Return the inverse of the pairs' products, and each channel's mean square step."""
    n_channels = len(pairs) // 2
    products = pairs @ pairs.T
    energies = products.ravel()[:: len(products) + 1]  # A view of the diagonal.
    energies *= 1 + RIDGE
    energies += TINY
    steps = energies[:n_channels] + energies[n_channels:] - 2 * products.diagonal(n_channels)
    return np.asarray(np.linalg.inv(products), float), steps / max(pairs.shape[1], 1)


def _are_heavy(signals: Floats) -> bool:
    """Say whether one of (signals, rows) of unit length has heavier tails than a Gaussian."""
    n_rows = signals.shape[1]
    squares = signals * signals
    # A Gaussian's kurtosis is 3, with a standard error of the root of 24 / n.
    return bool(n_rows * np.vecdot(squares, squares).max() > 3 + _HEAVY * math.sqrt(24 / n_rows))


def _has_burst(comb: Floats) -> bool:
    """Say whether the level of a channel stands out in one piece of the recording."""
    width = max(round(comb.shape[1] / _PARTS), 1)
    count = comb.shape[1] // width
    halves = comb[:, : count * width].reshape(len(comb), count, width) @ np.ones(width)
    squares = (halves[:, 1:] + halves[:, :-1]) ** 2
    # No piece can hold more than all, so the limit on its part approaches 1.
    part = 1 - math.exp(-_largest_square(squares.size) / count)
    return bool(np.count_nonzero(squares > part * squares.sum(axis=1, keepdims=True)))


def _is_steady(excerpt: Floats) -> bool:
    """Say whether the steps of each channel are about as large throughout, outliers aside."""
    some = excerpt[:, :, : max(4 * _ROWS // excerpt.shape[1], 2)]
    steps = np.abs(np.diff(some[:-1]))[:, some[-1, :, 1:] * some[-1, :, :-1] > 0]
    count = steps.shape[1] // _PIECE
    if count < 2:
        return True
    steps = np.minimum(steps, UNUSUAL * quantiles(steps[:, ::7]))
    loudness = steps[:, : count * _PIECE].reshape(len(steps), count, _PIECE).mean(axis=2)
    return bool(np.all(quantiles(loudness, 0.8) <= _STEADY * quantiles(loudness, 0.2)))


def _is_evenly_loud(energies: Floats) -> bool:
    """Say whether the whitened energies of some rows vary no more than Gaussian ones' would.

    They add up to the number of dimensions. Many lively sources make channels that each look
    steady, but they do not pass this.
    """
    # Glitches lie in the upper half, and may take up one direction. By Wilson and Hilferty, the
    # cube root of chi-squared on d has the relative variance 2 / 9d.
    tenth, middle = (quantiles(np.cbrt(energies), share) for share in (0.1, 0.5))
    gaussian = _BELOW_THE_MEDIAN * math.sqrt(2 / 9 / max(energies.sum() - 1, 1.0))
    return bool(middle - tenth <= _UNEVEN * gaussian * middle)
