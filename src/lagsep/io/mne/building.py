"""A recording as MNE's `Raw`, held in memory, from which a new file is written."""

import re
from datetime import UTC
from pathlib import Path
from typing import Any

import mne
import numpy as np

from lagsep.io.extras import Extras
from lagsep.io.samples import needed_rate
from lagsep.recording import Recording, locate
from lagsep.recording.annotations import with_segments
from lagsep.recording.mne import units_of
from lagsep.recording.units import in_volts
from lagsep.recording.unwanted import TRIGGER

_FIFF = mne.io.constants.FIFF
_BODY_SIGNAL = re.compile("eog|ecg|emg")


def to_raw(path: Path, recording: Recording, extras: Extras) -> Any:
    """Build a `Raw` with voltages in volts, and with the annotations and the seams."""
    rate = needed_rate(path, recording)
    names = recording.channel_names
    units = recording.units or [""] * len(names)
    with mne.use_log_level("error"):
        if extras.info is None:
            info = _new_info(names, units, rate, extras)
        else:
            info = mne.pick_info(extras.info, locate(names, extras.info.ch_names))
            with info._unlock():  # The rate may have been given in place of the file's.
                info["sfreq"] = rate
        values = recording.load()
        scales = [in_volts(unit) or 1.0 for unit in units]
        values *= np.where(np.equal(units_of(info), "V"), scales, 1.0)
        raw = mne.io.RawArray(values.T, info)
        if extras.start:
            raw.set_meas_date(extras.start.replace(tzinfo=extras.start.tzinfo or UTC))
        if annotations := with_segments(extras.annotations, recording):
            onsets, durations, texts = zip(*annotations, strict=True)
            raw.annotations.append(np.divide(onsets, rate), np.divide(durations, rate), texts)
    return raw


def _new_info(names: list[str], units: list[str], rate: float, extras: Extras) -> Any:
    """Describe channels that MNE did not read."""
    types = [_type(name, unit, extras) for name, unit in zip(names, units, strict=True)]
    info = mne.create_info(names, rate, types)
    if "eeg" not in types:  # Then no type tells the signals from the rest.
        info["bads"] = [name for name in extras.left_out if types[names.index(name)] == "misc"]
    for channel, unit in zip(info["chs"], units, strict=True):
        channel["unit"] = _FIFF.FIFF_UNIT_V if in_volts(unit) else _FIFF.FIFF_UNIT_NONE
    return info


def _type(name: str, unit: str, extras: Extras) -> str:
    """Make voltages EEG, and give what was left out a type that MNE leaves out too."""
    if name not in extras.left_out:
        return "eeg" if in_volts(unit) else "misc"
    if TRIGGER.search(name):
        return "stim"
    kind = _BODY_SIGNAL.search(name.lower())
    return kind[0] if kind and in_volts(unit) else "misc"
