"""FIF, EEGLAB, BrainVision and whatever else MNE reads. Writing holds the recording in memory."""

import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import mne
import numpy as np
from scipy.io.matlab import matfile_version

from lagsep.arrays import Array
from lagsep.errors import LagsepError
from lagsep.io import FORMATS, mat
from lagsep.io.mat_structure import verified
from lagsep.io.options import ReadOptions
from lagsep.io.samples import needed_rate
from lagsep.recording import Recording
from lagsep.recording.annotations import with_segments
from lagsep.recording.mne import unwanted_channels, with_values, wrap

#: The packages to which MNE hands the formats that it does not write itself.
_EXPORTERS = {".set": "eeglabio", ".vhdr": "pybv"}
_TO_VOLTS = {"V": 1.0, "mV": 1e-3, "uV": 1e-6, "µV": 1e-6, "nV": 1e-9}


def read(path: Path, options: ReadOptions) -> Recording:
    """Open a continuous or an epoched file, without loading it."""
    options.refuse(path, "transpose", "variable")
    for header in (path.with_suffix(".set"), path.with_suffix(".vhdr")):
        if path.suffix in (".fdt", ".eeg", ".vmrk") and header.exists():
            raise LagsepError(f"{path.name} is part of a recording. Read {header.name} instead.")
    if path.suffix.lower() == ".set":
        with path.open("rb") as file:
            verified(file, inflate=False)
    data, remarks = _open(path)
    names, notes = options.pick(data.ch_names, unwanted_channels(data.info))
    recording = wrap(data, names, [*notes, *remarks])
    # MNE finds that a separate file of samples is too short only on reading it.
    try:
        recording.read(recording.n_samples - 1, recording.n_samples)
    except RuntimeError as error:
        raise LagsepError(f"{path} is truncated: its last sample is missing.") from error
    return recording


def check_writable(path: Path, inputs: list[Path]) -> None:
    """Refuse a format whose writer is not installed, or whose second file is an input's."""
    if path.suffix.lower() == ".vhdr" and (samples := path.with_suffix(".eeg")).exists():
        headers = [other for other in inputs if other.suffix.lower() == ".vhdr"]
        if any(samples.samefile(_open(header)[0].filenames[0]) for header in headers):
            raise LagsepError(f"The output's {samples} is also an input. Choose another name.")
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
        for onset, duration, text in with_segments([], recording):
            raw.annotations.append(onset / rate, duration / rate, text)
    _save(path, raw, double=True)


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Write the original with new values: all of an EEGLAB file, and what MNE reads of others."""
    data, _ = _open(original)
    if path.suffix.lower() == ".set" and matfile_version(original)[0] == 1:
        _rewrite_eeglab(path, with_values(data, recording), original)
        return
    double = isinstance(data, mne.BaseEpochs) or data.orig_format == "double"
    _save(path, with_values(data, recording), double)


def _rewrite_eeglab(path: Path, data: Any, original: Path) -> None:
    """Put the samples in the original's own structure, much of which MNE does not read."""
    values = data.get_data() * 1e6
    values = np.moveaxis(values, 0, -1) if values.ndim == 3 else values
    mat.check_size(path, 4 * values.size)
    edits: dict[str, Callable[[Array], Any]] = {
        "data": lambda old: values.astype(np.float64 if old.dtype == np.float64 else np.float32),
        "datfile": lambda _: "",
        # EEGLAB works its components' activations out again when they are missing.
        "icaact": lambda _: np.empty((0, 0)),
    }
    mat.copy_with(original, path, edits | {f"EEG.{name}": edit for name, edit in edits.items()})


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
                f"{path.name} is a folder. Name the files in it."
                if path.is_dir()
                else f"The suffix of {path.name} is not that of a known format: "
                f"{' '.join(FORMATS)}, or another that MNE reads. Name a text table .txt."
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
