from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lagsep
from lagsep import LagsepError, highpass
from lagsep.metrics import minimum_distance_index
from lagsep.recording import as_recording
from lagsep.simulate import ARMA, mixture

RATE = 100.0


def filtered(data, cutoff=1.0):
    return np.asarray(highpass(data, cutoff, sampling_rate=RATE))


def centred(values):
    return values - np.nanmean(values, axis=0)


def noise(samples=3000, channels=2):
    return np.random.default_rng(0).standard_normal((samples, channels))


@pytest.fixture(scope="module")
def drifting():
    """Five sources, under a slow drift of each channel's own that is 100 times their size."""
    truth = mixture(
        [ARMA([a]) for a in (0.85, 0.55, 0.2, -0.3, -0.7)], 5000, np.eye(5) + 0.3, rng=0
    )
    times = np.arange(5000)[:, None] / RATE
    return truth.data + 100 * np.sin(times * [0.1, 0.13, 0.17, 0.2, 0.3]) + 1e4, truth.mixing


@pytest.mark.parametrize(
    ("hertz", "gain"), [(0.1, 0), (0.5, 0), (1, 0.5), (1.5, 1), (10, 1), (49, 1)]
)
def test_a_sine_is_scaled_and_not_delayed(hertz, gain):
    sine = np.sin(2 * np.pi * hertz * np.arange(3000) / RATE)[:, None]
    error = filtered(sine) - sine.mean() - gain * sine
    assert np.abs(error[250:-250]).max() < 1e-3


def test_tiles_join_up_to_one_convolution():
    from scipy.signal import fftconvolve, firwin

    data = noise(20_000, 100)
    reach = int(np.ceil(2.2 * RATE))
    kernel = firwin(2 * reach + 1, 1.0, window=("kaiser", 6.8), fs=RATE)
    expected = data[reach:-reach] - fftconvolve(data, kernel[:, None], "valid", axes=0)
    found = filtered(data) - data.mean(axis=0)
    np.testing.assert_allclose(found[reach:-reach], expected, atol=1e-10)


@pytest.fixture(scope="module")
def wide():
    data = noise(9000, 200)
    data[2000:2300, 3] = data[::97, 5] = np.nan
    recording = highpass([data[:6000], data[6000:6010], data[6010:]], 2.0, sampling_rate=RATE)
    return recording, np.asarray(recording)


@given(st.integers(0, 9000), st.integers(0, 1500))
def test_any_range_reads_the_same_values(wide, start, length):
    recording, whole = wide
    stop = min(start + length, 9000)
    np.testing.assert_array_equal(recording.read(start, stop), whole[start:stop])


def test_an_offset_and_a_slope_leave_nothing_even_at_the_ends():
    data = noise()
    tilted = data + 1e9 + 50 * np.arange(len(data))[:, None]
    np.testing.assert_allclose(centred(filtered(tilted)), centred(filtered(data)), atol=1e-4)


@pytest.mark.parametrize("length", [1, 2, 30, 1000])
def test_nothing_crosses_a_seam(length):
    first, second = noise()[:length], noise()[1000:]
    jumped, level = filtered([first + 1e6, second]), filtered([first, second])
    np.testing.assert_allclose(centred(jumped), centred(level), atol=1e-6)


def test_nothing_crosses_a_long_gap():
    data = noise()
    data[1000:1040] = np.nan
    jumped = data + 1e6 * (np.arange(len(data)) > 1000)[:, None]
    np.testing.assert_allclose(centred(filtered(jumped)), centred(filtered(data)), atol=1e-6)


def test_scattered_gaps_stay_and_do_not_spread():
    data = noise() + 1e3 * np.sin(np.arange(3000) / 300)[:, None]
    holed = np.where(np.random.default_rng(1).random(data.shape) < 0.01, np.nan, data)
    found = filtered(holed)
    np.testing.assert_array_equal(np.isnan(found), np.isnan(holed))
    assert np.nanmax(np.abs(centred(found - filtered(data)))) < 0.15


@pytest.mark.parametrize("length", [1, 30])
def test_gaps_in_single_channels_do_not_raise_the_rank(drifting, length):
    data = np.column_stack([drifting[0], drifting[0].mean(axis=1), np.full(5000, np.nan)])
    for turn, start in enumerate(range(100, 5000, 100)):
        data[start : start + length, turn % 6] = np.nan
    assert lagsep.separate(highpass(data, 5, sampling_rate=RATE), method="sobi").n_components == 5
    np.testing.assert_allclose(filtered(data)[:, :6], filtered(data[:, :6]), atol=1e-9)


def test_a_fit_on_the_copy_separates_and_keeps_the_offsets(drifting):
    data, mixing = drifting
    fit = lagsep.separate(highpass(data, 1, sampling_rate=RATE))
    assert minimum_distance_index(fit.unmixing, mixing) < 0.07
    assert any("high-passed at 1 Hz" in note for note in fit.notes)
    np.testing.assert_allclose(fit.remove(data, [0, 1]).mean(axis=0), data.mean(axis=0), atol=0.01)


@pytest.mark.parametrize("size", [100, 1e4, 1e12])
def test_a_glitch_is_left_out_before_the_filter(drifting, size):
    data = np.column_stack([np.full(5000, np.nan), drifting[0]])
    spiked, holed = data.copy(), data.copy()
    spiked[2000, 2] += size
    holed[2000] = np.nan
    recording = highpass(spiked, 1, sampling_rate=RATE)
    fit, expected = lagsep.separate(recording), lagsep.separate(filtered(holed))
    assert fit.glitches == [2000]
    np.testing.assert_allclose(fit.mixing, expected.mixing, atol=1e-6)
    np.testing.assert_allclose(fit.mean, expected.mean, atol=1e-6)
    assert lagsep.infer(fit, recording).standard_errors.max() < 0.2


def test_a_flat_channel_stays_flat():
    assert np.ptp(filtered(np.column_stack([noise(), np.full(3000, 0.1)]))[:, 2]) == 0


def test_rows_outside_the_segments_do_not_reach_them():
    data = noise()
    data[1000:1100] = 1e9
    marked = replace(as_recording(data), segments=np.array([[0, 1000], [1100, 3000]]))
    found = np.delete(filtered(marked), np.s_[1000:1100], axis=0)
    np.testing.assert_allclose(found, filtered([data[:1000], data[1100:]]), atol=1e-12)


def test_an_infinite_value_is_named_where_it_is():
    data = noise()
    data[1234, 1] = np.inf
    with pytest.raises(LagsepError, match="ch1 is infinite at sample 1234"):
        lagsep.separate(highpass(data, 1, sampling_rate=RATE))


@pytest.mark.parametrize(
    ("cutoff", "rate", "message"),
    [
        (1, None, "needs the sampling rate"),
        (0, RATE, "above 0"),
        (np.nan, RATE, "above 0"),
        (40, RATE, "25 Hz"),
        (1e-9, RATE, "higher cutoff"),
    ],
)
def test_refusals(cutoff, rate, message):
    with pytest.raises(LagsepError, match=message):
        highpass(noise(), cutoff, sampling_rate=rate)
