"""The files that hold a fit: its matrices, its sources, its error bars and its report."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lagsep import io
from lagsep.arrays import Floats
from lagsep.cli import reading, sources
from lagsep.errors import listing
from lagsep.io.cells import write_csv
from lagsep.labels import Findings
from lagsep.recording import Recording
from lagsep.recording.highpass import highpass
from lagsep.separation import Separation

if TYPE_CHECKING:
    from lagsep.inference import Pattern


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options that say what to write."""
    add = parser.add_argument_group("results").add_argument
    add("-o", "--output", metavar="DIR", help="write the results to this folder")
    add(
        "--sources",
        metavar="FORMAT",
        choices=sources.FORMATS,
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


def write(
    folder: Path,
    arguments: Namespace,
    fit: Separation,
    recording: Recording,
    pattern: "Pattern | None",
    findings: Findings | None = None,
) -> None:
    """Write a run's files."""
    channels = [fit.channel_names[channel] for channel in fit.used]
    fit.save(folder / "fit.npz")
    write_matrix(
        folder / "mixing.csv", "channel", channels, fit.component_names, fit.mixing[fit.used]
    )
    unmixing = fit.unmixing[:, fit.used]
    write_matrix(folder / "unmixing.csv", "source", fit.component_names, channels, unmixing)
    if pattern:
        _write_verdicts(folder, pattern)
    paths = [folder / name for name in sources.names(arguments, recording, fit.n_components)]
    with sources.writing(paths, fit, recording) as data:
        if arguments.report:
            from lagsep.report import write_report

            write_report(
                folder / "report.html",
                fit,
                highpass(data, fit.highpass) if fit.highpass else data,
                pattern=pattern,
                findings=findings,
                clean_command=clean_command(arguments, recording),
                command=arguments.command,
                title=title(arguments),
            )


def title(arguments: Namespace) -> str:
    """Name a report after the files that were read."""
    return listing(Path(file).name for file in arguments.files)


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
    stem = io.uncompressed(files[0]).stem
    output = ["-o", str(folder / cleaned_name(stem, files[0]))]
    if len(files) > 1 and len(recording.segments) > 1:
        # Files that are segments are cleaned one by one, so that each keeps its header.
        output = ["--each", "-o", str(folder / "cleaned")]
    fit = ["--fit", str(folder / "fit.npz")]
    return ["lagsep", "clean", *map(str, files), *reading.as_typed(arguments), *fit, *output]


def cleaned_name(stem: str, file: Path) -> str:
    """Name a file's cleaned copy, in its own format if that can be written, or else as FIF."""
    suffix = io.uncompressed(file).suffix if io.can_write_like(file) else ".fif"
    return f"{stem}-cleaned{suffix}"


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


def _finite(row: Sequence[object]) -> list[object]:
    return ["" if isinstance(cell, float) and not np.isfinite(cell) else cell for cell in row]
