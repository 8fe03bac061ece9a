"""Naming the components of EEG and the like that are artefacts.

The evidence is measured in `spectrum`, `pulses`, `beats` and `maps`, on the stretches that
`windows` reads. `rules` weighs it. The summary, the report and ``clean`` all call `examine`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lagsep.errors import LagsepError
from lagsep.labels import rules
from lagsep.labels.evidence import measure
from lagsep.labels.references import references_of
from lagsep.labels.windows import Windows
from lagsep.recording import Layout, Recording, as_recording
from lagsep.recording.positions import standard_positions
from lagsep.separation import Separation
from lagsep.statistics import Moments

__all__ = ["LABELS", "Findings", "examine", "is_sound", "label"]

#: Each label, and what it stands for.
LABELS = {
    "blink": "eye blinks",
    "eye": "eye movements",
    "heart": "the heartbeat",
    "muscle": "muscle activity",
    "line": "mains hum",
    "channel": "one channel's own noise",
}
#: The sampling rates of sound, in hertz.
_SOUND_RATES = (4000, 192_000)
#: A blink has a third or more of its variance above 1 Hz. A component with less than this is drift.
_LEFT_BY_DRIFT = 0.1


@dataclass(frozen=True)
class Findings:
    """What was found in each component.

    Attributes
    ----------
    labels : list of tuple of str
    beats : list of float or None
        How many times a minute its pulses recur, if they do.
    drifting : list of bool
        Whether nearly all of its unit variance is drift, of which labels say nothing.
    """

    labels: list[tuple[str, ...]]
    beats: list[float | None]
    drifting: list[bool]

    def having(self, name: str) -> list[int]:
        """Return the components with a label."""
        return [component for component, names in enumerate(self.labels) if name in names]


def label(
    separation: Separation,
    data: Any,
    *,
    sampling_rate: float | None = None,
    references: Any = None,
) -> list[tuple[str, ...]]:
    """Name the components that are artefacts, from their maps, spectra and time courses.

    A component gets a label only if the artefact is most of what it holds, and never if it holds a
    rhythm such as alpha. So most get none, and some artefacts are missed.

    Parameters
    ----------
    separation : Separation
    data : array of shape (samples, channels), or any input that `separate` takes
        Up to five minutes are read. Sensor positions are the data's or those of standard names
        such as Fp1. Channels named or, in MNE, typed as EOG or ECG serve as references.
    sampling_rate : float, optional
        In hertz, if neither the data nor the fit carry it.
    references : data with named channels, optional
        More EOG and ECG channels, of the same length as `data`.

    Returns
    -------
    list of tuple of str
        For each component, those of "blink", "eye", "heart", "muscle", "line" and "channel" that
        apply.

    Examples
    --------
    >>> quiet = lagsep.simulate.mixture("ar4", rng=0).data @ np.eye(3, 4)
    >>> hum = np.sin(2 * np.pi * 50 * np.arange(len(quiet)) / 250)
    >>> data = quiet + np.outer(hum, [3, -2, 1, 2])
    >>> fit = lagsep.separate(data, sampling_rate=250)
    >>> labels = lagsep.label(fit, data)
    >>> labels
    [('line',), (), (), ()]
    >>> cleaned = fit.remove(data, ["line" in names for names in labels])
    """
    if isinstance(data, Moments):
        raise LagsepError("Labels need the samples, not only their moments. Pass the data.")
    recording = as_recording(data, sampling_rate, separation.channel_names)
    if not (recording.sampling_rate or separation.sampling_rate):
        raise LagsepError("Labels need the sampling rate. Give it (--sampling-rate).")
    beside = references_of(data) if references is None else as_recording(references)
    if beside is not None and beside.n_samples != recording.n_samples:
        raise LagsepError(
            f"The references have {beside.n_samples:,} samples, but the data have "
            f"{recording.n_samples:,}."
        )
    return examine(separation, recording, beside).labels


def examine(fit: Separation, recording: Recording, references: Recording | None = None) -> Findings:
    """Find labels and beats. There are none in sound, or without a sampling rate."""
    rate = recording.sampling_rate or fit.sampling_rate
    k = fit.n_components
    windows = None
    if rate and _may_be_of_the_body(fit.layout) and _may_be_of_the_body(recording.layout):
        windows = Windows.of(fit, recording, references, rate)
    if windows is None:
        return Findings([()] * k, [None] * k, [False] * k)
    evidence = measure(fit, recording.layout, fit.columns_in(recording), windows)
    return Findings(
        labels=[rules.labels(one) for one in evidence],
        beats=[one.beat for one in evidence],
        drifting=(windows.spectra.variance[:k] < _LEFT_BY_DRIFT).tolist(),
    )


def is_sound(layout: Layout) -> bool:
    """Say whether a recording has the sampling rate of sound, and no physical units."""
    lowest, highest = _SOUND_RATES
    return lowest <= (layout.sampling_rate or 0) <= highest and not any(layout.units or ())


def _may_be_of_the_body(layout: Layout) -> bool:
    """Rule out sound. Some amplifiers sample as fast, but their channels have electrodes' names."""
    return not is_sound(layout) or not np.isnan(standard_positions(layout.channel_names)).all()
