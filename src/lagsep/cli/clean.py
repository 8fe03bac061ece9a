"""Write a recording without some of its sources.

Components have the numbers that 'lagsep separate' gives them with the same options. An output in
the input's format keeps all that was not touched.
"""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from pathlib import Path

from lagsep import io
from lagsep.cli import fitting, reading
from lagsep.cli.console import Outcome
from lagsep.display import bullets, paragraphs, printable, table
from lagsep.errors import LagsepError, counted
from lagsep.recording import Recording
from lagsep.recording.layout import candidates
from lagsep.separation import Separation, load


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="OUT", help="its suffix gives the format")
    add(
        "--remove",
        type=_components,
        action="extend",
        default=[],
        metavar="N,M",
        help="the components to take out, such as 0,3 or 0-2 (default: none)",
    )
    add("--fit", metavar="FIT", help="apply a saved fit.npz, in place of fitting again")
    fitting.add_arguments(parser)
    reading.add_arguments(parser)


def run(arguments: Namespace) -> Outcome:
    """Fit or load a fit, and stream the recording through it."""
    output, options = arguments.output, reading.options(arguments)
    io.check_output(output, arguments.files + [arguments.fit] * bool(arguments.fit))
    if arguments.fit is None:
        recording = reading.open_recording(arguments)
        fit, _ = fitting.fit(recording, arguments)
        notes = fit.notes
    else:
        fit = _saved_fit(arguments)
        recording = _with_channels_of(fit, arguments)
        notes = recording.notes
    if [io.suffix_of(Path(file)) for file in arguments.files] != [io.suffix_of(Path(output))]:
        notes = [
            *notes,
            "The output holds only the channels that were read. To keep all else, clean one file "
            "at a time into its own format.",
        ]
    removed = sorted(set(arguments.remove))
    io.write(output, fit.stream_remove(recording, removed), original=arguments.files, **options)

    shares = fit.shares[fit.used].mean(axis=0)
    rows = [(at, f"{shares[at]:.1%}", ", ".join(fit.strongest_channels(at))) for at in removed]
    summary = paragraphs(
        fit.headline(),
        table(["removed", "variance", "strongest in"], rows, ">><") if rows else "",
        bullets("Notes", notes),
        printable(f"Wrote {output}, with {counted(len(removed), 'component')} removed."),
    )
    fields = {"notes": notes, "removed": removed, "files": [output]}
    return Outcome(summary, fitting.describe(fit).fields | fields)


def _saved_fit(arguments: Namespace) -> Separation:
    if unused := list(fitting.options(arguments)):
        flag = unused[0].replace("_", "-")
        raise LagsepError(f"--{flag} shapes a new fit, and cannot be used with --fit.")
    if not isinstance(fit := load(arguments.fit), Separation):
        raise LagsepError(f"{arguments.fit} holds moments, not a fit.")
    return fit


def _with_channels_of(fit: Separation, arguments: Namespace) -> Recording:
    """Open the files with the fit's channels, also those that are left out unless asked for."""
    recording = reading.open_recording(arguments)
    if not fit.layout.named:
        return recording
    wanted = [fit.channel_names[channel] for channel in fit.used]
    matches = candidates(wanted, recording.channel_names)
    absent = [name for name, columns in zip(wanted, matches, strict=True) if not columns]
    if not absent:
        return replace(recording, named=True)
    if not recording.named or arguments.channels:
        return recording
    channels = [*recording.channel_names, *absent]
    return io.read(arguments.files, **reading.options(arguments), channels=channels)


def _components(text: str) -> list[int]:
    numbers: list[int] = []
    for part in text.replace(",", " ").split() if text != "none" else []:
        match = re.fullmatch(r"(?:source)?([0-9]{1,4})(?:-([0-9]{1,4}))?", part)
        if not match or not (span := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise ArgumentTypeError(f"{part!r} is not a component's number or a range such as 0-2")
        numbers += span
    return numbers
