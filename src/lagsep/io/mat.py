"""MATLAB's MAT files up to version 7, through SciPy. They are loaded whole."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, matlab, savemat

from lagsep.arrays import Array
from lagsep.errors import LagsepError
from lagsep.io.arrays import choose_channels, oriented, with_values, without_clocks
from lagsep.io.mat_structure import HEADER_BYTES, verified
from lagsep.io.options import ReadOptions
from lagsep.io.variables import choose_variable, described, details
from lagsep.recording import Recording

_MOST_BYTES = 1 << 31


def read(path: Path, options: ReadOptions) -> Recording:
    """Load the file's one array of samples, or the one that `variable` names, as in "EEG.data"."""
    return choose_channels(_open(path, options)[1], options)


def write(path: Path, recording: Recording) -> None:
    """Write `data` of shape (samples, channels), and what else is known of the recording."""
    check_size(path, 8 * recording.n_samples * recording.n_channels)
    # Arrays of objects become cell arrays, which is how MATLAB keeps names.
    extra = {
        k: v.astype(object) if v.dtype.kind == "U" else v for k, v in details(recording).items()
    }
    with path.open("wb") as file:
        savemat(file, {"data": recording.load(), **extra})


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Replace the one array, in its own shape and, if the values fit, its own type."""
    name, whole = _open(original, options)
    whole, _ = without_clocks(whole, options)
    orient = partial(_oriented, transpose=options.transpose)
    copy_with(original, path, {name: lambda old: with_values(old, orient, whole, recording)})


def check_size(path: Path, n_bytes: int) -> None:
    """Refuse an array that MATLAB could not load."""
    if n_bytes >= _MOST_BYTES:
        raise LagsepError(f"An array in {path.name} must be under 2 GB. Write another format.")


def copy_with(original: Path, path: Path, edits: Mapping[str, Callable[[Array], Any]]) -> None:
    """Copy a file, passing the named variables or fields, where they exist, through functions.

    The other variables are copied byte for byte, since SciPy cannot write all that MATLAB can.
    """
    with original.open("rb") as source, path.open("wb") as file:
        header = bytearray(source.read(HEADER_BYTES))
        can_copy = matlab.matfile_version(source)[0] == 1 and header.endswith(b"IM")
        tops = [name.partition(".")[0] for name in edits] if can_copy else None
        # MATLAB stores a double in a smaller type if it can. `mat_dtype` gives the true one.
        contents = loadmat(source, mat_dtype=True, variable_names=tops)
        contents = {name: value for name, value in contents.items() if not name.startswith("__")}
        for name in edits.keys() & dict(_flattened(contents)).keys():
            *structs, field = name.split(".")
            holder = reduce(lambda outer, struct: outer[struct][0, 0], structs, contents)
            holder[field] = edits[name](holder[field])
        if not can_copy:
            savemat(file, contents, long_field_names=True)
            return
        file.write(header)
        for name, piece in matlab.varmats_from_mat(source):
            if name in contents:
                savemat(piece := BytesIO(), {name: contents[name]}, long_field_names=True)
            if not name:
                # The header points to this nameless variable, which holds MATLAB's objects.
                header[116:124] = file.tell().to_bytes(8, "little")
            file.write(piece.getbuffer()[HEADER_BYTES:])
        file.seek(0)
        file.write(header)


def _open(path: Path, options: ReadOptions) -> tuple[str, Recording]:
    with path.open("rb") as file:
        if matlab.matfile_version(file)[0] == 2:
            raise LagsepError(
                f"{path} is a version 7.3 MAT file, which is HDF5. Save it in MATLAB with "
                "save(..., '-v7'), or open it with h5py and pass the dataset to lagsep."
            )
        arrays = dict(_flattened(loadmat(verified(file))))
    shapes = {name: array.shape for name, array in arrays.items() if array.dtype.kind in "fiubc"}
    name = choose_variable(path, shapes, options.variable)
    values = _oriented(arrays[name], options.transpose)
    if values.ndim == 3 and values.shape[1] < values.shape[2]:
        raise LagsepError(
            f"In {path}, {name} has shape {arrays[name].shape}. Epochs must be samples × channels "
            "× epochs or, with the transpose option, channels × samples × epochs."
        )
    prefix = name[: name.rfind(".") + 1]
    beside = [other.removeprefix(prefix) for other in arrays if other.startswith(prefix)]
    return name, described(path, values, beside, lambda other: arrays[prefix + other])


def _flattened(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    """Yield each array under the name that MATLAB would use, looking inside structs."""
    for name, value in variables.items():
        if name.startswith("__") or type(value) is not np.ndarray:
            continue
        if value.dtype.names and value.shape == (1, 1):
            fields = {field: value[0, 0][field] for field in value.dtype.names}
            yield from _flattened(fields, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _oriented(stored: Array, transpose: bool) -> Array:
    """View an array with time down the rows. MATLAB has no vectors, and stacks epochs last."""
    if stored.ndim == 2 and 1 in stored.shape:
        return stored.reshape(-1)
    return oriented(np.moveaxis(stored, 2, 0) if stored.ndim == 3 else stored, transpose)
