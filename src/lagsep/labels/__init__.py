"""Naming the components of EEG and the like that are artefacts.

The evidence is measured in `spectrum`, `pulses`, `beats`, `heart` and `maps`, on the stretches that
`windows` reads. `rules` weighs it. The summary, the report and ``clean`` all call `examine`.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from lagsep.errors import LagsepError, listing
from lagsep.labels import rules
from lagsep.labels.evidence import measure, regression
from lagsep.labels.findings import LABELS, Findings
from lagsep.labels.references import references_of
from lagsep.labels.removal import to_remove
from lagsep.labels.windows import Windows
from lagsep.recording import Layout, Recording, as_recording
from lagsep.recording.positions import standard_positions
from lagsep.separation import Separation
from lagsep.statistics import Moments

__all__ = ["LABELS", "Findings", "check_rate", "clean", "examine", "is_sound", "label"]

#: The sampling rates of sound, in hertz.
_SOUND_RATES = (4000, 192_000)
#: A blink has a third or more of its variance above 1 Hz. A component with less than this is drift.
_LEFT_BY_DRIFT = 0.1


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
    >>> lagsep.label(fit, data)
    [('line',), (), (), ()]
    """
    return _examine_data(separation, data, sampling_rate, references).labels


def clean(
    separation: Separation,
    data: Any,
    remove: str | Iterable[int | str],
    *,
    sampling_rate: float | None = None,
    references: Any = None,
) -> Any:
    """Take artefacts out of a recording by their labels, as ``lagsep clean --remove`` does.

    It is `label` and then `Separation.remove`, with one difference: the maps of the components
    labelled "blink" are first measured again, by regression on their time courses.

    Parameters
    ----------
    separation : Separation
    data : array of shape (samples, channels), or any input that `separate` takes
    remove : str, or sequence of str and int
        Labels, and numbers of components. A label that no component has gives a warning.
    sampling_rate, references
        As in `label`.

    Returns
    -------
    array of shape (samples, channels), or the kind of object that came in

    Examples
    --------
    >>> quiet = lagsep.simulate.mixture("ar4", rng=0).data @ np.eye(3, 4)
    >>> hum = np.sin(2 * np.pi * 50 * np.arange(len(quiet)) / 250)
    >>> data = quiet + np.outer(hum, [3, -2, 1, 2])
    >>> fit = lagsep.separate(data, sampling_rate=250)
    >>> np.allclose(lagsep.clean(fit, data, "line"), quiet, atol=0.05)
    True
    """
    is_single = isinstance(remove, str) or not isinstance(remove, Iterable)
    choices: list[Any] = [remove] if is_single else list(remove)
    names = [choice for choice in choices if isinstance(choice, str)]
    if unknown := [repr(name) for name in names if name not in LABELS]:
        raise LagsepError(f"There is no label {listing(unknown)}. They are {listing(LABELS)}.")
    if not names:
        return separation.remove(data, choices)
    findings = _examine_data(separation, data, sampling_rate, references)
    fit, components = to_remove(separation, findings, choices)
    return fit.remove(data, components)


def _examine_data(
    separation: Separation, data: Any, sampling_rate: float | None, references: Any
) -> Findings:
    if isinstance(data, Moments):
        raise LagsepError("Labels need the samples, not only their moments. Pass the data.")
    recording = as_recording(data, sampling_rate, separation.channel_names)
    check_rate(recording, separation)
    beside = references_of(data) if references is None else as_recording(references)
    if beside is not None and beside.n_samples != recording.n_samples:
        raise LagsepError(
            f"The references have {beside.n_samples:,} samples, but the data have "
            f"{recording.n_samples:,}."
        )
    return examine(separation, recording, beside)


def check_rate(recording: Recording, fit: Separation | None) -> None:
    """Refuse to label if neither the data nor a fit know the sampling rate."""
    if not (recording.sampling_rate or (fit and fit.sampling_rate)):
        raise LagsepError("Labels need the sampling rate. Give it (--sampling-rate).")


def examine(
    fit: Separation, recording: Recording, references: Recording | None = None, *, own: bool = False
) -> Findings:
    """Find labels and beats. There are none in sound, or without a sampling rate.

    `own` says that the data are those that were fitted, which spares a search for glitches.
    """
    recording = fit.in_own_units(recording)
    rate = recording.sampling_rate or fit.sampling_rate
    k = fit.n_components
    windows = None
    if rate and _may_be_of_the_body(fit.layout) and _may_be_of_the_body(recording.layout):
        windows = Windows.of(fit, recording, references, rate, own)
    if windows is None:
        return Findings([()] * k, [None] * k, [False] * k)
    evidence = measure(fit, recording, windows)
    labels = [rules.labels(one) for one in evidence]
    blinks = [component for component, names in enumerate(labels) if "blink" in names]
    variances = windows.spectra.variance[:k]
    # In the fit's own data each component has the variance 1. Others may be in a larger unit.
    whole = 1.0 if own else min(1.0, np.quantile(variances, 0.75))
    return Findings(
        labels=labels,
        beats=[one.beat for one in evidence],
        drifting=(variances < _LEFT_BY_DRIFT * whole).tolist(),
        on_blinks=regression(windows.slow[:k], blinks) if blinks else None,
    )


def is_sound(layout: Layout) -> bool:
    """Say whether a recording has the sampling rate of sound, and no physical units."""
    lowest, highest = _SOUND_RATES
    return lowest <= (layout.sampling_rate or 0) <= highest and not any(layout.units or ())


def _may_be_of_the_body(layout: Layout) -> bool:
    """Rule out sound. Some amplifiers sample as fast, but their channels have electrodes' names."""
    return not is_sound(layout) or not np.isnan(standard_positions(layout.channel_names)).all()
