"""MATLAB's MAT files, which are loaded whole: one array, or a cell array of trials."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, matlab, savemat

from lagsep.arrays import Array
from lagsep.errors import LagsepError, counted, listing
from lagsep.io.arrays import choose_channels, oriented, sort_columns, with_values
from lagsep.io.extras import NO_EXTRAS, Extras
from lagsep.io.mat.editing import check_size, copy_with
from lagsep.io.mat.structure import verified
from lagsep.io.options import ReadOptions
from lagsep.io.samples import replaced_columns
from lagsep.io.variables import choose_variable, described, details, extras_among, wrap
from lagsep.recording import Recording, concatenate

HOLDS = {"names", "annotations", "flat positions"}

#: How PhysioNet's files, and the MAT files made from them, mark a sample that is missing.
_MISSING = -(2**15)


def read(path: Path, options: ReadOptions) -> Recording:
    """Load the file's one array of samples, or the one that `variable` names, as in "EEG.data"."""
    return choose_channels(_Samples(path, options).recording(), options)


def contents(path: Path, options: ReadOptions, names: list[str]) -> tuple[Recording, Extras]:
    """Return every channel, and what the other variables hold."""
    samples = _Samples(path, options)
    used = [samples.name]
    if samples.is_fieldtrip:
        used.append(samples.name.removesuffix("trial") + "label")
    others = [name for name in samples.variables if name not in used]
    whole, _ = sort_columns(samples.recording(), options)
    return whole, extras_among(others, samples.variables.__getitem__)


def write(path: Path, recording: Recording, extras: Extras = NO_EXTRAS) -> None:
    """Write `data` of shape (samples, channels), and what else is known of the recording."""
    check_size(path, 8 * recording.n_samples * recording.n_channels)
    variables = {"data": recording.load(), **details(recording, extras)}
    for name, value in variables.items():
        if value.dtype.kind == "U":
            # Arrays of objects become cell arrays, which is how MATLAB keeps names.
            variables[name] = value.astype(object)
    with path.open("wb") as file:
        savemat(file, variables)


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Replace the samples, in their own shape and, if the values fit, their own type."""
    samples = _Samples(original, options, true_types=True)
    whole, _ = sort_columns(samples.recording(mark_gaps=False), options)
    marks_gaps = any(map(_has_missing, samples.pieces.values()))
    if marks_gaps:
        recording = recording.map(lambda rows: np.where(np.isnan(rows), _MISSING, rows))
    columns = replaced_columns(whole, recording)
    edits = {}
    start = 0
    for name, stored in samples.pieces.items():
        old = wrap(original, samples.orient(stored))
        new = wrap(original, recording.read(start, start + old.n_samples))
        new = replace(new, channel_names=[old.channel_names[column] for column in columns])
        values = with_values(stored, samples.orient, old, new)
        if marks_gaps and values.dtype.kind == "f":  # Among floats the mark would be a value.
            values[values == _MISSING] = np.nan
        edits[name] = values
        start += old.n_samples
    copy_with(original, path, edits)


def load_variables(path: Path, true_types: bool = False) -> dict[str, Array]:
    """Load each array under the name that MATLAB would use, looking inside structs.

    MATLAB stores whole doubles in a smaller type. With `true_types` they come back as doubles.
    """
    with path.open("rb") as file, warnings.catch_warnings():
        # These are remarks on variables that cannot be the recording, such as MATLAB's objects.
        warnings.simplefilter("ignore")
        version, _ = matlab.matfile_version(file)
        if version < 2:
            return dict(_flattened(loadmat(verified(file), mat_dtype=true_types)))
        from pymatreader import read_mat

        return dict(_flattened(read_mat(path)))


class _Samples:
    """The variable that holds a file's recording."""

    def __init__(self, path: Path, options: ReadOptions, true_types: bool = False) -> None:
        self.path = path
        self.variables = load_variables(path, true_types)
        _refuse_end_to_end(path, self.variables)
        trials = _fieldtrip_trials(path, self.variables, options.variable)
        self.is_fieldtrip = trials is not None
        self.transpose = options.transpose or self.is_fieldtrip
        self.name = trials or choose_variable(path, _shapes(self.variables), options.variable)
        stored = self.variables[self.name]
        #: The arrays of numbers, by name: the variable itself, or its cells.
        self.pieces = {self.name: stored}
        if stored.dtype == object:
            cells = enumerate(stored.ravel("F"), 1)
            self.pieces = {f"{self.name}{{{number}}}": cell for number, cell in cells}

    def orient(self, stored: Array) -> Array:
        """View an array with time down the rows. MATLAB has no vectors, and stacks epochs last."""
        if stored.ndim == 2 and 1 in stored.shape:
            return stored.reshape(-1)
        if stored.ndim == 3 and not self.is_fieldtrip:
            stored = np.moveaxis(stored, 2, 0)
        return oriented(stored, self.transpose)

    def recording(self, mark_gaps: bool = True) -> Recording:
        """Return all columns, with the details that the variables beside them give."""
        parts = []
        for name, stored in self.pieces.items():
            values = self.orient(stored)
            if values.ndim == 3 and values.shape[1] < values.shape[2]:
                raise LagsepError(
                    f"In {self.path}, {name} has shape {stored.shape}. Epochs must be samples × "
                    "channels × epochs or, with the transpose option, channels × samples × epochs."
                )
            parts.append(wrap(self.path, values))
        recording = parts[0] if len(parts) == 1 else concatenate(parts, list(self.pieces))
        if mark_gaps and (marked := list(filter(_has_missing, self.pieces.values()))):
            n_missing = sum(int((stored == _MISSING).sum()) for stored in marked)
            recording = replace(
                recording.map(lambda rows: np.where(rows == _MISSING, np.nan, rows)),
                notes=[f"Took {counted(n_missing, 'value')} of {_MISSING} as missing."],
                resolution=np.ones(recording.n_channels),
            )
        beside = self._beside()
        return described(self.path, recording, list(beside), beside.__getitem__)

    def _beside(self) -> dict[str, Array]:
        """Return the other fields of the same struct."""
        prefix = self.name[: self.name.rfind(".") + 1]
        beside = {
            name.removeprefix(prefix): value
            for name, value in self.variables.items()
            if name.startswith(prefix)
        }
        if self.is_fieldtrip:
            beside["channel_names"] = beside["label"]
            if "fsample" not in beside and "time" in beside:
                time = beside["time"]
                time = np.ravel(time.flat[0] if time.dtype == object else time)
                beside["fsample"] = np.round((len(time) - 1) / (time[-1] - time[0]), 6)
        return beside


