"""The sample that the default method holds of a long recording, and the blocks of a jackknife."""

import numpy as np
import pytest

from lagsep.recording import as_recording
from lagsep.statistics import stretches, survey
from lagsep.statistics.stretches import Stretches
from lagsep.statistics.time_blocks import block_edges

NOISE = np.random.default_rng(0).standard_normal((100_000, 2))


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(stretches, "_SAMPLE_VALUES", 2 * 8192)


def representative(data):
    recording = as_recording(data)
    return Stretches.of(recording).representative(np.eye(2), survey(recording, (1,)).moments.sums)


def unsampled_rows():
    bounds = Stretches.of(as_recording(NOISE)).sampled()
    return np.setdiff1d(np.arange(len(NOISE)), np.concatenate([range(*pair) for pair in bounds]))


def test_a_loud_event_joins_the_sample():
    data = NOISE.copy()
    data[unsampled_rows()[50_000:50_100], 0] *= 100
    assert np.abs(representative(data).values).max() > 100


def test_many_loud_events_leave_the_sample_bounded():
    data = NOISE.copy()
    data[unsampled_rows(), 0] *= 10
    assert representative(data).mask.sum() < 1.3 * representative(NOISE).mask.sum()


def test_a_sample_avoids_the_gaps():
    data = NOISE.copy()
    data[10_000:] = np.nan
    assert representative(data).mask.mean() > 0.9


def test_many_channels_get_a_sample_with_many_more_rows_than_that():
    bounds = Stretches.of(as_recording(np.zeros((20_000, 64)))).sampled()
    assert np.diff(bounds).sum() > 50 * 64


@pytest.mark.parametrize(
    ("samples", "lag", "count"), [(100_000, 10, 32), (600, 1, 20), (2000, 50, 20), (2000, 500, 8)]
)
def test_blocks_outlast_the_lags_and_thirty_rows_while_there_are_eight(samples, lag, count):
    assert len(block_edges(as_recording(NOISE[:samples]), lag)) == count + 1
