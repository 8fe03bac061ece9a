"""NumPy's NPZ archives. The recording's array is loaded whole, and nothing is unpickled."""

import shutil
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy_format

from lagsep.arrays import Array
from lagsep.errors import LagsepError
from lagsep.io import npy
from lagsep.io.arrays import choose_channels, oriented, sort_columns, with_values
from lagsep.io.extras import NO_EXTRAS, Extras
from lagsep.io.options import ReadOptions
from lagsep.io.variables import choose_variable, described, details, extras_among, wrap
from lagsep.recording import Recording

HOLDS = {"names", "annotations", "flat positions"}


def read(path: Path, options: ReadOptions) -> Recording:
    """Load the archive's one array of samples, or the one that `variable` names."""
    return choose_channels(_open(path, options)[2], options)


def contents(path: Path, options: ReadOptions, names: list[str]) -> tuple[Recording, Extras]:
    """Return every channel, and what the other variables hold."""
    name, _, array = _open(path, options)
    with np.load(path, allow_pickle=False) as archive:
        extras = extras_among([other for other in archive if other != name], archive.__getitem__)
    return sort_columns(array, options)[0], extras


def write(path: Path, recording: Recording, extras: Extras = NO_EXTRAS) -> None:
    """Write `data` of shape (samples, channels), and what else is known of the recording."""
    with ZipFile(path, "w") as archive:
        with _new_member(archive, "data.npy") as member:
            blocks = recording.blocks("Writing")
            npy.write_rows(member, recording.shape, np.dtype(np.float64), blocks)
        for name, value in details(recording, extras).items():
            with _new_member(archive, f"{name}.npy") as member:
                np.save(member, value)


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Replace the one array, and copy the others byte for byte."""
    name, stored, whole = _open(original, options)
    whole, _ = sort_columns(whole, options)
    values = with_values(stored, lambda a: oriented(a, options.transpose), whole, recording)
    with ZipFile(original) as source, ZipFile(path, "w") as archive:
        for entry in source.infolist():
            archive.compression = entry.compress_type
            with _new_member(archive, entry.filename) as member, source.open(entry) as old:
                if entry.filename == f"{name}.npy":
                    np.save(member, values)
                else:
                    shutil.copyfileobj(old, member)


def _open(path: Path, options: ReadOptions) -> tuple[str, Array, Recording]:
    with ZipFile(path) as archive:
        if {"header.npy", "array0.npy"} <= set(archive.namelist()):
            raise LagsepError(
                f"{path} is a saved result, not a recording. Use clean --fit, or lagsep.load."
            )

        def load(name: str) -> Array:
            with archive.open(f"{name}.npy") as member:
                array = npy_format.read_array(member, allow_pickle=False)
                # The checksum is compared only when a member is read to its end.
                if member.read(1):
                    raise BadZipFile(f"{name} is longer than its header says")
                return array

        plain = []
        shapes = {}
        for entry in archive.namelist():
            with archive.open(entry) as member:
                if not entry.endswith(".npy"):
                    continue
                if npy_format.read_magic(member) == (1, 0):
                    shape, _, dtype = npy_format.read_array_header_1_0(member)
                else:
                    shape, _, dtype = npy_format.read_array_header_2_0(member)
            if not dtype.hasobject:
                plain.append(entry.removesuffix(".npy"))
            if dtype.kind in "fiubc":
                shapes[plain[-1]] = shape
        name = choose_variable(path, shapes, options.variable)
        stored = load(name)
        array = wrap(path, oriented(stored, options.transpose))
        return name, stored, described(path, array, plain, load)


def _new_member(archive: ZipFile, name: str) -> IO[bytes]:
    return archive.open(name, "w", force_zip64=True)
