"""MNE's objects as data, and the files that are read through it."""

import re

import mne
import numpy as np
import pybv
import pytest
from scipy.io import loadmat

from lagsep import io
from lagsep.errors import LagsepError
from lagsep.recording import as_recording, in_kind

GOOD = [0, 2, 3]


@pytest.fixture(autouse=True)
def silent():
    with mne.use_log_level("error"):
        yield


@pytest.fixture
def raw():
    names = ["Fpz", "Pz", "Cz", "T7", "VEOG", "STI"]
    info = mne.create_info(names, 100.0, ["eeg"] * 4 + ["eog", "stim"])
    values = np.random.default_rng(0).standard_normal((6, 1000)) * 1e-5
    values[5] = 0
    raw = mne.io.RawArray(values, info, first_samp=250).set_montage("biosemi64")
    raw.info["bads"] = ["Pz"]
    return raw.set_annotations(mne.Annotations([2, 2.5, 7], [1, 1, 1], ["BAD_a", "bad b", "task"]))


def negate(recording):
    return recording.map(np.negative)


def test_good_data_channels_are_used(raw):
    recording = as_recording(raw.set_eeg_reference(projection=True))
    assert (recording.channel_names, recording.units) == (["Fpz", "Cz", "T7"], ["V"] * 3)
    np.testing.assert_array_equal(recording.load().T, raw.get_data(GOOD))
    for phrase in ["Pz (marked bad)", "VEOG (of type eog)", "STI", "150 samples", "not active"]:
        assert phrase in " ".join(recording.notes)
    nose, top, left = recording.positions
    assert nose[1] > 0.6 > np.hypot(*top)
    assert left[0] < -0.6
    with pytest.raises(LagsepError, match="Raw or Epochs"):
        as_recording(raw.info)


@pytest.mark.parametrize("date", [None, 1e9])
def test_bad_spans_and_joins_give_the_segments(raw, date):
    raw.set_meas_date(date)
    joined = mne.concatenate_raws([raw.copy().crop(1), raw])
    segments = as_recording(joined).segments
    assert segments.tolist() == [[0, 100], [250, 900], [900, 1100], [1250, 1900]]
    kept = np.flatnonzero(~np.isnan(joined.get_data(0, reject_by_annotation="NaN")))
    np.testing.assert_array_equal(np.concatenate([np.arange(*s) for s in segments]), kept)


def test_a_raw_on_disk_is_streamed_with_its_projectors(raw, tmp_path):
    raw.save(tmp_path / "a_raw.fif")
    lazy = mne.io.read_raw(tmp_path / "a_raw.fif").set_eeg_reference(projection=True).apply_proj()
    np.testing.assert_allclose(as_recording(lazy).load().sum(axis=1), 0, atol=1e-18)
    before, cleaned = lazy.get_data(), in_kind(lazy, negate)
    assert not lazy.preload
    np.testing.assert_array_equal(cleaned.get_data().T, before.T * [-1, 1, -1, -1, 1, 1])
    assert len(cleaned.annotations) == 3


@pytest.mark.parametrize("preload", [True, False])
def test_epochs(raw, preload):
    epochs = mne.make_fixed_length_epochs(raw, 1.0, preload=preload)
    before = epochs.copy().get_data()
    recording = as_recording(epochs)
    assert recording.segments.tolist() == [[at, at + 100] for at in range(0, 800, 100)]
    np.testing.assert_array_equal(recording.read(110, 120).T, before[1, GOOD, 10:20])
    sources = in_kind(epochs, lambda recording: recording.take([0, 1]), same_channels=False)
    np.testing.assert_array_equal(sources, before[:, GOOD[:2]].mT)
    cleaned = in_kind(epochs, negate)
    np.testing.assert_array_equal(cleaned.get_data().mT, before.mT * [-1, 1, -1, -1, 1, 1])
    assert len(epochs.events) == (8 if preload else 10)
    np.testing.assert_array_equal(epochs.get_data(), before)


@pytest.mark.parametrize(
    ("name", "epoched"),
    [("a.fif", 0), ("a.fif.gz", 0), ("a.set", 0), ("a.vhdr", 0), ("a.fif", 1), ("a.set", 1)],
)
@pytest.mark.filterwarnings("ignore:Encountered unsupported non-voltage units")
def test_files_are_read_and_rewritten(raw, tmp_path, name, epoched):
    data = mne.make_fixed_length_epochs(raw, 1.0, preload=True) if epoched else raw
    source, target = tmp_path / name, tmp_path / f"clean_{name}"
    data.save(source) if "fif" in name else data.export(source)
    recording, expected = io.read(source, channels=["T7", "Fpz"]), as_recording(data)
    np.testing.assert_allclose(recording.load(), expected.load()[:, [2, 0]], rtol=1e-6)
    io.write(target, recording.map(np.negative), original=source)
    after = io.read(target, channels=["Fpz", "Cz", "VEOG"])
    before = io.read(source, channels=["Fpz", "Cz", "VEOG"])
    np.testing.assert_allclose(after.load(), before.load() * [-1, 1, 1], rtol=1e-6)
    np.testing.assert_array_equal(after.segments, expected.segments)


