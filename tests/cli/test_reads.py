"""How often a command reads its file."""

import numpy as np
import pytest
from support import mixed

import lagsep
from lagsep import Recording
from lagsep.cli import reading


def infer(run, monkeypatch, data, *options):
    """Return what `infer -o` finds, and all the rows that it reads over those that there are."""
    np.save("x.npy", data[:100])
    counts = []

    def read(start, stop):
        counts.append(stop - start)
        return data[start:stop]

    recording = Recording.from_reader(read, data.shape, sampling_rate=1000.0)
    monkeypatch.setattr(reading, "read", lambda *_, **__: recording)
    found = run.json("infer", "x.npy", "--highpass", 1, "-o", "out", *options)
    return found, sum(counts) / len(data)


def spiked(samples, channels):
    data, mixing = mixed(np.linspace(0.85, -0.7, channels), samples)
    data[1234 :: samples // 40, 1] = 1e4
    return data.astype(np.float32), mixing


def test_a_short_file_is_read_once(run, monkeypatch):
    found, passes = infer(run, monkeypatch, spiked(20_000, 5)[0])
    assert any("glitch" in note for note in found["notes"])
    assert passes == 1


@pytest.mark.parametrize("method", ["sobi", "auto"])
def test_a_long_file_is_read_at_most_four_times_with_a_filter_and_glitches(
    run, monkeypatch, method
):
    # This is just too long for the default to hold, so its samples are the largest share.
    data, mixing = spiked(800_000, 16)
    found, passes = infer(run, monkeypatch, data, "--method", method)
    assert found["n_samples"] == len(data) - 40
    assert lagsep.metrics.minimum_distance_index(np.array(found["unmixing"]), mixing) < 0.03
    assert passes <= 4
