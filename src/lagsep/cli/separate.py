"""Recover the sources that are mixed in a recording.

With -o, write them, the mixing and unmixing matrices, the saved fit and a report.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from lagsep.cli import beats, fitting, reading, results
from lagsep.cli.console import Outcome
from lagsep.cli.folder import Folder
from lagsep.display import paragraphs
from lagsep.recording import Recording
from lagsep.separation import Separation

if TYPE_CHECKING:
    from lagsep.inference import Pattern

#: A step after the fit, which gives a pattern of zeros and the outcome with that added.
Inferring = Callable[[Separation, Recording, Namespace], tuple["Pattern", Outcome]]


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    results.add_arguments(parser)
    fitting.add_arguments(parser)
    reading.add_arguments(parser)


def run(arguments: Namespace, infer: Inferring | None = None) -> Outcome:
    """Read, fit and write. Each output is checked as soon as its name is known."""
    folder = None if arguments.output is None else Folder(arguments.output, arguments.files)
    if folder:
        folder.check(results.names(arguments, infer is not None))
    recording = reading.open_recording(arguments)
    if folder:
        most = min(arguments.components or recording.n_channels, recording.n_channels)
        folder.check(results.source_names(arguments, recording, most))

    fit, fitted = fitting.fit(recording, arguments)
    pattern, outcome = infer(fit, fitted, arguments) if infer else (None, fitting.describe(fit))
    outcome = beats.added_to(outcome, fit, fitted)

    if not folder:
        hint = "Nothing was written. Add -o DIR for the sources, the matrices and a report."
        return Outcome(paragraphs(outcome.summary, hint), {**outcome.fields, "files": []})
    with folder.replacing() as scratch:
        results.write(scratch, arguments, fit, recording, fitted, pattern)
    return folder.added_to(outcome)
