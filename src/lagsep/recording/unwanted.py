"""Channels that hold no signal: how their names give them away, and the notes on them."""

import re
from collections.abc import Mapping

from lagsep.errors import listing

_TRIGGER = r"status|trig(ger)?s?|stim|sti(?= ?\d)|events?|markers?|annotations?"
_LABEL = r"labels?|class|condition|category|group|stage|state|stimulus|subject|session|target"

TRIGGER = re.compile(rf"(?<![a-z])({_TRIGGER})(?![a-z])", re.IGNORECASE)
#: The name of a table's column whose whole numbers would be codes, not measurements.
CODES = re.compile(
    rf"{TRIGGER.pattern}|(?<![a-z])({_LABEL})([ _.]?(id|code|type))?$", re.IGNORECASE
)


def left_out(reasons: Mapping[str, str]) -> list[str]:
    """Write one note for each reason, from a mapping such as ``{"ECG": "flat"}``."""
    return [
        f"Left out {listing((name for name in reasons if reasons[name] == why), 20)} ({why})."
        for why in dict.fromkeys(reasons.values())
    ]
