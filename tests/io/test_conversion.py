"""What goes with a recording into another format, and the files that an output must spare."""

import shutil
import warnings
from dataclasses import replace
from datetime import UTC, date, datetime, time
from functools import partialmethod

import edfio
import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat

from lagsep import io
from lagsep.errors import LagsepError, LagsepWarning
from lagsep.recording import as_recording

VALUES = np.random.default_rng(0).uniform(-90, 90, (4, 1000))
CODES = np.repeat([0, 3, 0, 255], 250)
MARKS = [(0.29, 0.0, "Stimulus/S  1"), (2.0, 1.0, "BAD_blink"), (7.0, 0.57, "Augen zu, müde")]


@pytest.fixture(autouse=True)
def silent():
    with mne.use_log_level("error"):
        yield


@pytest.fixture
def edf(tmp_path):
    signals = [
        edfio.EdfSignal(row, 100, label=label, physical_dimension="uV")
        for label, row in zip(["Fz", "EOG", "Cz", "Pz"], VALUES, strict=True)
    ]
    signals.append(edfio.EdfSignal.from_digital(CODES.astype(np.int16), 100, label="Status"))
    edfio.Edf(
        signals,
        recording=edfio.Recording(startdate=date(2020, 2, 3)),
        starttime=time(4, 5, 6),
        annotations=[edfio.EdfAnnotation(*mark) for mark in MARKS],
    ).write(tmp_path / "in.edf")
    return tmp_path / "in.edf"


@pytest.fixture
def raw():
    info = mne.create_info(["Fz", "EOG", "Cz", "Pz"], 100, ["eeg", "eog", "eeg", "eeg"])
    raw = mne.io.RawArray(VALUES * 1e-6, info, first_samp=70).set_montage("easycap-M1")
    return raw.set_annotations(mne.Annotations(*zip(*MARKS, strict=True)))


def negated(source, target, **options):
    io.write(target, io.read(source, **options).map(np.negative), original=source, **options)
    return target


def marks_of(raw):
    marks = raw.annotations
    texts = [text.removeprefix("Comment/") for text in marks.description]
    times = np.round([marks.onset - raw.first_time, marks.duration], 5).tolist()
    return list(zip(*times, texts, strict=True))


@pytest.mark.parametrize("suffix", [".fif", ".set", ".vhdr", ".bdf"])
def test_annotations_and_other_channels_go_from_edf(edf, suffix):
    target = negated(edf, edf.with_name(f"out{suffix}"), exclude="EOG")
    raw = mne.io.read_raw(target)
    assert raw.ch_names == ["Fz", "EOG", "Cz", "Pz", "Status"]
    assert marks_of(raw) == MARKS
    assert_allclose(raw.get_data()[:4].T * 1e6, VALUES.T * [-1, 1, -1, -1], atol=3e-3)
    assert_allclose(io.read(target, channels=["Status"]).load()[:, 0], CODES, rtol=1e-6)
    assert io.read(target).segments.tolist() == [[0, 200], [300, 1000]]
    assert "Status" not in io.read(target).channel_names
    if suffix != ".set":
        assert raw.info["meas_date"] == datetime(2020, 2, 3, 4, 5, 6, tzinfo=UTC)
    if suffix in (".fif", ".set"):
        assert raw.get_channel_types() == ["eeg", "eog", "eeg", "eeg", "stim"]


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_annotations_survive_a_file_of_arrays(edf, suffix):
    between = negated(edf, edf.with_name(f"between{suffix}"))
    assert io.read(between).channel_names == ["Fz", "EOG", "Cz", "Pz"]
    raw = mne.io.read_raw(negated(between, edf.with_name("out.fif")))
    assert marks_of(raw) == MARKS
    assert_allclose(raw.get_data()[:4] * 1e6, VALUES, atol=3e-3)


def test_positions_and_types_go_between_the_formats_that_hold_them(raw, tmp_path):
    raw.save(source := tmp_path / "in.fif")
    back = mne.io.read_raw(negated(negated(source, tmp_path / "a.set"), tmp_path / "b.fif"))
    assert (back.get_channel_types(), marks_of(back)) == (raw.get_channel_types(), MARKS)
    assert_allclose(back.get_data(), raw.get_data(), rtol=1e-6)
    assert_allclose(as_recording(back).positions, as_recording(raw).positions, atol=1e-6)


def test_a_given_rate_or_unit_loses_no_position(raw, tmp_path):
    raw.save(source := tmp_path / "in.fif")
    recording = io.read(source, sampling_rate=50).map(lambda rows: rows * 1e6)
    target = tmp_path / "out.set"
    io.write(target, replace(recording, units=["uV"] * 3), original=source, sampling_rate=50)
    back = io.read(target)
    assert back.sampling_rate == 50
    assert_allclose(back.load(), as_recording(raw).load(), rtol=1e-6)
    assert_allclose(back.positions, as_recording(raw).positions, atol=1e-6)


