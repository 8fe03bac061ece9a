"""FIF, EEGLAB, BrainVision and whatever else MNE reads. Writing holds the recording in memory."""

import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import mne

from lagsep.errors import LagsepError
from lagsep.io import FORMATS
from lagsep.io.options import ReadOptions
from lagsep.io.samples import needed_rate, segment_annotations
from lagsep.series import Recording
from lagsep.series.mne import unwanted_channels, with_values, wrap

#: The packages to which MNE hands the formats that it does not write itself.
_EXPORTERS = {".set": "eeglabio", ".vhdr": "pybv"}
_TO_VOLTS = {"V": 1.0, "mV": 1e-3, "uV": 1e-6, "µV": 1e-6, "nV": 1e-9}


def read(path: Path, options: ReadOptions) -> Recording:
    """Open a continuous or an epoched file, without loading it."""
    options.refuse(path, "transpose", "variable")
    for header in (path.with_suffix(".set"), path.with_suffix(".vhdr")):
        if path.suffix in (".fdt", ".eeg", ".vmrk") and header.exists():
            raise LagsepError(f"{path.name} is part of a recording. Read {header.name} instead.")
    data, remarks = _open(path)
    names, notes = options.pick(data.ch_names, unwanted_channels(data.info))
    recording = wrap(data, names, [*notes, *remarks])
    # MNE finds that a separate file of samples is too short only on reading it.
    recording.read(recording.n_samples - 1, recording.n_samples)
    return recording


def check_writable(path: Path) -> None:
    """Refuse a format whose writer is not installed."""
    if (package := _EXPORTERS.get(path.suffix.lower())) and not find_spec(package):
        raise LagsepError(f"Writing {path.name} needs {package}: pip install 'lagsep[mne]'")


def write(path: Path, recording: Recording) -> None:
    """Write a continuous file. Voltages become EEG channels, in volts, and the rest "misc"."""
    rate, units = needed_rate(path, recording), recording.units or [""] * recording.n_channels
    types = ["eeg" if unit in _TO_VOLTS else "misc" for unit in units]
    values = recording.load()
    values *= [_TO_VOLTS.get(unit, 1.0) for unit in units]
    with mne.use_log_level("error"):
        raw = mne.io.RawArray(values.T, mne.create_info(recording.channel_names, rate, types))
        for onset, duration, text in segment_annotations(recording):
            raw.annotations.append(onset / rate, duration / rate, text)
    _save(path, raw, double=True)


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Write what MNE read from the original, with new values."""
    data, _ = _open(original)
    double = isinstance(data, mne.BaseEpochs) or data.orig_format == "double"
    _save(path, with_values(data, recording), double)


def _open(path: Path) -> tuple[Any, list[str]]:
    """Return the file's `Raw` or `Epochs`, and what MNE had to say about it."""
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
        return mne.io.read_raw(path)
    except (ValueError, TypeError) as error:
        if "No raw data" in str(error):
            return mne.read_epochs(path, proj=False, preload=False)
        if "number of trials" in str(error):
            return mne.read_epochs_eeglab(path)
        if "Unsupported file type" in str(error):
            raise LagsepError(
                f"The suffix of {path.name} is not that of a known format: {' '.join(FORMATS)}, "
                "or another that MNE reads."
            ) from None
        raise


def _save(path: Path, data: Any, double: bool) -> None:
    if path.suffix.lower() not in _EXPORTERS:
        data.save(path, fmt="double" if double else "single", verbose="error")
        return
    with warnings.catch_warnings():
        # The exporters remark on their own choice of sample type and units.
        warnings.simplefilter("ignore")
        try:
            data.export(path, verbose="error")
        except ValueError as error:
            raise LagsepError(f"Cannot write {path.name}: {error}") from error