def _refuse_end_to_end(path: Path, variables: Mapping[str, Array]) -> None:
    """Refuse LabChart's layout, in which all channels and blocks would pass for one channel."""
    if {"data", "datastart", "dataend"} <= variables.keys() and variables["datastart"].size > 1:
        raise LagsepError(
            f"{path} is LabChart's, with its channels and blocks end to end in one vector. Export "
            "the recording from LabChart as text, which lagsep reads."
        )


def _fieldtrip_trials(path: Path, variables: Mapping[str, Array], wanted: str | None) -> str | None:
    """Find the field `trial` of a struct that also has `label`. Each trial is channels × time."""
    found = [
        name
        for name in variables
        if name.split(".")[-1] == "trial"
        and name.removesuffix("trial") + "label" in variables
        and variables.keys() & {name.removesuffix("trial") + rate for rate in ("fsample", "time")}
        and wanted in (None, name, name.removesuffix(".trial"))
    ]
    if len(found) > 1:
        raise LagsepError(
            f"{path} holds several sets of trials: {listing(found)}. Say which variable to read."
        )
    return found[0] if found else None


def _shapes(variables: Mapping[str, Array]) -> dict[str, tuple[int, ...]]:
    """Give the shapes of the arrays of numbers, and of larger cell arrays of matrices."""
    shapes = {name: array.shape for name, array in variables.items() if _is_numeric(array)}
    largest = max((variables[name].size for name in shapes), default=0)
    for name, array in variables.items():
        cells = array.ravel() if array.dtype == object else []
        matrices = all(_is_numeric(cell) and cell.ndim == 2 for cell in cells)
        if matrices and sum(cell.size for cell in cells if min(cell.shape) > 1) > largest:
            shapes[name] = (len(cells), *cells[0].shape)
    return shapes


def _is_numeric(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind in "fiubc"


def _has_missing(stored: Array) -> bool:
    is_short = stored.dtype.kind == "i" and stored.dtype.itemsize == 2
    return is_short and stored.min(initial=0) == _MISSING


def _flattened(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    """Yield the arrays of SciPy's or pymatreader's variables, with cells as arrays of objects."""
    for name, value in variables.items():
        if name.startswith("__"):
            continue
        if type(value) is np.ndarray and value.dtype.names and value.shape == (1, 1):
            value = {field: value[0, 0][field] for field in value.dtype.names}
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, list):
            yield prefix + name, np.fromiter(value, object)
        elif type(value) is np.ndarray or np.isscalar(value):
            yield prefix + name, np.asarray(value)
