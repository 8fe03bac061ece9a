"""Writing a recording whole or not at all, and never over another one."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lagsep.arrays import to_numpy
from lagsep.errors import LagsepError, listing, warn
from lagsep.io.conversion import carried
from lagsep.io.extras import NO_EXTRAS
from lagsep.io.formats import (
    FORMATS,
    READ_ONLY,
    as_paths,
    is_among,
    module_name,
    parts_of,
    reader_of,
    suffix_of,
    writer_of,
)
from lagsep.io.options import ReadOptions
from lagsep.io.reading import distinct, everything_behind
from lagsep.recording import Recording, as_recording
from lagsep.storage import PathLike, whole_file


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

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> lagsep.write("mixture.csv", data)
    >>> recording = lagsep.read("mixture.csv")
    >>> cleaned = lagsep.separate(recording).stream_remove(recording, [0])
    >>> lagsep.write("cleaned.csv", cleaned, original="mixture.csv")
    """
    target = Path(path)
    originals = distinct(original or ())
    options = ReadOptions(**read_options)
    check_output(target, originals)
    given = as_recording(recording, options.sampling_rate)
    recording = replace(given, read=lambda start, stop: to_numpy(given.read(start, stop)))
    module = writer_of(target)
    if any_scale and hasattr(module, "playable"):
        recording = module.playable(recording)
    formats = [(suffix_of(source), module_name(source)) for source in originals]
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
                _refuse_overwriting(target, side_files, originals, [])
    except OSError as error:
        raise LagsepError(f"Cannot write {target}: {error.strerror or error}.") from error


def check_output(path: PathLike, inputs: PathLike | Sequence[PathLike] = ()) -> None:
    """Refuse, before any work is done, a path that `write` would refuse.

    That is an unknown suffix, a missing or read-only folder, one of the `inputs`, or a name whose
    other files (.eeg, .fdt, the parts of a FIF file) belong to something else.
    """
    path = Path(path)
    sources = as_paths(inputs)
    if path.is_dir():
        raise LagsepError(f"Cannot write {path}: it is a folder. Give a file name.")
    suffixes = [suffix for suffix in FORMATS if suffix not in READ_ONLY]
    if suffix_of(path) not in suffixes:
        raise LagsepError(f"Cannot write {path}: its suffix must be one of {' '.join(suffixes)}.")
    if not path.resolve().parent.is_dir():
        raise LagsepError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(path.resolve().parent, os.W_OK | os.X_OK):
        raise LagsepError(f"Cannot write {path}: the folder {path.parent} is read-only.")
    module = writer_of(path)
    real = path.resolve() if path.is_symlink() else path
    side_files = module.side_files(real, sources) if hasattr(module, "side_files") else []
    owners = module.owners(real) if hasattr(module, "owners") else []
    _refuse_overwriting(path, side_files, sources, owners)


def _write_new(
    module: Any, path: Path, recording: Recording, originals: list[Path], options: ReadOptions
) -> None:
    """Write a recording with as much else from its files as the format holds."""
    holds = getattr(module, "HOLDS", {"names"})
    extras = NO_EXTRAS
    if everything := everything_behind(recording, originals, options):
        if not holds and all(reader_of(source) is module for source in originals):
            holds = {"names"}  # Channels that were known by their places still are.
        recording, extras, lost = carried(recording, *everything, holds)
        if lost:
            warn(f"{path.name} cannot keep {listing(lost)}.")
    if "annotations" in holds:
        module.write(path, recording, extras)
    else:
        module.write(path, recording)


def _refuse_overwriting(
    path: Path,
    side_files: Sequence[Path],
    inputs: Sequence[Path],
    neighbours: Sequence[Path],
) -> None:
    """Refuse an output that would harm any recording but the one that it replaces.

    `neighbours` are recordings that may share a file with it.
    """
    for written in filter(Path.exists, [path, *side_files]):
        for source in inputs:
            if is_among(written, [source, *parts_of(source)]):
                whose = "The output" if written == path else "The output's"
                raise LagsepError(f"{whose} {written} is also an input. Choose another name.")
        for neighbour in neighbours:
            if is_among(written, parts_of(neighbour)):
                raise LagsepError(f"{written} is part of {neighbour.name}. Choose another name.")
        if written != path and not is_among(written, parts_of(path)):
            raise LagsepError(
                f"{path.name} goes with a file {written}, which is there already and belongs to "
                "something else. Choose another name."
            )
