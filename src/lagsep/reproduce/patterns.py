"""The paper's four patterns, found with the default covariance."""

import numpy as np
from numpy.random import Generator

from lagsep.fitting import separate
from lagsep.inference import infer
from lagsep.reproduce.statistics import percent
from lagsep.reproduce.study import Material, Measure, Records, Study, grid
from lagsep.reproduce.trials import LAGS, SAMPLES, aligned
from lagsep.simulate import PATTERNS, mixing_matrix, mixture
from lagsep.statistics import Lags


def trial(rng: Generator, _: Material, volatility: float, lags: Lags, pattern: str) -> Records:
    """Select a pattern on model (i), with every default but the criterion."""
    truth = mixture("ar4", SAMPLES, mixing_matrix(pattern, rng=rng), volatility=volatility, rng=rng)
    fit = separate(truth.data, lags, "sobi")
    inference = infer(fit, truth.data)
    zeros = aligned(truth.mixing, fit) == 0
    for criterion in ("bic", "ebic"):
        found = inference.select_pattern(criterion).zeros
        yield {"criterion": criterion, "right": np.array_equal(found, zeros)}


STUDY = Study(
    "Illner's four zero patterns with the jackknife, with and without shared volatility",
    lambda _: grid(volatility=(0.0, 0.7), lags=(LAGS, "auto"), pattern=PATTERNS),
    trial,
    {"right": Measure("Patterns found exactly, %", percent)},
    repetitions=500,
    across="pattern",
    x="pattern",
    series="criterion",
)
