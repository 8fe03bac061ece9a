"""Inputs on the edge of a rule for columns, rates and levels."""

import numpy as np
import pandas as pd
import pytest

import lagsep
from lagsep import LagsepError, LagsepWarning
from lagsep.recording import as_recording


def noise(n_rows, n_columns=2):
    return np.random.default_rng(0).standard_normal((n_rows, n_columns))


def read_beside_two_signals(**columns):
    a, b = noise(len(next(iter(columns.values())))).T
    return as_recording(pd.DataFrame({**columns, "a": a, "b": b}))


def test_in_a_few_rows_a_signal_may_hold_its_value():
    assert "c" in read_beside_two_signals(c=noise(5, 1).repeat(10)).channel_names


def test_a_slow_sensor_is_held_though_it_once_changes_three_times_running():
    slow = noise(400, 1).repeat(10)
    slow[2001:2003] = [5, 6]
    assert read_beside_two_signals(c=slow).channel_names == ["a", "b"]


def test_a_short_rising_signal_is_no_clock():
    rising = np.cumsum(1 + 0.1 * noise(40, 1)[:, 0])
    assert "c" in read_beside_two_signals(c=rising).channel_names


def test_in_three_rows_a_signal_may_follow_the_clocks_steps():
    assert "c" in read_beside_two_signals(time=[0, 1, 3], c=[5.0, 1.01, 2.0]).channel_names


def test_a_clock_that_ticks_twice_gives_no_rate():
    assert read_beside_two_signals(time=np.arange(70, 220) // 100).sampling_rate is None


def test_a_rate_that_differs_from_the_files_by_rounding_gets_no_note(tmp_path):
    lagsep.write(tmp_path / "a.wav", noise(100) / 10, sampling_rate=8000)
    assert lagsep.read(tmp_path / "a.wav", sampling_rate=8000.0001).notes == []
    assert "the file says 8000" in lagsep.read(tmp_path / "a.wav", sampling_rate=8001).notes[0]


@pytest.mark.parametrize(("name", "rate"), [("a.wav", 2.5), ("a.edf", 1e9 / 3)])
def test_a_rate_that_a_format_would_change_is_refused(tmp_path, name, rate):
    with pytest.raises(LagsepError, match=r"samples per second|sampling rate"):
        lagsep.write(tmp_path / name, noise(100) / 10, sampling_rate=rate)


def test_a_rate_is_refused_if_the_short_records_of_many_channels_would_round_it(tmp_path):
    # Six samples fill a record, and their 0.000136 s would be read back as 44,118 Hz.
    with pytest.raises(LagsepError, match="cannot hold a sampling rate of 44100"):
        lagsep.write(tmp_path / "a.edf", noise(6, 5000), sampling_rate=44_100.7)


def test_a_faint_signal_keeps_its_digits_in_flac(tmp_path):
    faint = 1e-6 * noise(100)
    with pytest.warns(LagsepWarning, match="multiplied"):
        lagsep.write(tmp_path / "a.flac", faint, sampling_rate=8000)
    written = lagsep.read(tmp_path / "a.flac").load()
    np.testing.assert_allclose(written / written.std(), faint / faint.std(), atol=1e-5)
