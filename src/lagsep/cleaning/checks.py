"""Whether a fit describes the data that it is to clean, which may be another recording's."""

from itertools import permutations

import numpy as np

from lagsep.arrays import TINY, Floats, Integers
from lagsep.cleaning.survey import Excerpt
from lagsep.cleaning.weights import Model
from lagsep.errors import LagsepError, listing

#: Fewer rows than this say too little of a channel's size to refuse it.
_FEWEST_ROWS = 100
#: Beside the other channels, one may be this much larger or smaller than in the fit. A change of
#: unit is a factor of 10 at least.
_OTHER_UNIT = 8.0
#: A smaller change is refused too, if cleaning would then double some channel's variance.
_CHANGED = 2.0
_HARMFUL = 2.0
#: Another order must lower the sources' dependence by a quarter, by what one pair with a
#: correlation of 0.3 has, and by more than chance, which is some tens over the number of rows.
_LEAST_SHARE = 0.25
_LEAST_GAIN = 0.1
_CHANCE = 100
#: It must also put the rows no further from the fit's distribution, to within sampling error.
_SLACK = 1.03
#: If it moves more channels than the sources have correlations, it must halve that distance.
_FAR_NEARER = 0.5
#: Trying every swap takes the cube of the number of channels. More have only their sizes compared.
_MOST_SWAPPED = 64
#: Of so few channels, every order is tried.
_MOST_PERMUTED = 5


def relative_sizes(model: Model, excerpt: Excerpt) -> tuple[Floats, float]:
    """Split the channels' sizes over those in the fit into a factor for each, and a common one.

    A channel that is dead, or too seldom there to tell, has the factor 1.
    """
    counts = np.count_nonzero(~np.isnan(excerpt.rows), axis=0)
    sizes = np.sqrt(_energies(excerpt.rows) / np.maximum(counts, 1)) / model.deviations
    known = (counts >= _FEWEST_ROWS) & (sizes > 0)
    if not known.any():
        return np.ones(len(sizes)), 1.0
    # Of two middle values, the one nearer to no change.
    ordered = np.sort(sizes[known])
    common = float(np.clip(1.0, ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]))
    return np.where(known, sizes / common, 1.0), common


def harm(model: Model, excerpt: Excerpt) -> float:
    """Return the largest factor by which the fit's weights would raise a channel's variance."""
    if len(excerpt.rows) < _FEWEST_ROWS:
        return 0.0
    cleaned = excerpt.rows - model.mixed(model.weights.sources(excerpt.rows))
    before = _energies(excerpt.rows)
    after = _energies(cleaned)
    return float(np.max(after[before > 0] / before[before > 0], initial=0.0))


def _energies(rows: Floats) -> Floats:
    """Sum each channel's squares, without its gaps."""
    energies = np.einsum("ij,ij->j", rows, rows)
    return np.nansum(rows**2, axis=0) if np.isnan(energies).any() else energies


def _odd_channels(model: Model, excerpt: Excerpt) -> dict[str, float]:
    """Find the channels whose size has changed too much since the fit, each with its factor."""
    factors, _ = relative_sizes(model, excerpt)
    changes = np.maximum(factors, 1 / factors)
    odd = changes > _OTHER_UNIT
    if not odd.any() and changes.max() > _CHANGED and harm(model, excerpt) > _HARMFUL:
        odd = changes > _CHANGED
    return {model.names[channel]: factors[channel] for channel in np.flatnonzero(odd)}


def check_sizes(model: Model, excerpts: list[Excerpt]) -> None:
    """Refuse data in whose every excerpt some channel is unlike the fit's, and name it."""
    odd = min((_odd_channels(model, excerpt) for excerpt in excerpts), key=len)
    if not odd:
        return
    changes = [f"{name} is {float(f'{factor:.2g}'):g} times" for name, factor in odd.items()]
    raise LagsepError(
        f"Beside the other channels, {listing(changes)} as large as in the fit, so cleaning would "
        "do harm. If that is another unit or order, correct it. Otherwise fit this recording "
        "itself."
    )


def check_order(model: Model, excerpts: list[Excerpt]) -> None:
    """Refuse unnamed channels that would suit the fit better in another order, in every excerpt."""
    moved = min((_misplaced(model, excerpt) for excerpt in excerpts), key=len)
    if moved:
        raise LagsepError(
            f"The channels {listing(moved)} seem to be in another order than in the fit, and there "
            "are no names to match them by. Put them in the fit's order (--channels), or fit this "
            "recording itself."
        )


