"""Whether a recording is worth searching for glitches, from what one pass over it has seen.

A few glitches that matter show in the peaks, and many show in the excerpt. Real EEG, ECG and sound
have large values of their own, and normally pass.
"""

import math

import numpy as np

from lagsep.arrays import TINY, Floats
from lagsep.statistics.glitches.rule import STUCK_ROWS

#: Blinks and heartbeats stay under so many standard deviations of their channel.
_LIVELY_PEAK = 25
#: Many mild glitches leave no high peak, but raise a channel's kurtosis from 3 to over this.
_KURTOSIS = 4.5
#: Nor does a channel stray by so many of its usual jumps, unless it drifts far enough to hide one.
_DRIFTING = 200
#: A channel with so many times its excerpt's variance has a burst that the excerpt missed.
_UNSEEN = 3.0
_UNSEEN_IF_STEADY = 1.15
#: Ten glitches do harm if the square of each is this share of the root of the number of samples.
_ONE_OF_A_FEW = 0.45
#: So many rows of the excerpt are looked at.
_ENOUGH_ROWS = 5120
#: Values beyond so many robust standard deviations are outliers.
_OUTLYING = 4.2
#: In real signals, outlying values and jumps have under so many times the energy of the others.
_LEVEL_ENERGY = 2.0
_JUMP_ENERGY = 10.0
#: Pieces of so many rows of a steady signal differ in loudness by less than this ratio.
_PIECE = 64
_STEADY = 1.4
#: A robust standard deviation is the median of about so many sizes, over a Gaussian's.
_FOR_A_SCALE = 400
_MEDIAN_SIZE = 0.6745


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
    # The largest square of n Gaussian values passes this about once in 200 times.
    gaussian = 2 * math.log(40 * max(n_samples, 1) * len(peaks))
    highest = (peaks**2 / np.maximum(variances, TINY)).max()
    # No value can lie more than the root of n standard deviations out.
    if highest > max(min(_LIVELY_PEAK**2, n_samples / 8), gaussian):
        return True
    if excerpt is None or excerpt.shape[2] < 2:
        return bool(highest > gaussian)
    if _are_stuck(excerpt[:-1], variances):
        return True

    excerpt = excerpt[:, :, : max(_ENOUGH_ROWS // excerpt.shape[1], 2)]
    levels = excerpt[:-1].reshape(len(peaks), -1)
    jumps = (excerpt[:-1, :, 1:] - excerpt[:-1, :, :-1]).reshape(len(peaks), -1)
    if not excerpt[-1].all():
        levels = levels[:, excerpt[-1].ravel() > 0]
        jumps = jumps[:, (excerpt[-1, :, 1:] * excerpt[-1, :, :-1]).ravel() > 0]
    usual = np.vecdot(jumps, jumps) / max(jumps.shape[1], 1)
    if ((peaks**2 > _DRIFTING**2 * usual) & (variances > 0)).any():
        return True
    doubtful = peaks**2 > gaussian * variances
    doubtful |= np.abs(jumps).max(axis=1, initial=0.0) ** 2 > gaussian * usual
    squares = levels * levels
    squares *= 1 / np.maximum(variances, TINY)[:, None]
    doubtful |= np.vecdot(squares, squares) > _KURTOSIS * levels.shape[1]
    if not doubtful.any():
        return False
    levels = levels[doubtful]
    unseen = np.max(variances[doubtful] * levels.shape[1] / (np.vecdot(levels, levels) + TINY))
    # The sampling error falls with the root of the length, and one glitch's harm with the length.
    missed = unseen > _UNSEEN_IF_STEADY or highest > _ONE_OF_A_FEW * math.sqrt(n_samples)
    return bool(unseen > _UNSEEN) or _are_outlying(levels, jumps[doubtful], bool(missed))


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


def _are_outlying(levels: Floats, jumps: Floats, missed: bool) -> bool:
    """Say whether values (channels, rows) and their jumps hold more than signal.

    `missed` says that the rest of the recording holds more than a steady signal like theirs would.
    """
    # A spike comes straight back, where a heartbeat goes on the same way.
    rough = np.vecdot(jumps[:, 1:], jumps[:, :-1]) < 0
    jumps = np.abs(jumps)
    sizes = np.abs(levels - _medians(levels))
    level_scales = _medians(sizes) / _MEDIAN_SIZE
    jump_scales = _medians(jumps) / _MEDIAN_SIZE
    if not jump_scales.all():  # Most values are held, so there is nothing to measure by.
        return True
    sizes /= np.maximum(level_scales, jump_scales / 2)
    jumps /= jump_scales
    level_energies = _outlying_energies(sizes)
    jump_energies = _outlying_energies(jumps)

    # A burst gets to its height in one jump, where a blink or a heartbeat takes several.
    abrupt = jumps.max(axis=1) * (jump_scales / level_scales)[:, 0] > 0.8 * sizes.max(axis=1)
    if np.any(
        (rough & (jump_energies > _JUMP_ENERGY)) | (abrupt & (level_energies > _LEVEL_ENERGY))
    ):
        return True
    # In a steady signal far less stands out: three times the sampling error of a variance.
    mild = max(level_energies.max(), jump_energies.max() / 2) > 3 * math.sqrt(2 / sizes.shape[1])
    return bool(mild or missed) and _is_steady(jumps)


def _medians(values: Floats) -> Floats:
    some = values[:, :: values.shape[1] // _FOR_A_SCALE | 1]  # An odd stride.
    return np.sort(some, axis=1)[:, some.shape[1] // 2, None]


def _outlying_energies(sizes: Floats) -> Floats:
    return np.vecdot(sizes, sizes * (sizes > _OUTLYING)) / sizes.shape[1]


def _is_steady(jumps: Floats) -> bool:
    """Say whether scaled jumps (channels, rows) are about as large throughout, outliers aside."""
    n_pieces = jumps.shape[1] // _PIECE
    if n_pieces < 2:
        return True
    pieces = np.minimum(jumps[:, : n_pieces * _PIECE], 2.0).reshape(len(jumps), n_pieces, _PIECE)
    loudness = np.sort(pieces.mean(axis=2), axis=1)
    ratios = loudness[:, 4 * n_pieces // 5] / np.maximum(loudness[:, n_pieces // 5], TINY)
    return bool(ratios.max() < _STEADY)
