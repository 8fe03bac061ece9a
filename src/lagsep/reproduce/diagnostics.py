"""Whether a fit warns when its sources cannot be told apart, and only then."""

from typing import Any

from numpy.random import Generator

from lagsep.fitting import separate
from lagsep.reproduce.statistics import percent
from lagsep.reproduce.study import Material, Measure, Records, Study, grid
from lagsep.reproduce.trials import LAGS, LEVEL, SAMPLES
from lagsep.simulate import ARMA, MODELS, mixture
from lagsep.statistics import Lags

_FIRST, _SECOND, _ = MODELS["ar4"]
_WHITE = ARMA()
_SOURCES: dict[str, Any] = {
    "twins": (_FIRST, _SECOND, _SECOND),
    "1-white": (_FIRST, _SECOND, _WHITE),
    "2-white": (_FIRST, _SECOND, _WHITE, _WHITE),
    "all-white": (_WHITE,) * 3,
    **MODELS,
    "20": 20,
}


def trial(rng: Generator, _: Material, sources: str, lags: Lags) -> Records:
    """Fit one mixture, and read its diagnostics."""
    truth = mixture(_SOURCES[sources], 50_000 if sources == "20" else SAMPLES, rng=rng)
    fit = separate(truth.data, lags, "sobi")
    yield {"flagged": bool(fit.diagnostics.groups), "warned": bool(fit.warnings)}
    yield {"lost": (lost := fit.rank < len(truth.processes))}
    if (n_white := truth.processes.count(_WHITE)) and not lost:
        yield {"rejected": fit.diagnostics.white_noise_pvalues[-n_white] < LEVEL}


STUDY = Study(
    "how often inseparable and separable sources are flagged, and the white-noise test's size",
    lambda _: grid(sources=_SOURCES, lags=(LAGS, "auto")),
    trial,
    {
        "flagged": Measure("Fits with components that cannot be told apart, %", percent),
        "warned": Measure("Fits with any warning, %", percent, drawn=False),
        "lost": Measure("Fits that found too low a rank, %", percent, drawn=False),
        "rejected": Measure("White sources called more than noise at 5%, %", percent, 5),
    },
    repetitions=1000,
    across="lags",
    x="sources",
    series="lags",
    notes=lambda *_: ["The 20 sources are random AR(4) processes of 50,000 samples."],
)
