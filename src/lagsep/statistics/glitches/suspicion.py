"""Whether a recording is worth searching for glitches, from what one pass over it has seen.

A few glitches that matter show in the peaks, and many show in the excerpt. Real EEG, ECG and sound
have large values of their own, and normally pass.
"""

import math

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.scratch import scratch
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
#: Lively sources spread the rows' energies over so many times as wide a range as Gaussian ones.
_UNEVEN = 1.25
#: A tenth of a Gaussian lies more than so many standard deviations below its median.
_BELOW_THE_MEDIAN = 1.282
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
    highest = max(peaks * peaks / variances)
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
    if any(peaks * peaks > _DRIFTING**2 * steps):
        return True
    squares = signals * signals
    n_rows = max(squares.shape[1], 1)
    kurtoses = n_rows * np.vecdot(squares, squares).reshape(2, -1).max(axis=1)
    # A Gaussian's is 3, with a standard error of the root of 24 / n, and a long tail. Neighbouring
    # levels are alike, so they count for half.
    heavy = any(kurtoses > 3 + 7 * np.sqrt([48 / n_rows, 24 / n_rows]))
    if not (heavy or highest > gaussian or _have_burst(levels, variances, n_samples)):
        return False

    # The data are not Gaussian. If they are lively, it takes more to suspect them.
    innovations = signals[len(peaks) :]
    rows = np.where(excerpt[-1] > 0, levels, np.nan).reshape(len(peaks), 1, -1)
    rows = rows[:, :, :: rows.shape[2] // _ROWS | 1]  # An odd stride keeps step with few rhythms.
    return bool(
        np.any(peaks > _ROBUST_PEAK * deviations(rows - quantiles(rows)).ravel())
        or np.any(variances > _UNSEEN * np.vecdot(levels, levels).sum(axis=1) / excerpt[-1].sum())
        or np.any(_SPIKY * deviations(innovations).ravel() ** 2 < np.mean(innovations**2, axis=1))
        or (_is_steady(excerpt) and _is_evenly_loud(signals))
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


def _standardised(excerpt: Floats) -> tuple[Floats, Floats]:
    """Predict each channel from the others and the row before, in the first rows of each stretch.

    Return the channels and then the errors, at unit length, and each channel's mean square step.
    """
    n_channels = len(excerpt) - 1
    length = max(_ROWS, _ROWS_EACH * n_channels) // excerpt.shape[1]
    some = excerpt[:, :, : max(length, 2)]
    pairs = scratch((2 * n_channels, some.shape[1], some.shape[2] - 1), excerpt)
    pairs[:n_channels] = some[:-1, :, 1:]
    pairs[n_channels:] = some[:-1, :, :-1]
    pairs = pairs.reshape(2 * n_channels, -1)
    if np.count_nonzero(some[-1]) < some[-1].size:
        pairs = pairs[:, (some[-1, :, 1:] * some[-1, :, :-1]).ravel() > 0]
    products = pairs @ pairs.T
    energies = products.ravel()[:: len(products) + 1]  # A view of the diagonal.
    energies *= 1 + RIDGE
    energies += TINY
    steps = energies[:n_channels] + energies[n_channels:] - 2 * products.diagonal(n_channels)
    filters = np.linalg.inv(products)[:n_channels]
    pairs[n_channels:] = filters / np.sqrt(filters.diagonal())[:, None] @ pairs
    pairs[:n_channels] *= energies[:n_channels, None] ** -0.5
    return pairs, steps / max(pairs.shape[1], 1)


def _have_burst(levels: Floats, variances: Floats, n_samples: int) -> bool:
    """Say whether one piece of a channel stands out, or the rows that the excerpt lacks do."""
    count = levels[0].size // _PIECE
    if count < _ROWS // _PIECE:  # A burst would be shorter than a piece, and no row is unseen.
        return False
    pieces = levels.reshape(len(levels), -1)[:, : count * _PIECE].reshape(len(levels), -1, _PIECE)
    sums = pieces @ np.ones(_PIECE)
    # No piece can hold more than all, so the limit on its part approaches 1.
    part = 1 - math.exp(-_largest_square(sums.size) / count)
    if np.count_nonzero(sums * sums > part * np.vecdot(sums, sums)[:, None]):
        return True
    lacks = 1 - np.vecdot(pieces, pieces) / (_PIECE * variances[:, None])
    unseen = 1 - min(count * _PIECE / n_samples, 0.9)
    limits = np.sqrt(_largest_square(len(levels)) * unseen * np.vecdot(lacks, lacks))
    lacking = lacks @ np.ones(count)
    # Pieces that are quiet by chance also differ less, so their spread is scaled to the whole's.
    return any((lacking * (1 - lacking / count) > limits) & (variances > TINY))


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


def _is_evenly_loud(signals: Floats) -> bool:
    """Say whether the whitened energy of (signals, rows) varies no more than Gaussian ones'.

    Many lively sources add up to channels that each look Gaussian, but they do not pass this.
    """
    products = signals @ signals.T
    products += np.diag(RIDGE * products.diagonal() + TINY)
    energies = np.sum(np.linalg.inv(products) @ signals * signals, axis=0)
    # Glitches lie in the upper half, and may take up one direction. By Wilson and Hilferty, the
    # cube root of chi-squared on d has the relative variance 2 / 9d.
    tenth, middle = (quantiles(np.cbrt(energies), share) for share in (0.1, 0.5))
    gaussian = _BELOW_THE_MEDIAN * math.sqrt(2 / 9 / max(energies.sum() - 1, 1.0))
    return bool(middle - tenth <= _UNEVEN * gaussian * middle)
