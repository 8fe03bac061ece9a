"""Whether the default's tests, intervals and patterns hold with volatility and with noise."""

import numpy as np
from numpy.random import Generator

from lagsep.fitting import separate
from lagsep.inference import infer
from lagsep.reproduce.statistics import percent
from lagsep.reproduce.study import Material, Measure, Records, Study, grid
from lagsep.reproduce.trials import LEVEL, SAMPLES, aligned
from lagsep.simulate import MODELS, mixing_matrix, mixture

_PROCESSES = (*MODELS["ar4"], MODELS["mixed"][1])
_SHARE_OF_ZEROS = 0.4
_LEAST_WEIGHT = 0.3
#: The channels, the samples, the shared volatility, and the noise's share of the sources' power.
_DESIGNS = {
    "steady": (4, SAMPLES, 0.0, 0.0),
    "volatile": (4, SAMPLES, 0.7, 0.0),
    "noisy": (4, 100_000, 0.0, 0.1),
    "noisy-14-channels": (14, SAMPLES, 0.0, 0.1),
}


def trial(rng: Generator, _: Material, design: str) -> Records:
    """Fit four sources with every default but the count, which is found if there are fewer."""
    channels, n_samples, volatility, noise = _DESIGNS[design]
    size = len(_PROCESSES)
    zeros = (rng.random((channels, size)) < _SHARE_OF_ZEROS) & ~np.eye(channels, size, dtype=bool)
    zeros[0, 1] = zeros[1, 2] = True  # A joint test needs two.
    mixing = mixing_matrix(zeros, _LEAST_WEIGHT, rng=rng)
    truth = mixture(_PROCESSES, n_samples, mixing, volatility=volatility, rng=rng)
    deviation = np.sqrt(noise * truth.data.var(axis=0).mean())
    data = truth.data + deviation * rng.standard_normal(truth.data.shape)
    count = "auto" if channels > size else None
    fit = separate(data, n_components=count)
    if fit.n_components != size:
        yield {"right": False}
        return

    inference = infer(fit, data)
    # A weight is that of the source at its power in this recording.
    weights = aligned(mixing * truth.sources.std(axis=0), fit)
    zeros = weights == 0
    low, high = inference.confidence_interval(1 - LEVEL)
    yield {
        "single": np.mean(inference.pvalues[zeros] < LEVEL),
        "joint": inference.test_zeros(zeros).pvalue < LEVEL,
        "covered": np.mean((low <= weights) & (weights <= high)),
        "right": np.array_equal(inference.select_pattern().zeros, zeros),
    }


STUDY = Study(
    "the default's tests, intervals and patterns, for steady, volatile and noisy sources",
    lambda _: grid(design=_DESIGNS),
    trial,
    {
        "single": Measure("True zeros rejected at 5%, %", percent, 5),
        "joint": Measure("Joint tests of all true zeros that reject at 5%, %", percent, 5),
        "covered": Measure("Weights inside their 95% interval, %", percent, 95),
        "right": Measure("Whole patterns right, %", percent),
    },
    repetitions=300,
    across="design",
    x="design",
    series="design",
    notes=lambda *_: ["Noise is white, at 10 dB. With 14 channels, n_components is 'auto'."],
)
