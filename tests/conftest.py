import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

# The tests run side by side, and BLAS's idle threads would spin on one another's cores. This comes
# before NumPy is imported, and child processes inherit it. test_threads.py asks for more.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=30)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Spare the garbage collector from searching all the imported libraries again and again."""
    gc.freeze()


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real recordings, which is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real recordings are not beside the checkout")
    return folder
