"""Verdicts on a real recording: for added sources with known zeros, and with 1% of it dropped."""

import numpy as np
from numpy.random import Generator

from lagsep.arrays import Floats
from lagsep.fitting import separate
from lagsep.inference import infer
from lagsep.inference.verdicts import NEGLIGIBLE, REACHES
from lagsep.metrics import match_components
from lagsep.reproduce.statistics import percent
from lagsep.reproduce.study import Labels, Material, Measure, Records, Study, grid
from lagsep.simulate import mixture

_ADDED = 3
#: So many of their weights are zero. The others are drawn with the spread, in the channel's s.d.
_SHARE_OF_ZEROS = 0.5
_SPREAD = 0.5
#: Weights of this size or more should be found.
_LARGE = 0.15
_DROPPED = 0.01


def waveforms(recording: Floats, rng: Generator) -> Floats:
    """Make real signals that are independent of a recording: its own channels, reversed in time.

    They are one channel and differences of others, each shifted at random.
    """
    n_samples, n_channels = recording.shape
    reversed_channels = np.nan_to_num(recording[::-1])
    signals = []
    for index in range(_ADDED):
        one, other = rng.choice(n_channels, 2, replace=False)
        signal = reversed_channels[:, one] - (index > 0) * reversed_channels[:, other]
        signals.append(np.roll(signal, rng.integers(n_samples)) / signal.std())
    return np.column_stack(signals)


def add_sources(recording: Floats, sources: Floats, rng: Generator) -> Records:
    """Add sources (samples, count) of unit variance, and judge the verdicts on them."""
    shape = recording.shape[1], sources.shape[1]
    reached = rng.random(shape) > _SHARE_OF_ZEROS
    weights = _SPREAD * rng.standard_normal(shape) * reached
    # Each source reaches at least one channel.
    weights[rng.integers(shape[0], size=shape[1]), range(shape[1])] = _SPREAD
    reached = weights != 0
    mixing = weights * np.nanstd(recording, axis=0)[:, None]
    data = recording + sources @ mixing.T
    fit = separate(data)
    found = np.nan_to_num(fit.sources(data))
    components = np.abs(sources.T @ found).argmax(axis=1)
    verdicts = infer(fit, data).verdicts()[:, components]
    large = np.abs(mixing) > _LARGE * fit.deviations[:, None]
    if not reached.all():
        yield {"found": np.mean(verdicts[~reached] == NEGLIGIBLE)}
        yield {"invented": np.mean(verdicts[~reached] == REACHES)}
    if large.any():
        yield {"reached": np.mean(verdicts[large] == REACHES)}
        yield {"denied": np.mean(verdicts[large] == NEGLIGIBLE)}


def drop_some(recording: Floats, rng: Generator) -> Records:
    """Fit with and without 1% of the samples, in one stretch, and count the verdicts that turn."""
    length = round(_DROPPED * len(recording))
    start = rng.integers(len(recording) - length)
    less = recording.copy()
    less[start : start + length] = np.nan
    whole, part = (infer(separate(data), data) for data in (recording, less))
    order, _ = match_components(part.separation.unmixing, whole.separation.mixing)
    before = whole.verdicts()
    after = part.verdicts()[:, order]
    turned = (before == REACHES) & (after == NEGLIGIBLE)
    turned |= (before == NEGLIGIBLE) & (after == REACHES)
    yield {"turned": turned.mean()}


def trial(rng: Generator, material: Material, data: str) -> Records:
    """Make one run of each kind."""
    recording = material.recording
    if recording is None:
        recording = mixture(12, 20_000, volatility=0.5, rng=rng).data
    yield from add_sources(recording, waveforms(recording, rng), rng)
    yield from drop_some(recording, rng)


def notes(material: Material, _: list[Labels]) -> list[str]:
    """Say what stood in for a recording, or what was added to it."""
    if material.recording is None:
        return ["A simulated mixture stands in for a recording. Give --recording FILE."]
    return [f"Each run adds {_ADDED} of the recording's own signals, reversed and shifted in time."]


STUDY = Study(
    "verdicts on real waveforms added to a real recording, and how they move when 1% is dropped",
    lambda material: grid(data=["simulated" if material.recording is None else "recording"]),
    trial,
    {
        "found": Measure("Zeros called negligible, %", percent),
        "invented": Measure("Zeros said to reach, %", percent, 5),
        "reached": Measure("Weights over 0.15 s.d. said to reach, %", percent),
        "denied": Measure("Weights over 0.15 s.d. called negligible, %", percent, 2),
        "turned": Measure("Verdicts that turn between reaches and negligible, %", percent, 2),
    },
    repetitions=30,
    across="data",
    x="data",
    series="data",
    takes="recording",
    shortest_recording=2_000,
    notes=notes,
)
