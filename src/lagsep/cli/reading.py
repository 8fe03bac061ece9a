"""The arguments that say which files to read, and how."""

import csv
from argparse import ArgumentParser, Namespace
from dataclasses import fields, replace
from typing import Any

from lagsep.cli.values import hertz
from lagsep.io import read
from lagsep.io.options import ReadOptions
from lagsep.recording import Recording


def add_arguments(parser: ArgumentParser) -> None:
    """Add the files, and the options for reading them."""
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="a table, an array, sound or EEG. Several files are the segments of one recording, "
        "and mono sound files are its channels",
    )
    add_options(parser)


def add_options(parser: ArgumentParser) -> None:
    """Add an option for each field of `ReadOptions`."""
    add = parser.add_argument_group("reading").add_argument
    add("--channels", action="append", metavar="A,B", help="use these channels, in this order")
    add("--exclude", action="append", metavar="A,B", help="leave these channels out")
    add("--sampling-rate", type=hertz, metavar="HZ", help="in place of what the file says")
    add("--transpose", action="store_true", help="the file has one row per channel")
    add("--variable", metavar="NAME", help="the array or the sheet, if there are several")
    add("--decimal", metavar="MARK", help="'.' or ',', if a table leaves it open")
    add("--encoding", metavar="NAME", help="of a table that is not Unicode or Western European")


def options(arguments: Namespace) -> dict[str, Any]:
    """Return the keyword arguments of `lagsep.read`."""
    given = _given(arguments)
    for option in {"channels", "exclude"} & set(given):
        # Read as CSV, so that a name with a comma can be quoted.
        rows = csv.reader("\n".join(given[option]).splitlines(), skipinitialspace=True)
        given[option] = [name.strip() for row in rows for name in row if name.strip()]
    return given


def as_typed(arguments: Namespace) -> list[str]:
    """Return the reading options as another command would be given them."""
    words = []
    for option, value in _given(arguments).items():
        flag = "--" + option.replace("_", "-")
        if value is True:
            words.append(flag)
        elif isinstance(value, list):
            words += [f"{flag}={item}" for item in value]
        else:
            words.append(f"{flag}={value}")
    return words


def open_recording(arguments: Namespace) -> Recording:
    """Open the files."""
    recording = read(arguments.files, **options(arguments)).remembered()
    if arguments.channels or arguments.exclude:
        # Once channels are chosen by names such as ch2, a saved fit must find them by these too.
        return replace(recording, named=True)
    return recording


def _given(arguments: Namespace) -> dict[str, Any]:
    values = {field.name: getattr(arguments, field.name) for field in fields(ReadOptions)}
    return {name: value for name, value in values.items() if not (value is None or value is False)}
