"""The files that an output would overwrite beside itself, and whose they are."""

from collections.abc import Callable, Sequence
from pathlib import Path

from lagsep.errors import LagsepError


def refuse_overwriting(
    path: Path,
    side_files: Sequence[Path],
    inputs: Sequence[Path],
    neighbours: Sequence[Path],
    parts: Callable[[Path], list[Path]],
) -> None:
    """Refuse an output that would harm any recording but the one that it replaces.

    `neighbours` are recordings that may share a file with it, and ``parts(file)`` lists the other
    files of a recording.
    """
    for written in filter(Path.exists, [path, *side_files]):
        for source in inputs:
            if is_among(written, [source, *parts(source)]):
                whose = "The output" if written == path else "The output's"
                raise LagsepError(f"{whose} {written} is also an input. Choose another name.")
        for neighbour in neighbours:
            if is_among(written, parts(neighbour)):
                raise LagsepError(f"{written} is part of {neighbour.name}. Choose another name.")
        if written != path and not is_among(written, parts(path)):
            raise LagsepError(
                f"{path.name} goes with a file {written}, which is there already and belongs to "
                "something else. Choose another name."
            )


def is_among(path: Path, others: Sequence[Path]) -> bool:
    """Say whether a file is one of some others, under whatever name."""
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)
