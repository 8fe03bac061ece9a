"""What the commands do with sound that has delays: the convolutive fit, and its files."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from lagsep.cli import each, fitting, results, sources
from lagsep.cli.console import Outcome
from lagsep.cli.folder import Folder
from lagsep.convolutive.detection import has_delays
from lagsep.errors import LagsepError, listing
from lagsep.io.cells import write_csv
from lagsep.recording import Recording

if TYPE_CHECKING:
    from lagsep.convolutive.result import ConvolutiveSeparation

#: The fitting options that the convolutive fit has too.
_SHARED_OPTIONS = {"components", "highpass"}
_CHOSEN = (
    "The sound reaches the channels with delays, so the convolutive method was used. "
    "Any other --method fits an instantaneous mixture."
)
_NO_VERDICTS = (
    "In a room every source reaches every microphone, so levels and delays take the place of "
    "verdicts, and --tolerance, --group and --criterion have no effect."
)


def wanted(recording: Recording, arguments: Namespace) -> bool:
    """Say whether to fit a room: if asked to, or if sound has delays and no option forbids it."""
    others = sorted(fitting.options(arguments).keys() - _SHARED_OPTIONS)
    if getattr(arguments, "covariance", None) == "asymptotic":
        others.append("covariance")
    if arguments.method == fitting.CONVOLUTIVE:
        others.remove("method")
        if others:
            flag = others[0].replace("_", "-")
            raise LagsepError(f"--{flag} cannot be used with --method {fitting.CONVOLUTIVE}.")
        return True
    if others or arguments.components == 1 or recording.sampling_rate is None:
        return False
    return has_delays(recording)


def separate(recording: Recording, arguments: Namespace, inferring: bool) -> Outcome:
    """Do ``lagsep separate`` or ``lagsep infer``. Every fit of a room has its error bars."""
    folder = None
    if arguments.output is not None:
        folder = Folder(arguments.output, arguments.files)
        sounds = sources.names(arguments, recording, recording.n_channels)
        report = ["report.html"] if arguments.report else []
        folder.check(["fit.npz", "paths.csv", *report, *sounds])
    room = fit(recording, arguments)
    if inferring:
        room = replace(room, notes=[*room.notes, _NO_VERDICTS])
    outcome = each.as_one(_describe(room), arguments)
    if not folder:
        hint = "Nothing was written. Add -o DIR for the sources, their paths and a report."
        return outcome.extended(hint, files=[])
    with folder.replacing() as scratch:
        _write(scratch, arguments, room, recording)
    return folder.added_to(outcome)


def clean(
    recording: Recording, arguments: Namespace, room: "ConvolutiveSeparation | None" = None
) -> tuple[Recording, Outcome]:
    """Take sources out by a saved fit, or by a new one."""
    if labels := [choice for choice in arguments.remove if isinstance(choice, str)]:
        raise LagsepError(
            f"Sounds in a room have no label such as {listing(labels)}. Give their numbers."
        )
    removed = sorted(set(arguments.remove))
    room = room or fit(recording, arguments)
    return room.stream_remove(recording, removed), _describe(room).extended("", removed=removed)


def fit(recording: Recording, arguments: Namespace) -> "ConvolutiveSeparation":
    """Fit a room, and note in the result if that was not asked for."""
    from lagsep.convolutive.pipeline import separate_convolutive

    fitted, given = fitting.prepare(recording, arguments)
    count = None if given["n_components"] == "auto" else given["n_components"]
    room = separate_convolutive(fitted, count)
    if arguments.method == fitting.CONVOLUTIVE:
        return room
    return replace(room, notes=[_CHOSEN, *room.notes])


def _describe(room: "ConvolutiveSeparation") -> Outcome:
    used = room.used
    return fitting.describe_with(
        room,
        method=fitting.CONVOLUTIVE,
        frame=room.frame,
        levels_db=room.paths.levels[used],
        level_errors=room.paths.level_errors[used],
        delays=room.paths.delays[used],
        delay_errors=room.paths.delay_errors[used],
    )


def _write(
    folder: Path, arguments: Namespace, room: "ConvolutiveSeparation", recording: Recording
) -> None:
    room.save(folder / "fit.npz")
    columns = room.table()
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    write_csv(folder / "paths.csv", list(columns), rows)
    names = sources.names(arguments, recording, room.n_components)
    sources.write([folder / name for name in names], room.stream_sources(recording))
    if arguments.report:
        from lagsep.report.room import write_room_report

        write_room_report(
            folder / "report.html",
            room,
            recording,
            title=results.title(arguments),
            clean_command=results.clean_command(arguments, recording),
        )
