"""Recover the sources that are mixed in a recording.

With -o, write them, the mixing and unmixing matrices, the saved fit and a report.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from lagsep.cli import each, fitting, labelling, reading, results, rooms, sources
from lagsep.cli.console import Outcome
from lagsep.cli.folder import Folder
from lagsep.recording import Recording

if TYPE_CHECKING:
    from lagsep.inference import Pattern

#: A fit with more steps. It gives a pattern of zeros, and the outcome.
Inferring = Callable[[Recording, Namespace], tuple["Pattern", Outcome]]


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    results.add_arguments(parser)
    fitting.add_arguments(parser)
    reading.add_arguments(parser)
    each.add_arguments(parser)


def run(arguments: Namespace, infer: Inferring | None = None) -> Outcome:
    """Read, fit and write. Each output is checked as soon as its name is known."""
    if arguments.each:
        return each.run(arguments)
    folder = None
    if arguments.output is not None:
        folder = Folder(arguments.output, arguments.files)
        folder.check(results.names(arguments, inferring=infer is not None))
    recording = reading.open_recording(arguments)
    if rooms.wanted(recording, arguments):
        return rooms.separate(recording, arguments, inferring=infer is not None)
    if folder:
        most = recording.n_channels
        if isinstance(arguments.components, int):
            most = min(arguments.components, most)
        folder.check(sources.names(arguments, recording, most))

    if infer:
        pattern, outcome = infer(recording, arguments)
        fit = pattern.inference.separation
    else:
        fit = fitting.fit(recording, arguments)
        pattern = None
        outcome = fitting.describe(fit)
    findings = labelling.find(fit, recording, arguments)
    outcome = each.as_one(labelling.added_to(outcome, findings), arguments)

    if not folder:
        hint = "Nothing was written. Add -o DIR for the sources, the matrices and a report."
        return outcome.extended(hint, files=[])
    with folder.replacing() as scratch:
        results.write(scratch, arguments, fit, recording, pattern, findings)
    return folder.added_to(outcome)
