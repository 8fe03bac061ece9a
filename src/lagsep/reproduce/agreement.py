"""Automatic lags against fixed ones on a real recording, whose halves should agree."""

import numpy as np
from numpy.random import Generator

from lagsep.errors import LagsepError
from lagsep.fitting import separate
from lagsep.metrics import match_components
from lagsep.reproduce.lags import CHOICES
from lagsep.reproduce.statistics import mean
from lagsep.reproduce.study import Labels, Material, Measure, Records, Study
from lagsep.reproduce.trials import interleaved


def cases(material: Material) -> list[Labels]:
    """Return the one case."""
    if material.recording is None:
        raise LagsepError("This study needs a real recording. Give --recording FILE.")
    return [{"data": "interleaved"}]


def trial(rng: Generator, material: Material, data: str) -> Records:
    """Fit all channels of each half, and correlate the sources that the two fits recover."""
    assert material.recording is not None
    halves = interleaved(material.recording, rng)
    agreement = {}
    for name, lags in CHOICES.items():
        one, other = (separate(half, lags, "sobi") for half in halves)
        # The first fit's sources are white in its own half, so a row of this is their share in one.
        gain = other.unmixing @ one.mixing
        correlations = np.abs(gain) / np.linalg.norm(gain, axis=1, keepdims=True)
        matched = correlations[match_components(other.unmixing, one.mixing).order].diagonal()
        agreement[name] = matched.mean()
        yield {"lags": name, "correlation": matched.mean(), "close": np.sum(matched > 0.9)}
    for name in CHOICES:
        if name != "auto":
            yield {"lags": name, "lead": agreement["auto"] - agreement[name]}


STUDY = Study(
    "automatic lags against 12 and 100, by the agreement of a recording's interleaved halves",
    cases,
    trial,
    {
        "correlation": Measure("Mean correlation of matched sources", mean),
        "close": Measure("Sources that correlate above 0.9", mean),
        "lead": Measure("Mean correlation of auto minus that of these lags", mean, drawn=False),
    },
    repetitions=20,
    across="lags",
    x="data",
    series="lags",
    takes="recording",
    notes=lambda *_: ["The runs cut the same samples at different places."],
)
