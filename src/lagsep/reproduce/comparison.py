"""Whether `compare` ignores the sources' loudness, and finds a weight that has moved."""

import numpy as np
from numpy.random import Generator

from lagsep.arrays import Floats
from lagsep.fitting import separate
from lagsep.inference import compare, infer
from lagsep.reproduce.statistics import mean, percent
from lagsep.reproduce.study import Labels, Material, Measure, Records, Study, grid
from lagsep.reproduce.trials import LEVEL, SAMPLES, interleaved
from lagsep.simulate import mixing_matrix, mixture

_MOVE = 0.15
#: Each source's size changes by a factor of up to this, either way.
_LOUDER = 3.0
#: One channel of a real recording is amplified by this factor.
_GAIN = 1.5
_VOLATILITIES = {"steady": 0.0, "volatile": 0.7}


def cases(material: Material) -> list[Labels]:
    """Return the simulated cases, or those of a recording if there is one."""
    if material.recording is None:
        return grid(data=_VOLATILITIES, change=("loudness", "one-weight"))
    return grid(data=["recording"], change=("none", "one-gain"))


def _halves(rng: Generator, recording: Floats, change: str) -> list[Floats]:
    first, second = interleaved(recording, rng)
    gains = np.ones(recording.shape[1])
    if change == "one-gain":
        gains[rng.integers(len(gains))] = _GAIN
    return [first, second * gains]


def _simulated(rng: Generator, volatility: float, change: str) -> list[Floats]:
    first = mixing_matrix(3, rng=rng)
    second = first.copy()
    if change == "one-weight":
        second[rng.integers(3), rng.integers(3)] += _MOVE
    second *= _LOUDER ** rng.uniform(-1, 1, 3)
    return [
        mixture("ar4", SAMPLES, mixing, volatility=volatility, rng=rng).data
        for mixing in (first, second)
    ]


def trial(rng: Generator, material: Material, data: str, change: str) -> Records:
    """Compare two draws of model (i), or a recording's interleaved halves, with every default."""
    if material.recording is None:
        both = _simulated(rng, _VOLATILITIES[data], change)
    else:
        both = _halves(rng, material.recording, change)
    result = compare(*(infer(separate(one), one) for one in both))
    yield {"rejected": result.pvalue < LEVEL, "matched": len(result.pairs)}


def notes(material: Material, _: list[Labels]) -> list[str]:
    """Say what differs between the two."""
    if material.recording is None:
        return [f"The weight moves by {_MOVE}, and the sources' loudness differs as well."]
    return [f"The runs cut the same samples at different places. The gain is {_GAIN}."]


STUDY = Study(
    "how often compare finds a difference, when only loudness differs and when a weight has moved",
    cases,
    trial,
    {
        "rejected": Measure("Comparisons that reject at 5%, %", percent, 5),
        "matched": Measure("Matched components", mean, drawn=False),
    },
    repetitions=400,
    across="change",
    x="change",
    series="data",
    takes="recording",
    notes=notes,
)
