"""MATLAB's files beyond one plain array: other fields, trials, version 7.3 and EEGLAB."""

import shutil
import struct
from io import BytesIO

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pymatreader import read_mat
from scipy.io import loadmat, savemat

from lagsep import io
from lagsep.errors import LagsepError

VALUES = np.random.default_rng(0).integers(-99, 99, (3, 40)).astype(np.int16)
EEG = {"data": VALUES / 3, "srate": 100.0, "nbchan": 3, "pnts": 40, "trials": 1, "chanlocs": []}


def cells(*items):
    return np.fromiter(items, object)


def scaled(source, factor=-1.0, **options):
    target = source.with_stem("out")
    changed = io.read(source, **options).map(lambda rows: rows * factor)
    io.write(target, changed, original=source, **options)
    return target


def save_hdf5(path, variables):
    """Write version 7.3 as MATLAB lays it out."""

    def put(group, name, value):
        if isinstance(value, dict):
            made = group.create_group(name)
            kind = "struct"
            for field, inner in value.items():
                put(made, field, inner)
        elif isinstance(value, str):
            made = group.create_dataset(name, data=np.array([[ord(c)] for c in value], "u2"))
            kind = "char"
        elif (value := np.atleast_2d(value)).dtype == object:
            store = group.file.require_group("#refs#")
            references = [[put(store, f"r{len(store)}", cell).ref] for cell in value.flat]
            made = group.create_dataset(name, data=references, dtype=h5py.ref_dtype)
            kind = "cell"
        elif value.size == 0:
            made = group.create_dataset(name, data=np.zeros(2, "u8"))
            made.attrs["MATLAB_empty"] = np.uint8(1)
            kind = "double"
        else:
            made = group.create_dataset(name, data=value.T)
            kind = {"float64": "double", "float32": "single"}.get(
                value.dtype.name, value.dtype.name
            )
        made.attrs["MATLAB_class"] = np.bytes_(kind)
        return made

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


SAVERS = pytest.mark.parametrize("save", [savemat, save_hdf5])


@pytest.mark.parametrize("suffix", [".mat", ".set"])
@pytest.mark.filterwarnings("ignore:pymatreader|Complex objects")
def test_a_copy_keeps_the_bytes_of_every_other_field(tmp_path, suffix):
    others = {"phase": 1 + 2j, "nothing": {}, "handle": cells({"file": "sin"}), "after": True}
    savemat(saved := BytesIO(), {"EEG": {**EEG, **others}})
    # SciPy cannot write a function handle, which is laid out as a cell with one struct.
    flags = struct.pack("<III", 6, 8, 1)
    assert saved.getvalue().count(flags) == 1
    source = tmp_path / f"a{suffix}"
    source.write_bytes(saved.getvalue().replace(flags, struct.pack("<III", 6, 8, 16)))
    target = scaled(source, transpose=suffix == ".mat")
    assert_allclose(loadmat(target)["EEG"][0, 0]["data"], -VALUES / 3, rtol=1e-12)
    tail = source.read_bytes().partition((VALUES / 3).tobytes("F"))[2]
    assert len(tail) > 500
    assert target.read_bytes().endswith(tail)


@SAVERS
@pytest.mark.parametrize(("factor", "dtype"), [(-1.0, np.int16), (1e3, np.float64)])
def test_a_field_is_read_and_replaced_in_either_version(tmp_path, save, factor, dtype):
    fields = {"x": VALUES.T, "fs": 64.0, "ch_names": cells("Fz", "Cz", "Pz"), "who": "me"}
    save(source := tmp_path / "a.mat", {"s": fields})
    recording = io.read(source)
    assert (recording.channel_names, recording.sampling_rate) == (["Fz", "Cz", "Pz"], 64)
    result = read_mat(scaled(source, factor))["s"]
    assert_array_equal(result["x"], (VALUES.T * factor).astype(dtype), strict=True)
    assert result["who"] == "me"


@SAVERS
@pytest.mark.parametrize("edges", [[], [15, 27]])
def test_fieldtrip_trials_of_any_length(tmp_path, save, edges):
    trials = np.split(VALUES, edges, axis=1)
    times = [np.arange(trial.shape[1]) / 200 - 0.02 for trial in trials]
    data = {"label": cells("Fz", "Cz", "Pz"), "trial": cells(*trials), "time": cells(*times)}
    save(source := tmp_path / "a.mat", {"data": data, "other": np.ones((99, 9))})
    recording = io.read(source)
    assert (recording.channel_names, recording.sampling_rate) == (["Fz", "Cz", "Pz"], 200)
    assert recording.segments[:, 0].tolist() == [0, *edges]
    assert_array_equal(recording.load().T, VALUES)
    assert_array_equal(io.read(scaled(source, 1e3, exclude="Cz")).load(), VALUES.T * [1e3, 1, 1e3])


