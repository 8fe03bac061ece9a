"""Illner et al., Fig. 2: how large an entry must be to be told from zero."""

import numpy as np
from numpy.random import Generator

from lagsep.reproduce.statistics import percent
from lagsep.reproduce.study import Material, Measure, Records, Study, grid
from lagsep.reproduce.trials import ESTIMATORS, LEVEL, SAMPLES, asymptotic, column_pvalue
from lagsep.simulate import MODELS, mixing_matrix, mixture

#: The least size of the entries outside the first column.
_LOWEST = {"U1": 0.1, "U2": 0.5}


def trial(rng: Generator, _: Material, model: str, entries: str, epsilon: float) -> Records:
    """Test that a first column of (1, epsilon, 0) is (1, 0, 0)."""
    mixing = mixing_matrix(3, _LOWEST[entries], rng=rng)
    mixing[:, 0] = 1, epsilon, 0
    truth = mixture(model, SAMPLES, mixing, rng=rng)
    for estimator in ESTIMATORS:
        pvalue = column_pvalue(asymptotic(truth, estimator), mixing, 0, np.eye(3)[0])
        yield {"estimator": estimator, "rejected": pvalue < LEVEL}


STUDY = Study(
    "Illner et al., Fig. 2: the power against a small entry",
    lambda _: grid(model=MODELS, entries=_LOWEST, epsilon=(0.0, 0.01, 0.02, 0.03, 0.04, 0.05)),
    trial,
    {"rejected": Measure("First columns told from (1, 0, 0), %", percent, reference=5)},
    repetitions=1000,
    across="epsilon",
    x="epsilon",
    series="estimator",
)
