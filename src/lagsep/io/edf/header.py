"""The header of an EDF or BDF file, as edfio reads it, and the few fields that are set by hand."""

from dataclasses import dataclass
from datetime import datetime
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import NamedTuple, Self

import edfio

from lagsep.io.rates import numbered

# The places of fields, from Kemp et al. (1992), Electroenceph. clin. Neurophysiol. 82, 391-393.
_VERSION = slice(0, 8)
HEADER_LENGTH = slice(184, 192)
VARIANT = slice(192, 197)
RECORD_COUNT = slice(236, 244)
RECORD_SECONDS = slice(244, 252)
SIGNAL_COUNT = slice(252, 256)
#: The bytes of the part on the whole file, and of each signal's part.
PART_BYTES = 256
#: Each signal's label, transducer and unit come before its ranges.
_TEXT_BYTES = 16 + 80 + 8
_NUMBER_BYTES = 8

#: edfio hides the signals labelled "EDF Annotations". Spelled otherwise, they are ordinary ones.
ANNOTATIONS = "DF Annotations"
ORDINARY_ANNOTATIONS = "DF annotations"


class Signal(NamedTuple):
    """One signal's header, and the place of its samples in each record."""

    number: int
    name: str
    unit: str
    per_record: int
    first_sample: int
    #: Whether the bytes of this signal are text.
    holds_annotations: bool
    #: The offset and gain in ``value = (level + offset) * gain``, unless a range is empty.
    calibration: tuple[float, float] | None
    fields: edfio.EdfSignal


@dataclass(frozen=True)
class Header:
    """A header's bytes, and what follows from them."""

    content: bytes
    signals: list[Signal]
    record_seconds: float
    sample_bytes: int
    record_bytes: int

    @classmethod
    def parse(cls, content: bytes) -> Self:
        """Take a header apart. Names are made unique."""
        edf = _without_records(content)
        labels = [text(fields.label.encode("latin-1")).strip() for fields in edf.signals]
        signals = []
        n_samples = 0
        for index, (name, fields) in enumerate(zip(numbered(labels), edf.signals, strict=True)):
            unit = text(fields.physical_dimension.encode("latin-1")).strip()
            per_record = fields.samples_per_data_record
            if per_record < 1:
                raise ValueError(f"{name} has no samples")
            is_text = labels[index][1:] == ORDINARY_ANNOTATIONS
            calibration = None if is_text else _calibration(fields)
            signals.append(
                Signal(index, name, unit, per_record, n_samples, is_text, calibration, fields)
            )
            n_samples += per_record
        width = sample_bytes(content)
        return cls(content, signals, edf.data_record_duration, width, width * n_samples)

    def rate(self, signal: Signal) -> float:
        """Return a signal's samples per second."""
        return signal.per_record / self.record_seconds

    def start(self) -> datetime | None:
        """Return when the recording began, unless that is withheld or garbled."""
        edf = _without_records(self.content)
        try:
            return datetime.combine(edf.startdate, edf.starttime)
        except ValueError:
            return None


def _without_records(header: bytes) -> edfio.Edf:
    """Let edfio read a header alone. Those of EDF and BDF have the same fields."""
    bare = bytearray(header.replace(ANNOTATIONS.encode(), ORDINARY_ANNOTATIONS.encode()))
    set_record_count(bare, 0)
    # Some recorders write decimal commas, or fill their fields up with zero bytes.
    n_signals = len(header) // PART_BYTES - 1
    start = PART_BYTES + n_signals * _TEXT_BYTES
    for numbers in (RECORD_SECONDS, slice(start, start + 2 * n_signals * _NUMBER_BYTES)):
        bare[numbers] = bare[numbers].replace(b",", b".")
    content = bytes(bare).replace(b"\0", b" ")
    return edfio.read_edf(content, lazy_load_data=False, header_encoding="latin-1")


def text(content: bytes) -> str:
    """Decode a label, a unit or an annotation. Recorders write µ both in UTF-8 and in Latin-1."""
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content.decode("latin-1")


def sample_bytes(header: bytes | bytearray) -> int:
    """Return 3 for BDF, which says so in its version or its variant, and 2 for EDF."""
    is_bdf = header.startswith(b"\xff") or header[VARIANT].startswith((b"24BIT", b"BDF"))
    return 3 if is_bdf or b"BIOSEMI" in header[_VERSION] else 2


def level_limit(header: bytes | bytearray) -> int:
    """Return n such that a sample can be any level from -n to n - 1."""
    return 2 ** (8 * sample_bytes(header) - 1)


def set_record_count(header: bytearray, count: int) -> None:
    """Write the number of records."""
    header[RECORD_COUNT] = str(count).encode().ljust(_NUMBER_BYTES)


def set_range(header: bytearray, index: int, low: float, high: float) -> None:
    """Spread all of a signal's levels over a range, rounded outwards to what the header holds.

    edfio would round to decimal places, which leaves nothing of a range in volts or teslas.
    """
    n_signals = int(header[SIGNAL_COUNT].strip(b"\0"))
    limit = level_limit(header)
    if high == low:
        high = low + max(1, abs(low))
    fields = [_short(low, ROUND_FLOOR), _short(high, ROUND_CEILING), str(-limit), str(limit - 1)]
    for place, field in enumerate(fields):
        # Each field is stored for all signals together.
        start = PART_BYTES + n_signals * (_TEXT_BYTES + place * _NUMBER_BYTES)
        start += index * _NUMBER_BYTES
        header[start : start + _NUMBER_BYTES] = field.encode().ljust(_NUMBER_BYTES)


def _calibration(fields: edfio.EdfSignal) -> tuple[float, float] | None:
    high = fields.physical_max
    top = fields.digital_max
    span = high - fields.physical_min
    n_steps = top - fields.digital_min
    if n_steps == 0 or not abs(span) > 0:
        return None
    gain = span / n_steps
    return high / gain - top, gain


def _short(value: float, rounding: str) -> str:
    """Write as many digits of a number as fit in a field."""
    forms = []
    for digits in range(_NUMBER_BYTES, 0, -1):
        rounded = Context(digits, rounding).normalize(Decimal(float(value)))
        forms += [f"{rounded:f}", f"{rounded:E}"]
    return next(form for form in forms if len(form) <= _NUMBER_BYTES)
