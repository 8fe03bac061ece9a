"""Mixtures whose sources and mixing matrix are known, among them those of the two papers.

Whatever is random takes ``rng``: a seed, a `numpy.random.Generator`, or None for fresh entropy.
"""

from lagsep.simulate.illner import MODELS, PATTERNS
from lagsep.simulate.mixtures import Mixture, mix, mixing_matrix, mixture
from lagsep.simulate.processes import ARMA, random_ar
from lagsep.simulate.ziehe_mueller import DATA_SETS, data_set

__all__ = [
    "ARMA",
    "DATA_SETS",
    "MODELS",
    "PATTERNS",
    "Mixture",
    "data_set",
    "mix",
    "mixing_matrix",
    "mixture",
    "random_ar",
]
