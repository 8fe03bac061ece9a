"""Dates and times that are written as text."""

import re
from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING

from lagsep.arrays import Floats
from lagsep.recording.clock import DAY

if TYPE_CHECKING:
    import polars as pl

#: The format of a time of day or a duration, which strptime cannot read past 24 hours.
ELAPSED = "elapsed"

_ELAPSED = r"^(?:(-?\d+) days?,? \+?)?(\d+):(\d\d)(?::(\d\d))?(?:[.,:](\d+))? ?([AaPp][Mm])?$"
#: What every date and time has, and no plain number.
_TWO_FIELDS = re.compile(r"-?\w+([-/: ]|\.\d+\.)")
_TIME = (
    r"(?P<join>[T_ ]|, )\d\d?:\d\d(?P<seconds>:\d\d([.,]\d+)?)?(?P<half> ?[AP]M)?"
    r"(?P<zone> ?(Z|[+-]\d\d(:?\d\d)?))?(?P<name> [A-Z]{3,4})?"
)
_DATES = {
    r"\d{4}-\d\d?-\d\d?": ["%Y-%m-%d"],
    r"\d{4}/\d\d?/\d\d?": ["%Y/%m/%d"],
    r"\d{4}\.\d\d?\.\d\d?": ["%Y.%m.%d"],
    r"\d{4}-\d\d": ["%Y-%m"],
    r"\d\d?/\d\d?/\d{4}": ["%d/%m/%Y", "%m/%d/%Y"],
    r"\d\d?/\d\d?/\d\d": ["%d/%m/%y", "%m/%d/%y"],
    r"\d\d?-\d\d?-\d{4}": ["%d-%m-%Y", "%m-%d-%Y"],
    r"\d\d?\.\d\d?\.\d{4}": ["%d.%m.%Y"],
    r"\d\d?\.\d\d?\.\d\d": ["%d.%m.%y"],
    r"\d\d? [A-Z]{3,9} \d{4}": ["%d %B %Y"],
    r"\d\d?-[A-Z]{3}-\d{4}": ["%d-%b-%Y"],
    r"\d\d?-[A-Z]{3}-\d\d": ["%d-%b-%y"],
    r"[A-Z]{3,9} \d\d?, \d{4}": ["%B %d, %Y"],
}


def formats_of(text: str) -> list[str]:
    """Return each format that a text may be in: none for a label, and two for 01/02/2024."""
    text = text.strip("'")
    if not _TWO_FIELDS.match(text):
        return []
    if re.match(_ELAPSED, text):
        return [ELAPSED]
    for pattern, dates in _DATES.items():
        if match := re.fullmatch(f"{pattern}(?:{_TIME})?", text, re.IGNORECASE):
            if not match["join"]:
                return dates
            half = match["half"] or ""
            zone = match["zone"] or ""
            time = match["join"] + ("%I:%M" if half else "%H:%M")
            time += (":%S%.f" if match["seconds"] else "") + (half and half[:-2] + "%p")
            time += (zone and " " * zone.startswith(" ") + "%#z") + (match["name"] or "")
            return [date + time for date in dates]
    return []


def common_formats(texts: Sequence[str]) -> list[str]:
    """Return the formats of a column of which most cells are dates or times, or else none."""
    found = [formats for text in texts if (formats := formats_of(text))]
    return max(found, key=found.count) if 2 * len(found) > len(texts) else []


def wrap(form: str) -> float:
    """Return the fall that means midnight in a format."""
    return DAY / 2 if form == ELAPSED else inf


def seconds(texts: "pl.Series", form: str) -> Floats:
    """Read texts as seconds. What is not in the format becomes NaN."""
    import polars as pl

    texts = texts.str.strip_chars(" \t'")
    if form != ELAPSED:
        if "%.f" in form and texts.str.contains(r":\d\d,").any():
            texts = texts.str.replace(r"(:\d\d),", "${1}.")
        stamps = texts.str.to_datetime(form, time_unit="us", strict=False, cache="%H" not in form)
        return stamps.cast(pl.Int64).cast(pl.Float64).to_numpy() / 1e6
    days, first, second, third = (pl.col(group).cast(pl.Float64) for group in "1234")
    fraction = ("0." + pl.col("5")).cast(pl.Float64)
    half = pl.col("6").str.to_lowercase()
    hours = pl.when(half.is_null()).then(first).otherwise(first % 12 + 12 * (half == "pm"))
    # Two fields are hours and minutes, unless a fraction shows that they end in seconds.
    whole = (
        pl.when(third.is_null() & fraction.is_not_null())
        .then(60 * first + second)
        .otherwise(DAY * days.fill_null(0) + 3600 * hours + 60 * second + third.fill_null(0))
    )
    fields = texts.str.extract_groups(_ELAPSED).struct.unnest()
    return fields.select(whole + fraction.fill_null(0)).to_series().to_numpy()
