"""BrainVision's three files: a header (.vhdr), markers (.vmrk) and samples (.eeg)."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import mne
import numpy as np

from lagsep.errors import LagsepError
from lagsep.io.extras import NO_EXTRAS, Extras
from lagsep.io.mne import contents, open_data, read
from lagsep.io.mne.building import to_raw
from lagsep.io.options import ReadOptions
from lagsep.io.samples import first_that_fits, merged, narrowed
from lagsep.recording import Recording
from lagsep.recording.mne import units_of, wrap

__all__ = ["contents", "owners", "parts", "read", "rewrite", "side_files", "write"]

HOLDS = {"names", "annotations"}
WRITER = "pybv"

#: For each of MNE's names of a sample type, BrainVision's and NumPy's.
_TYPES = {"short": ("INT_16", "<i2"), "int": ("INT_32", "<i4"), "single": ("IEEE_FLOAT_32", "<f4")}


def parts(path: Path) -> list[Path]:
    """List the samples and the markers that a header names."""
    samples = _named(path, "DataFile") or path.with_suffix(".eeg")
    return [samples, _markers(path)]


def side_files(path: Path, inputs: list[Path]) -> list[Path]:
    """Name the files that are written with a header."""
    return [path.with_suffix(".eeg"), path.with_suffix(".vmrk")]


def owners(path: Path) -> list[Path]:
    """List the headers that may name the same files, as a renamed or copied one does."""
    return [header for header in path.parent.glob("*.vhdr") if header != path]


def write(path: Path, recording: Recording, extras: Extras = NO_EXTRAS) -> None:
    """Write 32-bit floats."""
    # A marker is one line with commas between its fields. Its own commas are written as \1.
    annotations = [
        one._replace(text=" ".join(one.text.splitlines()).replace(",", r"\1"))
        for one in extras.annotations
    ]
    raw = to_raw(path, recording, replace(extras, annotations=annotations))
    for channel, unit in zip(raw.info["chs"], units_of(raw.info), strict=True):
        if not unit:  # The exporter would take a trigger's codes for volts.
            channel["unit"] = mne.io.constants.FIFF.FIFF_UNIT_NONE
    # MNE's exporter rounds times down to samples. This makes it round to the nearest.
    raw.annotations.onset += 0.5 / raw.info["sfreq"]
    raw.annotations.duration += 0.5 / raw.info["sfreq"]
    with warnings.catch_warnings():
        # The exporter remarks on its own choice of sample type and units.
        warnings.simplefilter("ignore")
        try:
            raw.export(path, verbose="error")
        except ValueError as error:
            raise LagsepError(f"Cannot write {path.name}: {error}") from error


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Copy the text of the header and the markers, of which the exporter would keep little."""
    raw, _ = open_data(original)
    whole = wrap(raw, raw.ch_names, [])
    steps = np.array([channel["cal"] * channel["range"] for channel in raw.info["chs"]])
    samples, markers = side_files(path, [])

    def attempt(kind: tuple[str, Any]) -> str:
        with samples.open("wb") as file:
            for _, rows in merged(whole, recording, np.dtype(np.float64)):
                file.write(narrowed(rows / steps, np.dtype(kind[1])).tobytes())
        return kind[0]

    sample_type = first_that_fits(attempt, [_TYPES[raw.orig_format], _TYPES["single"]])
    settings = {
        "DataFile": samples.name,
        "MarkerFile": markers.name,
        "DataFormat": "BINARY",
        "DataOrientation": "MULTIPLEXED",
        "BinaryFormat": sample_type,
        "UseBigEndianOrder": "NO",
    }
    header = original.read_bytes()
    if not _setting("BinaryFormat").search(header):  # The samples were text.
        header = re.sub(rb"(?i)\[ASCII Infos\]", rb"[Binary Infos]\nBinaryFormat=\n\n\g<0>", header)
    path.write_bytes(_with_settings(header, settings))
    if _markers(original).is_file():
        markers.write_bytes(_with_settings(_markers(original).read_bytes(), settings))


def _markers(header: Path) -> Path:
    """Find the markers as MNE does, which falls back on the header's own name."""
    return _named(header, "MarkerFile") or header.with_suffix(".vmrk")


def _named(header: Path, key: str) -> Path | None:
    """Return the file that a setting names, if it is there."""
    text = header.read_bytes()
    line = _setting(key).search(text)
    path = header.parent / line[2].strip().decode(_encoding(text), "replace") if line else None
    return path if path and path.is_file() else None


def _with_settings(text: bytes, settings: dict[str, str]) -> bytes:
    """Change those of the settings that the text has."""
    for key, value in settings.items():
        if line := _setting(key).search(text):
            text = text[: line.start(2)] + value.encode(_encoding(text)) + text[line.end(2) :]
    return text


def _setting(key: str) -> re.Pattern[bytes]:
    return re.compile(rf"^({key})[ \t]*=([^\r\n]*)".encode(), re.IGNORECASE | re.MULTILINE)


def _encoding(text: bytes) -> str:
    return "cp1252" if b"Codepage=ANSI" in text else "utf-8"