def test_the_samples_of_a_renamed_brainvision_header_are_not_overwritten(raw, tmp_path):
    raw.pick("eeg").export(tmp_path / "a.vhdr")
    source = (tmp_path / "a.vhdr").rename(tmp_path / "b.vhdr")
    with pytest.raises(LagsepError, match="also an input"):
        io.write(tmp_path / "a.vhdr", io.read(source), original=source)


@pytest.mark.parametrize(("factor", "sample_type"), [(-1, "INT_16"), (1e3, "IEEE_FLOAT_32")])
def test_a_brainvision_copy_keeps_its_header_and_markers(raw, tmp_path, factor, sample_type):
    values = raw.get_data()[:4]
    details = {"sfreq": 100, "ch_names": raw.ch_names[:4], "fmt": "binary_int16"}
    pybv.write_brainvision(data=values, fname_base="a", folder_out=tmp_path, **details)
    markers = "Mk1=New Segment,,1,1,0\nMk2=Sync,On,9,1,2\nMk3=New Segment,,401,1,0\n"
    for suffix, text in ((".vmrk", markers), (".vhdr", "Impedances were fine.\n")):
        with (tmp_path / f"a{suffix}").open("a") as file:
            file.write(text)
    source, target = tmp_path / "a.vhdr", tmp_path / "b.vhdr"
    recording = io.read(source, exclude="Pz")
    io.write(target, recording.map(lambda rows: rows * factor), original=source)
    expected = io.read(source).load() * [factor, 1, factor, factor]
    np.testing.assert_allclose(io.read(target).load(), expected, rtol=1e-6)
    assert io.read(target).segments.tolist() == [[0, 400], [400, 1000]]
    for suffix in (".vhdr", ".vmrk"):
        old = source.with_suffix(suffix).read_text("utf-8").replace("File=a.", "File=b.")
        assert target.with_suffix(suffix).read_text("utf-8") == old.replace("INT_16", sample_type)


def test_a_brainvision_copy_of_samples_as_text(raw, tmp_path):
    raw.pick("eeg").export(source := tmp_path / "a.vhdr")
    np.savetxt(tmp_path / "a.eeg", raw.get_data().T * 1e7)
    text = "[ASCII Infos]\nDecimalSymbol=.\nSkipLines=0\nSkipColumns=0"
    header = source.read_text("utf-8").replace("=BINARY", "=ASCII")
    source.write_text(re.sub(r"\[Binary Infos]\s+\S+", text, header), "utf-8")
    io.write(tmp_path / "b.vhdr", io.read(source), original=source)
    np.testing.assert_allclose(io.read(tmp_path / "b.vhdr").load().T, raw.get_data(), rtol=1e-6)


@pytest.mark.parametrize("start", range(9_000, 9_016, 3))
def test_a_fif_file_with_a_zeroed_block_is_refused(raw, tmp_path, start):
    raw.save(path := tmp_path / "a_raw.fif")
    content = path.read_bytes()
    path.write_bytes(content[:start] + bytes(4096) + content[start + 4096 :])
    with pytest.raises(LagsepError, match="damaged"):
        io.read(path)


def test_data_recorded_with_maxshield_are_read_with_a_note(raw, tmp_path):
    with raw.info._unlock():
        raw.info["maxshield"] = True
    raw.save(tmp_path / "a_raw.fif")
    recording = io.read(tmp_path / "a_raw.fif")
    np.testing.assert_allclose(recording.load().T, raw.get_data(GOOD), rtol=1e-6)
    assert "MaxFilter" in " ".join(recording.notes)


def test_a_damaged_eeglab_file_does_not_reach_scipy(raw, tmp_path):
    raw.export(path := tmp_path / "a.set")
    path.write_bytes(path.read_bytes().replace(b"data\7\0", b"data\x47\0"))
    with pytest.raises(LagsepError, match="does not hold what its header says"):
        io.read(path)


def test_real_eeglab_file(shared_data, tmp_path):
    recording = io.read(shared_data / "eeglab_data.set")
    assert (recording.shape, recording.sampling_rate) == ((30_504, 32), 128)
    np.testing.assert_allclose(recording.positions[0], [0, 1], atol=0.02)
    stored = np.fromfile(shared_data / "eeglab_data.fdt", "<f4")
    np.testing.assert_allclose(recording.load().ravel() * 1e6, stored, rtol=1e-12)
    io.write(tmp_path / "copy.set", recording, original=shared_data / "eeglab_data.set")
    np.testing.assert_array_equal(io.read(tmp_path / "copy.set").load(), recording.load())
    old, new = (
        loadmat(path, simplify_cells=True)
        for path in (shared_data / "eeglab_data.set", tmp_path / "copy.set")
    )
    for field in ("event", "chanlocs", "setname", "history"):
        np.testing.assert_equal(new.get("EEG", new)[field], old.get("EEG", old)[field])

    (tmp_path / "eeglab_data.set").write_bytes((shared_data / "eeglab_data.set").read_bytes())
    stored[:-5].tofile(tmp_path / "eeglab_data.fdt")
    with pytest.raises(LagsepError, match="truncated"):
        io.read(tmp_path / "eeglab_data.set")
    with pytest.raises(LagsepError, match=r"Read eeglab_data\.set"):
        io.read(tmp_path / "eeglab_data.fdt")
