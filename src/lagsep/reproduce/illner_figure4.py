"""Illner et al., Fig. 4: how the penalty of an information criterion affects its success."""

import numpy as np
from numpy.random import Generator

from lagsep.reproduce.statistics import percent
from lagsep.reproduce.study import Material, Measure, Records, Study, grid
from lagsep.reproduce.trials import aligned, asymptotic
from lagsep.simulate import MODELS, PATTERNS, mixing_matrix, mixture

#: AIC is 2, and BIC is 6.2, 6.9 and 9.2 at the three lengths.
_PENALTIES = (1, 2, 4, 6.2, 6.9, 9.2, 15, 40, 100)


def trial(rng: Generator, _: Material, model: str, samples: int, pattern: str) -> Records:
    """Select a pattern at every penalty. The h-test has none, and is repeated for comparison."""
    truth = mixture(model, samples, mixing_matrix(pattern, rng=rng), rng=rng)
    inference = asymptotic(truth, "SOBIsym")
    zeros = aligned(truth.mixing, inference.separation) == 0
    tested = inference.select_pattern("h-test", undecided=False)
    for c in _PENALTIES:
        patterns = {
            "IC": inference.select_pattern(c, undecided=False),
            "ICmod": inference.select_pattern(c, undecided=False, modified=True),
            "h-test": tested,
        }
        for criterion, found in patterns.items():
            yield {"criterion": criterion, "c": c, "right": np.array_equal(found.zeros, zeros)}


STUDY = Study(
    "Illner et al., Fig. 4: zero patterns for a growing penalty c",
    lambda _: grid(model=MODELS, samples=(10_000, 1000, 500), pattern=PATTERNS),
    trial,
    {"right": Measure("Patterns found exactly, %", percent)},
    repetitions=500,
    across="c",
    x="c",
    series="criterion",
)
