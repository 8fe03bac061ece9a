"""The formats that are only read, and files that share a suffix with another format."""

import shutil
import struct
import sys

import edfio
import mne
import numpy as np
import pytest
import wfdb
from numpy.testing import assert_allclose, assert_array_equal

from lagsep import io
from lagsep.errors import LagsepError, LagsepWarning

LEVELS = np.random.default_rng(0).integers(-999, 999, (600, 3))


def test_the_bookkeeping_of_a_headset_is_left_out_by_name(cases):
    recording = io.read(path := cases / "05-headset-bookkeeping.edf")
    assert recording.channel_names == ["AF3", "T7", "Pz", "T8", "AF4"]
    for label in set(edfio.read_edf(path).labels) - set(recording.channel_names):
        assert label in " ".join(recording.notes)


@pytest.mark.parametrize("suffixes", [[".hea"], [".dat"], [".dat", ".hea"]])
def test_a_wfdb_record_by_either_file(cases, suffixes):
    recording = io.read([cases / f"23-record{suffix}" for suffix in suffixes])
    assert recording.channel_names == ["Lead1", "Lead2", "Lead3", "Lead4"]
    assert (recording.sampling_rate, recording.units) == (1000, ["uV"] * 4)
    stored = np.fromfile(cases / "23-record.dat", "<i2").reshape(3000, 4)
    assert_allclose(recording.load(), stored / 10)
    assert_allclose(recording.resolution, 0.1)


def test_the_samples_of_a_wfdb_record_are_not_overwritten_by_a_table(cases):
    with pytest.raises(LagsepError, match="also an input"):
        io.check_output(cases / "23-record.dat", cases / "23-record.hea")


@pytest.mark.parametrize("length", ["300", ""])
def test_wfdb_with_mixed_rates_gaps_and_annotations(tmp_path, length):
    levels = LEVELS.copy()
    levels[7, 0] = -32768
    frames = [levels[:, 0].reshape(-1, 2), levels[:300, 2:], levels[:, 1].reshape(-1, 2)]
    np.hstack(frames).astype("<i2").tofile(tmp_path / "r.dat")
    lines = [
        f"r.dat 16x{n} 200/mV 16 0 0 0 0 {name}" for n, name in [(2, "I"), (1, "BP"), (2, "I")]
    ]
    (header := tmp_path / "r.hea").write_text("\n".join([f"r 3 50 {length}", *lines]))
    wfdb.wrann("r", "atr", np.array([25, 100]), ["N", "V"], write_dir=tmp_path)
    recording = io.read(header)
    assert (recording.channel_names, recording.sampling_rate) == (["I", "I#2"], 100)
    assert_allclose(recording.read(5, 12), np.where(levels < -999, np.nan, levels / 200)[5:12, :2])
    with pytest.warns(LagsepWarning, match=r"other rates \(BP\)"):
        io.write(tmp_path / "out.fif", recording, original=header)
    marks = mne.read_annotations(tmp_path / "out.fif")
    assert (marks.onset.tolist(), marks.description.tolist()) == ([0.5, 2], ["N", "V"])


def test_a_wfdb_record_of_several_segments(cases, tmp_path):
    for suffix in (".hea", ".dat"):
        shutil.copy(cases / f"23-record{suffix}", tmp_path)
    (tmp_path / "m.hea").write_text("m/2 4 1000 6000\n23-record 3000\n23-record 3000\n")
    once = io.read(cases / "23-record.hea").load()
    files = [tmp_path / "23-record.dat", tmp_path / "m.hea"]
    assert_array_equal(io.read(files).load(), np.vstack([once, once]))


def save_xdf(path, streams):
    """Write streams, each a name, a type, a rate, labels, times and rows, by XDF 1.0."""

    def chunk(tag, content):
        return struct.pack("<BIH", 4, len(content) + 2, tag) + content

    pieces = [b"XDF:", chunk(1, b"<info><version>1.0</version></info>")]
    for number, (name, kind, rate, labels, times, rows) in enumerate(streams, 1):
        is_text = isinstance(rows[0], str)
        channel = "<channel><label>{}</label><unit>microvolts</unit></channel>"
        header = (
            f"<info><name>{name}</name><type>{kind}</type><nominal_srate>{rate}</nominal_srate>"
            f"<channel_count>{len(labels)}</channel_count>"
            f"<channel_format>{'string' if is_text else 'float32'}</channel_format>"
            f"<desc><channels>{''.join(map(channel.format, labels))}</channels></desc></info>"
        )
        content = struct.pack("<IBI", number, 4, len(times))
        for time, row in zip(times, rows, strict=True):
            content += struct.pack("<Bd", 8, time)
            content += (
                bytes([1, len(row)]) + row.encode() if is_text else row.astype("<f4").tobytes()
            )
        pieces += [chunk(2, struct.pack("<I", number) + header.encode()), chunk(3, content)]
    path.write_bytes(b"".join(pieces))