def test_no_field_is_replaced_for_another_of_its_name(tmp_path):
    savemat(path := tmp_path / "a.mat", {"s": {"first": VALUES.T, "again": VALUES.T + 1}})
    path.write_bytes(path.read_bytes().replace(b"again", b"first"))
    with pytest.raises(LagsepError, match="several fields of one name"):
        scaled(path, variable="s.first")


def test_the_trials_are_read_and_not_the_bookkeeping(cases, tmp_path):
    recording = io.read(path := cases / "15-trials-in-cells.mat")
    assert (recording.channel_names, recording.sampling_rate) == (list("ABCD"), 200)
    assert recording.lengths.tolist() == [100] * 20
    data = loadmat(path, simplify_cells=True)["data"]
    assert_array_equal(recording.load().T, np.hstack(data["trial"]))

    savemat(tmp_path / "a.mat", {"runs": data["trial"], "limits": data["sampleinfo"]})
    with pytest.raises(LagsepError, match=r"limits \(20 × 2\) and runs \(20 × 4 × 100\)"):
        io.read(tmp_path / "a.mat")
    runs = io.read(tmp_path / "a.mat", variable="runs", transpose=True)
    assert_array_equal(runs.load(), recording.load())


def test_the_least_short_integer_marks_a_gap_and_is_put_back(cases, tmp_path):
    source = shutil.copy(cases / "14-missing-as-int16-min.mat", tmp_path)
    stored, recording = loadmat(source)["val"], io.read(source, transpose=True)
    assert_array_equal(recording.load().T, np.where(stored == -32768, np.nan, stored))
    assert recording.notes == ["Took 150 values of -32768 as missing."]
    result = loadmat(scaled(tmp_path / "14-missing-as-int16-min.mat", transpose=True))["val"]
    assert_array_equal(result, np.where(stored == -32768, stored, -stored), strict=True)


def test_an_eeglab_file_of_version_7_3(cases):
    recording = io.read(path := cases / "24-saved-as-v73.set")
    assert (recording.shape, recording.sampling_rate) == ((1500, 3), 200)
    with h5py.File(path) as file:
        assert_allclose(recording.load() * 1e6, file["data"], rtol=1e-6)


@pytest.mark.parametrize("apart", [False, True])
def test_a_copy_of_an_eeglab_file_of_version_7_3_keeps_every_field(tmp_path, apart):
    fields = {**EEG, "history": "pop_reref", "etc": {"x": 1 + 0.5}, "icaact": np.ones((2, 40))}
    fields |= {"event": []}
    if apart:
        (VALUES / 3).T.astype("<f4").tofile(tmp_path / "a.fdt")
        fields |= {"data": "a.fdt", "datfile": "a.fdt"}
    save_hdf5(tmp_path / "a.set", {"EEG": fields})
    target = scaled(tmp_path / "a.set")
    result = read_mat(target)["EEG"]
    assert result.keys() == fields.keys()
    assert (result["history"], result["etc"], result["icaact"].size) == ("pop_reref", {"x": 1.5}, 0)
    assert_allclose(io.read(target).load().T * 1e6, -VALUES / 3, rtol=1e-6)


def test_details_under_the_names_that_laboratories_use(tmp_path):
    values = np.random.default_rng(0).normal(size=(200, 2))
    names = np.array(["C3", "C4"], object)
    for details in [
        {"nfo": {"fs": 250.0, "clab": names}},
        {"samplingRate": 250, "labels": names, "audio": {"fs": 8000}},
    ]:
        savemat(tmp_path / "run.mat", {"cnt": values, **details})
        recording = io.read(tmp_path / "run.mat")
        assert (recording.sampling_rate, recording.channel_names) == (250, ["C3", "C4"])


@pytest.mark.parametrize("variable", [None, "data"])
def test_channels_that_lie_end_to_end_are_refused(tmp_path, variable):
    edges = {"datastart": [[1], [41], [81]], "dataend": [[40], [80], [120]]}
    savemat(tmp_path / "chart.mat", {"data": VALUES.ravel(), **edges})
    with pytest.raises(LagsepError, match="LabChart"):
        io.read(tmp_path / "chart.mat", variable=variable)


@pytest.mark.parametrize(
    "runs", [cells({"X": VALUES}, {"X": VALUES}), np.array([(VALUES,)] * 2, [("X", object)])]
)
def test_several_structs_in_one_variable_are_named_as_the_cause(tmp_path, runs):
    savemat(tmp_path / "runs.mat", {"data": runs})
    with pytest.raises(LagsepError, match="array or cell of structs"):
        io.read(tmp_path / "runs.mat")


def test_gaps_stay_gaps_when_short_integers_become_floats(cases, tmp_path):
    source = cases / "14-missing-as-int16-min.mat"
    louder = io.read(source, transpose=True, exclude=["ch0"]).map(lambda rows: 1e4 * rows)
    io.write(tmp_path / "a.mat", louder, original=source, transpose=True, exclude=["ch0"])
    expected = io.read(source, transpose=True).load()
    expected[:, 1:] *= 1e4
    assert_array_equal(io.read(tmp_path / "a.mat", transpose=True).load(), expected)
