"""Whether a recording is worth searching for glitches, from what one pass over it has seen.

A few glitches that matter show in the peaks, and many show in the excerpt. Real EEG, ECG and sound
have large values of their own, and normally pass.
"""

import math

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.statistics.glitches.robust import RIDGE, deviations, quantiles
from lagsep.statistics.glitches.rule import STUCK_ROWS

#: Blinks and heartbeats stay under so many standard deviations of their channel, so many robust
#: ones, and so many of its steps. A channel that strays further may hide a glitch in its drift.
_LIVELY_PEAK = 25
_ROBUST_PEAK = 30
_DRIFTING = 200
#: Innovations are measured in so many rows, and in at least so many for each channel.
_ROWS = 1024
_ROWS_EACH = 8
#: Spikes make the variance of an innovation so many times that of its bulk. Real signals seldom do.
_SPIKY = 2.5
#: A burst shows in the mean of so many rows. In a steady signal, such pieces differ in loudness by
#: less than this ratio.
_PIECE = 64
_STEADY = 1.55
#: A channel with so many times its excerpt's variance has a burst that the excerpt missed.
_UNSEEN = 3.0


def suspicious(variances: Floats, peaks: Floats, n_samples: int, excerpt: Floats | None) -> bool:
    """Say whether a recording may hold glitches that would harm a fit.

    Parameters
    ----------
    variances, peaks : ndarray of shape (channels,)
        Each channel's variance, and its largest distance from its segment's mean.
    n_samples : int
    excerpt : ndarray of shape (channels + 1, stretches, length), or None
        Centred stretches from all over the recording. The last row is 0 in gaps, and otherwise 1.
    """
    variances = variances + TINY
    highest = (peaks**2 / variances).max()
    gaussian = _largest_square(n_samples * len(peaks))
    # No value can lie more than the root of n standard deviations out.
    if highest > max(min(_LIVELY_PEAK**2, n_samples / 8), gaussian):
        return True
    if excerpt is None or excerpt.shape[2] < 2:
        return bool(highest > gaussian)
    levels = excerpt[:-1]
    if _are_stuck(levels, variances):
        return True

    signals, steps = _standardised(excerpt)
    if ((peaks**2 > _DRIFTING**2 * steps) & (peaks > 0)).any():
        return True
    squares = signals * signals
    n_rows = max(squares.shape[1], 1)
    # A Gaussian's kurtosis is 3, with a standard error of the root of 24 / n, and a long tail.
    heavy = np.vecdot(squares, squares).max() / n_rows > 3 + 7 * math.sqrt(24 / n_rows)
    if not (
        heavy or highest > gaussian or _have_burst(levels, variances, excerpt[-1].sum() / n_samples)
    ):
        return False

    # The data are not Gaussian. If they are lively, it takes more to suspect them.
    innovations = signals[: len(peaks)]
    rows = np.where(excerpt[-1] > 0, levels, np.nan).reshape(len(peaks), 1, -1)
    rows = rows[:, :, :: rows.shape[2] // _ROWS | 1]  # An odd stride keeps step with few rhythms.
    return bool(
        np.any(peaks > _ROBUST_PEAK * deviations(rows - quantiles(rows)).ravel())
        or np.any(variances > _UNSEEN * np.vecdot(levels, levels).sum(axis=1) / excerpt[-1].sum())
        or np.any(_SPIKY * deviations(innovations).ravel() ** 2 < innovations.var(axis=1))
        or _is_steady(excerpt)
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
    if not same.any():
        return False
    channel, stretch, place = same.nonzero()
    runs = levels[channel[:, None], stretch[:, None], step * place[:, None] + np.arange(step + 1)]
    return bool(np.any((np.ptp(runs, axis=1) == 0) & (runs[:, 0] ** 2 > 2 * variances[channel])))


def _standardised(excerpt: Floats) -> tuple[Floats, Floats]:
    """Predict each channel from the others and the row before, in the first rows of each stretch.

    Return the errors and then the channels, at unit variance, and each channel's mean square step.
    """
    n_channels = len(excerpt) - 1
    length = max(_ROWS, _ROWS_EACH * n_channels) // excerpt.shape[1]
    some = excerpt[:, :, : max(length, 2)]
    pairs = np.concatenate([some[:-1, :, 1:], some[:-1, :, :-1]]).reshape(2 * n_channels, -1)
    if not some[-1].all():
        pairs = pairs[:, (some[-1, :, 1:] * some[-1, :, :-1]).ravel() > 0]
    covariance = pairs @ pairs.T / max(pairs.shape[1], 1)
    powers = covariance.diagonal()
    steps = powers[:n_channels] + powers[n_channels:] - 2 * covariance.diagonal(n_channels)
    covariance += np.diag(RIDGE * powers + (powers == 0))  # This raises `powers` too.
    filters = np.linalg.inv(covariance)
    filters[n_channels:] = np.diag(1 / powers)[n_channels:]
    return filters / np.sqrt(filters.diagonal())[:, None] @ pairs, steps


def _have_burst(levels: Floats, variances: Floats, share: float) -> bool:
    """Say whether one piece of a channel stands out, or the rows outside this `share` of all do."""
    count = levels[0].size // _PIECE
    if count < _ROWS // _PIECE:  # A burst would be shorter than a piece, and no row is unseen.
        return False
    pieces = levels.reshape(len(levels), -1)[:, : count * _PIECE].reshape(len(levels), -1, _PIECE)
    by_chance = _largest_square(count * len(levels))
    sums = (pieces @ np.ones(_PIECE)) ** 2
    # No piece can hold more than all, so the limit on its part approaches 1.
    if (sums.max(axis=1) > (1 - math.exp(-by_chance / count)) * sums.sum(axis=1)).any():
        return True
    powers = np.vecdot(pieces, pieces) / (_PIECE * variances[:, None])
    unseen = 1 - powers.sum(axis=1) / count
    error = np.vecdot(powers - 1, powers - 1) / count**2 * (1 - min(share, 0.9))
    return bool(
        (unseen * abs(unseen) > _largest_square(len(levels)) * error)[variances > TINY].any()
    )


def _is_steady(excerpt: Floats) -> bool:
    """Say whether the steps of each channel are about as large throughout, outliers aside."""
    some = excerpt[:, :, : max(4 * _ROWS // excerpt.shape[1], 2)]
    steps = np.abs(np.diff(some[:-1]))[:, some[-1, :, 1:] * some[-1, :, :-1] > 0]
    count = steps.shape[1] // _PIECE
    if count < 2:
        return True
    steps = np.minimum(steps, 3 * quantiles(steps[:, ::7]))
    loudness = steps[:, : count * _PIECE].reshape(len(steps), count, _PIECE).mean(axis=2)
    return bool(np.all(quantiles(loudness, 0.8) <= _STEADY * quantiles(loudness, 0.2)))
