"""What a command shows: its outcome on standard output, and all else on standard error."""

import json
import os
import sys
from contextlib import suppress
from typing import Any, NamedTuple, TextIO

from lagsep.display import paragraphs, printable
from lagsep.errors import LagsepError


class Outcome(NamedTuple):
    """What a command found: a summary for a person, and the fields of its JSON object."""

    summary: str
    fields: dict[str, Any]

    def extended(self, paragraph: str, **fields: Any) -> "Outcome":
        """Return the outcome with one more paragraph, and more fields."""
        return Outcome(paragraphs(self.summary, paragraph), self.fields | fields)


def show(outcome: Outcome, warnings: list[str], as_json: bool) -> None:
    """Print an outcome and then its warnings, which a long summary would push off the screen."""
    text = outcome.summary
    if as_json:
        fields = {**outcome.fields, "warnings": warnings}
        text = json.dumps(fields, allow_nan=False, default=_plain)
    try:
        _print(text, sys.stdout)
    except OSError as error:
        raise LagsepError(f"Cannot write to standard output: {error.strerror}.") from error
    for warning in warnings:
        _remark("warning", warning)


def fail(message: str, status: int) -> int:
    """Say in one line why a command stopped, and pass its exit status on."""
    _remark("error", message)
    return status


def _remark(kind: str, message: str) -> None:
    with suppress(OSError):
        _print(f"lagsep: {kind}: {printable(message)}", sys.stderr)


def _print(text: str, stream: TextIO | None) -> None:
    if stream is None:
        return
    encoding = stream.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except OSError:
        # Python flushes the stream again on exit, and would complain a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def _plain(values: Any) -> Any:
    """Turn an array or a NumPy number into JSON's types, with null for what is not finite."""
    import numpy as np

    values = np.asarray(values)
    if values.dtype.kind == "f":
        values = np.where(np.isfinite(values), values, np.array(None))
    return values.tolist()
