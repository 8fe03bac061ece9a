"""Whitening that does not depend on units, and the rank of a recording."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from lagsep.arrays import Booleans, Floats, to_numpy
from lagsep.errors import LagsepError, counted, listing
from lagsep.limits import MAX_VALUE
from lagsep.moments import Moments, Scan
from lagsep.parallel import transform_stack

_EPSILON = float(np.finfo(np.float64).eps)
_EPSILON_32 = float(np.finfo(np.float32).eps)
#: A direction with more of a channel's variance than this is never taken for rounding.
_WEAK = 1e-3


@dataclass(frozen=True, slots=True)
class Whitening:
    """A map from channels to uncorrelated signals of unit variance, and back.

    Attributes
    ----------
    forward : ndarray of shape (k, channels)
    backward : ndarray of shape (channels, k)
        Both are zero at a constant channel.
    rank : int
        The number of directions in the data that are more than rounding.
    notes : list of str
    """

    forward: Floats
    backward: Floats
    rank: int
    notes: list[str]


def whiten(seen: Scan, n_components: int | None = None) -> Whitening:
    """Keep the leading principal components of the channels, each scaled to unit variance."""
    moments = seen.moments
    covariance, names = moments.covariance, moments.layout.channel_names
    variances = covariance.diagonal()
    offsets = moments.mean**2 + moments.between.diagonal() / moments.n_samples
    # A constant such as 0.1 does not centre to exactly zero.
    varying = variances > (64 * _EPSILON) ** 2 * offsets
    if (tiny := (moments.peak > 0) & (moments.peak < 1 / MAX_VALUE)).any():
        raise LagsepError(f"Channel {names[np.argmax(tiny)]} is too small to square. Rescale it.")
    notes = []
    if not varying.all():
        if not varying.any():
            raise LagsepError("Every channel is constant, so there is nothing to separate.")
        constant = [name for name, varies in zip(names, varying, strict=True) if not varies]
        notes.append(f"Left out because constant: {listing(constant, 20)}.")

    strengths, directions = principal_directions(covariance, varying)
    usable = int(np.count_nonzero(strengths > 4 * len(strengths) ** 0.5 * _EPSILON * strengths[0]))
    rank = _rank(strengths, directions, usable, seen, offsets)
    if len(strengths) == 1:
        notes.append("There is only one channel, so the source is that channel, standardised.")
    if rank < len(strengths):
        notes.append(
            f"The {len(strengths)} channels have rank {rank}: some are combinations of others, "
            "as after an average reference."
        )
    kept = rank if n_components is None else _checked(n_components, usable, rank)
    if kept < rank:
        share = strengths[:kept].sum() / strengths.sum()
        notes.append(
            f"Kept {counted(kept, 'component')} of {rank}, with {share:.1%} of the variance of "
            "the standardised channels."
        )
    roots = np.sqrt(strengths[:kept])
    forward = directions[:kept] / roots[:, None]
    return Whitening(forward, directions[:kept].T * roots * variances[:, None], rank, notes)


def principal_directions(covariance: Floats, used: Booleans) -> tuple[Floats, Floats]:
    """Decompose the correlations of the used channels, strongest first.

    Returns the variances, and as rows the weights on all channels, in their own units, that give
    each principal component.
    """
    columns = used.nonzero()[0]
    scales = np.sqrt(covariance.diagonal()[columns])
    inner = covariance if len(columns) == len(used) else covariance[np.ix_(columns, columns)]
    strengths, vectors = np.linalg.eigh(inner / scales / scales[:, None])
    directions = np.zeros((len(columns), len(used)))
    directions[:, columns] = vectors.T[::-1] / scales
    return strengths[::-1], directions


def _checked(n_components: int, usable: int, rank: int) -> int:
    if isinstance(n_components, bool) or not isinstance(n_components, Integral) or n_components < 1:
        raise LagsepError(f"n_components must be a positive whole number, not {n_components!r}.")
    if n_components > usable:
        raise LagsepError(f"{n_components} components were asked for, but the rank is {rank}.")
    return int(n_components)


def _rank(strengths: Floats, directions: Floats, usable: int, seen: Scan, offsets: Floats) -> int:
    """Count the directions that are neither numerically null nor a constraint up to rounding.

    Size alone cannot tell rounding from the weakest source of an ill-conditioned mixture. Keeping
    rounding is nearly harmless and dropping a source is not, so dropping takes more evidence.
    """
    strong = int(np.count_nonzero(strengths > _WEAK))
    if strong >= usable:
        return usable
    # Rounding stands clear of the rest: look only below the last wide gap.
    gaps = np.flatnonzero(strengths[strong - 1 : usable - 1] > 10 * strengths[strong:usable])
    moments, variances = seen.moments, seen.moments.covariance.diagonal()
    for rank in (strong + gaps).tolist():
        weak, sizes = directions[rank:usable], strengths[rank:usable]
        white = _are_white(weak / np.sqrt(sizes)[:, None], _EPSILON * strengths[0] / sizes, moments)
        if white and np.all(sizes < 4 * _EPSILON_32**2 * weak**2 @ (offsets + variances)):
            return rank
        # Rounding tilts a constraint's direction by about this much, and no more.
        ratio = sizes[0] / strengths[rank - 1]
        tilt = min(2 * ratio + 6 * np.sqrt(ratio / moments.n_samples) + 1e-6, 0.03)
        # With that much leeway a real white source can pass for a constraint by chance.
        rounding = white and (tilt < 1e-4 or bool(np.all(sizes < weak**2 @ _steps(seen) ** 2 / 4)))
        if _are_constraints(directions[rank:], np.sqrt(variances), rounding, tilt):
            return rank
    return usable


def _are_white(rows: Floats, arithmetic: Floats, moments: Moments) -> bool:
    """Say whether signals of unit variance have no more autocorrelation than noise and rounding."""
    found = to_numpy(transform_stack(rows, moments.lagged)).diagonal(0, 1, 2)
    chance = 5 / np.sqrt(moments.pairs[1:, None] + 1) + moments.n_segments / moments.n_samples
    return bool(np.all(np.abs(found) < chance + 2 * arithmetic))


def _steps(seen: Scan) -> Floats:
    """Bound each channel's step of rounding by the smallest difference between its values."""
    if seen.excerpt is None:
        return np.sqrt(seen.moments.covariance.diagonal())
    values = np.where(seen.excerpt[-1] > 0, seen.excerpt[:-1], np.nan)
    gaps, largest = np.diff(np.sort(values)), seen.moments.peak
    return gaps.min(axis=(1, 2), where=gaps > 1e-9 * largest[:, None, None], initial=largest.max())


def _are_constraints(directions: Floats, scales: Floats, rounding: bool, tilt: float) -> bool:
    """Say whether each direction is a plain sum of channels, or a channel less a mean of others.

    Unless the directions look like `rounding`, only sums of four or more channels count.
    """
    rows = directions * scales
    for index in range(len(rows)):  # Reduced row echelon form parts the constraints again.
        pivot = np.argmax(np.abs(rows[index]))
        row = rows[index] / rows[index, pivot]
        rows = rows - np.outer(rows[:, pivot], row)
        rows[index] = row
    for row in np.abs(rows):
        involved = row > 2 * tilt
        ratios = row[involved] / scales[involved]
        whole = np.where(ratios > 1.5 * ratios.min(), len(ratios) - 1, 1)
        nearest = whole * scales[involved]
        nearest *= nearest @ row[involved] / (nearest @ nearest)
        sums_to_zero = len(whole) >= 4 and whole.max() == 1
        if np.abs(nearest - row[involved]).max() > 2 * tilt or not (rounding or sums_to_zero):
            return False
    return True
