"""Readers know the step with which their samples were stored."""

import edfio
import mne
import numpy as np
import pytest
import soundfile
from scipy.io import savemat

from lagsep import io
from lagsep.recording import as_recording

LEVELS = np.random.default_rng(0).integers(-20, 20, (400, 2)).astype(np.int16)


def smallest_steps(recording):
    return [np.diff(np.unique(column)).min() for column in recording.load().T]


def save_edf(path):
    signals = [
        edfio.EdfSignal.from_digital(column.copy(), 100, label=f"e{top}", physical_range=(0, top))
        for column, top in zip(LEVELS.T, (50, 900), strict=True)
    ]
    edfio.Edf(signals).write(path)


def save_fif(path):
    info = mne.create_info(2, 100, "eeg")
    for channel, step in zip(info["chs"], (1e-7, 5e-7), strict=True):
        channel["cal"] = step
    raw = mne.io.RawArray((LEVELS * [1e-7, 5e-7]).T, info, verbose="error")
    raw.save(path, fmt="short", verbose="error")


SAVERS = {
    "a.npy": lambda path: np.save(path, LEVELS),
    "a.npz": lambda path: np.savez(path, x=LEVELS),
    "a.mat": lambda path: savemat(path, {"x": LEVELS}),
    "a.wav": lambda path: soundfile.write(path, LEVELS, 100),
    "a.flac": lambda path: soundfile.write(path, LEVELS, 100),
    "a.edf": save_edf,
    "a_raw.fif": save_fif,
}


@pytest.mark.parametrize("name", SAVERS)
def test_the_resolution_is_the_smallest_step(tmp_path, name):
    SAVERS[name](tmp_path / name)
    recording = io.read(tmp_path / name)
    np.testing.assert_allclose(recording.resolution, smallest_steps(recording), rtol=1e-5)


def test_no_step_is_claimed_for_values_that_have_none(tmp_path):
    np.save(tmp_path / "a.npy", LEVELS / 7)
    assert io.read(tmp_path / "a.npy").resolution is None
    # MNE gives every channel of an EDF file a calibration of 1.
    save_edf(tmp_path / "a.edf")
    raw = mne.io.read_raw(tmp_path / "a.edf", verbose="error")
    assert not np.any(as_recording(raw).resolution)
