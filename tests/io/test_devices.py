"""Tables in the shapes that devices write. All are simulated."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from lagsep.errors import LagsepError, LagsepWarning
from lagsep.io import read, write
from lagsep.io.tables import body
from lagsep.recording import Recording, as_recording, in_kind, rows
from lagsep.recording.columns import Columns, non_signals

CASES = Path(__file__).parents[1] / "cases"
UNNAMED = ["ch0", "ch1", "ch2", "ch3"]
NUMBERED = ["E1", "E2", "E3", "E4"]
HEADSET = ["AF3", "T7", "Pz", "T8", "AF4"]
MUSE = ["TP9", "AF7", "AF8", "TP10"]
EXPECTED = {
    "01-burst-clock.txt": (NUMBERED, 2400, 250),
    "02-unnamed-unix-time.csv": (UNNAMED, 1500, 250),
    "03-second-clock.txt": (UNNAMED, 1500, 250),
    "04-wrapping-counter.csv": (NUMBERED[:3], 2560, None),
    "07-labels-in-title-cell.csv": (HEADSET, 1280, 128),
    "08-counter-column.csv": (HEADSET, 1280, 128),
    "09-quality-columns.csv": ([f"{name} Value" for name in HEADSET[:3]], 1280, 128),
    "10-marker-starts-late.csv": (MUSE, 1500, 256),
    "11-band-powers-and-event-rows.csv": ([f"RAW_{name}" for name in MUSE], 1024, 256),
    "19-rows-sent-twice.csv": (list("ABCD"), 1600, 250),
    "20-motion-columns.txt": ([f"EXG Channel {at}" for at in range(4)], 1500, 250),
    "21-rate-in-header.txt": (NUMBERED, 800, 250),
    "22-few-timed-rows.csv": ([f"S{at}" for at in range(19, -1, -1)], 15, 1),
    "26-event-rows.csv": (list("ABCD"), 1200, 1),
}

N = 3000
ROWS = np.arange(N)
RNG = np.random.default_rng(0)
EEG = (30 * RNG.normal(size=(N, 4))).round(2)
NOISE = RNG.normal(size=N).round(3)


@pytest.fixture(params=["whole", "in chunks"])
def chunking(request, monkeypatch):
    if request.param == "in chunks":
        monkeypatch.setattr(body, "CHUNK_SIZE", 20_000)
        monkeypatch.setattr(rows, "STRETCH", 1100)


def saved(folder, columns, above="", separator=","):
    """Save a list of columns without names, or a dictionary with them."""
    named = isinstance(columns, dict)
    frame = pd.DataFrame(columns if named else dict(enumerate(columns)))
    path = folder / "device.txt"
    path.write_text(above + frame.to_csv(sep=separator, header=named, index=False))
    return path


def electrodes(names=MUSE):
    return dict(zip(names, EEG.T, strict=True))


def held(every):
    return NOISE[ROWS // every]


def arrivals(rate, burst):
    """The times at which a computer stamps rows that reach it in bursts, a little late."""
    late = np.random.default_rng(1).exponential(0.002, N)[ROWS // burst]
    return 1.7e9 + ROWS // burst * burst / rate + late + (ROWS % burst + NOISE / 10) * 2e-5


def assert_eeg(recording, names, rate):
    assert (recording.channel_names, recording.sampling_rate) == (names, rate)
    assert recording.segments.tolist() == [[0, N]]
    assert_array_equal(recording, EEG)


@pytest.mark.parametrize("name", EXPECTED)
def test_each_case_gives_its_signals(chunking, name):
    recording = read(CASES / name)
    names, n_samples, rate = EXPECTED[name]
    assert (recording.channel_names, recording.sampling_rate) == (names, rate)
    assert recording.segments.tolist() == [[0, n_samples]]
    assert np.isfinite(recording).all()


@pytest.mark.parametrize("name", EXPECTED)
def test_a_copy_changes_the_signals_and_no_other_cell(tmp_path, chunking, name):
    recording, copy = read(CASES / name), tmp_path / name
    write(copy, recording.map(lambda values: values + 1e4), original=CASES / name)
    assert_array_equal(read(copy), np.asarray(recording) + 1e4)
    old, new = (path.read_text().replace("\t", ",").splitlines() for path in (CASES / name, copy))
    changed = [
        sum(a != b for a, b in zip(before.split(","), after.split(","), strict=True))
        for before, after in zip(old, new, strict=True)
    ]
    assert set(changed) <= {0, recording.n_channels}
    assert np.count_nonzero(changed) == recording.n_samples + 800 * name.startswith("19")


def test_what_is_skipped_or_left_out_is_in_a_note():
    assert "800 rows that repeat" in " ".join(read(CASES / "19-rows-sent-twice.csv").notes)
    assert "255 rows with an event" in " ".join(read(CASES / "26-event-rows.csv").notes)
    assert "column 6" in " ".join(read(CASES / "10-marker-starts-late.csv").notes)
    path = CASES / "11-band-powers-and-event-rows.csv"
    recording = read(path)
    for name in path.read_text().partition("\n")[0].split(","):
        assert name in recording.channel_names or repr(name) in " ".join(recording.notes)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("name", ["19-rows-sent-twice.csv", "26-event-rows.csv"])
def test_a_frame_is_read_as_its_file_and_returned_with_every_row(library, name):
    frame = library.read_csv(CASES / name)
    recording = as_recording(frame)
    assert (recording.n_samples, recording.sampling_rate) == EXPECTED[name][1:]
    halved = in_kind(frame, lambda whole: whole.map(lambda values: values / 2))
    assert_array_equal(halved[list("ABCD")].to_numpy(), frame[list("ABCD")].to_numpy() / 2)


def test_any_column_can_be_asked_for():
    recording = read(CASES / "20-motion-columns.txt", channels=["Accel Channel 1", "Timestamp"])
    assert (recording.read(0, 1).tolist(), recording.sampling_rate) == ([[0.418, 1.6e9]], 250)
    recording = read(CASES / "02-unnamed-unix-time.csv", channels=["ch1", "column 1"])
    assert recording.read(1, 2).tolist() == [[-17.810761, 1]]


def test_a_fit_finds_its_channels_in_a_frame_that_would_leave_them_out():
    frame = pd.DataFrame({"time": ROWS / 100, "Gyro X": NOISE, **electrodes()})
    recording = as_recording(frame, wanted=["Gyro X"])
    assert recording.channel_names == ["Gyro X", *MUSE]
    assert_array_equal(recording, frame.iloc[:, 1:])


def test_another_format_gets_the_numbers_that_were_left_out(tmp_path):
    original, output = CASES / "11-band-powers-and-event-rows.csv", tmp_path / "out.parquet"
    with pytest.warns(LagsepWarning, match="the text in 'Elements'"):
        write(output, read(original).map(np.negative), original=original)
    before, after = pd.read_csv(original).dropna(subset="Battery"), pd.read_parquet(output)
    assert_array_equal(after["RAW_AF7"], -before["RAW_AF7"])
    assert_array_equal(after["Battery"], before["Battery"])


def test_files_may_differ_in_whether_a_marker_was_used(tmp_path):
    used = saved(tmp_path, {**electrodes(), "key": ROWS // 1000}).rename(tmp_path / "used.txt")
    both = read([saved(tmp_path, {**electrodes(), "key": 0}), used])
    assert_array_equal(both.select(MUSE), np.tile(EEG, (2, 1)))


def test_a_binary_file_gets_the_same_verdicts():
    table = np.column_stack([EEG, ROWS % 128, NOISE, held(32)])
    names = [*MUSE, "COUNTER", "GYROX", "FwLevel"]
    recording = Recording.from_reader(
        lambda start, stop: table[start:stop], table.shape, channel_names=names
    )
    assert non_signals(Columns.of(recording)) == {
        "COUNTER": "times or counts",
        "GYROX": "motion",
        "FwLevel": "held values",
    }


@pytest.mark.parametrize("burst", [1, 3, 12, 60, 120])
@pytest.mark.parametrize("counter", [ROWS % 256, 2 * ROWS % 256, (ROWS + 1) // 2 % 201])
def test_a_board_without_names(tmp_path, burst, counter):
    motion = [held(10), np.where(ROWS % 10 == 3, NOISE, 0)]
    columns = [counter, *EEG.T, *motion, 192 + 0 * ROWS, arrivals(250, burst), 0 * ROWS]
    assert_eeg(read(saved(tmp_path, columns, separator="\t")), UNNAMED, 250)


def test_lost_packets_are_seams_though_the_counter_wraps(tmp_path):
    counter = (ROWS + 5 * (ROWS >= 1000)) % 256
    columns = {"Sample Index": counter, **electrodes(), "Timestamp": arrivals(250, 120)}
    assert read(saved(tmp_path, columns)).segments.tolist() == [[0, 1000], [1000, N]]


def test_a_pause_is_a_seam_though_rows_come_in_bursts(tmp_path):
    columns = {"Timestamp": arrivals(250, 12) + 60 * (ROWS >= 1200), **electrodes()}
    recording = read(saved(tmp_path, columns))
    assert (recording.sampling_rate, recording.segments[1:, 0].tolist()) == (250, [1200])


def test_a_stall_that_loses_nothing_is_no_seam(tmp_path):
    times = arrivals(250, 12)
    times[1200:1440] = times[1439] - 2e-5 * ROWS[:240][::-1]
    assert_eeg(read(saved(tmp_path, {"Timestamp": times, **electrodes()})), MUSE, 250)


def test_a_late_stamp_is_no_seam_but_a_lost_row_is(tmp_path):
    late = np.random.default_rng(2).exponential(2e-4, N)
    times = (1.7e9 + (ROWS + (ROWS >= 700)) / 500 + late).round(3)
    recording = read(saved(tmp_path, {"Timestamp": times, **electrodes()}))
    assert (recording.sampling_rate, recording.segments[1:, 0].tolist()) == (500, [700])


def test_unix_times_out_of_order_are_still_no_signal(tmp_path):
    times = 1.7e9 + (ROWS + 5 * NOISE) / 250
    assert read(saved(tmp_path, {"Timestamp": times, **electrodes()})).channel_names == MUSE


def test_stamps_out_of_order_within_a_burst(tmp_path):
    times = 1.7e9 + ROWS // 12 * 12 / 250 + 1e-5 * NOISE
    assert_eeg(read(saved(tmp_path, {"Timestamp": times, **electrodes()})), MUSE, 250)


def test_trials_far_apart_are_not_bursts(tmp_path):
    columns = {"time": ROWS % 100 / 100 + 60 * (ROWS // 100), **electrodes()}
    recording = read(saved(tmp_path, columns))
    assert (recording.sampling_rate, len(recording.segments)) == (100, 30)


@pytest.mark.parametrize(
    "columns", [{"sample": ROWS % 100}, {"trial": ROWS // 256, "n": ROWS % 256}]
)
def test_a_count_within_trials_gives_seams(tmp_path, columns):
    counts = list(columns.values())[-1]
    recording = read(saved(tmp_path, columns | electrodes()))
    assert_array_equal(recording.segments[:, 0], np.flatnonzero(counts == 0))


@pytest.mark.parametrize("sensors", [["left", "right"], [1, 2, 3]])
def test_a_row_for_each_sensor_is_refused(tmp_path, sensors):
    columns = {"time": ROWS // len(sensors) / 100, "sensor": np.resize(sensors, N), **electrodes()}
    frame = pd.DataFrame(columns)
    frame.to_parquet(tmp_path / "long.parquet")
    for path in (saved(tmp_path, columns), tmp_path / "long.parquet"):
        with pytest.raises(LagsepError, match="each value of 'sensor'"):
            read(path)
    with pytest.raises(LagsepError, match="Pivot"):
        as_recording(frame)
    assert_eeg(read(saved(tmp_path, columns | {"time": ROWS / 100})), MUSE, 100)


def test_a_clock_that_jitters_under_any_name(tmp_path):
    times = 5e4 + (ROWS + NOISE / 20) / 250
    assert_eeg(read(saved(tmp_path, {**electrodes(), "host": times})), MUSE, 250)


def test_electrodes_are_timed_in_milliseconds_and_other_sensors_in_seconds(tmp_path):
    assert_eeg(read(saved(tmp_path, {"Time": 4.0 * ROWS, **electrodes()})), MUSE, 250)
    names = ["T1", "T2", "P1", "Power"]
    assert_eeg(read(saved(tmp_path, {"Time": 4.0 * ROWS, **electrodes(names)})), names, 0.25)


def test_a_spreadsheet_s_time_of_day_beside_electrodes(tmp_path):
    times = 0.5 + ROWS / 250 / 86400
    assert_eeg(read(saved(tmp_path, {"Time": times, **electrodes()})), MUSE, 250)


def test_the_time_since_the_last_row_is_no_electrode(tmp_path):
    columns = {"t": ROWS / 250, "dt": 0.004 + NOISE / 1e4, **electrodes()}
    assert_eeg(read(saved(tmp_path, columns)), MUSE, 250)


def fields(step, *formats, start="2019-12-30 23:58"):
    times = pd.date_range(start, periods=N, freq=step)
    return [np.array(times.strftime(form), float) for form in formats]


def three_signals(tmp_path, others, above=""):
    recording = read(saved(tmp_path, [*others, *EEG.T[:3]], above))
    assert_array_equal(np.asarray(recording), EEG[:, :3])
    assert len(recording.segments) == 1
    return recording


@pytest.mark.parametrize(
    ("step", "formats"),
    [
        ("10min", "%Y %m %d %H %M"),
        ("30min", "%y %m %d %H %M"),
        ("1h", "%Y %m %d %H %M"),
        ("3h", "%d %m %Y %H"),
        ("1h", "%Y %j %H"),
        ("10min", "%M %H %d %m %Y"),
        ("15min", "%Y %j %H%M"),
        ("24h", "%m %d %Y %w"),
        ("1s", "%H%M%S"),
        ("100ms", "%H %M %S.%f"),
    ],
)
def test_a_time_in_several_columns_is_one_clock(tmp_path, step, formats):
    recording = three_signals(tmp_path, fields(step, *formats.split()))
    assert recording.sampling_rate == pytest.approx(1 / pd.Timedelta(step).total_seconds())


def test_months_are_not_days_of_the_year(tmp_path):
    recording = three_signals(tmp_path, fields("MS", "%Y", "%m", start="1800-01-01"))
    assert 1 / recording.sampling_rate == pytest.approx(30.4 * 86400, rel=0.01)


def test_small_counts_after_a_date_are_no_hours(tmp_path):
    rain = np.where(ROWS > 100, RNG.poisson(1, N).clip(max=2), 0)
    recording = read(saved(tmp_path, [*fields("24h", "%Y", "%m", "%d"), rain, *EEG.T]))
    assert_array_equal(np.asarray(recording)[:, 0], rain)


def test_the_numbers_of_trials_and_samples_are_no_time_of_day(tmp_path):
    recording = read(saved(tmp_path, [1 + 0 * ROWS, ROWS // 50, ROWS % 50, *EEG.T]))
    assert recording.sampling_rate is None
    assert len(recording.segments) == N // 50


@pytest.mark.parametrize("counts", [ROWS % 2, ROWS % 4, 10 * (ROWS % 6), 100 * ROWS % 256])
def test_counts_that_go_round_quickly_are_no_signal(tmp_path, counts):
    three_signals(tmp_path, [counts])


def test_coarse_signals_do_not_go_round(tmp_path):
    coarse = [RNG.integers(0, 2, N), np.rint(np.sin(np.pi / 2 * ROWS))]
    assert read(saved(tmp_path, [*coarse, *EEG.T])).n_channels == 6


def test_a_loop_s_clock_and_its_steps_need_no_names(tmp_path):
    steps = np.round(4000 + 100 * NOISE)
    three_signals(tmp_path, [steps.cumsum(), steps / 1000])


def test_in_a_few_rows_a_signal_may_follow_a_clock_s_steps(tmp_path):
    columns = {"time": [0, 1.0, 2.1], "a": [5, 10, 11], "b": [3, -1, 2]}
    assert read(saved(tmp_path, columns)).channel_names == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "offset", "kept"),
    [("dt", 40, False), ("Delta time (ms)", 40, False), ("dt", 0, True), ("dT", 40, True)],
)
def test_steps_of_time_with_no_clock_beside_them(tmp_path, name, offset, kept):
    recording = read(saved(tmp_path, {name: offset + NOISE, **electrodes("abcd")}))
    assert (name in recording.channel_names) == kept


@pytest.mark.parametrize("start", ["1642471872.000000", "2013-02-20 17:55:19"])
def test_rows_of_start_times_and_rates_are_no_samples(tmp_path, start):
    above = f"{start}, {start}, {start}\n32.000000, 32.000000, 32.000000\n"
    assert three_signals(tmp_path, [], above).sampling_rate == 32
    source = tmp_path / "device.txt"
    write(tmp_path / "copy.txt", read(source).map(np.negative), original=source)
    assert (tmp_path / "copy.txt").read_text().startswith(above)
    assert_array_equal(np.asarray(read(tmp_path / "copy.txt")), -EEG[:, :3])


def test_a_title_may_stand_above_the_start_times(tmp_path):
    above = "Wrist\n1.6424e9,1.6424e9,1642400000\n32,32,32\n"
    assert three_signals(tmp_path, [], above).sampling_rate == 32


@pytest.mark.parametrize("width", [1, 3])
def test_a_date_above_equal_samples_is_no_start_time(tmp_path, width):
    above = "2013-02-20 17:55:19\n" + ",".join(["512"] * width) + "\n"
    assert read(saved(tmp_path, list(EEG.T[:width]), above)).n_samples == N + 1


def test_a_logger_s_row_of_statistics_names_nothing(tmp_path):
    above = '"TOA5","Mast"\n"RECORD","Ux","Uy","Uz"\n"RN","m/s","m/s","m/s"\n"","Smp","Avg","Avg"\n'
    recording = three_signals(tmp_path, [ROWS], above)
    assert recording.channel_names == ["Ux", "Uy", "Uz"]
    assert recording.units == ["m/s"] * 3


def test_a_sorted_frame_s_index_is_no_channel(tmp_path):
    index = np.random.default_rng(0).permutation(N)
    pd.DataFrame(electrodes(), index).astype({"AF7": str}).to_parquet(tmp_path / "sorted.parquet")
    assert_eeg(read(tmp_path / "sorted.parquet"), MUSE, None)


def test_delsys(tmp_path):
    slow = np.where(ROWS < N // 5, 1, np.nan)
    columns = {"X[s]": ROWS / 250, **electrodes(), "X2[s]": slow * ROWS / 50, "Force": slow * NOISE}
    recording = read(saved(tmp_path, columns))
    assert_eeg(recording, MUSE, 250)
    assert "Left out 'Force' (at another rate)." in recording.notes


def test_vicon(tmp_path):
    columns = {"Frame": 1 + ROWS // 10, "Sub Frame": ROWS % 10, **electrodes()}
    assert_eeg(read(saved(tmp_path, columns)), MUSE, None)


def test_emotiv(tmp_path):
    names = [f"EEG.{name}" for name in HEADSET[:4]]
    columns = {"Timestamp": 1.7e9 + ROWS / 128, "OriginalTimestamp": arrivals(128, 4)}
    columns |= {"EEG.Counter": ROWS % 128, "EEG.Interpolated": 0 * ROWS, **electrodes(names)}
    columns |= {"EEG.RawCq": NOISE, "EEG.BatteryPercent": 80, "MarkerValueInt": np.nan}
    for name in ["CQ.AF3", "EQ.OVERALL", "MOT.Q0", "MOT.AccX", "POW.AF3.BetaL", "PM.Focus.Raw"]:
        columns[name] = np.where(ROWS % 64 == 0, NOISE, np.nan)
    above = "title:x, start timestamp:1.7e9, sampling rate:eeg_128;mot_32;pow_8, samples:3000\n"
    assert_eeg(read(saved(tmp_path, columns, above)), names, 128)


def test_bitalino(tmp_path):
    names = ["A1", "A2", "A3", "A4"]
    device = {"label": names, "column": ["nSeq", "I1", "O1", *names], "sampling rate": 1000}
    above = f"# OpenSignals Text File Format\n# {json.dumps({'20:16': device})}\n# EndOfHeader\n"
    columns = [ROWS % 16, 1 + 0 * ROWS, ROWS // 2000, *EEG.T, [""] * N]
    assert_eeg(read(saved(tmp_path, columns, above, "\t")), names, 1000)


def test_shimmer(tmp_path):
    names = [f"S_ECG_{lead}_24BIT_CAL" for lead in ("LA-RA", "LL-LA", "LL-RA", "Vx-RL")]
    header = ["S_Timestamp_Unix_CAL", "S_Accel_LN_X_CAL", "S_ECG_EMG_Status1_CAL", *names, ""]
    units = ["ms", "m/(s^2)", "no_units", *["mV"] * 4, ""]
    above = '"sep=\t"\n' + "\t".join(header) + "\n" + "\t".join(units) + "\n"
    columns = [1.7e12 + ROWS / 0.512, NOISE, 128 + 0 * ROWS, *EEG.T, [""] * N]
    assert_eeg(read(saved(tmp_path, columns, above, "\t")), names, 512)


@pytest.mark.parametrize("timed", [True, False])
def test_labchart(tmp_path, timed):
    names = ["Left arm", "Right arm", "Pulse", "Channel 4"]
    above = "Interval=\t0.005 s\nExcelDateTime=\t4.3e+04\t1/2/2020 10:00:00\nDateFormat=\t\n"
    above += "\t".join(["ChannelTitle=", *names]) + "\nRange=" + "\t10.000 V" * 4
    above += "\nBottomValue=" + "\t-10.5" * 4 + "\n"
    path = saved(tmp_path, [ROWS / 200] * timed + [*EEG.T], above, "\t")
    lines = path.read_text().splitlines()
    lines[700] += "\t#* eyes closed"
    path.write_text("\n".join(lines) + "\n")
    assert_eeg(read(path), names, 200)


def test_biopac(tmp_path):
    names = ["CH1", "CH2", "CH3", "CH4"]
    above = "rest.acq\n2 msec/sample\n4 channels\n" + "EEG100C\nmV\n" * 4
    above += "\t".join(["min", *names, "\n"]) + f"\t{N}" * 4 + "\t\n"
    columns = [[f"{row / 30_000:.6g}" for row in ROWS], *EEG.T, [""] * N]
    assert_eeg(read(saved(tmp_path, columns, above, "\t")), names, 500)


@pytest.mark.parametrize(
    ("line", "rate"),
    [
        ("# fs = 173.61", 173.61),
        ("Sampling Frequency (Hz): 2048", 2048),
        ("Sample rate,1.5 kHz", 1500),
        ("sample_rate: 1,000 samples/s", 1000),
        ("Sampling interval: 4 ms", 250),
        ("Samples: 3000", None),
        ("Heart rate: 60", None),
        ("Sampling: 12.03.2020", None),
        ("Sampling: 5 min", None),
        ("EEG sample rate 250, motion sample rate 25", None),
    ],
)
def test_a_header_may_state_the_rate(tmp_path, line, rate):
    assert_eeg(read(saved(tmp_path, electrodes(), line + "\n")), MUSE, rate)


def test_a_clock_outranks_a_stated_rate_unless_its_unit_was_guessed(tmp_path):
    above = "%Sample Rate = 250 Hz\n"
    halved = read(saved(tmp_path, {"time": ROWS / 125, **electrodes()}, above))
    assert halved.sampling_rate == 125
    assert "The header says 250 Hz" in " ".join(halved.notes)
    assert read(saved(tmp_path, {"time": 4 * ROWS, **electrodes()}, above)).sampling_rate == 250


def test_a_column_that_a_logger_adds_late(tmp_path, chunking):
    path = saved(tmp_path, electrodes())
    lines = path.read_text().splitlines()
    path.write_text("\n".join(lines[:1500]) + "\n" + ",0\n".join(lines[1500:]) + ",0\n")
    assert_eeg(read(path), MUSE, None)


@pytest.mark.parametrize(
    "signal",
    [
        np.where(ROWS % 1000 > 950, NOISE, 0),
        np.where(ROWS > 2900, NOISE, np.nan),
        (2 * NOISE).round(),
        np.clip(NOISE, -0.3, 0.3),
        1e9 + NOISE,
        0 * ROWS,
    ],
    ids=["mostly silent", "late", "coarse", "clipped", "large", "dead"],
)
@pytest.mark.parametrize("name", ["Resp", "Photodiode"])
def test_an_odd_signal_is_kept(tmp_path, name, signal):
    recording = read(saved(tmp_path, {"time": ROWS / 100, **electrodes(), name: signal}))
    assert recording.channel_names == [*MUSE, name]


@pytest.mark.parametrize(
    "columns",
    [
        electrodes(["acc_x", "acc_y", "gyro_x", "gyro_y"]),
        electrodes(["Alpha_TP9", "Alpha_AF7", "Beta_TP9", "Beta_AF7"]),
        electrodes(["EMG biceps long head", "EMG adductor magnus", "EMG index", "ECG"]),
        electrodes(["contact 1", "contact 2", "EOG", "ECG"]),
        electrodes(["Ch1", "Ch2", "accel", "power"]),
        {"a": held(4), "b": -held(5), "c": held(6)},
        {"Fp1": held(4), "Fp2": NOISE, "Cz": -NOISE},
    ],
)
def test_a_table_may_be_all_motion_band_power_or_held_values(tmp_path, columns):
    assert read(saved(tmp_path, columns)).channel_names == list(columns)


@pytest.mark.parametrize("times", [ROWS / 100, ROWS // 100])
@pytest.mark.parametrize("state", ["rest", ""])
def test_a_gap_is_no_event(tmp_path, times, state):
    values = np.where(ROWS[:, None] % 500 == 250, np.nan, EEG)
    columns = {"time": times, **dict(zip(MUSE, values.T, strict=True)), "state": state}
    assert_array_equal(read(saved(tmp_path, columns)), values)


def test_rows_that_are_alike_under_a_coarse_clock_are_samples(tmp_path):
    values = (EEG[:, :2] / 30).round()
    columns = {"time": ROWS // 10, "a": values[:, 0], "b": values[:, 1]}
    assert_array_equal(read(saved(tmp_path, columns)), values)


def test_a_packet_sent_twice(tmp_path, chunking):
    order = np.concatenate([ROWS[:1105], ROWS[1093:]])
    frame = pd.DataFrame({"time": ROWS / 256, **electrodes()}).iloc[order]
    assert_eeg(read(saved(tmp_path, frame.to_dict("list"))), MUSE, 256)
