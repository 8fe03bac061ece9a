"""A copy of a MAT file with new values in some arrays.

SciPy cannot write all that MATLAB can, such as function handles and objects. So whatever does not
change is never decoded, and is copied byte for byte.
"""

import shutil
import struct
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from scipy.io import loadmat, matlab, savemat

from lagsep.arrays import Array
from lagsep.errors import LagsepError
from lagsep.io.mat.structure import (
    CELL,
    COMPRESSED,
    HEADER_BYTES,
    MATRIX,
    STRUCT,
    byte_order,
    elements,
)

#: New values by name, as in "x", "EEG.data" or "data.trial{3}".
Edits: TypeAlias = Mapping[str, Array]

_MOST_BYTES = 2**31
#: The numbers of each type's class and of its elements (tables 1-3 and 1-1 of "MAT-File Format").
_TYPES = {
    "float64": (6, 9),
    "float32": (7, 7),
    "int8": (8, 1),
    "uint8": (9, 2),
    "bool": (9, 2),
    "int16": (10, 3),
    "uint16": (11, 4),
    "int32": (12, 5),
    "uint32": (13, 6),
    "int64": (14, 12),
    "uint64": (15, 13),
}
#: Where the header points to the nameless variable that holds MATLAB's objects.
_OBJECTS_OFFSET = 116


def check_size(path: Path, n_bytes: int) -> None:
    """Refuse an array that MATLAB could not load from a file below version 7.3."""
    if n_bytes >= _MOST_BYTES:
        raise LagsepError(f"An array in {path.name} must be under 2 GB. Write another format.")


def copy_with(original: Path, path: Path, edits: Edits) -> None:
    """Copy a file of any version, with new values in the named arrays."""
    version, _ = matlab.matfile_version(original)
    if version == 2:
        _copy_hdf5(original, path, edits)
        return
    check_size(path, sum(values.nbytes for values in edits.values()))
    if version == 1:
        _copy_level_5(original, path, edits)
        return
    # Level 4 has plain matrices only.
    with original.open("rb") as source, path.open("wb") as file:
        savemat(file, {**loadmat(source), **edits})


def _copy_level_5(original: Path, path: Path, edits: Edits) -> None:
    content = memoryview(original.read_bytes())
    order = byte_order(content)
    header = bytearray(content[:HEADER_BYTES])
    with path.open("wb") as file:
        file.write(header)
        for kind, body in elements(content[HEADER_BYTES:], order):
            matrix = body
            if kind == COMPRESSED:
                [(_, matrix)] = elements(memoryview(zlib.decompress(body)), order)
            name = _name(matrix, order)
            if not name:
                struct.pack_into(f"{order}Q", header, _OBJECTS_OFFSET, file.tell())
            if _reaches(edits, name):
                file.write(_edited(matrix, name, edits, order))
            else:
                file.write(struct.pack(f"{order}II", kind, len(body)) + body)
        file.seek(0)
        file.write(header)


def _name(matrix: memoryview, order: str) -> str:
    """Return the name of a matrix, which follows its flags and its dimensions."""
    return bytes(list(elements(matrix, order))[2][1]).decode("latin-1")


def _reaches(edits: Edits, name: str) -> bool:
    return name in edits or any(edit.startswith((f"{name}.", f"{name}{{")) for edit in edits)


def _edited(matrix: memoryview, name: str, edits: Edits, order: str) -> bytes:
    """Return a matrix's whole element, with the edits in it made."""
    if name in edits:
        return _encoded(edits[name], _name(matrix, order) if matrix else "", order)
    if not _reaches(edits, name):
        return _element(MATRIX, matrix, order)
    parts = list(elements(matrix, order))
    inner = [body for kind, body in parts if kind == MATRIX]
    kind = struct.unpack_from(f"{order}I", parts[0][1])[0] & 0xFF
    if kind == CELL:
        names = [f"{name}{{{number}}}" for number in range(1, len(inner) + 1)]
    else:
        assert kind == STRUCT
        (length,) = struct.unpack(f"{order}I", parts[3][1])
        fields = struct.unpack(f"{length}s" * len(inner), parts[4][1])
        names = [f"{name}.{field.partition(bytes(1))[0].decode()}" for field in fields]
    if len(set(names)) < len(names):
        raise LagsepError(f"{name} has several fields of one name. Write another format.")
    # The inner matrices come last, each behind a tag of 8 bytes.
    pieces = [bytes(matrix[: len(matrix) - sum(8 + len(body) for body in inner)])]
    pieces += [_edited(body, own, edits, order) for body, own in zip(inner, names, strict=True)]
    return _element(MATRIX, b"".join(pieces), order)


def _encoded(values: Array, name: str, order: str) -> bytes:
    """Return the element of an array of numbers. SciPy writes whole files, in one byte order."""
    array_class, element_type = _TYPES[values.dtype.name]
    flags = struct.pack(f"{order}II", array_class, 0)
    shape = struct.pack(f"{order}{values.ndim}i", *values.shape)
    numbers = values.astype(order + values.dtype.str[1:], copy=False).tobytes("F")
    pieces = [
        _element(_TYPES["uint32"][1], flags, order),
        _element(_TYPES["int32"][1], shape, order),
        _element(_TYPES["int8"][1], name.encode("latin-1"), order),
        _element(element_type, numbers, order),
    ]
    return _element(MATRIX, b"".join(pieces), order)


def _element(kind: int, body: bytes | memoryview, order: str) -> bytes:
    return b"".join([struct.pack(f"{order}II", kind, len(body)), body, bytes(-len(body) % 8)])


def _copy_hdf5(original: Path, path: Path, edits: Edits) -> None:
    """Version 7.3: a struct is a group, a cell is a reference, and the axes are in reverse."""
    import h5py

    shutil.copyfile(original, path)
    with h5py.File(path, "r+") as file:
        for name, values in edits.items():
            place, _, number = name.removesuffix("}").partition("{")
            dataset = file[place.replace(".", "/")]
            if h5py.check_ref_dtype(dataset.dtype):
                index = np.unravel_index(int(number or 1) - 1, dataset.shape)
                dataset[index] = _replaced(file, file[dataset[index]], values).ref
            else:
                _replaced(file, dataset, values)


def _replaced(file: Any, dataset: Any, values: Array) -> Any:
    same_size = dataset.size == values.size
    stored = values.T.reshape(dataset.shape) if same_size else np.atleast_2d(values).T
    if same_size and dataset.dtype == values.dtype:
        dataset[...] = stored
        return dataset
    place = dataset.name
    del file[place]
    if values.size:
        file[place] = stored
    else:
        file[place] = np.array(values.shape, np.uint64)
        file[place].attrs["MATLAB_empty"] = np.uint8(1)
    names = {"float64": "double", "float32": "single"}
    file[place].attrs["MATLAB_class"] = np.bytes_(names.get(values.dtype.name, values.dtype.name))
    return file[place]
