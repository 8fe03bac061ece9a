from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat, savemat

from lagsep import io
from lagsep.errors import LagsepError

VALUES = np.random.default_rng(0).integers(-99, 99, (40, 3)).astype(float)


@pytest.mark.parametrize("suffix", [".npy", ".npz"])
@pytest.mark.parametrize("shape", [(120,), (40, 3), (4, 10, 3)])
@pytest.mark.parametrize("dtype", [">i2", "<f4"])
@pytest.mark.parametrize(("order", "transpose"), [("C", False), ("F", False), ("C", True)])
def test_layouts_are_read_and_kept(tmp_path, suffix, shape, dtype, order, transpose):
    array = VALUES.reshape(shape)
    stored = np.array(array.mT if transpose and array.ndim > 1 else array, dtype, order=order)
    source, target = tmp_path / f"a{suffix}", tmp_path / f"b{suffix}"
    (np.save if suffix == ".npy" else np.savez)(source, stored)
    recording = io.read(source, transpose=transpose)
    np.testing.assert_array_equal(recording.load(), VALUES.reshape(recording.shape))
    assert len(recording.segments) == (4 if array.ndim == 3 else 1)

    io.write(target, recording.map(np.negative), original=source, transpose=transpose)
    result = np.load(target) if suffix == ".npy" else dict(np.load(target))["arr_0"]
    np.testing.assert_array_equal(result, -stored)
    assert (result.dtype, result.strides) == (stored.dtype, stored.strides)


@pytest.mark.parametrize(
    ("dtype", "factor"), [("i2", 1e3), ("u1", -1), ("i4", np.nan), ("f4", 1e40)]
)
def test_a_type_that_is_outgrown_is_widened(tmp_path, dtype, factor):
    np.save(tmp_path / "a.npy", np.abs(VALUES).astype(dtype))
    changed = io.read(tmp_path / "a.npy").map(lambda rows: rows.astype(float) * factor)
    io.write(tmp_path / "b.npy", changed, original=tmp_path / "a.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), np.abs(VALUES) * factor)


@pytest.mark.parametrize("suffix", [".npy", ".mat"])
def test_a_time_column_gives_the_rate_and_is_kept(tmp_path, suffix):
    source, target = tmp_path / f"a{suffix}", tmp_path / f"b{suffix}"
    table = np.column_stack([np.arange(40) / 250, VALUES])
    np.save(source, table) if suffix == ".npy" else savemat(source, {"x": table})
    recording = io.read(source)
    assert (recording.sampling_rate, recording.channel_names) == (250, ["ch0", "ch1", "ch2"])
    io.write(target, recording.select(["ch0"]).map(np.negative), original=source)
    result = np.load(target) if suffix == ".npy" else loadmat(target)["x"]
    np.testing.assert_array_equal(result, table * [1, -1, 1, 1])


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled(tmp_path):
    objects = np.array([Trap(tmp_path / "sprung")] * 3)
    np.save(tmp_path / "a.npy", objects)
    with pytest.raises(LagsepError, match="objects"):
        io.read(tmp_path / "a.npy")
    np.savez(tmp_path / "a.npz", x=VALUES, ch_names=objects)
    io.write(tmp_path / "b.npz", io.read(tmp_path / "a.npz"), original=tmp_path / "a.npz")
    assert not (tmp_path / "sprung").exists()


def test_appended_arrays_are_not_taken_for_the_first(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.save(file, VALUES)
        np.save(file, VALUES)
    with pytest.raises(LagsepError, match="several arrays"):
        io.read(tmp_path / "a.npy")


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_the_variable_is_found_or_asked_for(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"

    def save(**variables):
        np.savez(path, **variables) if suffix == ".npz" else savemat(path, variables)

    save(x=VALUES, t=np.arange(40), Fs=250, ch_names=["Fz", "Cz", "POz"])
    recording = io.read(path)
    assert (recording.sampling_rate, recording.channel_names) == (250, ["Fz", "Cz", "POz"])
    assert io.read(path, variable="t").shape == (40, 1)
    save(x=VALUES, y=-VALUES)
    with pytest.raises(LagsepError, match=r"x \(40 × 3\) and y"):
        io.read(path)
    np.testing.assert_array_equal(io.read(path, variable="y").load(), -VALUES)
    save(signal=VALUES[:, 0], mixing=np.eye(3))
    with pytest.raises(LagsepError, match="several arrays"):
        io.read(path)
    save(x=VALUES * 1j)
    with pytest.raises(LagsepError, match="complex"):
        io.read(path)


def test_a_matlab_struct_of_epochs_is_rewritten_in_place(tmp_path):
    stored = VALUES.reshape(4, 10, 3).T.astype(np.float32)
    source, target = tmp_path / "a.mat", tmp_path / "b.mat"
    savemat(source, {"who": "me", "EEG": {"data": stored, "srate": 64}}, do_compression=True)
    with pytest.raises(LagsepError, match="transpose"):
        io.read(source)
    recording = io.read(source, transpose=True, variable="EEG.data")
    np.testing.assert_array_equal(recording.load(), VALUES)
    assert (recording.sampling_rate, len(recording.segments)) == (64, 4)

    io.write(target, recording.map(np.negative), original=source, transpose=True)
    result = loadmat(target, simplify_cells=True)
    np.testing.assert_array_equal(result["EEG"]["data"], -stored, strict=True)
    assert (result["who"], result["EEG"]["srate"]) == ("me", 64)


@pytest.mark.parametrize("compressed", [False, True])
def test_no_damaged_byte_crashes_scipy(tmp_path, compressed):
    path, cells = tmp_path / "a.mat", np.array(["a", "b", "c"], object)
    savemat(path, {"s": {"x": VALUES[:4], "ch_names": cells}}, do_compression=compressed)
    whole, refused = path.read_bytes(), 0
    for at in range(128, len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x18]) + whole[at + 1 :])
        try:
            assert io.read(path).shape == (4, 3)
        except LagsepError:
            refused += 1
    assert refused > len(whole) / 4


def test_a_saved_fit_is_called_so():
    with pytest.raises(LagsepError, match="saved result"):
        io.read(Path(__file__).parents[1] / "released" / "sobi.npz")


def test_a_counter_comes_back_beside_all_the_signals(tmp_path):
    stored = np.column_stack([np.arange(len(VALUES)), VALUES])
    np.save(tmp_path / "a.npy", stored)
    recording = io.read(tmp_path / "a.npy", channels=["ch2", "column 1"])
    np.testing.assert_array_equal(recording.load(), stored[:, [3, 0]])
