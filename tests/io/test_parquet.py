import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from lagsep.errors import LagsepError
from lagsep.io import parquet, read, write
from lagsep.io.tables import spool
from lagsep.recording import Recording

N = 500
VALUES = np.random.default_rng(0).normal(size=(N, 3))
NAMES = ["a", "b", "c"]
STAMPS = pd.date_range("2024-03-01 23:59:59", periods=N, freq="4ms")


@pytest.fixture(params=["whole", "in batches"], autouse=True)
def batches(request, monkeypatch):
    if request.param == "in batches":
        monkeypatch.setattr(parquet, "_BATCH_ROWS", 170)
        monkeypatch.setattr(parquet, "_BATCH_VALUES", 400)
        monkeypatch.setattr(spool, "_MEMORY_BYTES", 8000)


@pytest.mark.parametrize(
    ("times", "rate"),
    [
        (STAMPS, 250),
        (STAMPS.tz_localize("Europe/Berlin"), 250),
        (STAMPS - STAMPS[0], 250),
        (STAMPS.time, 250),
        (STAMPS.astype(str), 250),
        (pd.date_range("2020", periods=N).date, 1 / 86400),
        (np.arange(N) / 128, 128),
    ],
)
@pytest.mark.parametrize("as_index", [False, True])
def test_times_give_the_rate(tmp_path, times, rate, as_index):
    frame = pd.DataFrame(VALUES, columns=NAMES).assign(state="rest", moving=True)
    frame = frame.set_axis(times) if as_index else frame.assign(when=times)
    frame.to_parquet(tmp_path / "x.parquet")
    recording = read(tmp_path / "x.parquet")
    assert (recording.channel_names, recording.sampling_rate) == (NAMES, rate)
    assert recording.segments.tolist() == [[0, N]]
    assert_array_equal(recording, VALUES)
    assert "Left out 'state' and 'moving' (labels)." in recording.notes


def test_a_round_trip_keeps_values_gaps_rate_and_seams(tmp_path):
    values = np.where(VALUES > 2, np.nan, VALUES)
    recording = Recording.from_reader(
        lambda start, stop: values[start:stop],
        values.shape,
        channel_names=NAMES,
        seams=[200],
        sampling_rate=256,
    )
    write(tmp_path / "x[1].parquet", recording)
    back = read(tmp_path / "x[1].parquet")
    assert_array_equal(back, values)
    assert (back.sampling_rate, back.segments.tolist()) == (256, [[0, 200], [200, N]])


def test_a_copy_keeps_the_index_the_types_and_the_other_columns(tmp_path):
    frame = pd.DataFrame(VALUES, STAMPS, NAMES).astype({"a": "float32"}).assign(state="rest")
    original, output = tmp_path / "x.parquet", tmp_path / "out.parquet"
    frame.to_parquet(original)
    changed = read(original, exclude=["b"]).map(lambda rows: rows / 2)
    write(output, changed, original=original, exclude=["b"])
    expected = frame.assign(a=frame["a"] / 2, c=frame["c"] / 2)
    pd.testing.assert_frame_equal(pd.read_parquet(output), expected, check_freq=False)


def test_whole_numbers_are_not_rounded_in_a_copy(tmp_path):
    levels = (100 * VALUES).round()
    original, output = tmp_path / "x.parquet", tmp_path / "out.parquet"
    pd.DataFrame(levels, columns=NAMES).astype("Int16").to_parquet(original)
    write(output, read(original).map(lambda rows: rows / 3), original=original)
    assert_array_equal(pd.read_parquet(output), levels / 3)


def test_faults_are_named_and_nothing_is_half_written(tmp_path):
    path = tmp_path / "x.parquet"
    pl.DataFrame(VALUES).write_parquet(path)
    assert not read(path).named
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(LagsepError, match=r"x\.parquet"):
        read(path)

    def failing(start, stop):
        raise LagsepError("The source is gone.")

    with pytest.raises(LagsepError, match="The source is gone"):
        write(tmp_path / "out.parquet", Recording.from_reader(failing, (N, 3)))
    assert not (tmp_path / "out.parquet").exists()


def test_a_copy_takes_no_name_for_a_pattern(tmp_path):
    frame = pl.DataFrame(VALUES, ["^a$", "*", "c"], orient="row")
    frame.write_parquet(tmp_path / "a.parquet")
    options = {"exclude": ["^a$"]}
    halved = read(tmp_path / "a.parquet", **options).map(lambda rows: rows / 2)
    write(tmp_path / "b.parquet", halved, original=tmp_path / "a.parquet", **options)
    copy = read(tmp_path / "b.parquet")
    assert copy.channel_names == frame.columns
    assert_array_equal(copy.load(), VALUES * [1, 0.5, 0.5])


def test_numbers_as_strings_may_start_late(tmp_path):
    frame = pd.DataFrame(VALUES, columns=NAMES)
    frame["c"] = [None] * 150 + list(map(repr, VALUES[150:, 2].tolist()))
    frame.to_parquet(tmp_path / "a.parquet")
    assert_array_equal(read(tmp_path / "a.parquet").load(), frame.astype(float))
