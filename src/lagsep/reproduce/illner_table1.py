"""Illner et al., Table 1: how often the Wald test rejects a true identity matrix."""

import numpy as np
from numpy.random import Generator

from lagsep.reproduce.statistics import percent
from lagsep.reproduce.study import Material, Measure, Records, Study, grid
from lagsep.reproduce.trials import ESTIMATORS, LEVEL, aligned, asymptotic, column_pvalue
from lagsep.simulate import MODELS, mixture


def trial(rng: Generator, _: Material, model: str, samples: int) -> Records:
    """Test each column, and then all of them."""
    truth = mixture(model, samples, np.eye(3), rng=rng)
    for estimator in ESTIMATORS:
        inference = asymptotic(truth, estimator)
        pvalues = {
            f"column {column + 1}": column_pvalue(inference, truth.mixing, column, value)
            for column, value in enumerate(truth.mixing.T)
        }
        whole = aligned(truth.mixing, inference.separation).ravel(order="F")
        pvalues["all"] = inference.wald_test(np.eye(9), whole).pvalue
        for hypothesis, pvalue in pvalues.items():
            yield {"estimator": estimator, "hypothesis": hypothesis, "rejected": pvalue < LEVEL}


STUDY = Study(
    "Illner et al., Table 1: the size of tests on the mixing matrix",
    lambda _: grid(model=MODELS, samples=(500, 1000, 10_000)),
    trial,
    {"rejected": Measure("True hypotheses rejected at the 5% level, %", percent, reference=5)},
    repetitions=5000,
    across="hypothesis",
    x="samples",
    series="hypothesis",
)
