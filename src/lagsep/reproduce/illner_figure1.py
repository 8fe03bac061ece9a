"""Illner et al., Fig. 1: the accuracy and run time of the algorithms."""

from typing import Any

from numpy.random import Generator

from lagsep.metrics import minimum_distance_index
from lagsep.reproduce.statistics import count, median
from lagsep.reproduce.study import Material, Measure, Records, Study, grid
from lagsep.reproduce.trials import LAGS, SAMPLES, timed
from lagsep.simulate import MODELS, mixture

_ALGORITHMS: dict[str, dict[str, Any]] = {
    "SOBIdef": {"method": "sobi-def"},
    "SOBIsym": {"solver": "fixed-point"},
    "SOBI": {"solver": "jacobi"},
    "ACDC": {"method": "acdc"},
    "fast": {},
}


def trial(rng: Generator, _: Material, model: str) -> Records:
    """Give one mixture to every algorithm. As in the paper, only converged runs are measured."""
    truth = mixture(model, SAMPLES, rng=rng)
    names = list(_ALGORITHMS)
    # Whichever goes first finds the caches cold.
    fits = {
        name: timed(truth.data, lags=LAGS, tol=1e-6, max_iter=1000, **_ALGORITHMS[name])
        for name in rng.permutation(names)
    }
    for name in names:
        fit, time = fits[name]
        yield {"algorithm": name, "unconverged": not fit.converged}
        if fit.converged:
            index = minimum_distance_index(fit.unmixing, truth.mixing)
            yield {"algorithm": name, "index": index, "time": time}


STUDY = Study(
    "Illner et al., Fig. 1: accuracy and run time of the algorithms",
    lambda _: grid(model=MODELS),
    trial,
    {
        "index": Measure("Median minimum distance index", median, log=True),
        "time": Measure("Median time of the whole fit, ms", median),
        "unconverged": Measure("Runs that did not converge", count, drawn=False),
    },
    repetitions=1000,
    across="algorithm",
    x="model",
    series="algorithm",
)
