"""The order and the signs of components, which the data leave open."""

from collections.abc import Iterable

import numpy as np

from lagsep.arrays import Floats, Integers
from lagsep.errors import LagsepError, is_whole, listing

#: Columns whose sums are all below this share of their sizes come from an average reference.
_REFERENCED = 0.02
#: A sum below this share is rounding.
_ROUNDING = 1e-9
#: Entries within this share of the largest tie with it, and then the first decides.
_TIE = 0.999


def conventional_order(autocorrelations: Floats) -> Integers:
    """Sort components by their summed squared autocorrelations (k, lags), as Illner's A4* does."""
    return (-np.vecdot(autocorrelations, autocorrelations)).argsort(kind="stable")


def conventional_signs(mixing: Floats) -> Floats:
    """Return the signs that make each column's sum positive, as Illner's A4* does.

    After an average reference the sums are only rounding, so the largest entry decides.
    """
    channels, size = mixing.shape
    sums = mixing.sum(axis=0)
    sizes = np.abs(mixing)
    relative = np.abs(sums) / sizes.sum(axis=0)
    referenced = channels > size and relative.max() < _REFERENCED
    if referenced or relative.min() < _ROUNDING:
        largest = np.argmax(sizes >= _TIE * sizes.max(axis=0), axis=0)
        sums = np.where(referenced | (relative < _ROUNDING), mixing[largest, range(size)], sums)
    return np.sign(sums)


def component_numbers(components: int | Iterable[int], count: int) -> list[int]:
    """Check a user's choice among so many components, given as numbers or as a mask."""
    if isinstance(components, str):
        raise LagsepError(
            f"Components are numbered 0 to {count - 1}, and {components!r} is text. lagsep.clean "
            "takes labels."
        )
    if hasattr(components, "tolist"):
        components = components.tolist()
    chosen = list(components) if isinstance(components, Iterable) else [components]
    if len(chosen) == count and all(isinstance(item, bool | np.bool_) for item in chosen):
        return np.flatnonzero(chosen).tolist()
    if unknown := [item for item in chosen if not is_whole(item, 0) or item >= count]:
        raise LagsepError(
            f"There is no component {listing(unknown)}. They are numbered 0 to {count - 1}."
        )
    return sorted({int(item) for item in chosen})
