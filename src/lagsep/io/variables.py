"""Files of named variables: which one is the recording, and what the others say about it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lagsep.arrays import Array
from lagsep.errors import LagsepError, listing
from lagsep.recording import Recording, sliceable

#: The names, in lower case, of the variables that describe a recording.
_DETAILS = {
    "sampling_rate": ("sampling_rate", "sample_rate", "fs", "sfreq", "srate", "fsample"),
    "channel_names": ("channel_names", "ch_names"),
    "units": ("units",),
    "segments": ("lagsep_segments",),
}


def choose_variable(path: Path, shapes: Mapping[str, tuple[int, ...]], wanted: str | None) -> str:
    """Pick the only matrix among the numeric variables, or else the only vector."""
    arrays = {
        name: shape
        for name, shape in shapes.items()
        if max(shape, default=0) > 1 and name not in _DETAILS["segments"]
    }
    found = listing((f"{name} ({' × '.join(map(str, arrays[name]))})" for name in arrays), 20)
    if not arrays:
        raise LagsepError(f"{path} holds no array of numbers.")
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


def described(path: Path, values: Array, names: list[str], load: Callable[[str], Any]) -> Recording:
    """Make an array a recording, with the details found among the variables beside it."""
    if values.dtype.kind not in "fiub":
        raise LagsepError(f"{path} holds {values.dtype}, not real numbers.")
    recording = sliceable.to_recording(values)
    for detail, spellings in _DETAILS.items():
        name = next((name for name in names if name.lower() in spellings), None)
        if name is None:
            continue
        value = np.ravel(load(name))
        if detail == "sampling_rate":
            if value.size == 1 and value.dtype.kind in "fiu" and 0 < value[0] < np.inf:
                recording = replace(recording, sampling_rate=float(value[0]))
        elif detail == "segments":
            if np.any(np.diff([0, *value, recording.n_samples]) < 0):
                raise LagsepError(f"In {path}, {name} does not match the recording's length.")
            recording = replace(recording, segments=value.astype(np.intp).reshape(-1, 2))
        elif value.size == recording.n_channels:
            texts = ["".join(np.ravel(item).astype(str)).strip() for item in value]
            changes = {"named": True} if detail == "channel_names" else {}
            recording = replace(recording, **{detail: texts}, **changes)  # type: ignore[arg-type]
    return recording


def details(recording: Recording) -> dict[str, Any]:
    """Give the variables from which `described` restores a recording's details."""
    known = {
        "sampling_rate": recording.sampling_rate,
        "channel_names": recording.channel_names if recording.named else None,
        "units": recording.units,
    }
    found = {name: np.array(value) for name, value in known.items() if value}
    if recording.segments.tolist() != [[0, recording.n_samples]]:
        found["lagsep_segments"] = recording.segments
    return found
