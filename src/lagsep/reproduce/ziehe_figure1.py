"""Ziehe and Müller, Fig. 1: one lag against all the lags up to it, on two sounds."""

from numpy.random import Generator

from lagsep.fitting import separate
from lagsep.metrics import interference_index
from lagsep.reproduce.statistics import median
from lagsep.reproduce.study import Material, Measure, Records, Study
from lagsep.reproduce.ziehe_table1 import LONGEST, draw_set, notes
from lagsep.statistics import lagged_moments


def trial(rng: Generator, material: Material, data: str) -> Records:
    """Fit one mixture both ways, for every lag."""
    truth = draw_set(data, material, rng)
    moments = lagged_moments(truth.data, LONGEST)
    for lag in moments.lags:
        fits = {
            "this lag": separate(moments, [lag], "amuse"),
            "all up to it": separate(moments, lag),
        }
        for name, fit in fits.items():
            index = interference_index(fit.unmixing, truth.mixing)
            yield {"lag": lag, "using": name, "index": index}


STUDY = Study(
    "Ziehe and Mueller, Fig. 1: one lag against all the lags up to it",
    lambda _: [{"data": "acoustic"}],
    trial,
    {"index": Measure("Median interference index, eq. (6)", median, log=True)},
    repetitions=100,
    across="using",
    x="lag",
    series="using",
    takes="sounds",
    notes=notes,
)
