"""Files that appear whole or not at all, and the versioned archives that hold saved results."""

import json
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeAlias, get_args, get_origin

import numpy as np

from lagsep.arrays import to_numpy
from lagsep.deferred import Deferred
from lagsep.errors import LagsepError
from lagsep.migrations import MIGRATIONS

PathLike: TypeAlias = str | os.PathLike[str]

#: The fields of the saved dataclasses are the format. Changing one takes a new version here, and
#: a function in `migrations`.
FORMAT_VERSION = 3

_ARRAY = "stored as"

# What zipfile and NumPy raise on bytes that are not the archive they should be.
_DAMAGE = (
    ValueError, KeyError, TypeError, EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error
)  # fmt: skip


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path of the same name, which replaces `path` only if the block finishes."""
    path = Path(path).resolve()
    if not path.parent.is_dir():
        raise LagsepError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    with whole_files(path.parent) as scratch:
        yield scratch / path.name


@contextmanager
def whole_files(folder: PathLike) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` only if the block finishes."""
    folder = Path(folder).resolve()
    existing = next(parent for parent in (folder, *folder.parents) if parent.exists())
    with tempfile.TemporaryDirectory(prefix=".lagsep-", dir=existing) as scratch:
        yield Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        files = sorted(Path(scratch).iterdir())
        for written in files:
            _make_ready(written, folder / written.name)
        for written in files:
            written.replace(folder / written.name)


def _make_ready(written: Path, target: Path) -> None:
    """Put a file on the disk, and give it the permissions of the one that it will replace."""
    if not written.is_file():
        return
    # Otherwise a power cut could keep the rename and lose the content, old and new.
    with written.open("r+b") as file:
        os.fsync(file.fileno())
    if target.is_file():
        with suppress(OSError, AttributeError):  # The group may not be ours. Windows has none.
            os.chown(written, -1, target.stat().st_gid)
        shutil.copymode(target, written)


def save_record(path: PathLike, record: Any) -> None:
    """Write a dataclass to an NPZ file: arrays as they are, the rest in a JSON header."""
    arrays: dict[str, Any] = {}

    def encode(value: Any) -> Any:
        if is_dataclass(value):
            return {field.name: encode(getattr(value, field.name)) for field in fields(value)}
        if not hasattr(value, "__dlpack__"):
            return value
        arrays[name := f"array{len(arrays)}"] = to_numpy(value)
        return {_ARRAY: name}

    header = {"kind": type(record).__name__, "format": FORMAT_VERSION, "fields": encode(record)}
    text = json.dumps(header, default=np.generic.item)
    with whole_file(path) as scratch, scratch.open("wb") as file:
        np.savez(file, header=text, **arrays)


def load_record(path: PathLike, kinds: Sequence[type]) -> Any:
    """Read back a dataclass of one of the given kinds. Nothing is unpickled."""
    with Path(path).open("rb") as file:
        try:
            # NumPy alone stops reading a member before zipfile gets to compare its checksum.
            if damaged := zipfile.ZipFile(file).testzip():
                raise zipfile.BadZipFile(f"bad checksum in {damaged}")
            file.seek(0)
            archive = np.load(file, allow_pickle=False)
            header = json.loads(archive["header"].item())
            if (version := header["format"]) <= FORMAT_VERSION:
                kind = {kind.__name__: kind for kind in kinds}[header["kind"]]
                values = _with_arrays(header["fields"], archive)
                for older in range(version, FORMAT_VERSION):
                    values = MIGRATIONS[older](header["kind"], values)
                return _decode(values, kind)
        except _DAMAGE as error:
            raise LagsepError(f"{path} is damaged, or was not saved by lagsep.") from error
    raise LagsepError(
        f"{path} was saved by a newer lagsep (format {version}; this one reads up to "
        f"{FORMAT_VERSION}). Upgrade lagsep to open it."
    )


def _with_arrays(value: Any, archive: Mapping[str, Any]) -> Any:
    """Put the arrays in the places that the header keeps for them."""
    if not isinstance(value, dict):
        return value
    if _ARRAY in value:
        return archive[value[_ARRAY]]
    return {name: _with_arrays(inner, archive) for name, inner in value.items()}


def _decode(value: Any, kind: Any) -> Any:
    if get_origin(kind) is Deferred:
        (kind,) = get_args(kind)
    if is_dataclass(kind) and isinstance(kind, type):
        return kind(
            **{field.name: _decode(value[field.name], field.type) for field in fields(kind)}
        )
    return tuple(value) if get_origin(kind) is tuple else value
