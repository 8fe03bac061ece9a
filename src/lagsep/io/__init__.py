"""Reading and writing recordings. A file's suffix gives its format.

A format is a module here and a line in `FORMATS`. It is imported when first used, and has:

``read(path, options) -> Recording``
    Honours the `ReadOptions`, most simply by ending with ``options.apply(recording)``. The sampling
    rate is overridden here, and whatever a library raises becomes a `LagsepError` here.
``write(path, recording)``
    Writes straight to `path`, a scratch file with the output's name that is moved into place here.
``rewrite(path, recording, original, options)``, optional
    Writes a copy of the file `original` in which the recording's channels, matched by name, have
    new values. It is used when the two files have the same suffix, apart from ".gz".
``check_writable(path, inputs)``, optional
    Refuses, before any work is done, an output that it could not or must not write.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from lagsep.arrays import Array, to_numpy
from lagsep.errors import LagsepError
from lagsep.io.options import ReadOptions
from lagsep.recording import Recording, as_recording, concatenate
from lagsep.storage import PathLike, whole_file

__all__ = ["check_output", "read", "write"]

#: The module for each suffix. MNE is asked about any other.
FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat", ".tab", ".asc", ".prn"], "text"),
    ".xlsx": "xlsx",
    ".npy": "npy",
    ".npz": "npz",
    ".mat": "mat",
    **dict.fromkeys([".wav", ".flac"], "sound"),
    **dict.fromkeys([".edf", ".bdf"], "edf"),
    **dict.fromkeys([".fif", ".set", ".vhdr"], "mne"),
}


def read(
    path_or_paths: PathLike | Sequence[PathLike],
    *,
    channels: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    sampling_rate: float | None = None,
    transpose: bool = False,
    variable: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Recording:
    """Open a recording. Where the format allows, the samples stay on disk until they are used.

    Parameters
    ----------
    path_or_paths : path or sequence of paths
        Several files are the segments of one recording, matched by channel name. Mono sound files
        are its channels, named after the files.
    channels : sequence of str, optional
        The channels to use, in this order. By default, all that hold signals.
    exclude : sequence of str, optional
        Channels to leave out.
    sampling_rate : float, optional
        Samples per second, in place of what the file says.
    transpose : bool, default False
        Whether a table or an array has one row per channel.
    variable : str, optional
        The array of an NPZ or MAT file, or the sheet of a workbook, when there are several.
    decimal : {".", ","}, optional
        The decimal mark of a table. It is needed only where every number looks like 1,234.
    encoding : str, optional
        The encoding of a text table that is neither Unicode nor Western European.

    Returns
    -------
    Recording
        Of shape (samples, channels). Its `notes` say what was left out.
    """
    options = ReadOptions(channels, exclude, sampling_rate, transpose, variable, decimal, encoding)
    if not (paths := _paths(path_or_paths)):
        raise LagsepError("No file was given to read.")
    if len(paths) == 1:
        return _read_one(paths[0], options)
    if all(_module_name(path) == "sound" for path in paths):
        parts = [_read_one(path, replace(options, channels=None, exclude=None)) for path in paths]
        if all(part.n_channels == 1 for part in parts):
            return options.apply(_module(paths[0]).side_by_side(parts, paths))
    parts = _read_segments(paths, options)
    rate = next(filter(None, (part.sampling_rate for part in parts)), None)
    parts[0] = replace(parts[0], sampling_rate=rate)
    return concatenate(parts, [str(path) for path in paths])


def write(
    path: PathLike,
    recording: Recording,
    *,
    original: PathLike | Sequence[PathLike] | None = None,
    any_scale: bool = False,
    **read_options: Any,
) -> None:
    """Write a recording in the format of the path's suffix, whole or not at all.

    Parameters
    ----------
    path : path
        The file to write.
    recording : Recording
        Of shape (samples, channels). It is read in blocks, possibly more than once.
    original : path or sequence of paths, optional
        What the recording was read from, which is never overwritten. If this is one file of the
        same format, the output is a copy of it with new values in the recording's channels.
    any_scale : bool, default False
        Whether the channels' scales carry no meaning, as with sources. Sound is then made fit to
        play: each channel peaks just under full scale, and gaps are silent.
    **read_options
        The keyword arguments with which `original` was read.
    """
    target, originals, options = Path(path), _paths(original or ()), ReadOptions(**read_options)
    check_output(target, originals)
    given = as_recording(recording, options.sampling_rate)
    recording = replace(given, read=lambda start, stop: to_numpy(given.read(start, stop)))
    module = _module(target)
    if any_scale and hasattr(module, "playable"):
        recording = module.playable(recording)
    same_format = [suffix_of(source) for source in originals] == [suffix_of(target)]
    try:
        with whole_file(target) as scratch:
            if same_format and hasattr(module, "rewrite"):
                module.rewrite(scratch, recording, originals[0], options)
            else:
                module.write(scratch, recording)
    except OSError as error:
        raise LagsepError(f"Cannot write {target}: {error.strerror or error}.") from error


def check_output(path: PathLike, inputs: PathLike | Sequence[PathLike] = ()) -> None:
    """Refuse, before any work is done, a path that `write` would refuse.

    That is an unknown suffix, a missing or read-only folder, or one of the `inputs`.
    """
    path = Path(path)
    if path.is_dir():
        raise LagsepError(f"Cannot write {path}: it is a folder. Give a file name.")
    if suffix_of(path) not in FORMATS:
        raise LagsepError(f"Cannot write {path}: its suffix must be one of {' '.join(FORMATS)}.")
    if not path.resolve().parent.is_dir():
        raise LagsepError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(path.resolve().parent, os.W_OK | os.X_OK):
        raise LagsepError(f"Cannot write {path}: the folder {path.parent} is read-only.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in _paths(inputs)):
        raise LagsepError(f"The output {path} is also an input. Choose another name.")
    if check := getattr(_module(path), "check_writable", None):
        check(path, _paths(inputs))


def _read_segments(paths: list[Path], options: ReadOptions) -> list[Recording]:
    """Open files that are to have the same channels."""
    parts, refusals = [], []
    for path in paths:
        try:
            parts.append(_read_one(path, options))
        except LagsepError as error:
            if not options.exclude:
                raise
            # What is excluded need not be in every file.
            refusals.append(error)
            part = _read_one(path, replace(options, exclude=None))
            asked = options.spelled_as(part.channel_names).exclude or ()
            exclude = [name for name in asked if name in part.channel_names]
            parts.append(ReadOptions(exclude=exclude).apply(part))
    if len(refusals) == len(paths):
        raise refusals[0]
    names = list(dict.fromkeys(name for part in parts for name in part.channel_names))
    for index, part in enumerate(parts):
        # A channel that one file leaves out, as flat say, is still there to be asked for.
        if part.n_channels < len(names) and _module_name(paths[index]) == "edf":
            with suppress(LagsepError):
                parts[index] = _read_one(paths[index], replace(options, channels=names))
    return parts


def _read_one(path: Path, options: ReadOptions) -> Recording:
    with _reading(path):
        if path.stat().st_size == 0 and path.is_file():
            raise LagsepError(f"{path} is empty.")
        # Blocks are read later, perhaps from another working folder.
        opened: Recording = _module(path).read(path.absolute(), options)
    if opened.n_samples == 0:
        raise LagsepError(f"{path} holds no samples.")

    def read_rows(start: int, stop: int) -> Array:
        with _reading(path):
            rows = opened.read(start, stop)
        if rows.shape[0] != stop - start:
            raise LagsepError(f"{path} is truncated: it ends before sample {stop:,}.")
        return rows

    own, given, notes = opened.sampling_rate, options.sampling_rate, opened.notes
    if own and given and abs(given / own - 1) > 1e-6:
        notes = [*notes, f"The sampling rate is taken as {given:g} Hz; the file says {own:g} Hz."]
    return replace(opened, read=read_rows, sampling_rate=given or own, notes=notes)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn whatever a library raises on a bad file into one line that names the file."""
    try:
        yield
    except (LagsepError, Warning):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise LagsepError(f"Cannot read {path}: {error.strerror}.") from error
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        if isinstance(error, EOFError):
            raise LagsepError(f"{path} is truncated ({cause}).") from error
        raise LagsepError(f"Cannot read {path}: {cause}.") from error


def _paths(given: PathLike | Sequence[PathLike]) -> list[Path]:
    return [Path(path) for path in ([given] if isinstance(given, str | os.PathLike) else given)]


def suffix_of(path: Path) -> str:
    """Return the suffix that gives the format. Only text and FIF files may be compressed."""
    suffix, inner = path.suffix.lower(), Path(path.stem).suffix.lower()
    return (
        inner if suffix == ".gz" and (FORMATS.get(inner) == "text" or inner == ".fif") else suffix
    )


def _module_name(path: Path) -> str:
    return FORMATS.get(suffix_of(path), "mne")


def _module(path: Path) -> Any:
    name = _module_name(path)
    try:
        return import_module(f"{__name__}.{name}")
    except ModuleNotFoundError as error:
        if error.name != "mne":
            raise
        known = " ".join(suffix for suffix, module in FORMATS.items() if module != "mne")
        raise LagsepError(
            f"{path.name} is not in a format that lagsep handles alone ({known}). For FIF, EEGLAB, "
            "BrainVision and the other formats of MNE: pip install 'lagsep[mne]'"
        ) from error
