import array_api_strict as strict
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from lagsep.errors import LagsepError
from lagsep.recording import as_recording, clock, in_kind, timing

N = 2000
VALUES = np.random.default_rng(0).normal(size=(N, 3))
NAMES = ["a", "b", "c"]
ROWS = np.arange(N)
STAMPS = pd.date_range("2024-03-01", periods=N, freq="4ms")


def frame(library=pd, **before):
    return library.DataFrame(before | dict(zip(NAMES, VALUES.T, strict=True)))


def noise(seed=1):
    return np.random.default_rng(seed).normal(size=N)


def halve(recording):
    return recording.map(lambda rows: rows / 2)


@pytest.mark.parametrize("library", [pd, pl])
def test_channels_labels_and_times(library):
    data = frame(library, when=STAMPS.to_numpy(), state=["rest"] * N, moving=ROWS % 2 == 0)
    recording = as_recording(data)
    assert (recording.channel_names, recording.named) == (NAMES, True)
    assert_array_equal(recording, VALUES)
    assert recording.sampling_rate == 250
    assert recording.notes == [
        "The time is in 'when'. It gives a sampling rate of 250 Hz.",
        "Left out 'state' and 'moving' (labels).",
    ]


def test_floats_are_not_copied():
    table = np.column_stack([ROWS / 100, VALUES])
    for data in (pd.DataFrame(table, copy=False), pd.DataFrame(table[:, 1:], copy=False)):
        assert np.shares_memory(as_recording(data).read(5, 500), table)


@pytest.mark.parametrize("library", [pd, pl])
def test_default_labels_are_no_names(library):
    recording = as_recording(library.DataFrame(VALUES))
    assert (recording.channel_names, recording.named) == (["ch0", "ch1", "ch2"], False)


@pytest.mark.parametrize(
    "column",
    [
        pd.array([1, None, 3], "Int16"),
        pd.array([1, None, 3], "Float64"),
        pd.Series([1, pd.NA, 3.0], dtype=object),
        pd.Series(["1", None, "3"]),
        pl.Series([1, None, 3]),
        pl.Series(["1", None, "3"]),
        pl.Series([1, None, 3], dtype=pl.Decimal(5, 1)),
    ],
)
def test_missing_values_are_gaps(column):
    library = pl if isinstance(column, pl.Series) else pd
    data = library.DataFrame({"x": column, "y": [0.5, 0.1, 0.2]})
    assert_array_equal(as_recording(data), [[1, 0.5], [np.nan, 0.1], [3, 0.2]])


@pytest.mark.parametrize(
    ("index", "rate"),
    [
        (STAMPS, 250),
        (STAMPS.tz_localize("Europe/Berlin"), 250),
        (STAMPS - STAMPS[0], 250),
        (STAMPS.astype(str), 250),
        (pd.period_range("2020", periods=N, freq="D"), 1 / 86400),
        (pd.date_range("2020", periods=N).date, 1 / 86400),
        (ROWS / 128, 128),
        (pd.Index(2 * ROWS, name="time_ms"), 500),
        (pd.MultiIndex.from_arrays([["x"] * N, STAMPS]), 250),
        (ROWS + 7, None),
        (np.random.default_rng(0).permutation(N), None),
    ],
)
def test_an_index_gives_the_rate(index, rate):
    recording = as_recording(frame().set_axis(index))
    assert recording.sampling_rate == rate
    assert recording.segments.tolist() == [[0, N]]


