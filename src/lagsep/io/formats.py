"""Which module reads and writes a file. Its suffix gives its format.

A format is a module of this package and a line in `FORMATS`. It is imported when first used, and
has ``read``, ``contents`` and any of the rest:

``read(path, options) -> Recording``
    Honours the `ReadOptions`, most simply by ending with ``options.apply(recording)``. The sampling
    rate is overridden afterwards, and whatever a library raises becomes a `LagsepError`.
``write(path, recording)``
    Writes straight to `path`, a scratch file with the output's name that is then moved into place.
    It also gets `Extras` if the format holds annotations.
``rewrite(path, recording, original, options)``
    Writes a copy of the file `original` in which the recording's channels, matched by name, have
    new values. It is used when the two files have the same suffix, apart from ".gz".
``contents(path, options, names) -> (Recording, Extras)``
    Gives all channels at the rate of those named, and what else the file holds, for `conversion`.
``HOLDS``, ``WRITER``
    What a new file can hold (by default, "names"), and a package that only writing needs.
``parts(path)``, ``side_files(path, inputs)``, ``owners(path)``
    For recordings of several files: the files of one, those that an output comes with, and the
    recordings that may have a file in common with an output.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lagsep.errors import LagsepError
from lagsep.storage import PathLike

#: The module for each suffix. MNE is asked about any other.
FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat", ".tab", ".asc", ".prn"], "text"),
    ".xlsx": "xlsx",
    ".parquet": "parquet",
    ".npy": "npy",
    ".npz": "npz",
    ".mat": "mat",
    **dict.fromkeys([".wav", ".flac"], "sound"),
    **dict.fromkeys([".edf", ".bdf"], "edf"),
    ".fif": "mne.fif",
    ".set": "mne.eeglab",
    ".vhdr": "mne.brainvision",
    ".hea": "wfdb",
    ".xdf": "xdf",
}
READ_ONLY = (".hea", ".xdf")
#: The extra that brings each optional package.
_EXTRAS = {
    **dict.fromkeys(["mne", "eeglabio", "pybv"], "mne"),
    **dict.fromkeys(["pymatreader", "h5py"], "mat"),
    "wfdb": "wfdb",
    "pyxdf": "xdf",
}
#: The most characters of a library's message that are passed on.
_LONGEST_CAUSE = 300
#: What stands on the first line of BOXY's .txt, EyeLink's .asc and BCI2000's .dat.
_SIGNATURES = (b"BOXY.EXE:", b"** CONVERTED FROM", b"BCI2000V=", b"HeaderLen=")
_START_BYTES = 64


def as_paths(given: PathLike | Sequence[PathLike]) -> list[Path]:
    """Take one path or several."""
    if isinstance(given, str | os.PathLike):
        return [Path(given)]
    return [Path(path) for path in given]


def suffix_of(path: Path) -> str:
    """Return the suffix that gives the format. Only text and FIF files may be compressed."""
    suffix = path.suffix.lower()
    inner = Path(path.stem).suffix.lower()
    if suffix == ".gz" and (FORMATS.get(inner) == "text" or inner == ".fif"):
        return inner
    return suffix


def uncompressed(path: PathLike) -> Path:
    """Return a path without its ".gz", so that its stem and its suffix are the recording's."""
    path = Path(path)
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def module_name(path: Path) -> str:
    """Name the module that reads a file."""
    name = FORMATS.get(suffix_of(path), "mne")
    return _true_format(path) if name == "text" else name


def reader_of(path: Path) -> Any:
    """Import the module that reads a file."""
    return _imported(module_name(path), path)


def writer_of(path: Path) -> Any:
    """Import the module that writes a file, if all that it needs is installed."""
    module = _imported(FORMATS[suffix_of(path)], path)
    if hasattr(module, "WRITER") and not find_spec(module.WRITER):
        raise _missing(path, module.WRITER)
    return module


def can_write_like(path: Path) -> bool:
    """Say whether a file's own format can be written."""
    suffix = suffix_of(path)
    return suffix not in READ_ONLY and FORMATS.get(suffix) == module_name(path)


def parts_of(path: Path) -> list[Path]:
    """List the files that make up a recording. One that cannot be read has none."""
    with suppress(LagsepError), reading(path):
        module = reader_of(path)
        if hasattr(module, "parts"):
            return list(module.parts(path))
    return []


def is_among(path: Path, others: Sequence[Path]) -> bool:
    """Say whether a file is one of some others, under whatever name."""
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a library raises on a bad file into one line that names the file."""
    try:
        yield
    except (LagsepError, Warning):
        raise
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name in _EXTRAS:
            raise _missing(path, str(error.name)) from error
        if isinstance(error, OSError) and error.strerror:
            raise LagsepError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
        cause = " ".join(str(error).split())[:_LONGEST_CAUSE].rstrip(".") or type(error).__name__
        if isinstance(error, EOFError):
            raise LagsepError(f"{path} is truncated ({cause}).") from error
        raise LagsepError(f"Cannot read {path}: {cause}.") from error


def _true_format(path: Path) -> str:
    """Tell a table from a device's file that has a table's suffix."""
    if path.suffix.lower() == ".dat":
        header = path.with_suffix(".hea")
        if header.is_file() and path.name.encode() in header.read_bytes():
            return "wfdb"
        if path.with_suffix(".dap").is_file():  # Curry's header.
            return "mne"
    if path.is_file():
        with path.open("rb") as file:
            if file.read(_START_BYTES).lstrip().startswith(_SIGNATURES):
                return "mne"
    return "text"


def _imported(name: str, path: Path) -> Any:
    try:
        return import_module(f"{__package__}.{name}")
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        raise _missing(path, str(error.name)) from error


def _missing(path: Path, package: str) -> LagsepError:
    remedy = f"pip install 'lagsep[{_EXTRAS[package]}]'"
    if suffix_of(path) in FORMATS:
        return LagsepError(f"{path.name} needs {package}: {remedy}")
    return LagsepError(
        f"The suffix of {path.name} is none of {' '.join(FORMATS)}. For the other formats of MNE: "
        f"{remedy}"
    )
