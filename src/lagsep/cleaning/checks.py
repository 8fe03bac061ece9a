"""Whether the channels that are to be cleaned have the sizes that they had in the fit."""

from collections.abc import Callable

import numpy as np

from lagsep.arrays import Floats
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


def check_sizes(model: Model, excerpts: list[Excerpt], is_own: Callable[[], bool]) -> None:
    """Refuse data in whose every excerpt some channel is unlike the fit's, and name it.

    An excerpt can miss a channel's rare events, so the fit's own data are spared by `is_own`.
    """
    odd = min((_odd_channels(model, excerpt) for excerpt in excerpts), key=len)
    if not odd or is_own():
        return
    changes = [f"{name} is {float(f'{factor:.2g}'):g} times" for name, factor in odd.items()]
    raise LagsepError(
        f"Beside the other channels, {listing(changes)} as large as in the fit, so cleaning would "
        "do harm. If that is another unit or order, correct it. Otherwise fit this recording "
        "itself."
    )