@pytest.mark.parametrize(
    ("name", "times", "rate"),
    [
        ("time", (ROWS / 256).round(3), 256),
        ("time", (ROWS / 256).round(2), 256),
        ("time", (ROWS / 800).round(3), 800),
        ("time", (ROWS / 173.61).round(6), pytest.approx(173.61, rel=1e-6)),
        ("time", (ROWS / 500).astype(np.float32), 500),
        ("time", ROWS // 20, 20),
        ("time", (ROWS + 0.1 * noise()) / 100, 100),
        ("time", (ROWS + 0.3 * noise()) / 100, 100),
        ("time", ROWS[::-1] / 100, 100),
        ("time", np.where(ROWS % 97 == 5, np.nan, ROWS / 100), 100),
        ("t", (ROWS + 0.1 * noise()) / 100, 100),
        ("", (ROWS + 0.1 * noise()) / 100, 100),
        ("", (ROWS / 800).round(3), 800),
        ("", (ROWS / 256).round(2), 256),
        ("", ROWS[::-1] / 100, 100),
        ("t", (ROWS / 256).round(2), 256),
        ("ts", 1.7e9 + ROWS // 10 / 25, 250),
        ("time", 45_000 + ROWS / 24, pytest.approx(1 / 3600)),
        ("time", (739_000 + ROWS / 1440).round(5), pytest.approx(1 / 60)),
        ("time", 45_000 + ROWS / 100, 100),
        ("elapsedMillis", 10 * ROWS, 100),
        ("timestamp", 1_700_000_000 * 10**9 + 10**7 * ROWS, 100),
        ("hour", ROWS % 24, 1 / 3600),
        ("Unnamed: 0", ROWS, None),
    ],
)
def test_times_that_are_rounded_or_jitter(monkeypatch, name, times, rate):
    for module in (clock, timing):
        monkeypatch.setattr(module, "STRETCH", 1500)
    recording = as_recording(frame(**{name: times}))
    assert recording.channel_names == NAMES
    assert recording.sampling_rate == rate
    assert recording.segments.tolist() == [[0, N]]


@pytest.mark.parametrize(
    ("data", "seams"),
    [
        (frame(time=(ROWS % 50) / 100), ROWS[50::50]),
        (frame(time=(ROWS + 30 * (ROWS // 50)) / 100), ROWS[50::50]),
        (frame(time=((ROWS + (ROWS >= 700)) / 256).round(3)), [700]),
        (frame(time=(ROWS + 5 * (ROWS >= 700) + 0.1 * noise()) / 100), [700]),
        (frame(trial=ROWS // 100, time=(ROWS % 100) / 100), ROWS[100::100]),
        (frame(trial=ROWS // 100), ROWS[100::100]),
        (frame().drop(index=[10, 11, 500]), [10, 498]),
        (pd.concat([frame(), frame()]), [N]),
    ],
)
def test_jumps_are_seams(data, seams):
    recording = as_recording(data)
    assert recording.channel_names == NAMES
    assert_array_equal(recording.segments[1:, 0], seams)


@pytest.mark.parametrize("name", ["", "T", "t_room", "price index", "Sample 1"])
@pytest.mark.parametrize(
    "signal",
    [
        0.01 * ROWS + noise(),
        np.cumsum(1 + 0.3 * noise()),
        np.cumsum(np.abs(noise())),
        np.exp(ROWS / N),
        np.sin(ROWS / N),
        ROWS + 20 * np.sin(ROWS / 100),
        (20 + ROWS / N + 0.05 * noise()).round(1),
    ],
)
def test_a_trend_is_a_signal(name, signal):
    assert as_recording(frame(**{name: signal})).n_channels == 4


def test_a_name_alone_makes_no_clock():
    assert (
        as_recording(frame(**{"reaction time": noise(), "count": noise().round()})).n_channels == 5
    )


@pytest.mark.parametrize("name", ["label", "Class", "event_id", "STI 014", "subject"])
def test_codes_are_labels_but_measurements_are_not(name):
    recording = as_recording(frame(**{name: ROWS // 300 % 3}))
    assert (recording.channel_names, recording.notes) == (NAMES, [f"Left out {name!r} (labels)."])
    for measured in (noise(), (100 * noise()).round()):
        assert as_recording(frame(**{name: measured})).n_channels == 4


def test_a_counter_gives_the_seams_and_coarse_times_the_rate():
    recording = as_recording(frame(sample=ROWS + (ROWS >= 700), time=ROWS // 10 / 25))
    assert (recording.sampling_rate, recording.segments[1:, 0].tolist()) == (250, [700])


def test_times_out_of_order_give_no_rate():
    recording = as_recording(frame(when=STAMPS).sample(frac=1, random_state=0))
    assert recording.sampling_rate is None
    assert "do not advance" in recording.notes[0]


def test_removal_returns_a_pandas_frame():
    data = frame(time=ROWS / 100).assign(state=pd.Categorical([1, 2] * (N // 2)))
    data = data[["time", "a", "state", "b", "c"]].set_axis([f"row {row}" for row in ROWS])
    expected = data.assign(**dict(zip(NAMES, VALUES.T / 2, strict=True)))
    pd.testing.assert_frame_equal(in_kind(data, halve), expected)
    pd.testing.assert_series_equal(in_kind(data["a"], halve), expected["a"])
    assert_array_equal(data[NAMES], VALUES)


def test_removal_returns_a_polars_frame():
    data = frame(pl, time=ROWS / 100, state=["rest"] * N)
    expected = data.with_columns(pl.col(NAMES) / 2)
    assert in_kind(data, halve).equals(expected)
    assert in_kind(data["a"], halve).equals(expected["a"])


@pytest.mark.parametrize("library", [pd, pl])
def test_sources_are_an_array(library):
    sources = in_kind(frame(library, time=ROWS / 100), halve, same_channels=False)
    assert type(sources) is np.ndarray
    assert_array_equal(sources, VALUES / 2)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            frame(x=[*ROWS[:1500], "oops", *ROWS[1501:]]),
            "'x' holds numbers, but also 'oops' at position 1500",
        ),
        (frame(z=1j * ROWS), "'z' is complex"),
        (frame().iloc[:0], "empty"),
        (pd.DataFrame({"state": ["a", "b"]}), "no column that holds a signal"),
        (frame(pl).lazy(), "collect"),
    ],
)
def test_a_fault_is_named(data, message):
    with pytest.raises(LagsepError, match=message):
        as_recording(data)


def test_a_polars_time_of_day_gives_the_rate():
    stamps = pd.date_range("2024-03-01 23:59:57", periods=N, freq="4ms")
    recording = as_recording(frame(pl, when=pl.Series(stamps.to_numpy()).dt.time()))
    assert (recording.channel_names, recording.sampling_rate) == (NAMES, 250)
    assert recording.segments.tolist() == [[0, N]]


def test_a_pyarrow_table_goes_in_and_comes_back():
    data = frame(when=STAMPS, state=["rest"] * N)
    table = pa.Table.from_pandas(data)
    recording = as_recording(table)
    assert (recording.channel_names, recording.sampling_rate) == (NAMES, 250)
    halved = in_kind(table, halve)
    assert halved.column_names == table.column_names
    assert_array_equal(halved.select(NAMES).to_pandas(), VALUES / 2)
    assert_array_equal(as_recording(table["a"]), VALUES[:, :1])


def test_a_list_may_mix_libraries():
    parts = [VALUES, frame(), frame(pl), pa.table(frame()), strict.asarray(VALUES)]
    for order in (parts, parts[::-1]):
        recording = as_recording(order)
        assert_array_equal(recording, np.tile(VALUES, (5, 1)))
        assert len(recording.segments) == 5


def test_texts_are_judged_as_in_a_file():
    values = np.random.default_rng(0).normal(size=(200, 2))
    frame = pd.DataFrame({"a": values[:, 0], "b": values[:, 1], "host": "192.168.0.1"})
    assert as_recording(frame).channel_names == ["a", "b"]
    frame["b"] = frame["b"].astype(str).str.replace(".", ",")
    with pytest.raises(LagsepError, match="'b' holds numbers, but also"):
        as_recording(frame)


@pytest.mark.parametrize("library", [pl.DataFrame, pa.table])
def test_a_null_stays_null(library):
    columns = dict(zip(NAMES, VALUES.T.tolist(), strict=True))
    columns["a"][5] = None
    halved = pl.DataFrame(in_kind(library(columns), halve))
    assert halved["a"].to_list() == [value and value / 2 for value in columns["a"]]
