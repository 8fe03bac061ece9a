from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def cases():
    """The folder of simulated files in the shapes that devices and programs write."""
    return Path(__file__).parents[1] / "cases"
