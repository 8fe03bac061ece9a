"""Files that appear whole or not at all, and the versioned archives that hold saved results."""

import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from lagsep.errors import LagsepError

PathLike: TypeAlias = str | os.PathLike[str]

FORMAT_VERSION = 1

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
        for written in sorted(Path(scratch).iterdir()):
            written.replace(folder / written.name)


def save_archive(path: PathLike, kind: str, fields: Mapping[str, Any]) -> None:
    """Write named values to an NPZ file: arrays as they are, the rest in a JSON header."""
    arrays: dict[str, Any] = {k: v for k, v in fields.items() if isinstance(v, np.ndarray)}
    header = {
        "kind": kind,
        "format_version": FORMAT_VERSION,
        "arrays": list(arrays),
        "values": {name: value for name, value in fields.items() if name not in arrays},
    }
    with whole_file(path) as scratch, scratch.open("wb") as file:
        np.savez(file, header=json.dumps(header), **arrays)


def load_archive(path: PathLike) -> tuple[str, dict[str, Any]]:
    """Read the kind and the named values that `save_archive` wrote. Nothing is unpickled."""
    with Path(path).open("rb") as file:
        try:
            # NumPy alone stops reading a member before zipfile gets to compare its checksum.
            if damaged := zipfile.ZipFile(file).testzip():
                raise zipfile.BadZipFile(f"bad checksum in {damaged}")
            file.seek(0)
            archive = np.load(file, allow_pickle=False)
            header = json.loads(archive["header"].item())
            if (version := header["format_version"]) <= FORMAT_VERSION:
                arrays = {name: archive[name] for name in header["arrays"]}
                return header["kind"], header["values"] | arrays
        except _DAMAGE as error:
            raise LagsepError(f"{path} is damaged, or was not saved by lagsep.") from error
    raise LagsepError(
        f"{path} was saved by a newer lagsep (format {version}; this one reads up to "
        f"{FORMAT_VERSION}). Upgrade lagsep to open it."
    )
