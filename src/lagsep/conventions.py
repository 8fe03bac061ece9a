"""The order and the signs of components, which the data leave open."""

import numpy as np

from lagsep.arrays import Floats, Integers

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
