"""Dask, other array libraries and files on disk give what NumPy gives in memory."""

import os
import time

import array_api_strict
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import mixed

import lagsep
from lagsep import infer, separate
from lagsep.arrays import to_numpy
from lagsep.recording import dask as adapter

DATA = mixed((0.8, 0.3, -0.5), 3000)[0] + 1000
DATA[700:720], DATA[1500, 1] = np.nan, 1e7
FIT = separate(DATA, 20)
ERRORS = infer(FIT, DATA).standard_errors


def assert_same_job(data):
    fit = separate(data, 20)
    assert fit.glitches == [1500]
    assert_allclose(fit.mixing, FIT.mixing, atol=1e-9)
    assert_allclose(infer(fit, data).standard_errors, ERRORS, rtol=1e-6)


@settings(max_examples=6)
@given(st.sets(st.integers(1, 2999), max_size=12), st.integers(1, 3))
def test_any_chunking_equals_the_result_in_memory(cuts, columns):
    edges = sorted({0, 701, 702, 705, 719, 3000} | cuts)
    assert_same_job(da.from_array(DATA, (tuple(np.diff(edges).tolist()), columns)))


def test_dask_epochs_and_lazy_results():
    epochs = DATA.reshape(30, 100, 3)
    lazy = da.from_array(epochs, (7, 40, 2))
    assert_allclose(separate(lazy).mixing, separate(epochs).mixing, atol=1e-9)
    for result, expected in [
        (FIT.sources(lazy), FIT.sources(epochs)),
        (FIT.remove(lazy[3], [0]), FIT.remove(epochs[3], [0])),
    ]:
        assert isinstance(result, da.Array)
        assert_allclose(result.compute(), expected)


def test_a_cluster_keeps_the_rows_and_survives_the_death_of_a_worker(tmp_path, monkeypatch):
    flag = tmp_path / "died"

    def die_once(block, block_id=None):
        if block_id[0] == 5 and not flag.exists():
            flag.touch()
            time.sleep(0.2)
            os._exit(1)
        return block

    monkeypatch.setattr(adapter.Chunks, "__call__", lambda *_: pytest.fail("rows came back"))
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster, Client(cluster):
        assert_same_job(da.from_array(DATA, (300, 3)).map_blocks(die_once, meta=DATA[:0]))
    assert flag.exists()


def test_files_that_slice_like_arrays(tmp_path):
    np.save(tmp_path / "data.npy", DATA)
    assert_same_job(np.load(tmp_path / "data.npy", mmap_mode="r"))
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "data.h5", "w") as file:
        assert_same_job(file.create_dataset("data", data=DATA, chunks=(256, 3)))


def on_another_device(values):
    return array_api_strict.asarray(values, device=array_api_strict.Device("device1"))


def as_tensor(values):
    return pytest.importorskip("torch").asarray(values)


@pytest.mark.parametrize("move", [on_another_device, as_tensor])
def test_other_array_libraries(move):
    assert_same_job(move(DATA))
    sources = FIT.sources(move(DATA))
    assert (type(sources), sources.device) == (type(move(DATA)), move(DATA).device)
    assert_allclose(to_numpy(sources), FIT.sources(DATA))
    assert_allclose(to_numpy(FIT.remove(move(DATA), [1])), FIT.remove(DATA, [1]))


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize("move", [on_another_device, as_tensor])
@pytest.mark.parametrize("options", [{}, {"lags": 100}, {"method": "mle"}, {"method": "amuse"}])
def test_cross_spectra_and_both_precisions_in_other_array_libraries(move, options):
    data = mixed(np.linspace(-0.9, 0.9, 24), 20_000)[0].astype(np.float32).reshape(4, -1, 24)
    assert_allclose(
        separate(move(data), **options).mixing, separate(data, **options).mixing, atol=1e-6
    )


def test_a_device_that_is_not_there_is_named():
    with pytest.raises(lagsep.LagsepError, match="Device 'cuda:99'"):
        separate(DATA, device="cuda:99")


def test_a_dask_array_has_the_type_it_declares_when_nothing_is_removed():
    levels = np.rint(1000 * lagsep.simulate.mixture("ar4", rng=0).data).astype(np.int16)
    same = lagsep.separate(levels, 10).remove(da.from_array(levels, (999, 3)), [])
    assert same.dtype == same.compute().dtype == np.float64
    assert np.array_equal(same.compute(), levels)
