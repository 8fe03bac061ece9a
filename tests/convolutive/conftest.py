import numpy as np
import pytest
from room_support import RATE, room, talkers

import lagsep


@pytest.fixture(scope="session")
def images():
    """Two talkers at two microphones in a room."""
    rng = np.random.default_rng(0)
    return room(talkers(2, rng), 2, rng)


@pytest.fixture(scope="session")
def mixture(images):
    return images.sum(axis=0)


@pytest.fixture(scope="session")
def fit(mixture):
    return lagsep.separate_convolutive(mixture, sampling_rate=RATE)
