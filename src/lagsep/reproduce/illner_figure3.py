"""Illner et al., Fig. 3: how often each criterion finds the pattern of zeros."""

from numpy.random import Generator

from lagsep.reproduce.statistics import percent
from lagsep.reproduce.study import Material, Measure, Records, Study, grid
from lagsep.reproduce.trials import ESTIMATORS, SAMPLES, aligned, asymptotic
from lagsep.simulate import MODELS, PATTERNS, mixing_matrix, mixture


def trial(rng: Generator, _: Material, model: str, pattern: str) -> Records:
    """Select a pattern by every criterion, with no column left undecided."""
    truth = mixture(model, SAMPLES, mixing_matrix(pattern, rng=rng), rng=rng)
    for estimator in ESTIMATORS:
        inference = asymptotic(truth, estimator)
        zeros = aligned(truth.mixing, inference.separation) == 0
        for criterion in ("aic", "bic", "aic-mod", "bic-mod", "h-test"):
            found = inference.select_pattern(criterion, undecided=False).zeros
            missed = (zeros & ~found).any()
            false = (found & ~zeros).any()
            yield {
                "estimator": estimator,
                "criterion": criterion,
                "right": not (missed or false),
                "under": missed and not false,
                "over": false and not missed,
            }


STUDY = Study(
    "Illner et al., Fig. 3: zero patterns by AIC, BIC, their modified forms and the h-test",
    lambda _: grid(model=MODELS, pattern=PATTERNS),
    trial,
    {
        "right": Measure("Patterns found exactly, %", percent),
        "under": Measure("Patterns with only some of the zeros, %", percent),
        "over": Measure("Patterns with all the zeros and more, %", percent),
    },
    repetitions=500,
    across="criterion",
    x="pattern",
    series="criterion",
)
