"""Run one of the papers' simulations, or one that checks lagsep. Without NAME, list them.

The same seed gives the same numbers, run times apart, on any number of workers.
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from lagsep import io
from lagsep.cli.console import Outcome
from lagsep.cli.folder import Folder
from lagsep.cli.values import hertz, positive, seed
from lagsep.display import bullets, paragraphs, table
from lagsep.errors import LagsepError, counted
from lagsep.io.cells import write_csv
from lagsep.recording.highpass import highpass
from lagsep.reproduce import STUDIES
from lagsep.reproduce.drawing import draw
from lagsep.reproduce.runner import choose_cases, run_study
from lagsep.reproduce.study import Material
from lagsep.reproduce.tables import as_records, as_text

_CONNECT_SECONDS = 5
_TABLE = "table.csv"
_FIGURE = "figure.png"
#: What joblib takes to mean one worker for each core.
_ALL_CORES = -1


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    add("name", nargs="?", choices=STUDIES, metavar="NAME", help=", ".join(STUDIES))
    add("-o", "--output", metavar="DIR", help="write table.csv and figure.png to DIR/NAME")
    add("--repetitions", type=positive, metavar="N", help="runs per case (default: as listed)")
    add("--seed", type=seed, default=0, help="default: 0")
    add(
        "--only",
        action="append",
        type=_restriction,
        default=[],
        metavar="LABEL=A,B",
        help="run only these cases, as in model=ar4. Their numbers are those of a whole run",
    )
    add("--jobs", type=positive, metavar="J", help="worker processes (default: one per core)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add("--sounds", nargs="+", default=[], metavar="FILE", help="for studies that mix real sounds")
    add("--recording", metavar="FILE", help="for studies on a real recording")
    add("--highpass", type=hertz, metavar="HZ", help="filter that recording first")


def run(arguments: Namespace) -> Outcome:
    """Run a study, or list them."""
    name = arguments.name
    if name is None:
        return _listing()
    study = STUDIES[name]
    _check_options(arguments)
    inputs = [arguments.recording] if arguments.recording else arguments.sounds
    folder = None
    if arguments.output is not None:
        # A run replaces what its folder holds, which must not be another study's results.
        folder = Folder(str(Path(arguments.output, name)), inputs)
        folder.check([_TABLE, _FIGURE])

    only: dict[str, list[str]] = {}
    for label, values in arguments.only:
        only.setdefault(label, []).extend(values)
    material = _material(arguments)
    cases = choose_cases(study.cases(material), only)
    notes = study.notes(material, cases)
    repetitions = arguments.repetitions or study.repetitions
    jobs = arguments.jobs or _ALL_CORES
    with _workers(arguments.scheduler):
        rows = run_study(study, cases, material, repetitions, arguments.seed, jobs)

    records = as_records(rows)
    summary = paragraphs(
        f"{name}: {study.purpose}\n{counted(repetitions, 'run')} of {counted(len(cases), 'case')}, "
        f"with seed {arguments.seed}. After ± stands one Monte Carlo standard error.",
        as_text(study, rows),
        bullets("Notes", notes),
    )
    fields = {"study": name, "repetitions": repetitions, "seed": arguments.seed}
    outcome = Outcome(summary, {**fields, "rows": records, "notes": notes, "files": []})
    if not folder:
        return outcome.extended("Add -o DIR for a table and a figure.")
    with folder.replacing() as scratch:
        write_csv(scratch / _TABLE, list(records[0]), (record.values() for record in records))
        draw(study, rows).savefig(scratch / _FIGURE)
    return folder.added_to(outcome)


def _check_options(arguments: Namespace) -> None:
    """Refuse an option that would be ignored."""
    for option in ("sounds", "recording"):
        if getattr(arguments, option) and option != STUDIES[arguments.name].takes:
            users = ", ".join(name for name, study in STUDIES.items() if study.takes == option)
            raise LagsepError(f"--{option} is for the studies {users}.")
    if arguments.highpass is not None and not arguments.recording:
        raise LagsepError("--highpass filters a --recording, and none was given.")
    if arguments.scheduler and arguments.jobs:
        raise LagsepError("--jobs is for this machine. A cluster has its own workers.")


def _listing() -> Outcome:
    rows = [(name, study.repetitions, study.purpose) for name, study in STUDIES.items()]
    header = "name", "repetitions", "purpose"
    studies = [dict(zip(header, row, strict=True)) for row in rows]
    return Outcome(table(header, rows, "<><"), {"studies": studies})


def _material(arguments: Namespace) -> Material:
    sounds = [np.asarray(io.read(file)).mean(axis=1) for file in arguments.sounds]
    if not arguments.recording:
        return Material(sounds)
    recording = io.read(arguments.recording)
    if arguments.highpass is not None:
        recording = highpass(recording, arguments.highpass)
    rows = np.asarray(recording)
    # A gap between the segments keeps lagged products from crossing, wherever a study cuts.
    gap = np.full((1, recording.n_channels), np.nan)
    pieces = []
    for start, stop in recording.segments:
        pieces += [_centred(rows[start:stop]), gap]
    rows = np.vstack(pieces[:-1])
    varying = np.fmax.reduce(rows) > np.fmin.reduce(rows)
    rows = rows[:, varying]
    shortest = STUDIES[arguments.name].shortest_recording
    if len(rows) < shortest or rows.shape[1] < 2:
        raise LagsepError(
            f"This study needs {shortest:,} samples of 2 channels that vary. "
            f"{arguments.recording} has {len(rows):,} of {rows.shape[1]}."
        )
    return Material(sounds, rows)


def _centred(rows: np.ndarray) -> np.ndarray:
    return rows - np.nansum(rows, axis=0) / np.maximum(np.isfinite(rows).sum(axis=0), 1)


@contextmanager
def _workers(scheduler: str | None) -> Iterator[None]:
    """Send joblib's tasks to a Dask cluster inside the block, if there is one."""
    if not scheduler:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise LagsepError("--scheduler needs Dask: pip install 'lagsep[dask]'") from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise LagsepError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
    with client, parallel_config("dask"):
        yield


def _restriction(text: str) -> tuple[str, list[str]]:
    label, equals, values = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} is not of the form LABEL=VALUE, such as model=ar4")
    return label.strip(), [value.strip() for value in values.split(",")]