def _misplaced(model: Model, excerpt: Excerpt) -> list[str]:
    """Name the channels to move, if the sources are far more independent in another order."""
    if len(excerpt.rows) < _FEWEST_ROWS:
        return []
    # Sources that are uncorrelated as they are, but mixed, give themselves away in their steps.
    parts = [model.weights.completed(part) for part in excerpt]
    covariances = np.array([part.T @ part for part in parts])
    given = _dependence(model.unmixing, covariances)
    least_gain = max(_LEAST_SHARE * given, _LEAST_GAIN, _CHANCE / len(excerpt.rows))
    # Sources that are independent still show this much, and no order can gain more than the rest.
    floor = _n_correlations(model) / len(excerpt.rows)
    if not least_gain < given - floor:
        return []

    # In an order, entry j is the fit's channel that the data's column j would be.
    sizes = np.sqrt(covariances[0].diagonal())
    as_given = np.arange(len(sizes))
    by_size = np.argsort(model.deviations)[np.argsort(np.argsort(sizes))]
    orders = [by_size]
    if len(sizes) <= _MOST_PERMUTED:
        orders = [np.array(order) for order in permutations(as_given)]
    elif len(sizes) <= _MOST_SWAPPED:
        orders.append(_swapped(model.unmixing, covariances))

    plausible = [order for order in orders if _suits_the_channels(model, covariances[0], order)]
    dependences = [_dependence(model.unmixing[:, order], covariances) for order in plausible]
    if not given - min(dependences, default=given) > least_gain:
        return []
    best = plausible[np.argmin(dependences)]
    return [model.names[channel] for channel in np.flatnonzero(best != as_given)]


def _suits_the_channels(model: Model, covariance: Floats, order: Integers) -> bool:
    """Say whether an order keeps the rows near the fit's, by their squared Mahalanobis distance.

    Among so many orders, one will suit a few sources by chance, but not all the channels as well.
    """
    precision = model.weights.precision
    ratio = np.vdot(precision[np.ix_(order, order)], covariance) / np.vdot(precision, covariance)
    n_moved = np.count_nonzero(order != np.arange(len(order)))
    return bool(ratio < (_SLACK if n_moved <= _n_correlations(model) else _FAR_NEARER))


def _n_correlations(model: Model) -> int:
    """Count the correlations between two sources, in their values and in their steps."""
    return len(model.unmixing) * (len(model.unmixing) - 1)


def _dependence(unmixing: Floats, covariances: Floats) -> float:
    """Sum minus the log-determinant of the sources' correlations: 0 if there are none."""
    sources = unmixing @ covariances @ unmixing.T
    signs, determinants = np.linalg.slogdet(sources)
    variances = sources.diagonal(axis1=1, axis2=2)
    if (signs <= 0).any() or (variances <= 0).any():
        return np.inf
    return float(np.log(variances).sum() - determinants.sum())


def _swapped(unmixing: Floats, covariances: Floats) -> Integers:
    """Swap two channels at a time, while that lowers the product of the sources' variances.

    A swap leaves the determinant as it is, so that product is all that changes in `_dependence`.
    """
    order = np.arange(unmixing.shape[1])
    for _ in order:
        weights = unmixing[:, order]
        # Swapping i and j adds ``shift[i, j] * (x[i] - x[j])`` to a source.
        shift = weights[:, None, :] - weights[:, :, None]
        change = np.zeros((len(order), len(order)))
        for covariance in covariances:
            with_channels = weights @ covariance
            with_difference = with_channels[:, :, None] - with_channels[:, None, :]
            of_difference = covariance.diagonal()[:, None] + covariance.diagonal() - 2 * covariance
            variances = np.vecdot(with_channels, weights)[:, None, None]
            added = shift * (2 * with_difference + shift * of_difference)
            change += np.log(np.maximum(1 + added / np.maximum(variances, TINY), TINY)).sum(axis=0)
        if change.min() >= 0:
            break
        i, j = np.unravel_index(np.argmin(change), change.shape)
        order[[i, j]] = order[[j, i]]
    return order
