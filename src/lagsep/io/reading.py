"""Opening one file or several as a recording."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from lagsep.arrays import Array
from lagsep.errors import LagsepError
from lagsep.io.conversion import behind
from lagsep.io.extras import Extras, the_channels
from lagsep.io.formats import (
    as_paths,
    is_among,
    module_name,
    parts_of,
    reader_of,
    reading,
    suffix_of,
)
from lagsep.io.options import ReadOptions
from lagsep.recording import Recording, concatenate
from lagsep.storage import PathLike

#: Two sampling rates that differ by less than this share are the same.
_SAME_RATE = 1e-6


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

    Examples
    --------
    >>> np.save("run.npy", np.random.default_rng(0).standard_normal((1000, 4)))
    >>> lagsep.read("run.npy", exclude=["ch3"], sampling_rate=250)
    <Recording: 3 channels, 1,000 samples at 250 Hz, 1 segment>
    """
    options = ReadOptions(channels, exclude, sampling_rate, transpose, variable, decimal, encoding)
    if not (paths := distinct(path_or_paths)):
        raise LagsepError("No file was given to read.")
    if len(paths) == 1:
        return _read_one(paths[0], options)
    if all(module_name(path) == "sound" for path in paths):
        parts = [_read_one(path, replace(options, channels=None, exclude=None)) for path in paths]
        if all(part.n_channels == 1 for part in parts):
            return options.apply(reader_of(paths[0]).side_by_side(parts, paths))
    parts = _read_segments(paths, options)
    rate = next(filter(None, (part.sampling_rate for part in parts)), None)
    parts[0] = replace(parts[0], sampling_rate=rate)
    return concatenate(parts, [str(path) for path in paths])


def distinct(paths: PathLike | Sequence[PathLike]) -> list[Path]:
    """Drop the files that are read with another of those given, like a FIF file's later parts."""
    given = as_paths(paths)
    suffixes = set(map(suffix_of, given))
    if len(given) < 2 or (len(suffixes) == 1 and suffixes != {".fif"}):
        return given
    parts = [part for path in given for part in parts_of(path) if not is_among(part, [path])]
    return [path for path in given if not is_among(path, parts)]


def other_channels(
    recording: Recording, original: PathLike | Sequence[PathLike], **read_options: Any
) -> tuple[Recording, Any] | None:
    """Open the other channels at a recording's rate in the files that it was read from, if any.

    They come with MNE's `Info`, which has their types, or with None.
    """
    paths = distinct(original)
    options = ReadOptions(**read_options)
    has_table = any(module_name(path) in ("text", "xlsx", "parquet") for path in paths)
    if has_table and not (options.channels or options.exclude):
        return None  # A table would be parsed again, for columns that are no signals.
    everything = everything_behind(recording, paths, options)
    if not everything:
        return None
    whole, extras = everything
    names = [name for name in whole.channel_names if name not in recording.channel_names]
    return (whole.select(names), extras.info) if names else None


def everything_behind(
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
    with reading(path):
        whole, extras = reader_of(path).contents(path.absolute(), options, names)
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
        if part.n_channels < len(names) and module_name(paths[index]) in ("edf", "text"):
            with suppress(LagsepError):
                parts[index] = _read_one(paths[index], replace(options, channels=names))
    return parts


def _read_one(path: Path, options: ReadOptions) -> Recording:
    with reading(path):
        if path.stat().st_size == 0 and path.is_file():
            raise LagsepError(f"{path} is empty.")
        # Blocks are read later, perhaps from another working folder.
        opened: Recording = reader_of(path).read(path.absolute(), options)
        if opened.n_samples == 0:
            raise LagsepError(f"{path} holds no samples.")
        try:
            # Only then do libsndfile and MNE find that a file is shorter than its header says.
            opened.read(opened.n_samples - 1, opened.n_samples)
        except RuntimeError as error:
            raise LagsepError(f"{path} is truncated: its last sample is missing.") from error
    return _guarded(path, opened, options)


def _guarded(path: Path, opened: Recording, options: ReadOptions) -> Recording:
    """Make later failures to read name the file, and take the sampling rate that was given."""

    def read_rows(start: int, stop: int) -> Array:
        with reading(path):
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
