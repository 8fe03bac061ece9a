"""Running a command so that whatever goes wrong becomes one line and an exit status."""

import signal
import sys
import warnings
from argparse import Namespace
from contextlib import redirect_stdout
from typing import NamedTuple

from lagsep.cli.console import Outcome
from lagsep.cli.signals import Stopped
from lagsep.errors import LagsepError, LagsepWarning

#: Exit statuses. A fault's is that of BSD's sysexits.h, and shells add a signal's number to 128.
BAD_INPUT = 1
BAD_ARGUMENTS = 2
FAULT = 70
SIGNALLED = 128


class Failure(NamedTuple):
    """Why a command stopped."""

    message: str
    status: int = BAD_INPUT

    @classmethod
    def of(cls, error: Exception | KeyboardInterrupt) -> "Failure":
        """Put an error in words."""
        if isinstance(error, KeyboardInterrupt):
            number = error.signal if isinstance(error, Stopped) else signal.SIGINT
            return cls("Interrupted.", SIGNALLED + number)
        if isinstance(error, LagsepError):
            return cls(str(error))
        if isinstance(error, OSError):
            place = f"{error.filename}: " if error.filename else ""
            return cls(f"{place}{error.strerror or error}.")
        if isinstance(error, MemoryError):
            return cls("Out of memory. Use fewer channels, components or lags.")
        if sys.flags.dev_mode:
            raise error
        kind = type(error).__name__
        return cls(f"Unexpected {kind}: {error} (PYTHONDEVMODE=1 shows where).", FAULT)


def run(arguments: Namespace) -> tuple[Outcome, list[str]]:
    """Return a command's outcome and its warnings. What a library prints goes to standard error."""
    with warnings.catch_warnings(record=True) as caught, redirect_stdout(sys.stderr):
        warnings.simplefilter("always", LagsepWarning)
        outcome = arguments.run(arguments)
    return outcome, list(dict.fromkeys(str(warning.message) for warning in caught))
