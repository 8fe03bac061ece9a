"""Automatic lags against a short and a long fixed set, where the truth is known."""

import numpy as np
from numpy.random import Generator

from lagsep.fitting import separate
from lagsep.metrics import minimum_distance_index
from lagsep.reproduce.statistics import mean, ratio_of_means
from lagsep.reproduce.study import Material, Measure, Records, Study, grid
from lagsep.reproduce.trials import SAMPLES
from lagsep.simulate import ARMA, MODELS, mixture
from lagsep.statistics import Lags

CHOICES: dict[str, Lags] = {"12 lags": 12, "100 lags": 100, "auto": "auto"}
_SENSOR_NOISE = 0.2


def _echoes(rng: Generator) -> list[ARMA]:
    """White noise with one echo each, which no lag below 20 can see."""
    return [ARMA(ma=[0.0] * lag + [0.6]) for lag in rng.choice(np.arange(19, 90), 3, False)]


def _resonances(rng: Generator) -> list[ARMA]:
    """Rhythms an octave apart, with 40 to 400 samples to a period."""
    angles = 2 * np.pi / rng.uniform(160, 400) * np.array([1, 2, 4])
    return [ARMA([1.98 * np.cos(angle), -(0.99**2)]) for angle in angles]


def trial(rng: Generator, _: Material, sources: str) -> Records:
    """Fit one mixture with each choice."""
    made = {"late": _echoes, "oversampled": _resonances}
    # With sensor noise, an ill-conditioned mixture would defeat every choice alike.
    rotation = np.linalg.qr(rng.standard_normal((3, 3)))[0]
    data = mixture(MODELS.get(sources) or made[sources](rng), SAMPLES, rotation, rng=rng).data
    if sources == "oversampled":
        data = data + _SENSOR_NOISE * rng.standard_normal(data.shape)
    indices = {
        name: minimum_distance_index(separate(data, lags, "sobi").unmixing, rotation)
        for name, lags in CHOICES.items()
    }
    for name, index in indices.items():
        yield {"lags": name, "index": index}
        if name != "auto":
            yield {"lags": name, "ratio": (indices["auto"], index)}


STUDY = Study(
    "automatic lags against 12 and 100, on simulated sources",
    lambda _: grid(sources=[*MODELS, "late", "oversampled"]),
    trial,
    {
        "index": Measure("Mean minimum distance index", mean, log=True),
        "ratio": Measure("Mean index of auto over that of these lags", ratio_of_means, drawn=False),
    },
    repetitions=500,
    across="lags",
    x="sources",
    series="lags",
)
