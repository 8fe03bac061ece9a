import numpy as np
import pytest

import lagsep
from lagsep import simulate

MIXING = np.array([[0.9, 0, 0], [0, 0.8, 0.3], [0, -0.4, 0.7]])


@pytest.fixture(scope="session")
def truth():
    """Model (i) under the paper's fourth pattern, in the order and signs of a fit."""
    return simulate.mixture("ar4", 10_000, MIXING, rng=0).ordered(10)


@pytest.fixture(scope="session", params=["jackknife", "asymptotic"])
def infer(request):
    def fit_and_infer(data, **options):
        return lagsep.infer(lagsep.separate(data, 10, **options), data, request.param)

    return fit_and_infer


@pytest.fixture(scope="session")
def inference(truth, infer):
    return infer(truth.data)


@pytest.fixture(scope="session")
def referenced():
    """Four channels that sum to zero, and their mixing matrix, which has three zeros."""
    mixing = np.array([[0.9, 0, 0.2], [0, 0.8, 0.3], [-0.4, -0.3, -0.5], [-0.5, -0.5, 0]])
    return simulate.mixture("ar4", 10_000, mixing, rng=1)