def test_the_eeg_stream_of_an_xdf_file_with_its_markers(tmp_path):
    times = 50 + np.arange(600) / 100 + 20 * (np.arange(600) >= 400)
    rows = np.column_stack([LEVELS[:, :2], np.arange(600)])
    eeg = ("Amp", "EEG", 100, ["Fz", "Cz", "Counter"], times, rows)
    motion = ("Motion", "ACC", 10, list("xyz"), times[::10], LEVELS[::10])
    markers = ("Marks", "Markers", 0, ["m"], [51.0, 75.0], ["left", "right"])
    save_xdf(path := tmp_path / "a.xdf", [motion, markers, eeg])
    recording = io.read(path)
    assert (recording.channel_names, recording.units) == (["Fz", "Cz"], ["µV"] * 2)
    assert (recording.sampling_rate, recording.segments.tolist()) == (100, [[0, 400], [400, 600]])
    assert_array_equal(recording.load(), LEVELS[:, :2])
    assert io.read(path, variable="Motion").shape == (60, 3)
    with pytest.warns(LagsepWarning, match="keep the stream 'Motion'"):
        io.write(tmp_path / "out.fif", recording, original=path)
    marks = mne.read_annotations(tmp_path / "out.fif")
    assert marks.description.tolist() == ["left", "BAD boundary", "right"]
    assert_allclose(marks.onset, [1, 4, 5])

    save_xdf(path, [eeg, eeg])
    with pytest.raises(LagsepError, match="several streams: 'Amp' and 'Amp#2'"):
        io.read(path)
    save_xdf(path, [eeg, motion])
    path.write_bytes(path.read_bytes()[:-15])
    assert "pyxdf: " in io.read(path).notes[0]


def test_a_real_xdf_file_has_a_seam_at_its_clock_reset(shared_data, capsys):
    recording = io.read(shared_data / "clock_resets.xdf")
    assert recording.n_channels == 8
    assert recording.segments.tolist() == [[0, 12_876], [12_876, 27_815]]
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("name", "package", "extra"),
    [
        ("23-record.hea", "wfdb", "wfdb"),
        ("a.xdf", "pyxdf", "xdf"),
        ("a.mat", "pymatreader", "mat"),
        ("a.set", "pymatreader", "mat"),
    ],
)
def test_a_missing_library_names_its_extra(cases, tmp_path, monkeypatch, name, package, extra):
    shutil.copy(cases / "24-saved-as-v73.set", tmp_path / name)
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, f"lagsep.io.{extra}", raising=False)
    with pytest.raises(LagsepError, match=rf"{package}: pip install 'lagsep\[{extra}\]'"):
        io.read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "start", "reader"),
    [
        ("a.cnt", b"Version 3.0", "read_raw_cnt"),
        ("a.cnt", b"RIFF", "read_raw_ant"),
        ("a.dat", b"1 2\n3 4\n", "read_raw_curry"),
        ("a.txt", b"BOXY.EXE: ISS Imagent Program Version 0.84\n1 2\n3 4\n", "read_raw"),
    ],
)
def test_a_shared_suffix_goes_to_one_reader_whose_cause_is_given(
    tmp_path, monkeypatch, name, start, reader
):
    def refuse(path):
        raise RuntimeError(f"{reader} has its reasons")

    (tmp_path / name).write_bytes(start)
    (tmp_path / "a.dap").touch()
    monkeypatch.setattr(mne.io, reader, refuse)
    with pytest.raises(LagsepError, match=f"^Cannot read .*{name}: {reader} has its reasons.$"):
        io.read(tmp_path / name)


def test_a_neuroscan_file(tmp_path):
    samples = LEVELS.astype("<i2").tobytes()
    header = bytearray(b"Version 3.0".ljust(900 + 3 * 75, b"\0"))
    header[225:243] = b"01/02/20\0\00010:00:00"
    struct.pack_into("<H4xH", header, 370, 3, 250)
    struct.pack_into("<i18xi4xi", header, 864, 600, len(header) + len(samples), 1)
    for index, name in enumerate([b"Fz", b"Cz", b"Pz"]):
        # A name, a place on the screen, and a sensitivity and a calibration that make 1 µV.
        struct.pack_into("<19sff32xf8xf", header, 900 + 75 * index, name, index, index**2, 204.8, 1)
    (tmp_path / "a.cnt").write_bytes(header + samples + struct.pack("<Bii", 2, 0, 0))
    recording = io.read(tmp_path / "a.cnt")
    assert (recording.channel_names, recording.sampling_rate) == (["Fz", "Cz", "Pz"], 250)
    assert_allclose(recording.load() * 1e6, LEVELS, rtol=1e-6)


def save_ctf(folder, clock):
    """Write two trials of 300 samples at 100 Hz, with only the fields of a .res4 that MNE needs."""
    folder.mkdir()
    channels = {"EEG001": 9, "EEG002": 9, "SCLK01-177": 17}
    header = bytearray(1846)
    header[778:786] = b"10:00:00"
    header[1033:1044] = b"01-Jan-2020"
    struct.pack_into(">ih2xddh", header, 1288, 300, len(channels), 100, 6, 2)
    header += b"".join(name.encode().ljust(32, b"\0") for name in channels)
    for kind in channels.values():
        header += struct.pack(">h6x3d", kind, 1, 1, 1).ljust(1328, b"\0")
    (folder / "a.res4").write_bytes(header + bytes(2))
    trials = np.column_stack([LEVELS[:, :2], clock]).reshape(2, 300, 3).mT
    (folder / "a.meg4").write_bytes(b"MEG41CP\0" + trials.astype(">i4").tobytes())


@pytest.mark.parametrize(("pause", "starts"), [(0, [0]), (5000, [0, 300])])
def test_a_jump_in_the_clock_of_ctf_trials_is_a_seam(tmp_path, pause, starts):
    rows = np.arange(600)
    save_ctf(tmp_path / "a.ds", 1000 + 120 * rows + pause * (rows >= 300))
    recording = io.read(tmp_path / "a.ds")
    assert (recording.n_channels, recording.segments[:, 0].tolist()) == (2, starts)
