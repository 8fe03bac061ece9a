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
from lagsep.recording.unwanted import TRIGGER

_FIFF = mne.io.constants.FIFF
_TO_VOLTS = {"V": 1.0, "mV": 1e-3, "uV": 1e-6, "µV": 1e-6, "μV": 1e-6, "nV": 1e-9}
_BODY_SIGNAL = re.compile("eog|ecg|emg")


def to_raw(path: Path, recording: Recording, extras: Extras) -> Any:
    """Build a `Raw` with voltages in volts, and with the annotations and the seams."""
    rate = needed_rate(path, recording)
    values = recording.load()
    with mne.use_log_level("error"):
        if extras.info is not None and extras.info["sfreq"] == rate:
            info = mne.pick_info(extras.info, locate(recording.channel_names, extras.info.ch_names))
        else:
            info, scales = _new_info(recording, extras, rate)
            values *= scales
        raw = mne.io.RawArray(values.T, info)
        if extras.start:
            raw.set_meas_date(extras.start.replace(tzinfo=extras.start.tzinfo or UTC))
        if annotations := with_segments(extras.annotations, recording):
            onsets, durations, texts = zip(*annotations, strict=True)
            raw.annotations.append(np.divide(onsets, rate), np.divide(durations, rate), texts)
    return raw


def _new_info(recording: Recording, extras: Extras, rate: float) -> tuple[Any, list[float]]:
    """Describe channels that MNE did not read. Also return the factors that give MNE's units."""
    names = recording.channel_names
    units = recording.units or [""] * len(names)
    types = [_type(name, unit, extras) for name, unit in zip(names, units, strict=True)]
    info = mne.create_info(names, rate, types)
    if "eeg" not in types:  # Then no type tells the signals from the rest.
        info["bads"] = [name for name in extras.left_out if types[names.index(name)] == "misc"]
    scales = []
    for channel, unit, kind in zip(info["chs"], units, types, strict=True):
        is_voltage = unit in _TO_VOLTS and kind != "stim"
        scales.append(_TO_VOLTS[unit] if is_voltage else 1.0)
        channel["unit"] = _FIFF.FIFF_UNIT_V if is_voltage else _FIFF.FIFF_UNIT_NONE
    return info, scales


def _type(name: str, unit: str, extras: Extras) -> str:
    """Make voltages EEG, and give what was left out a type that MNE leaves out too."""
    if name not in extras.left_out:
        return "eeg" if unit in _TO_VOLTS else "misc"
    if TRIGGER.search(name):
        return "stim"
    kind = _BODY_SIGNAL.search(name.lower())
    return kind[0] if kind and unit in _TO_VOLTS else "misc"
