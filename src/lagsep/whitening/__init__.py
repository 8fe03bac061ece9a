"""Whitening that does not depend on units."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from lagsep.arrays import Booleans, Floats
from lagsep.errors import LagsepError, counted, listing
from lagsep.limits import MAX_VALUE
from lagsep.statistics import Scan
from lagsep.whitening.rank import EPSILON, find_rank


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
    # A constant such as 0.1 does not centre to exactly zero.
    varying = variances > (64 * EPSILON) ** 2 * moments.squared_offsets
    if (tiny := (moments.peak > 0) & (moments.peak < 1 / MAX_VALUE)).any():
        raise LagsepError(f"Channel {names[np.argmax(tiny)]} is too small to square. Rescale it.")
    notes = []
    if not varying.all():
        if not varying.any():
            raise LagsepError("Every channel is constant, so there is nothing to separate.")
        constant = [name for name, varies in zip(names, varying, strict=True) if not varies]
        notes.append(f"Left out because constant: {listing(constant, 20)}.")

    strengths, directions = principal_directions(covariance, varying)
    usable = int(np.count_nonzero(strengths > 4 * len(strengths) ** 0.5 * EPSILON * strengths[0]))
    rank = find_rank(strengths, directions, usable, seen)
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
