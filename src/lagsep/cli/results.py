"""The files that hold a fit: its matrices, its sources, its error bars and its report."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lagsep import io
from lagsep.arrays import Floats
from lagsep.cli import reading
from lagsep.errors import LagsepError
from lagsep.io.cells import write_csv
from lagsep.labels import Findings
from lagsep.recording import Recording
from lagsep.separation import Separation

if TYPE_CHECKING:
    from lagsep.inference import Pattern

_SOUND = ("wav", "flac")
_TIMED = (*_SOUND, "edf", "bdf")
_FORMATS = ("csv", "tsv", "xlsx", "npy", "npz", "mat", *_TIMED, "none")
#: Up to so many values, the sources are a table by default.
_TABLE_VALUES = 500_000


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options that say what to write."""
    add = parser.add_argument_group("results").add_argument
    add("-o", "--output", metavar="DIR", help="write the results to this folder")
    add(
        "--sources",
        metavar="FORMAT",
        choices=_FORMATS,
        help="%(choices)s (default: wav for sound, csv for a short recording, npy for a long one)",
    )
    add("--no-report", dest="report", action="store_false", help="do not write report.html")


def names(arguments: Namespace, inferring: bool) -> list[str]:
    """Name the files that `write` makes, apart from the sources."""
    written = ["fit.npz", "mixing.csv", "unmixing.csv"]
    if inferring:
        written += ["weights.csv", "groups.csv"]
    if arguments.report:
        written.append("report.html")
    return written


def source_names(arguments: Namespace, recording: Recording, count: int) -> list[str]:
    """Name the files for so many sources. Sound has one each, and any other format one in all."""
    suffix = arguments.sources or _default_format(arguments, recording)
    if suffix in _TIMED and not recording.sampling_rate:
        raise LagsepError(f"Sources as {suffix} need a sampling rate. Give --sampling-rate.")
    if suffix in _SOUND:
        return [f"source{index}.{suffix}" for index in range(count)]
    if suffix == "none":
        return []
    return [f"sources.{suffix}"]


def _default_format(arguments: Namespace, recording: Recording) -> str:
    if is_sound(arguments.files):
        return "wav"
    if recording.n_samples * recording.n_channels <= _TABLE_VALUES:
        return "csv"
    return "npy"


def write(
    folder: Path,
    arguments: Namespace,
    fit: Separation,
    recording: Recording,
    fitted: Recording,
    pattern: "Pattern | None",
    findings: Findings | None = None,
) -> None:
    """Write a run's files. `fitted` is the recording after any filter."""
    channels = [fit.channel_names[channel] for channel in fit.used]
    fit.save(folder / "fit.npz")
    write_matrix(
        folder / "mixing.csv", "channel", channels, fit.component_names, fit.mixing[fit.used]
    )
    unmixing = fit.unmixing[:, fit.used]
    write_matrix(folder / "unmixing.csv", "source", fit.component_names, channels, unmixing)
    if pattern:
        _write_verdicts(folder, pattern)
    if sources := source_names(arguments, recording, fit.n_components):
        write_sources([folder / name for name in sources], fit.stream_sources(recording))
    if arguments.report:
        from lagsep.report import write_report

        write_report(
            folder / "report.html",
            fit,
            fitted,
            pattern=pattern,
            findings=findings,
            clean_command=clean_command(arguments, recording),
            command=arguments.command,
            title=", ".join(Path(file).name for file in arguments.files),
        )


def write_matrix(
    path: Path, corner: str, rows: Sequence[str], columns: Sequence[str], matrix: Floats
) -> None:
    """Write a matrix as CSV, with the names of its rows and columns."""
    lines = ([name, *row] for name, row in zip(rows, matrix.tolist(), strict=True))
    write_csv(path, [corner, *columns], lines)


def clean_command(arguments: Namespace, recording: Recording) -> list[str]:
    """Return a call of ``lagsep clean`` with this run's fit, which lacks only ``--remove``.

    Its paths are absolute, so that it runs in any folder.
    """
    files = [Path(file).absolute() for file in arguments.files]
    folder = Path(arguments.output).absolute()
    stem = Path(files[0].name.removesuffix(".gz")).stem
    output = ["-o", str(folder / cleaned_name(stem, files[0]))]
    if len(files) > 1 and len(recording.segments) > 1:
        # Files that are segments are cleaned one by one, so that each keeps its header.
        output = ["--each", "-o", str(folder / "cleaned")]
    fit = ["--fit", str(folder / "fit.npz")]
    return ["lagsep", "clean", *map(str, files), *reading.as_typed(arguments), *fit, *output]


def cleaned_name(stem: str, file: Path) -> str:
    """Name a file's cleaned copy, in its own format if that can be written, or else as FIF."""
    suffix = Path(file.name.removesuffix(".gz")).suffix
    if not io.can_write_like(file):
        suffix = ".fif"
    return f"{stem}-cleaned{suffix}"


def is_sound(files: Sequence[str | Path]) -> bool:
    """Say whether all these are sound files."""
    return all(Path(file).suffix.lower()[1:] in _SOUND for file in files)


def _write_verdicts(folder: Path, pattern: "Pattern") -> None:
    """Write a row for each channel and component, and the same for the groups if there are any."""
    columns = pattern.table()
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    write_csv(folder / "weights.csv", list(columns), map(_finite, rows))

    inference = pattern.inference
    if not inference.groups:
        return
    fit = inference.separation
    strengths = inference.strengths(inference.groups)
    matrices = {
        "verdict": strengths.verdicts(pattern.tolerance, pattern.alpha),
        "strength": strengths.values,
        "standard_error": strengths.standard_errors,
        "pvalue": strengths.pvalues,
    }
    lines = []
    for column, group in enumerate(inference.groups):
        for channel in fit.used:
            cells = [matrix[channel, column].item() for matrix in matrices.values()]
            lines.append([fit.channel_names[channel], "+".join(map(str, group)), *_finite(cells)])
    write_csv(folder / "groups.csv", ["channel", "components", *matrices], lines)


def write_sources(paths: list[Path], sources: Recording) -> None:
    """Write sound as a playable file for each source, and anything else as one file."""
    if is_sound(paths):
        from lagsep.io.sound import playable, write_apart

        write_apart(paths, playable(sources))
    elif paths[0].suffix == ".npy":
        from lagsep.io.npy import write_rows

        # Sources have unit variance and no offset, so half the bytes lose nothing that matters.
        with paths[0].open("wb") as file:
            write_rows(file, sources.shape, np.dtype(np.float32), sources.blocks("Writing"))
    else:
        io.write(paths[0], sources)


def _finite(row: Sequence[object]) -> list[object]:
    return ["" if isinstance(cell, float) and not np.isfinite(cell) else cell for cell in row]
