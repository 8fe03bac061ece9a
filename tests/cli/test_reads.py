"""How often a command reads its file."""

import numpy as np
import pytest
from support import mixed

from lagsep import Recording
from lagsep.cli import reading
from lagsep.statistics import stretches


@pytest.mark.parametrize(
    ("repeats", "method", "glitches", "passes"),
    [(1, "auto", True, 1), (90, "sobi", True, 4), (90, "auto", False, 4), (90, "auto", True, 5)],
)
def test_the_passes_that_infer_makes_with_a_filter(
    run, monkeypatch, repeats, method, glitches, passes
):
    # The bounded sample is made as small a share as it is of a long file.
    monkeypatch.setattr(stretches, "_SAMPLE_VALUES", 1 << 17)
    monkeypatch.setattr(stretches, "_FEWEST_IN_A_SAMPLE", 2)
    data = np.tile(mixed(samples=20_000)[0], (repeats, 1))
    if glitches:
        data[1234 :: len(data) // 40, 1] = 1e4
    np.save("x.npy", data[:100])
    counts = []

    def read(start, stop):
        counts.append(stop - start)
        return data[start:stop]

    recording = Recording.from_reader(read, data.shape, sampling_rate=250.0)
    monkeypatch.setattr(reading, "read", lambda *_, **__: recording)
    found = run.json("infer", "x.npy", "--highpass", 1, "-o", "out", "--method", method)
    assert any("glitch" in note for note in found["notes"]) == glitches
    # The filter's tiles overlap, and a few bounded samples are read besides.
    assert round(sum(counts) / len(data)) <= passes
