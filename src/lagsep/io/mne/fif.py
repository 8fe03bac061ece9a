"""MNE's own format. A recording of over 2 GB is split into parts: x.fif, x-1.fif and so on."""

import gzip
import re
import struct
from pathlib import Path
from typing import Any

import mne

from lagsep.errors import LagsepError
from lagsep.io import mne as any_format
from lagsep.io.extras import NO_EXTRAS, Extras
from lagsep.io.mne import contents, open_data
from lagsep.io.mne.building import to_raw
from lagsep.io.names import ascii_names
from lagsep.io.options import ReadOptions
from lagsep.recording import Recording
from lagsep.recording.mne import with_values

__all__ = ["contents", "owners", "parts", "read", "rewrite", "side_files", "write"]

HOLDS = {"names", "annotations", "positions", "types", "bad channels", "projectors"}

_FIFF = mne.io.constants.FIFF
#: A tag starts with its kind, its type, its size, and where the next one is.
_TAG = struct.Struct(">iIii")
_SPLIT_BYTES = 2**31
#: How much larger samples can get, from 16-bit integers to doubles.
_GROWTH = 4
#: The number in the name of a later part, in MNE's style and in that of BIDS.
_PART_NUMBER = re.compile(r"-\d+(?=\.fif)|(?<=_split-)\d+(?=_)")


def read(path: Path, options: ReadOptions) -> Recording:
    """Open a file and its later parts, all of which must be whole."""
    recording = any_format.read(path, options)
    if path.suffix.lower() != ".gz":  # That has a checksum.
        parts(path)
    return recording


def write(path: Path, recording: Recording, extras: Extras = NO_EXTRAS) -> None:
    """Write a continuous file of doubles."""
    raw = to_raw(path, recording, extras)
    names = dict(zip(raw.ch_names, ascii_names(path, raw.ch_names), strict=True))
    raw.rename_channels(names, verbose="error")
    raw.save(path, fmt="double", verbose="error")


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Write what MNE reads of the original, with new values."""
    data, _ = open_data(original)
    is_double = isinstance(data, mne.BaseEpochs) or data.orig_format == "double"
    sample_type = "double" if is_double else "single"
    with_values(data, recording).save(path, fmt=sample_type, verbose="error")


def parts(path: Path) -> list[Path]:
    """List a file and its later parts, and refuse one with a hole."""
    found = [path]
    # MNE lists the parts of a continuous recording, but not those of epochs.
    while (following := _follow_tags(found[-1])) and following not in found:
        found.append(following)
    return found


def owners(path: Path) -> list[Path]:
    """List the files of which this one may be a later part."""
    names = {_PART_NUMBER.sub(first, path.name) for first in ("", "01")}
    return [path.with_name(name) for name in names - {path.name}]


def side_files(path: Path, inputs: list[Path]) -> list[Path]:
    """List the later parts that an output may get."""
    n_bytes = _GROWTH * sum(other.stat().st_size for other in inputs if other.is_file())
    numbers = range(1, n_bytes // _SPLIT_BYTES + 1)
    return [path.with_stem(f"{path.stem}-{number}") for number in numbers]


def _follow_tags(path: Path) -> Path | None:
    """Return the next part, if a file names one. Refuse a file with zeros in place of a tag.

    MNE would read the samples up to such a hole, and take them for the recording.
    """
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    name = None
    role = None
    seen = set()
    start = 0
    with opener(path, "rb") as file:
        while start not in seen and len(tag := file.read(_TAG.size)) == _TAG.size:
            seen.add(start)
            kind, _, size, next_tag = _TAG.unpack(tag)
            if kind == 0:
                raise LagsepError(f"{path} is damaged: it has zeros for a tag at byte {start:,}.")
            if kind == _FIFF.FIFF_REF_ROLE:
                role = int.from_bytes(file.read(size))
            elif kind == _FIFF.FIFF_REF_FILE_NAME and role == _FIFF.FIFFV_ROLE_NEXT_FILE:
                name = file.read(size).decode("latin-1")
            elif kind == _FIFF.FIFF_REF_FILE_NUM and role == _FIFF.FIFFV_ROLE_NEXT_FILE:
                number = int.from_bytes(file.read(size))
                name = name or re.sub(r"(-\d+)?(?=\.fif)", f"-{number}", path.name, count=1)
            if next_tag == _FIFF.FIFFV_NEXT_NONE:
                break
            start = file.seek(next_tag or start + _TAG.size + size)
    return path.parent / name if name else None