def test_the_events_of_epochs_become_annotations(raw, tmp_path):
    events = [[170, 0, 1], [770, 0, 2]]
    epochs = mne.Epochs(raw, events, {"left": 1, "right": 2}, -0.2, 0.79, None, preload=True)
    epochs.save(source := tmp_path / "in-epo.fif")
    with pytest.warns(LagsepWarning, match="positions"):
        target = negated(source, tmp_path / "out.edf")
    found = {(round(one.onset, 6), one.text) for one in edfio.read_edf(target).annotations}
    assert found == {(0.2, "left"), (1, "BAD boundary"), (1.2, "right"), (1.2, MARKS[2][2])}


def test_several_files_have_their_annotations_in_turn(edf):
    both = [edf, shutil.copy(edf, edf.with_stem("second"))]
    later = [(onset + 10, duration, text) for onset, duration, text in MARKS]
    raw = mne.io.read_raw(negated(both, edf.with_name("out.fif")))
    assert marks_of(raw) == [*MARKS, (10, 0, "BAD boundary"), *later]
    assert_array_equal(raw.get_data("Status")[0], np.tile(CODES, 2))


@pytest.mark.parametrize(
    ("suffix", "lost"),
    [
        (
            ".npy",
            "the channels EOG and Pz, 3 annotations, the sensors' positions, the channels' ty",
        ),
        (".csv", "3 annotations, the sensors' positions"),
        (".vhdr", "the sensors' positions, the channels' types and the mark of bad on Pz"),
        (".set", "the mark of bad on Pz"),
    ],
)
def test_what_cannot_go_is_named_before_writing(raw, tmp_path, suffix, lost):
    raw.info["bads"] = ["Pz"]
    raw.save(source := tmp_path / "in.fif")
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(LagsepWarning, match=f"keep {lost}"),
    ):
        negated(source, tmp_path / f"out{suffix}")
    assert list(tmp_path.iterdir()) == [source]


def test_channels_at_other_rates_are_named(tmp_path):
    rates = {"a": 100, "b": 100, "Temp": 10}
    signals = [edfio.EdfSignal(VALUES[0, : 10 * r], r, label=name) for name, r in rates.items()]
    edfio.Edf(signals).write(tmp_path / "in.edf")
    with pytest.warns(LagsepWarning, match=r"other rates \(Temp\)"):
        negated(tmp_path / "in.edf", tmp_path / "out.fif")


def test_the_channels_left_out_can_be_had(edf):
    others, _ = io.other_channels(io.read(edf, exclude="EOG"), edf, exclude="EOG")
    assert others.channel_names == ["EOG", "Status"]
    assert_allclose(others.load().T, [VALUES[1], CODES], atol=3e-3)


@pytest.mark.parametrize("suffix", [".edf", ".fif", ".set", ".vhdr", ".csv", ".npz"])
def test_a_time_column_does_not_come_back_as_a_signal(tmp_path, suffix):
    np.save(tmp_path / "a.npy", np.column_stack([np.arange(1000) / 250, VALUES.T]))
    result = io.read(negated(tmp_path / "a.npy", tmp_path / f"b{suffix}"))
    assert (result.channel_names, result.sampling_rate) == (["ch0", "ch1", "ch2", "ch3"], 250)


def test_something_else_made_from_a_file_is_written_alone(edf):
    sources = io.read(edf).map(lambda rows: rows[:, :2], ["s0", "s1"])
    io.write(edf.with_suffix(".npz"), sources, original=edf)
    assert io.read(edf.with_suffix(".npz")).channel_names == ["s0", "s1"]


def test_a_channel_left_out_of_a_sound_keeps_its_place(tmp_path):
    io.write(tmp_path / "a.wav", replace(as_recording(VALUES.T / 100), sampling_rate=8000))
    result = io.read(negated(tmp_path / "a.wav", tmp_path / "b.flac", exclude="ch1")).load()
    assert_allclose(result, VALUES.T / 100 * [-1, 1, -1, -1], atol=1e-7)


def test_channels_with_no_unit_go_into_eeglab_as_they_are(tmp_path):
    recording = replace(as_recording(VALUES.T), sampling_rate=100, units=["", "mV", "g", "uV"])
    io.write(tmp_path / "a.set", recording)
    assert_allclose(loadmat(tmp_path / "a.set")["data"].T, VALUES.T * [1, 1e3, 1, 1], rtol=1e-6)
    negated(tmp_path / "a.set", tmp_path / "b.set", channels=["ch0", "ch1"])
    assert_allclose(loadmat(tmp_path / "b.set")["data"].T, VALUES.T * [-1, -1e3, 1, 1], rtol=1e-6)
    assert_allclose(io.read(tmp_path / "a.set", channels=["ch0"]).load().T, VALUES[:1], rtol=1e-6)


def test_the_real_annotations_of_an_edf_file_reach_fif(shared_data, tmp_path):
    source = shared_data / "bci2000_64ch.edf"
    expected = marks_of(mne.io.read_raw(source))
    assert marks_of(mne.io.read_raw(negated(source, tmp_path / "out.fif"))) == expected
    assert len(expected) == 38


