"""Work that is shared among threads gives what one thread gives. All other tests run on one."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import conditioned, mixed
from threadpoolctl import threadpool_info, threadpool_limits

import lagsep
from lagsep import parallel
from lagsep.statistics import passes, time_blocks

DATA = mixed(np.linspace(-0.8, 0.9, 8), 8000)[0]
SPIKY = np.random.default_rng(0).laplace(size=(8000, 8)) @ conditioned(8)
DRIFT = np.random.default_rng(1).standard_normal(DATA.shape).cumsum(axis=0)


def errors(data, **options):
    return lagsep.infer(lagsep.separate(data, **options), data, blocks=16).standard_errors


JOBS = {
    "spectra": lambda: errors(DATA),
    "tails": lambda: errors(SPIKY),
    "drift": lambda: lagsep.separate(DATA + DRIFT).mixing,
    "many lags": lambda: errors(DATA, lags=100),
    "hybrid": lambda: lagsep.separate(SPIKY, 2, "tdsep-hybrid").mixing,
    "filter": lambda: lagsep.highpass(DATA, 1, sampling_rate=100),
}


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize("job", JOBS)
def test_two_threads_give_what_one_does(job, monkeypatch):
    monkeypatch.setattr(parallel, "_THREADED_VALUES", 1 << 12)
    monkeypatch.setattr(passes, "_WORTH_THREADS", 0)
    monkeypatch.setattr(time_blocks, "_WORTH_THREADS", 0)
    with threadpool_limits(1):
        alone = JOBS[job]()
    with threadpool_limits(2):
        assert_allclose(JOBS[job](), alone, rtol=1e-4, atol=1e-6)


def test_items_run_side_by_side_and_blas_gets_its_threads_back():
    both = threading.Barrier(2, timeout=30)
    with threadpool_limits(2):
        assert sorted(parallel.parallel_map(lambda _: both.wait(), range(2))) == [0, 1]
        assert {library["num_threads"] for library in threadpool_info()} <= {2}


def test_an_error_in_any_thread_reaches_the_caller():
    both = threading.Barrier(2, timeout=30)

    def work(_):
        both.wait()
        if threading.current_thread().name.startswith("lagsep"):
            raise KeyError

    with threadpool_limits(2), pytest.raises(KeyError):
        parallel.parallel_map(work, range(2))
