"""Whether `compare` ignores the sources' loudness, and finds a weight that has moved."""

from numpy.random import Generator

from lagsep.fitting import separate
from lagsep.inference import compare, infer
from lagsep.reproduce.statistics import percent
from lagsep.reproduce.study import Material, Measure, Records, Study, grid
from lagsep.reproduce.trials import LEVEL, SAMPLES
from lagsep.simulate import mixing_matrix, mixture

_MOVE = 0.15
#: Each source's size changes by a factor of up to this, either way.
_LOUDER = 3.0


def trial(rng: Generator, _: Material, volatility: float, change: str) -> Records:
    """Compare two recordings of model (i), with every default."""
    first = mixing_matrix(3, rng=rng)
    second = first.copy()
    if change == "one-weight":
        second[rng.integers(3), rng.integers(3)] += _MOVE
    second *= _LOUDER ** rng.uniform(-1, 1, 3)
    inferences = []
    for mixing in first, second:
        data = mixture("ar4", SAMPLES, mixing, volatility=volatility, rng=rng).data
        inferences.append(infer(separate(data), data))
    yield {"rejected": compare(*inferences).pvalue < LEVEL}


STUDY = Study(
    "how often compare finds a difference, when only loudness differs and when a weight has moved",
    lambda _: grid(volatility=(0.0, 0.7), change=("loudness", "one-weight")),
    trial,
    {"rejected": Measure("Comparisons that reject at 5%, %", percent, 5)},
    repetitions=400,
    across="change",
    x="change",
    series="volatility",
    notes=lambda *_: [f"The weight moves by {_MOVE}, and the sources' loudness differs as well."],
)
