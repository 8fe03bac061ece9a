"""``--each``: a command on every file by itself, and one table of them all."""

import os
from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lagsep import io
from lagsep.cli.console import Outcome
from lagsep.cli.folder import Folder
from lagsep.cli.values import positive
from lagsep.display import bullets, paragraphs, printable, table
from lagsep.errors import LagsepError, counted, listing, warn
from lagsep.io.cells import write_csv
from lagsep.labels import LABELS
from lagsep.progress import track

if TYPE_CHECKING:
    from lagsep.cli.workers import Result

_TABLE = "summary.csv"
#: A warning that many files share names so many of them. The table has them all.
_MOST_NAMED = 3
_SHOWN = ["file", "status", "components", *LABELS, "removed"]

#: Makes a file's output from the path that is free for it, which has no suffix, and from the file.
Naming = Callable[[Path, Path], Path]


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options."""
    add = parser.add_argument_group("many files").add_argument
    add(
        "--each",
        action="store_true",
        help="treat every file by itself. -o is then a folder, for a result of each and a table",
    )
    add("--jobs", type=positive, metavar="N", help="files at a time (default: the number of cores)")


def as_one(outcome: Outcome, arguments: Namespace) -> Outcome:
    """Say in an outcome that several files were one recording, if they were."""
    count = len(io.distinct(arguments.files))
    if count == 1:
        return outcome
    note = f"The {count} files were one recording. --each treats each by itself."
    return outcome.extended(note, notes=[*outcome.fields["notes"], note])


def run(arguments: Namespace, naming: Naming = lambda place, _: place) -> Outcome:
    """Run the command on each file, and write and describe the table."""
    from lagsep.cli import workers

    files = _distinct(arguments.files)
    folder = None
    outputs: list[str | None] = [None] * len(files)
    if arguments.output is not None:
        folder = Folder(arguments.output, files, shared=True)
        folder.check([_TABLE])
        places = zip(_places(files), files, strict=True)
        paths = [naming(folder.path / place, Path(file)) for place, file in places]
        _prepare(paths, files)
        outputs = [str(path) for path in paths]

    commands = [
        Namespace(**vars(arguments) | {"each": False, "files": [file], "output": output})
        for file, output in zip(files, outputs, strict=True)
    ]
    ending = workers.run_all(commands, arguments.jobs or workers.cores())
    with closing(ending):
        by_number = dict(track(ending, "Files", len(commands)))
    results = [by_number[number] for number in range(len(files))]

    rows = [_row(*parts) for parts in zip(files, outputs, results, strict=True)]
    outcome = _describe(files, results, rows)
    if folder is None:
        return outcome.extended("Nothing was written. Add -o DIR for the results and this table.")
    with folder.replacing() as scratch:
        write_csv(scratch / _TABLE, list(rows[0]), [row.values() for row in rows])
    written = [name for result in results for name in result.fields.get("files", [])]
    return outcome.extended(
        printable(f"Wrote to {folder.path}: a result for each file that is ok, and {_TABLE}."),
        files=[*written, str(folder.path / _TABLE)],
    )


def _distinct(files: list[str]) -> list[str]:
    """Keep one name for each recording: a pattern such as ``*`` also gives the files beside it."""
    recordings = set(io.distinct(files))
    names = {os.path.realpath(file): file for file in files if Path(file) in recordings}
    return list(names.values())


def _places(files: list[str]) -> list[Path]:
    """Give each file a relative path of its own: its stem, in the folders that tell it apart."""
    paths = [Path(os.path.abspath(io.uncompressed(file))) for file in files]  # noqa: PTH100
    common = os.path.commonpath([path.parent for path in paths])
    places = [path.relative_to(common).with_name(path.stem) for path in paths]
    # Some file systems take no notice of case.
    counts = Counter(str(place).casefold() for place in places)
    return [
        place if counts[str(place).casefold()] == 1 else place.with_name(Path(file).name)
        for place, file in zip(places, files, strict=True)
    ]


def _prepare(outputs: list[Path], files: list[str]) -> None:
    """Refuse outputs that would replace an input or one another, and make their folders."""
    taken = {os.path.realpath(file).casefold(): f"the input {file}" for file in files}
    for output, file in zip(outputs, files, strict=True):
        name = os.path.realpath(output).casefold()
        if name in taken:
            raise LagsepError(
                f"The result for {file} would replace {taken[name]}. "
                "Choose another folder, or leave that file out."
            )
        taken[name] = f"the result for {file}"
    for output in outputs:
        output.parent.mkdir(parents=True, exist_ok=True)


def _row(file: str, output: str | None, result: "Result") -> dict[str, Any]:
    fields = result.fields
    failed = result.error is not None
    labels = fields.get("labels", [])
    labelled = {name: [at for at, names in enumerate(labels) if name in names] for name in LABELS}
    return {
        "file": file,
        "status": "failed" if failed else "ok",
        "channels": "" if failed else len(fields["channel_names"]),
        "samples": fields.get("n_cleaned", fields.get("n_samples", "")),
        "components": "" if failed else len(fields["interference_db"]),
        **{name: _numbers(components) for name, components in labelled.items()},
        "removed": _numbers(fields.get("removed", [])),
        "output": "" if failed else output or "",
        "warnings": " ".join(result.warnings),
        "error": result.error or "",
    }


def _describe(files: list[str], results: list["Result"], rows: list[dict[str, Any]]) -> Outcome:
    shown = [column for column in _SHOWN if any(row[column] for row in rows)]
    failures = [f"{row['file']}: {row['error']}" for row in rows if row["error"]]
    summary = paragraphs(
        table(shown, [[row[column] for column in shown] for row in rows], "<" * len(shown)),
        bullets("Failed", failures),
    )
    described = []
    files_with = defaultdict(list)
    for file, result in zip(files, results, strict=True):
        for warning in result.warnings:
            files_with[warning].append(file)
        outcome = {"file": file, "error": result.error, "warnings": result.warnings}
        described.append(outcome | result.fields)
    for warning, warned in files_with.items():
        warn(f"{listing(warned, _MOST_NAMED)}: {warning}")
    fields: dict[str, Any] = {"results": described, "files": []}
    if failures:
        fields["error"] = f"{len(failures)} of {counted(len(files), 'file')} failed."
    return Outcome(summary, fields)


def _numbers(components: list[int]) -> str:
    return " ".join(map(str, components))
