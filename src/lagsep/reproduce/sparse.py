"""A large mixing matrix of which half the entries are zero."""

import numpy as np
from numpy.random import Generator

from lagsep.fitting import separate
from lagsep.inference import infer
from lagsep.metrics import minimum_distance_index
from lagsep.reproduce.statistics import percent, ratio_of_means
from lagsep.reproduce.study import Material, Measure, Records, Study, grid
from lagsep.reproduce.trials import LAGS, aligned
from lagsep.simulate import mixing_matrix, mixture
from lagsep.statistics import Lags

_SOURCES = 20
_SAMPLES = 50_000


def trial(rng: Generator, _: Material, lags: Lags) -> Records:
    """Mix new random AR(4) sources under a new pattern, and select with either covariance."""
    zeros = np.zeros((_SOURCES, _SOURCES), bool)
    zeros.flat[rng.choice(np.flatnonzero(1 - np.eye(_SOURCES)), zeros.size // 2, False)] = True
    truth = mixture(_SOURCES, _SAMPLES, mixing_matrix(zeros, rng=rng), rng=rng)
    fit = separate(truth.data, lags, "sobi")
    zeros = aligned(truth.mixing, fit) == 0
    plain = minimum_distance_index(fit.unmixing, truth.mixing)
    for covariance in ("jackknife", "asymptotic"):
        inference = infer(fit, truth.data, covariance)
        for criterion in ("ebic", "bic"):
            found = inference.select_pattern(criterion)
            constrained = minimum_distance_index(np.linalg.inv(found.mixing), truth.mixing)
            yield {
                "covariance": covariance,
                "criterion": criterion,
                "right": np.array_equal(found.zeros, zeros),
                "undecided": found.undecided.any(),
                "gain": (plain, constrained),
            }


STUDY = Study(
    "the pattern of 20 sources with half the entries zero, and the gain from knowing it",
    lambda _: grid(lags=(LAGS, "auto")),
    trial,
    {
        "right": Measure("Whole patterns found exactly, %", percent),
        "undecided": Measure("Runs with an undecided column, %", percent, drawn=False),
        "gain": Measure("Mean index of the plain estimate over the constrained", ratio_of_means, 1),
    },
    repetitions=200,
    across="criterion",
    x="covariance",
    series="criterion",
)
