"""Which components are said to drift, or to change their power."""

import numpy as np
from support import autoregressions

from lagsep.fitting.stationarity import drifting, unsteady


def is_unsteady(signal, length, spectrum=(1.0,)):
    frames = np.array([signal, np.ones(len(signal))]).reshape(2, -1, length)
    return bool(unsteady(frames, np.array([spectrum])))


def test_a_slight_change_of_power_is_no_concern_however_sure():
    white = autoregressions([0.0], 1 << 16)[:, 0]
    assert not is_unsteady(white * np.linspace(1, 1.2, len(white)), 2048)
    assert is_unsteady(white * np.linspace(1, 2, len(white)), 2048)


def test_a_few_frames_say_nothing_of_changing_power():
    white = autoregressions([0.0], 256)[:, 0]
    assert not is_unsteady(white * np.repeat([1, 3], 128), 64)


def test_a_rare_burst_shows_however_narrow_the_spectrum():
    tone = np.sin(np.arange(4096)) * (np.arange(4096) < 128)
    assert is_unsteady(tone, 64, spectrum=np.eye(1000)[0] * 1000)


def test_a_quick_source_does_not_drift_in_a_short_recording():
    lags = tuple(range(1, 13))
    assert drifting(np.power.outer([0.999, 0.9], lags), lags, 300) == [0]
