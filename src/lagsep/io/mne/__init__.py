"""Reading whatever MNE reads. The formats that are also written have modules of their own."""

import warnings
from dataclasses import replace
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any

import mne

from lagsep.errors import LagsepError
from lagsep.io.extras import Extras
from lagsep.io.formats import FORMATS
from lagsep.io.options import ReadOptions
from lagsep.io.rates import choose_signals
from lagsep.recording import Recording
from lagsep.recording.mne import annotations_of, unwanted_channels, wrap


def read(path: Path, options: ReadOptions) -> Recording:
    """Open a continuous or an epoched file, without loading it."""
    options.refuse(path, "transpose", "variable")
    data, remarks = open_data(path)
    opened = cache(lambda *names: wrap(data, names, []))
    rates = dict.fromkeys(data.ch_names, data.info["sfreq"])
    unwanted = unwanted_channels(data.info)
    names, notes = choose_signals(path, options, rates, unwanted, lambda names: opened(*names))
    recording = opened(*names)
    return replace(recording, notes=[*notes, *remarks, *recording.notes])


def contents(path: Path, options: ReadOptions, names: list[str]) -> tuple[Recording, Extras]:
    """Return every channel, and the annotations, the date and MNE's `Info`."""
    data, _ = open_data(path)
    start = data.info["meas_date"]
    if start and isinstance(data, mne.io.BaseRaw):
        start += timedelta(seconds=data.first_time)
    has_metadata = getattr(data, "metadata", None) is not None
    stranded = ["the metadata of the epochs"] if has_metadata else []
    extras = Extras(annotations_of(data), start, data.info, stranded=stranded)
    return wrap(data, data.ch_names, []), extras


def parts(path: Path) -> list[Path]:
    """List the files that hold a recording's samples."""
    data, _ = open_data(path)
    return [Path(name) for name in getattr(data, "filenames", []) if name]


def open_data(path: Path) -> tuple[Any, list[str]]:
    """Return the file's `Raw` or `Epochs`, and what MNE had to say about it."""
    for header in (path.with_suffix(".set"), path.with_suffix(".vhdr")):
        if path.suffix in (".fdt", ".eeg", ".vmrk") and header.exists():
            raise LagsepError(f"{path.name} is part of a recording. Read {header.name} instead.")
    with warnings.catch_warnings(record=True) as caught, mne.use_log_level("warning"):
        warnings.simplefilter("always", RuntimeWarning)
        data = _raw_or_epochs(path)
    said = [" ".join(str(one.message).split()) for one in caught if one.category is RuntimeWarning]
    # MNE reads as much of a broken FIF file as it can.
    if any("Invalid tag" in remark or "FIF tag directory missing" in remark for remark in said):
        raise LagsepError(f"{path} is truncated or damaged.")
    return data, [f"MNE: {remark}" for remark in said if "naming conventions" not in remark]


def _raw_or_epochs(path: Path) -> Any:
    try:
        return _raw(path)
    except (ValueError, TypeError) as error:
        if "No raw data" in str(error):
            return mne.read_epochs(path, proj=False, preload=False)
        if "number of trials" in str(error):
            return mne.read_epochs_eeglab(path)
        if "Unsupported file type" not in str(error):
            raise
    if path.is_dir():
        raise LagsepError(f"{path} is a folder. Name the files in it.")
    raise LagsepError(
        f"The suffix of {path.name} is not that of a known format: {' '.join(FORMATS)}, or "
        "another that MNE reads. Name a text table .txt."
    )


def _raw(path: Path) -> Any:
    """Choose the reader where formats share a suffix.

    MNE would try each in turn and hide their reasons, and ANT's crashes on a Neuroscan file.
    """
    suffix = path.suffix.lower()
    if suffix == ".cnt":
        with path.open("rb") as file:
            is_ant = file.read(4) in (b"RIFF", b"RF64")
        return mne.io.read_raw_ant(path) if is_ant else mne.io.read_raw_cnt(path)
    if suffix == ".dat":
        is_curry = path.with_suffix(".dap").exists()
        return mne.io.read_raw_curry(path) if is_curry else mne.io.read_raw(path)
    if path.name.lower().endswith((".fif", ".fif.gz")):
        # MNE's warning about data that still need MaxFilter becomes a note.
        return mne.io.read_raw_fif(path, allow_maxshield=True)
    return mne.io.read_raw(path)
