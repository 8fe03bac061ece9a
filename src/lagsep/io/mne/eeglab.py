"""EEGLAB's SET files, which are MAT files. They store voltages in µV, and all else as it is."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
from scipy.io.matlab import matfile_version

from lagsep.io import mne as any_format
from lagsep.io.arrays import with_values
from lagsep.io.extras import NO_EXTRAS, Extras
from lagsep.io.mat import load_variables
from lagsep.io.mat.editing import check_size, copy_with
from lagsep.io.mat.structure import verified
from lagsep.io.mne import open_data
from lagsep.io.mne.building import to_raw
from lagsep.io.options import ReadOptions
from lagsep.io.variables import wrap
from lagsep.recording import Recording, locate
from lagsep.recording.annotations import JOIN
from lagsep.recording.mne import units_of

HOLDS = {"names", "annotations", "positions", "types"}
WRITER = "eeglabio"

_MICRO = 1e-6
#: The types that EEGLAB and MNE both know.
_TYPES = ("eeg", "eog", "ecg", "emg", "seeg", "ecog", "dbs", "stim")


def read(path: Path, options: ReadOptions) -> Recording:
    """Open a file of any version."""
    _check(path)
    return _rescaled(any_format.read(path, options))


def contents(path: Path, options: ReadOptions, names: list[str]) -> tuple[Recording, Extras]:
    """Return every channel, and the events and positions."""
    whole, extras = any_format.contents(path, options, names)
    return _rescaled(whole), extras


def parts(path: Path) -> list[Path]:
    """List the file of samples, if there is one."""
    _check(path)
    return any_format.parts(path) or [path.with_suffix(".fdt")]


def side_files(path: Path, inputs: list[Path]) -> list[Path]:
    """Name the file that EEGLAB would take for an output's samples, and overwrite on saving it."""
    return [path.with_suffix(".fdt")]


def write(path: Path, recording: Recording, extras: Extras = NO_EXTRAS) -> None:
    """Write a continuous recording as one file of 32-bit floats."""
    from eeglabio.raw import export_set

    check_size(path, 4 * recording.n_samples * recording.n_channels)
    raw = to_raw(path, recording, extras)
    types = [kind if kind in _TYPES else "misc" for kind in raw.get_channel_types()]
    values = raw.get_data()
    # The exporter takes every channel for volts.
    values[np.not_equal(units_of(raw.info), "V")] *= _MICRO
    # MNE's axes point right and forward, and EEGLAB's forward and left.
    right, forward, up = np.array([channel["loc"][:3] for channel in raw.info["chs"]]).T
    points = np.column_stack([forward, -right, up])
    marks = raw.annotations
    texts = ["boundary" if text == JOIN else text for text in marks.description]
    export_set(
        str(path),
        values,
        raw.info["sfreq"],
        raw.ch_names,
        ch_locs=points if np.nan_to_num(points).any() else None,
        annotations=[texts, marks.onset, marks.duration] if texts else None,
        ch_types=[kind.upper() for kind in types],
    )


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Put the samples in the original's own structure, much of which MNE does not read."""
    data, _ = open_data(original)
    variables = load_variables(original, true_types=True)
    prefix = "EEG." if "EEG.data" in variables else ""
    stored = variables[f"{prefix}data"]
    if stored.dtype.kind == "U":  # It names a file of 32-bit floats.
        # EEGLAB has channels × samples × epochs, and MNE has the epochs first.
        values = data.get_data().swapaxes(-1, -2).T
        stored = (values / _MICRO).astype(np.float32)
    whole = replace(wrap(original, stored.T), channel_names=data.ch_names)
    units = np.take(units_of(data.info), locate(recording.channel_names, data.ch_names))
    scales = np.where(units == "V", 1 / _MICRO, 1)
    changed = recording.map(lambda rows: rows * scales)
    edits = {f"{prefix}data": with_values(stored, np.transpose, whole, changed)}
    # EEGLAB works its components' activations out again when they are missing.
    for outdated in variables.keys() & {f"{prefix}datfile", f"{prefix}icaact"}:
        edits[outdated] = np.empty((0, 0))
    copy_with(original, path, edits)


def _check(path: Path) -> None:
    with path.open("rb") as file:
        verified(file, inflate=False)
        if matfile_version(file)[0] == 2:
            import_module("pymatreader")  # MNE needs it for version 7.3, and would not say so.


def _rescaled(recording: Recording) -> Recording:
    """Undo MNE's conversion from µV where a channel is no voltage."""
    scales = np.where(np.equal(recording.units or "V", "V"), 1, 1 / _MICRO)
    return recording.map(lambda rows: rows * scales) if (scales != 1).any() else recording
