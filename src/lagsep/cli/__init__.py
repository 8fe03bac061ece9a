"""The ``lagsep`` command.

A command is a module here and a line in `COMMANDS`. Only the one that is called is imported, so
that ``lagsep --help`` needs nothing heavy. Its docstring is its help, and it has:

``add_arguments(parser)``
    ``--json`` is added here, and so is `command`, the whole call as a list.
``run(arguments) -> Outcome``
    Prints nothing. Its warnings, its errors and its outcome are shown here. An outcome with the
    field "error" is that of a run which failed in part.
"""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from lagsep.cli import attempt, console
from lagsep.cli.attempt import BAD_ARGUMENTS, Failure
from lagsep.cli.signals import stoppable
from lagsep.progress import show_progress
from lagsep.version import __version__

__all__ = ["main"]

#: What each command needs besides its options, and what it does.
COMMANDS = {
    "demo": ("[-o DIR]", "run the whole job on a small simulated mixture"),
    "separate": ("FILE... [-o DIR]", "recover the sources that are mixed in a recording"),
    "infer": ("FILE... [-o DIR]", "separate, and say which source reaches which channel"),
    "compare": ("FILE_A FILE_B", "say whether two recordings have the same mixing"),
    "clean": ("FILE... --remove A,B -o OUT", "write a recording without some of its sources"),
    "simulate": ("[MODEL] -o OUT", "write a mixture whose sources are known"),
    "reproduce": ("[NAME]", "run a simulation from the papers, or a check of lagsep"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status.

    Parameters
    ----------
    argv : sequence of str, optional
        The arguments after ``lagsep``. By default, those of this process.
    """
    if argv is None:
        argv = sys.argv[1:]
        # After a failed write, a library's half-open files fail again as they are collected.
        sys.unraisablehook = lambda _: None
    with stoppable():
        try:
            arguments = _parse(list(argv))
            with show_progress():
                outcome, warnings = attempt.run(arguments)
            console.show(outcome, warnings, as_json=arguments.json)
        except SystemExit as done:
            return int(done.code or 0)
        except (Exception, KeyboardInterrupt) as error:
            return console.fail(*Failure.of(error))
    if "error" in outcome.fields:
        return console.fail(*Failure(outcome.fields["error"]))
    return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SystemExit(console.fail(f"{message} (see '{self.prog} --help')", BAD_ARGUMENTS))


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="lagsep",
        description="Recover the sources in a multichannel recording, with error bars on which "
        "source reaches which channel.",
        epilog="Start with 'lagsep demo'. 'lagsep COMMAND --help' lists a command's options.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"lagsep {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (operands, purpose) in COMMANDS.items():
        usage = f"%(prog)s {operands} [options]"
        command = commands.add_parser(name, usage=usage, help=purpose, allow_abbrev=False)
        if argv[:1] == [name]:
            module = import_module(f"{__name__}.{name}")
            command.description = module.__doc__
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print one JSON object")
            command.set_defaults(run=module.run, command=["lagsep", *argv])
            # Options may then stand between the files.
            parse = command.parse_args if "--" in argv else command.parse_intermixed_args
            return parse(argv[1:])
    return parser.parse_args(argv or ["--help"])
