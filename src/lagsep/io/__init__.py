"""Reading and writing recordings. A file's suffix gives its format.

A format is a module here and a line in `FORMATS`. It is imported when first used, and has ``read``
and any of the rest:

``read(path, options) -> Recording``
    Honours the `ReadOptions`, most simply by ending with ``options.apply(recording)``. The sampling
    rate is overridden here, and whatever a library raises becomes a `LagsepError` here.
``write(path, recording)``
    Writes straight to `path`, a scratch file with the output's name that is moved into place here.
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
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lagsep.arrays import Array, to_numpy
from lagsep.errors import LagsepError, listing, warn
from lagsep.io.companions import true_format
from lagsep.io.conversion import behind, carried
from lagsep.io.extras import NO_EXTRAS, Extras, the_channels
from lagsep.io.options import ReadOptions
from lagsep.io.outputs import is_among, refuse_overwriting
from lagsep.recording import Recording, as_recording, concatenate
from lagsep.storage import PathLike, whole_file

__all__ = ["can_write_like", "check_output", "distinct", "left_out", "read", "write"]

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
_READ_ONLY = (".hea", ".xdf")
#: The extra that brings each optional package.
_EXTRAS = {
    **dict.fromkeys(["mne", "eeglabio", "pybv"], "mne"),
    **dict.fromkeys(["pymatreader", "h5py"], "mat"),
    "wfdb": "wfdb",
    "pyxdf": "xdf",
}
#: Two sampling rates that differ by less than this share are the same.
_SAME_RATE = 1e-6
#: The most characters of a library's message that are passed on.
_LONGEST_CAUSE = 300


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
        The array of an NPZ or MAT file, the sheet of a workbook or the stream of an XDF file, when
        there are several.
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
    if not (paths := distinct(path_or_paths)):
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
        Otherwise it gets their other channels, annotations and positions where its format can hold
        them, and a `LagsepWarning` names the rest.
    any_scale : bool, default False
        Whether the channels' scales carry no meaning, as with sources. Sound is then made fit to
        play: each channel peaks just under full scale, and gaps are silent.
    **read_options
        The keyword arguments with which `original` was read.
    """
    target = Path(path)
    originals = distinct(original or ())
    options = ReadOptions(**read_options)
    check_output(target, originals)
    given = as_recording(recording, options.sampling_rate)
    recording = replace(given, read=lambda start, stop: to_numpy(given.read(start, stop)))
    module = _writer(target)
    if any_scale and hasattr(module, "playable"):
        recording = module.playable(recording)
    formats = [(suffix_of(source), _module_name(source)) for source in originals]
    is_copy = formats == [(suffix_of(target), FORMATS[suffix_of(target)])]
    try:
        with whole_file(target) as scratch:
            if is_copy and hasattr(module, "rewrite"):
                module.rewrite(scratch, recording, originals[0], options)
            else:
                _write_new(module, scratch, recording, originals, options)
            # Only now is it sure into how many parts a large file is split.
            names = {written.name for written in scratch.parent.iterdir()} - {scratch.name}
            if side_files := [target.resolve().with_name(name) for name in names]:
                refuse_overwriting(target, side_files, originals, [], _parts)
    except OSError as error:
        raise LagsepError(f"Cannot write {target}: {error.strerror or error}.") from error


def check_output(path: PathLike, inputs: PathLike | Sequence[PathLike] = ()) -> None:
    """Refuse, before any work is done, a path that `write` would refuse.

    That is an unknown suffix, a missing or read-only folder, one of the `inputs`, or a name whose
    other files (.eeg, .fdt, the parts of a FIF file) belong to something else.
    """
    path = Path(path)
    sources = _paths(inputs)
    if path.is_dir():
        raise LagsepError(f"Cannot write {path}: it is a folder. Give a file name.")
    suffixes = [suffix for suffix in FORMATS if suffix not in _READ_ONLY]
    if suffix_of(path) not in suffixes:
        raise LagsepError(f"Cannot write {path}: its suffix must be one of {' '.join(suffixes)}.")
    if not path.resolve().parent.is_dir():
        raise LagsepError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(path.resolve().parent, os.W_OK | os.X_OK):
        raise LagsepError(f"Cannot write {path}: the folder {path.parent} is read-only.")
    module = _writer(path)
    real = path.resolve() if path.is_symlink() else path
    side_files = module.side_files(real, sources) if hasattr(module, "side_files") else []
    owners = module.owners(real) if hasattr(module, "owners") else []
    refuse_overwriting(path, side_files, sources, owners, _parts)


