"""The input layer: every kind of data becomes a `Recording`.

An adapter is a module with two functions. ``to_recording(data)`` wraps the data, and
``from_recording(data, recording, changed, same_channels)`` goes back: it returns the rows of
`changed`, which was made from the data's `recording`, as the kind of object that came in.
"""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from lagsep.arrays import to_numpy
from lagsep.errors import LagsepError
from lagsep.recording import sliceable
from lagsep.recording.base import Recording, concatenate
from lagsep.recording.layout import Layout, hertz, locate

__all__ = ["Layout", "Recording", "as_recording", "concatenate", "in_kind", "is_segments", "locate"]

#: The adapter for the objects of each library. It is imported only when one of them comes in.
_ADAPTERS = {
    **dict.fromkeys(["pandas", "polars", "pyarrow"], "frames"),
    "mne": "mne",
    "dask": "dask",
}


def as_recording(
    data: Any, sampling_rate: float | None = None, wanted: Collection[str] = ()
) -> Recording:
    """Wrap any supported input, without reading or copying it.

    `wanted` names channels of an MNE object to keep even if they are EOG, say, or marked bad.
    """
    if sampling_rate is not None:
        return replace(as_recording(data, wanted=wanted), sampling_rate=hertz(sampling_rate))
    if isinstance(data, Recording):
        return data
    if isinstance(data, str | os.PathLike):
        raise LagsepError(f"Expected data, not a file name. Pass lagsep.read({str(data)!r}).")
    if is_segments(data):
        labels = [f"segment {index}" for index in range(len(data))]
        parts = [as_recording(part, wanted=wanted) for part in data]
        if len({type(part) for part in data}) > 1:
            # Arrays of different libraries can be joined only in NumPy.
            parts = [part.transformed(lambda rows, _: to_numpy(rows)) for part in parts]
        return concatenate(parts, labels)
    if _library(data) not in (None, "dask"):
        return _adapter(data).to_recording(data, wanted)
    return _adapter(data).to_recording(data)


def in_kind(
    data: Any,
    change: Callable[[Recording], Recording],
    wanted: Collection[str] = (),
    *,
    same_channels: bool = True,
) -> Any:
    """Return data with the values that `change` gives their recording, as the same kind.

    Columns that are not the `same_channels`, such as sources, come back as an array.
    """
    if is_segments(data):
        return [in_kind(part, change, wanted, same_channels=same_channels) for part in data]
    recording = as_recording(data, wanted=wanted)
    changed = change(recording)
    if isinstance(data, Recording):
        return changed.load()
    return _adapter(data).from_recording(data, recording, changed, same_channels)


def is_segments(data: Any) -> bool:
    """Tell a list of tables from a list of rows."""
    if isinstance(data, np.ndarray):  # As MATLAB's cell arrays and NumPy's ragged ones are.
        return data.dtype == object and data.ndim == 1 and is_segments(data[:1].tolist())
    if not isinstance(data, list | tuple) or not data:
        return False
    first = data[0]
    if isinstance(first, list | tuple):
        return bool(first) and np.ndim(first[0]) > 0
    return len(getattr(first, "shape", ())) > 1 or _library(first) == "mne"


def _library(data: Any) -> str | None:
    libraries = (kind.__module__.partition(".")[0] for kind in type(data).__mro__)
    return next((library for library in libraries if library in _ADAPTERS), None)


def _adapter(data: Any) -> Any:
    library = _library(data)
    return import_module(f"{__name__}.{_ADAPTERS[library]}") if library else sliceable