@pytest.mark.parametrize(
    ("output", "side"), [(".vhdr", ".eeg"), (".vhdr", ".vmrk"), (".set", ".fdt")]
)
def test_a_side_file_of_something_else_is_refused(tmp_path, output, side):
    (tmp_path / f"a{side}").write_text("precious")
    with pytest.raises(LagsepError, match=rf"a\{side}, which is there already"):
        io.check_output(tmp_path / f"a{output}")


def test_an_output_replaces_its_own_side_files_unless_they_are_shared(edf):
    target = negated(edf, edf.with_name("a.vhdr"))
    negated(edf, target)
    shutil.copy(target, edf.with_name("b.vhdr"))
    with pytest.raises(LagsepError, match=r"a\.eeg is part of b\.vhdr"):
        io.check_output(target)


@pytest.fixture
def split(tmp_path):
    values = np.random.default_rng(0).standard_normal((4, 30_000))
    raw = mne.io.RawArray(values, mne.create_info(4, 1000, "eeg"))
    return raw.save(tmp_path / "x.fif", split_size="1.2MB", fmt="double"), values


def test_the_parts_of_a_split_file_are_read_once_and_spared(split, tmp_path):
    parts, values = split
    assert len(parts) > 2
    recording = io.read(sorted(parts))
    assert_array_equal(recording.load().T, values)
    with pytest.raises(LagsepError, match="also an input"):
        io.check_output(parts[1], parts[0])
    with pytest.raises(LagsepError, match=r"x-2\.fif is part of x\.fif"):
        io.check_output(parts[2])
    io.write(tmp_path / "y.fif", recording, original=sorted(parts))
    assert mne.io.read_raw(tmp_path / "y.fif").orig_format == "double"


def test_a_split_output_overwrites_no_stranger(split, tmp_path, monkeypatch):
    parts, _ = split
    (tmp_path / "y-1.fif").write_text("precious")
    io.check_output(tmp_path / "y.fif", parts)
    monkeypatch.setattr("lagsep.io.mne.fif._SPLIT_BYTES", 10**6)
    with pytest.raises(LagsepError, match="there already"):
        io.check_output(tmp_path / "y.fif", parts)
    # With no input to judge the size by, the parts are checked once they are written.
    monkeypatch.setattr(mne.io.RawArray, "save", partialmethod(mne.io.Raw.save, split_size="1.2MB"))
    with pytest.raises(LagsepError, match="there already"):
        io.write(tmp_path / "y.fif", io.read(parts))
    assert (tmp_path / "y-1.fif").read_text() == "precious"
    assert not (tmp_path / "y.fif").exists()


def test_units_stay_with_their_columns_when_one_that_was_left_out_comes_back(tmp_path):
    table = tmp_path / "a.csv"
    header = "Gyro X,Fp1,Cz,ECG\nrad/s,uV,uV,mV"
    np.savetxt(table, VALUES.T, delimiter=",", header=header, comments="")
    assert io.read(table, channels=["Gyro X", "ECG"]).units == ["rad/s", "mV"]

    options = {"exclude": ["ECG"], "sampling_rate": 100}
    io.write(tmp_path / "b_raw.fif", io.read(table, **options), original=table, **options)
    raw = mne.io.read_raw(tmp_path / "b_raw.fif")
    assert_allclose(raw.get_data(), VALUES * [[1], [1e-6], [1e-6], [1e-3]])


@pytest.mark.parametrize("unit", ["uv", "µV", "\N{GREEK SMALL LETTER MU}V", "microvolts"])
def test_a_voltage_is_known_in_any_spelling(tmp_path, unit):
    recording = replace(as_recording(VALUES.T, 100), units=[unit] * 4)
    io.write(tmp_path / "a_raw.fif", recording)
    assert_allclose(mne.io.read_raw(tmp_path / "a_raw.fif").get_data("eeg"), 1e-6 * VALUES)

    io.write(tmp_path / "a.edf", recording)
    copy = io.read(tmp_path / "a.edf")
    assert copy.units == ["uV"] * 4
    assert as_recording([recording, copy]).shape == (2000, 4)
    with pytest.raises(LagsepError, match="but in mV"):
        as_recording([recording, replace(copy, units=["mV"] * 4)])


@pytest.mark.parametrize("name", ["a_raw.fif", "a.edf"])
def test_names_are_spelled_in_ascii_where_they_must_be(tmp_path, name):
    names = ["Stirn ü", "Stirn u", "通道", "Канал"]
    recording = replace(as_recording(VALUES.T, 100), channel_names=names)
    with pytest.warns(LagsepWarning, match="ASCII characters of a name, which changes Stirn ü to"):
        io.write(tmp_path / name, recording)
    copy = io.read(tmp_path / name)
    assert copy.channel_names == ["Stirn u#2", "Stirn u", "ch2", "ch3"]
    assert_allclose(copy.load(), VALUES.T, atol=0.01)
