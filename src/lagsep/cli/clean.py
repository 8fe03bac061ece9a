"""Write a recording without some of its sources.

Choose them by label, or by the numbers that 'lagsep separate' gives them with the same options. An
output in the input's format keeps all that was not touched.
"""

import re
import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from pathlib import Path

from lagsep import io
from lagsep.cli import each, fitting, labelling, reading, rooms
from lagsep.cli.console import Outcome
from lagsep.cli.results import cleaned_name
from lagsep.convolutive.result import ConvolutiveSeparation
from lagsep.display import bullets, paragraphs, printable, table
from lagsep.errors import LagsepError, LagsepWarning, counted, warn
from lagsep.labels import LABELS, Findings, check_rate
from lagsep.labels.removal import to_remove
from lagsep.recording import Recording
from lagsep.recording.layout import candidates
from lagsep.separation import Separation, load

#: EEG's customary high-pass for a fit, in hertz.
_CUTOFF = 1.0
_RANGE = re.compile(r"(?:source)?(?P<first>[0-9]{1,4})(?:-(?P<last>[0-9]{1,4}))?")


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="OUT", help="its suffix gives the format")
    add(
        "--remove",
        type=_choices,
        action="extend",
        default=[],
        metavar="A,B",
        help=f"the components to take out: numbers such as 0,3 or 0-2, and the labels "
        f"{', '.join(LABELS)} (default: none)",
    )
    add("--fit", metavar="FIT", help="apply a saved fit.npz, in place of fitting again")
    each.add_arguments(parser)
    fitting.add_arguments(parser)
    reading.add_arguments(parser)


def run(arguments: Namespace) -> Outcome:
    """Fit or load a fit, and stream the recording through it."""
    if arguments.each:
        return _run_each(arguments)
    output = arguments.output
    saved = [] if arguments.fit is None else [arguments.fit]
    io.check_output(output, arguments.files + saved)

    fit = _saved_fit(arguments) if saved else None
    recording = reading.open_recording(arguments)
    if isinstance(fit, ConvolutiveSeparation):
        cleaned, outcome = rooms.clean(recording, arguments, fit)
    elif fit is not None:
        cleaned, outcome = _clean(_with_channels_of(fit, recording, arguments), arguments, fit)
    elif rooms.wanted(recording, arguments):
        cleaned, outcome = rooms.clean(recording, arguments)
    else:
        cleaned, outcome = _clean(recording, arguments)

    io.write(output, cleaned, original=arguments.files, **reading.options(arguments))
    n_removed = len(outcome.fields["removed"])
    return each.as_one(outcome, arguments).extended(
        printable(f"Wrote {output}, with {counted(n_removed, 'component')} removed."),
        n_cleaned=cleaned.n_samples,  # A saved fit's n_samples is another recording's.
        files=[output],
    )


def _clean(
    recording: Recording, arguments: Namespace, fit: Separation | None = None
) -> tuple[Recording, Outcome]:
    """Take components out by a saved instantaneous fit, or by a new one."""
    by_label = any(isinstance(choice, str) for choice in arguments.remove)
    if by_label:
        check_rate(recording, fit)
    if fit is None:
        # Another fit would give numbers another meaning.
        may_filter = by_label and not _by_number(arguments) and arguments.highpass is None
        fit, findings = _new_fit(recording, arguments, may_filter)
        notes = fit.notes
    else:
        findings = labelling.find(fit, recording, arguments, own=False)
        notes = recording.notes
    cleaner, removed = to_remove(fit, findings, arguments.remove)

    summary = paragraphs(fit.headline(), _table(fit, findings, removed), bullets("Notes", notes))
    fields = {"notes": notes, "labels": findings.labels, "removed": removed}
    outcome = Outcome(summary, fitting.describe(fit).fields | fields)
    return cleaner.stream_remove(recording, removed), outcome


def _by_number(arguments: Namespace) -> bool:
    return any(isinstance(choice, int) for choice in arguments.remove)


def _new_fit(
    recording: Recording, arguments: Namespace, may_filter: bool
) -> tuple[Separation, Findings]:
    """Fit and label. If drift takes up a component, do so again on a filtered copy."""
    with warnings.catch_warnings():
        # Only the doubts about the fit that is kept matter.
        warnings.simplefilter("ignore", LagsepWarning)
        fit = fitting.fit(recording, arguments)
    findings = labelling.find(fit, recording, arguments)
    if may_filter and any(findings.drifting):
        fit = fitting.fit(recording, Namespace(**vars(arguments) | {"highpass": _CUTOFF}))
        return fit, labelling.find(fit, recording, arguments)
    for warning in fit.warnings:
        warn(warning)
    return fit, findings


def _run_each(arguments: Namespace) -> Outcome:
    if arguments.fit is not None:
        _saved_fit(arguments)  # A bad one is refused once, and not for every file.
    elif _by_number(arguments):
        warn("Each file has a fit of its own, so a number may mean another source in each.")
    return each.run(arguments, _output_for)


def _output_for(place: Path, file: Path) -> Path:
    return place.with_name(cleaned_name(place.name, file))


def _table(fit: Separation, findings: Findings, removed: list[int]) -> str:
    if not removed:
        return ""
    shares = fit.mean_shares
    rows = [
        (
            component,
            f"{shares[component]:.1%}",
            ", ".join(fit.strongest_channels(component)),
            ", ".join(findings.labels[component]),
        )
        for component in removed
    ]
    return table(["removed", "variance", "strongest in", "labels"], rows, ">><<")


def _saved_fit(arguments: Namespace) -> Separation | ConvolutiveSeparation:
    if unused := list(fitting.options(arguments)):
        flag = unused[0].replace("_", "-")
        raise LagsepError(f"--{flag} shapes a new fit, and cannot be used with --fit.")
    fit = load(arguments.fit)
    if not isinstance(fit, Separation | ConvolutiveSeparation):
        raise LagsepError(f"{arguments.fit} holds moments, not a fit.")
    return fit


def _with_channels_of(fit: Separation, recording: Recording, arguments: Namespace) -> Recording:
    """Open the files again if the fit has channels that are left out unless asked for."""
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


def _choices(text: str) -> list[int | str]:
    """Read the numbers and the labels in ``--remove``."""
    choices: list[int | str] = []
    for part in text.lower().replace(",", " ").split():
        if part in LABELS:
            choices.append(part)
        elif part != "none":
            choices.extend(_numbers(part))
    return choices


def _numbers(part: str) -> range:
    numbers = range(0)
    if match := _RANGE.fullmatch(part):
        numbers = range(int(match["first"]), int(match["last"] or match["first"]) + 1)
    if not numbers:
        raise ArgumentTypeError(
            f"{part!r} is not a component's number, a range such as 0-2, or one of "
            f"{', '.join(LABELS)}"
        )
    return numbers
