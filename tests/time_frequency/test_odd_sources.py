"""Short, noise-free mixtures of sources of unlike kinds."""

import numpy as np
import pytest
from support import autoregressions, error

import lagsep

pytestmark = pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
SAMPLES = 2000
KINDS = {
    "binary": lambda rng: np.sign(rng.standard_normal(SAMPLES)),
    "sparse": lambda rng: (rng.random(SAMPLES) < 0.03) * rng.normal(size=SAMPLES) + noise(rng) / 20,
    "Gaussian": lambda rng: autoregressions([0.7], SAMPLES, rng)[:, 0],
    "Laplace": lambda rng: rng.laplace(size=SAMPLES),
    "square wave": lambda rng: np.sign(np.sin(np.arange(SAMPLES) * rng.uniform(0.015, 0.04) + 1)),
    "coin": lambda rng: 1.0 * (rng.random(SAMPLES) < 0.21),  # It has a Gaussian's kurtosis.
    "counts": lambda rng: 1.0 * rng.poisson(3, SAMPLES),
}


def noise(rng):
    return rng.standard_normal(SAMPLES)


def mixture(kinds, seed):
    rng = np.random.default_rng(seed)
    sources = np.column_stack([KINDS[kind](rng) for kind in kinds])
    mixing = rng.uniform(-1, 1, (len(kinds),) * 2)
    return sources / sources.std(axis=0) @ mixing.T, mixing


# Each draw is one of the few in 150 on which the fault in its name arises.
@pytest.mark.parametrize(
    ("kinds", "seed"),
    [
        pytest.param(["square wave", "Gaussian"], 34, id="a source is silent in a cell"),
        pytest.param(["binary", "sparse", "Gaussian", "Laplace"], 41, id="cumulants fit chance"),
        pytest.param(["sparse", "binary", "counts", "coin", "Laplace"], 39, id="skew shows late"),
    ],
)
def test_they_are_separated_and_no_noise_is_found(kinds, seed):
    data, mixing = mixture(kinds, seed)
    fit = lagsep.separate(data)
    assert not fit.noise.any()
    assert error(fit, mixing) < 0.1
