"""Channels that hold no signal: how their names give them away, and the notes on them."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from lagsep.errors import listing

_TRIGGER = r"status|trig(ger)?s?|stim|sti(?= ?\d)|events?|markers?|annotations?"
_LABEL = r"labels?|class|condition|category|group|stage|state|stimulus|subject|session|target"
_SENDER = r"sensor|channel|device|node"

TRIGGER = re.compile(rf"(?<![a-z])({_TRIGGER})(?![a-z])", re.IGNORECASE)
#: The name of a table's column whose whole numbers would be codes, not measurements.
CODES = re.compile(
    rf"{TRIGGER.pattern}|((?<![a-z])({_LABEL})|^({_SENDER}))([ _.]?(id|code|type))?$", re.IGNORECASE
)

#: A kind of electrode, or a place of the 10-20 system such as Fp1 or Cz, or a numbered one as E12.
_ELECTRODE = re.compile(
    r"(?<![a-z])(e[ceomx]g|ekg|(fp|af|f[ct]?|cp?|tp?|po?|o)(z|10|[1-9])(?!\d)|e\d+)(?![a-z])",
    re.IGNORECASE,
)

#: What devices record beside their electrodes, and the words that they use for it.
_AUXILIARY = {
    "motion": r"(acc(el\w*)?|gyro?(scope)?|mag(net\w*)?|quat\w*)[xyzw]?"
    r"|mot(ion)?|imu|pitch|roll|yaw",
    "contact quality": r"quality|cq|eq|hsi|impedances?|head ?band|validation|rssi",
    "battery": r"batt(ery)?|vsensebatt",
    "band power": r"delta|theta|alpha|beta|gamma|pow(er)?|attention|meditation",
    "not electrodes": r"aux|other|analog|digital|ppg|optics|interpolated?|sync|buffer|marker"
    r"|counter|timestamp|time|dt|interval",
}


def words(name: str) -> list[str]:
    """Split a name such as "elapsedMillis_2" into its words, in lower case."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+|#", spaced.casefold())


@lru_cache(maxsize=4096)
def auxiliary(name: str) -> str | None:
    """Say what a channel would hold, going by its name, if it stood beside electrodes."""
    for reason, pattern in _AUXILIARY.items():
        if re.search(rf"\b({pattern})\b", " ".join(words(name))):
            return reason
    return None


@lru_cache(maxsize=4096)
def is_electrode(name: str) -> bool:
    """Say whether a name is an electrode's own: "RAW_AF7" is, and "AF7 Quality" is not."""
    return bool(_ELECTRODE.search(name)) and not auxiliary(name) and not TRIGGER.search(name)


def are_electrodes(names: Iterable[str]) -> bool:
    """Say whether two or more names are of electrodes, and not of sensors such as T1, T2 and P1."""
    found = [name.upper() for name in names if is_electrode(name)]
    numbered = all(re.fullmatch(r"[A-Z]\d+", name) for name in found)
    return len(found) >= 2 and not (numbered and {"C1", "F1", "P1", "T1"} & set(found))


def left_out(reasons: Mapping[str, str]) -> list[str]:
    """Write one note for each reason, from a mapping such as ``{"ECG": "flat"}``."""
    return [
        f"Left out {listing((name for name in reasons if reasons[name] == why), 20)} ({why})."
        for why in dict.fromkeys(reasons.values())
    ]
