"""Files of named variables: which one is the recording, and what the others say about it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from lagsep.arrays import Array
from lagsep.errors import LagsepError, listing
from lagsep.io.extras import Extras
from lagsep.recording import Recording, sliceable
from lagsep.recording.annotations import Annotation

#: Returns the variable of a name.
Load: TypeAlias = Callable[[str], Array]

#: The names of the variables that describe a recording, as `_plain` gives them.
_RATES = (
    "samplingrate",
    "samplerate",
    "samplingfrequency",
    "fs",
    "sfreq",
    "srate",
    "sr",
    "fsample",
)
_CHANNEL_NAMES = ("channelnames", "chnames", "channels", "channellabels", "labels", "clab")
_UNITS = ("units",)
#: The variables that only lagsep writes.
_SEGMENTS = "lagsep_segments"
_POSITIONS = "lagsep_positions"
_ANNOTATION_SPANS = "lagsep_annotation_spans"
_ANNOTATION_TEXTS = "lagsep_annotation_texts"
_OWN = (_SEGMENTS, _POSITIONS, _ANNOTATION_SPANS, _ANNOTATION_TEXTS)
#: The most arrays that a message lists.
_MOST_LISTED = 20


def choose_variable(path: Path, shapes: Mapping[str, tuple[int, ...]], wanted: str | None) -> str:
    """Pick the only matrix among the numeric variables, or else the only vector."""
    arrays = {
        name: shape
        for name, shape in shapes.items()
        if max(shape, default=0) > 1 and name not in _OWN
    }
    if not arrays:
        raise LagsepError(
            f"{path} holds no array of numbers, unless inside an array or cell of structs. Save "
            "the one that you want as a variable of its own."
        )
    sizes = (f"{name} ({' × '.join(map(str, shape))})" for name, shape in arrays.items())
    found = listing(sizes, _MOST_LISTED)
    if wanted is not None:
        if wanted not in arrays:
            raise LagsepError(f"{path} has no array of numbers called {wanted!r}. It has {found}.")
        return wanted
    matrices = [name for name, shape in arrays.items() if sum(size > 1 for size in shape) > 1]
    # Beside longer vectors, a small matrix is more likely a mixing matrix than the recording.
    longest = max(max(shape) for shape in arrays.values())
    if len(arrays) > 1 and (len(matrices) != 1 or max(arrays[matrices[0]]) < longest):
        raise LagsepError(f"{path} holds several arrays: {found}. Say which variable to read.")
    return (matrices or list(arrays))[0]


def wrap(path: Path, values: Array) -> Recording:
    """Make a file's array a recording."""
    if values.dtype.kind not in "fiub":
        raise LagsepError(f"{path} holds {values.dtype}, not real numbers.")
    return sliceable.to_recording(values)


def described(path: Path, recording: Recording, names: Sequence[str], load: Load) -> Recording:
    """Give a recording the details found among the variables beside it."""

    def find(spellings: Sequence[str]) -> Array:
        found = (
            name for spelling in spellings for name in names if _plain(name) == _plain(spelling)
        )
        name = next(found, None)
        return np.empty(0) if name is None else np.ravel(load(name))

    rate = find(_RATES)
    if rate.size == 1 and rate.dtype.kind in "fiu" and 0 < rate[0] < np.inf:
        recording = replace(recording, sampling_rate=float(rate[0]))
    labels = find(_CHANNEL_NAMES)
    if labels.size == recording.n_channels and labels.dtype.kind in "USO":
        recording = replace(recording, channel_names=_texts(labels), named=True)
    if (units := find(_UNITS)).size == recording.n_channels:
        recording = replace(recording, units=_texts(units))
    if (positions := find([_POSITIONS])).size == 2 * recording.n_channels:
        recording = replace(recording, positions=positions.reshape(-1, 2))
    if (edges := find([_SEGMENTS])).size:
        if np.any(np.diff([0, *edges, recording.n_samples]) < 0):
            raise LagsepError(f"In {path}, {_SEGMENTS} does not match the recording's length.")
        recording = replace(recording, segments=edges.astype(np.intp).reshape(-1, 2))
    return recording


def extras_among(names: Sequence[str], load: Load) -> Extras:
    """Return the annotations that `details` stored, and name the variables that mean nothing."""
    annotations = []
    if _ANNOTATION_SPANS in names and _ANNOTATION_TEXTS in names:
        onsets, durations = load(_ANNOTATION_SPANS).reshape(-1, 2).T.tolist()
        annotations = list(map(Annotation, onsets, durations, _texts(load(_ANNOTATION_TEXTS))))
    known = (*_RATES, *_CHANNEL_NAMES, *_UNITS, *_OWN)
    others = [name for name in names if _plain(name.split(".")[-1]) not in map(_plain, known)]
    stranded = [f"the other variables ({listing(others)})"] if others else []
    return Extras(annotations, stranded=stranded)


def details(recording: Recording, extras: Extras) -> dict[str, Array]:
    """Give the variables from which `described` and `extras_among` restore all but the samples."""
    known = {
        "sampling_rate": recording.sampling_rate,
        "channel_names": recording.channel_names if recording.named else None,
        "units": recording.units,
        _ANNOTATION_SPANS: [(one.onset, one.duration) for one in extras.annotations],
        _ANNOTATION_TEXTS: [one.text for one in extras.annotations],
    }
    variables = {name: np.array(value) for name, value in known.items() if value}
    if recording.positions is not None:
        variables[_POSITIONS] = recording.positions
    if not recording.is_unbroken:
        variables[_SEGMENTS] = recording.segments
    return variables


def _plain(name: str) -> str:
    """Return a variable's name without capitals, underscores or the struct of a header."""
    return re.sub(r"^(nfo|info|hdr|header)\.|_", "", name.lower())


def _texts(values: Array) -> list[str]:
    """Read an array of strings, or MATLAB's cell array of them."""
    return ["".join(np.ravel(item).astype(str)).strip() for item in values.ravel()]
