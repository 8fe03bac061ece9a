"""Sensor noise in recordings whose channels were all filtered."""

import dask.array as da
import numpy as np
import pytest
from noisy_mixtures import noisy, rhythms, swelling
from numpy.testing import assert_allclose
from scipy.fft import dct
from scipy.signal import butter, iirnotch, sosfiltfilt, tf2sos
from support import error

from lagsep import infer, separate
from lagsep.metrics import match_components
from lagsep.statistics.passbands import possible_passbands

FILTERS = {
    "notch": tf2sos(*iirnotch(0.4, 30)),
    "low-pass": butter(8, 0.8, output="sos"),
    "band-pass": butter(4, [0.01, 0.35], "bandpass", output="sos"),
    "steep low-pass": butter(4, 0.16, output="sos"),
}


def filtered(name, data):
    return sosfiltfilt(FILTERS[name], data, axis=0)


def passbands(data):
    frames = data[: len(data) // 256 * 256].reshape(-1, 256, data.shape[1])
    return possible_passbands(dct(frames, axis=1, norm="ortho").swapaxes(0, 1))


def true_interference_db(fit, mixing, deviations):
    """That of unit-variance white sources, and of white noise, through the same filter."""
    powers = (fit.unmixing @ mixing) ** 2
    rest = powers.sum(axis=1) - powers.max(axis=1) + fit.unmixing**2 @ deviations**2
    return 10 * np.log10(rest / powers.max(axis=1))


def test_white_noise_and_a_natural_spectrum_show_no_filter():
    white = np.random.default_rng(0).standard_normal((20_000, 4))
    assert passbands(white) == [None]
    assert passbands(white.cumsum(axis=0)) == [None]


def test_a_passband_ends_where_the_filter_does():
    white = np.random.default_rng(0).standard_normal((20_000, 4))
    (notched,) = passbands(filtered("notch", white))
    assert not notched[round(0.4 * 256)]
    assert notched.mean() > 0.9
    low = passbands(filtered("low-pass", white))[-1]
    assert low[: round(0.7 * 256)].mean() > 0.98
    assert not low[round(0.8 * 256) :].any()


@pytest.mark.parametrize("name", FILTERS)
def test_sources_are_counted_and_their_noise_is_stated(name):
    data, mixing, deviations = noisy(swelling, count=4, channels=14)
    fit = separate(filtered(name, data), n_components="auto")
    assert fit.n_components == 4
    noise = np.random.default_rng(1).standard_normal(data.shape) * deviations
    assert_allclose(fit.noise, filtered(name, noise).std(axis=0), rtol=0.15)
    true = true_interference_db(fit, mixing, deviations)
    assert_allclose(fit.diagnostics.interference_db, true, atol=2)
    assert fit.diagnostics.cause is None


@pytest.mark.parametrize("name", ["notch", "low-pass"])
def test_a_square_fit_loses_its_bias_and_sees_no_misfit(name):
    data, mixing, _ = noisy(rhythms)
    data = filtered(name, data)
    fit = separate(data)
    assert error(fit, mixing) < error(separate(data, sensor_noise=False), mixing) / 3
    assert fit.diagnostics.cause is None


def test_noise_is_stated_for_many_channels_with_an_empty_band():
    data, mixing, deviations = noisy(swelling, count=14, channels=14, samples=40_000)
    fit = separate(filtered("steep low-pass", data))
    true = true_interference_db(fit, mixing, deviations)
    assert abs(np.median(fit.diagnostics.interference_db - true)) < 2


def test_noise_above_a_narrow_signal_is_not_taken_for_a_stopband():
    data, _, _ = noisy(swelling, count=4, channels=14, level=0.0)
    data = filtered("steep low-pass", data)
    noise = 0.1 * data.std() * np.random.default_rng(1).standard_normal(data.shape)
    data = filtered("notch", data + noise)
    wide, narrow = passbands(data)
    assert wide.mean() > 0.9
    assert narrow.mean() < 0.16
    fit = separate(data, n_components=4)
    assert_allclose(fit.noise, noise.std(), rtol=0.15)


def test_a_delay_still_shows_as_a_misfit():
    data, mixing, _ = noisy(swelling, count=4, channels=14)
    source = data @ np.linalg.pinv(mixing)[0]
    data += 0.5 * np.outer(np.roll(source, 40), mixing[:, 1])
    fit = separate(filtered("low-pass", data), n_components=4)
    assert fit.noise.all()
    assert "lead or lag" in fit.diagnostics.cause


def test_chunks_gaps_and_error_bars():
    data, mixing, _ = noisy(swelling, count=3, channels=8, samples=60_000)
    data = filtered("low-pass", data)
    data[30_000:30_100] = np.nan
    fit = separate(data, n_components=3)
    in_chunks = separate(da.from_array(data, (7001, 8)), n_components=3)
    assert fit.noise.all()
    assert_allclose(in_chunks.mixing, fit.mixing, atol=1e-4)

    order, signs = match_components(fit.unmixing, mixing)
    sizes = np.linalg.norm(fit.mixing[:, order], axis=0) / np.linalg.norm(mixing, axis=0)
    errors = fit.mixing[:, order] * signs - mixing * sizes
    assert np.abs(errors / infer(fit, data).standard_errors[:, order]).max() < 4
