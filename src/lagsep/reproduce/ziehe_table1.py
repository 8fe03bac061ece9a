"""Ziehe and Müller, Table 1: one lag, many lags, their average, and JADE."""

from typing import Any

import numpy as np
from numpy.random import Generator

from lagsep.fitting import separate
from lagsep.metrics import interference_index
from lagsep.reproduce.statistics import median
from lagsep.reproduce.study import Labels, Material, Measure, Records, Study, grid
from lagsep.reproduce.trials import SAMPLES, timed
from lagsep.simulate import DATA_SETS, Mixture, data_set
from lagsep.statistics import lagged_moments

LONGEST = 50


def draw_set(name: str, material: Material, rng: Generator) -> Mixture:
    """Make a data set from a random stretch of each sound, since the mixing changes no index."""
    given = () if name == "gaussians" else material.sounds
    length = min([SAMPLES, *map(len, given)])
    sounds = [sound[rng.integers(len(sound) - length + 1) :] for sound in given]
    return data_set(name, length, sounds=sounds or None, rng=rng)


def notes(material: Material, cases: list[Labels]) -> list[str]:
    """Say how the data sets were read, and what stood in for sounds."""
    sets = (draw_set(case["data"], material, np.random.default_rng(0)) for case in cases)
    return list(dict.fromkeys(note for made in sets for note in made.notes))


def trial(rng: Generator, material: Material, data: str) -> Records:
    """Find the best and the worst single lag by the truth, and fit by every strategy."""
    truth = draw_set(data, material, rng)
    moments = lagged_moments(truth.data, LONGEST)
    ranked = sorted(
        moments.lags,
        key=lambda lag: interference_index(
            separate(moments, [lag], "amuse").unmixing, truth.mixing
        ),
    )
    strategies: dict[str, dict[str, Any]] = {
        "best lag": {"lags": ranked[:1], "method": "amuse"},
        "worst lag": {"lags": ranked[-1:], "method": "amuse"},
        "lags 1-10": {"lags": 10, "method": "tdsep"},
        "lags 1-50": {"lags": LONGEST, "method": "tdsep"},
        "average of 10": {"lags": 10, "method": "tdsep-avg"},
        "JADE": {"method": "jade"},
    }
    for strategy, options in strategies.items():
        fit, time = timed(truth.data, **options)
        index = interference_index(fit.unmixing, truth.mixing)
        yield {"strategy": strategy, "index": index, "time": time}


STUDY = Study(
    "Ziehe and Mueller, Table 1: one lag, many lags, their average, and JADE",
    lambda _: grid(data=DATA_SETS),
    trial,
    {
        "index": Measure("Median interference index, eq. (6)", median, log=True),
        "time": Measure("Median time of the whole fit, ms", median, log=True),
    },
    repetitions=100,
    across="strategy",
    x="data",
    series="strategy",
    takes="sounds",
    notes=notes,
)