def distinct(paths: PathLike | Sequence[PathLike]) -> list[Path]:
    """Drop the files that are read with another of those given, like a FIF file's later parts."""
    given = _paths(paths)
    suffixes = set(map(suffix_of, given))
    if len(given) < 2 or (len(suffixes) == 1 and suffixes != {".fif"}):
        return given
    parts = [part for path in given for part in _parts(path) if not is_among(part, [path])]
    return [path for path in given if not is_among(path, parts)]


def left_out(
    recording: Recording, original: PathLike | Sequence[PathLike], **read_options: Any
) -> tuple[Recording, Any] | None:
    """Open the other channels at a recording's rate in the files that it was read from, if any.

    They come with MNE's `Info`, which has their types, or with None.
    """
    paths = distinct(original)
    options = ReadOptions(**read_options)
    is_cheap = all(hasattr(_module(path), "contents") for path in paths)
    if not (is_cheap or options.channels or options.exclude):
        return None  # A table would be parsed again, for columns that are no signals.
    everything = _behind(recording, paths, options)
    if not everything:
        return None
    whole, extras = everything
    names = [name for name in whole.channel_names if name not in recording.channel_names]
    return (whole.select(names), extras.info) if names else None


def can_write_like(path: Path) -> bool:
    """Say whether a file's own format can be written."""
    suffix = suffix_of(path)
    return suffix not in _READ_ONLY and FORMATS.get(suffix) == _module_name(path)


def _parts(path: Path) -> list[Path]:
    """List the files that make up a recording. One that cannot be read has none."""
    with suppress(LagsepError), _reading(path):
        module = _module(path)
        if hasattr(module, "parts"):
            return list(module.parts(path))
    return []


def _write_new(
    module: Any, path: Path, recording: Recording, originals: list[Path], options: ReadOptions
) -> None:
    """Write a recording with as much else from its files as the format holds."""
    holds = getattr(module, "HOLDS", {"names"})
    extras = NO_EXTRAS
    if everything := _behind(recording, originals, options):
        if not holds and all(_module(source) is module for source in originals):
            holds = {"names"}  # Channels that were known by their places still are.
        recording, extras, lost = carried(recording, *everything, holds)
        if lost:
            warn(f"{path.name} cannot keep {listing(lost)}.")
    if "annotations" in holds:
        module.write(path, recording, extras)
    else:
        module.write(path, recording)


def _behind(
    recording: Recording, paths: list[Path], options: ReadOptions
) -> tuple[Recording, Extras] | None:
    """Return all that the files hold, or None if the recording was not read from them."""
    try:
        sources = [_contents(path, options, recording.channel_names) for path in paths]
    except LagsepError:
        # The files may be readable only without what was excluded.
        stranded = [the_channels(options.exclude)] if options.exclude else []
        return recording, Extras(stranded=stranded)
    return behind(recording, sources)


def _contents(path: Path, options: ReadOptions, names: list[str]) -> tuple[Recording, Extras]:
    module = _module(path)
    if not hasattr(module, "contents"):
        return _read_one(path, replace(options, channels=None, exclude=None)), NO_EXTRAS
    with _reading(path):
        whole, extras = module.contents(path.absolute(), options, names)
    return _guarded(path, whole, options), extras


def _read_segments(paths: list[Path], options: ReadOptions) -> list[Recording]:
    """Open files that are to have the same channels."""
    parts = []
    refusals = []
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
        if part.n_channels < len(names) and _module_name(paths[index]) in ("edf", "text"):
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
    return _guarded(path, opened, options)


def _guarded(path: Path, opened: Recording, options: ReadOptions) -> Recording:
    """Make later failures to read name the file, and take the sampling rate that was given."""

    def read_rows(start: int, stop: int) -> Array:
        with _reading(path):
            rows = opened.read(start, stop)
        if rows.shape[0] != stop - start:
            raise LagsepError(f"{path} is truncated: it ends before sample {stop:,}.")
        return rows

    own = opened.sampling_rate
    given = options.sampling_rate
    notes = opened.notes
    if own and given and abs(given / own - 1) > _SAME_RATE:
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
        if isinstance(error, ModuleNotFoundError) and error.name in _EXTRAS:
            raise _missing(path, str(error.name)) from error
        if isinstance(error, OSError) and error.strerror:
            raise LagsepError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
        cause = " ".join(str(error).split())[:_LONGEST_CAUSE].rstrip(".") or type(error).__name__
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
    name = FORMATS.get(suffix_of(path), "mne")
    return (name == "text" and true_format(path)) or name


def _module(path: Path) -> Any:
    return _imported(_module_name(path), path)


def _writer(path: Path) -> Any:
    module = _imported(FORMATS[suffix_of(path)], path)
    if hasattr(module, "WRITER") and not find_spec(module.WRITER):
        raise _missing(path, module.WRITER)
    return module


def _imported(name: str, path: Path) -> Any:
    try:
        return import_module(f"{__name__}.{name}")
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
