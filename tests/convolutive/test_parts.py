"""The safeguards of the fit of a room, each on the input that it is for."""

import numpy as np
import pytest
from room_support import RATE, error_db, talkers
from scipy.signal import butter, sosfilt

import lagsep
from lagsep.convolutive import lengthening
from lagsep.convolutive.alignment import aligned_order
from lagsep.convolutive.directions import delay_response
from lagsep.convolutive.frames import Sound, adjoint, power
from lagsep.convolutive.free_field import _peaks
from lagsep.convolutive.likelihood import FrameProducts, sweep
from lagsep.convolutive.model import RoomModel
from lagsep.convolutive.paths import measure_paths
from lagsep.convolutive.spectral import separate_spectra


def test_five_sources_in_no_order_at_all_are_aligned():
    rng = np.random.default_rng(0)
    signals = talkers(5, rng) + 1e-4 * rng.standard_normal((5, 48_000))
    powers = power(Sound(np.float32(signals), np.ones(48_000, bool)).spectra(512))
    shuffle = rng.permuted(np.tile(np.arange(5), (257, 1)), axis=1)
    order = aligned_order(np.take_along_axis(powers, shuffle[:, :, None], 1), np.ones((257, 5, 5)))
    result = np.take_along_axis(shuffle, order, 1)
    assert np.mean(result == result[100]) > 0.95


def test_a_sweep_keeps_the_rows_of_sources_that_nothing_tells_apart():
    spectra = np.tile(np.complex64([[1, 1, 1, 1], [1, -1, 1, -1]]), (5, 1, 1))
    start = np.tile(np.eye(2, dtype=complex), (5, 1, 1))
    np.testing.assert_allclose(sweep(start, FrameProducts(spectra)), start, atol=1e-6)


def test_the_covariance_of_one_sound_at_two_microphones_stays_positive_in_single_precision():
    sound = np.random.default_rng(0).standard_normal((50, 1, 40)).view(complex)
    products = FrameProducts(np.complex64(sound * [[1], [0.3 + 0.6j]]))
    assert np.linalg.eigvalsh(products.covariance).min() > 0


def test_a_longer_frame_is_taken_only_in_the_bands_that_it_helps(images, mixture, monkeypatch):
    def noisy_above_2_khz(*arguments):
        model = separate_spectra(*arguments)
        unmixing = model.unmixing.copy()
        upper = slice(len(unmixing) // 2, None)
        unmixing[upper] *= np.random.default_rng(0).normal(1, 0.3, unmixing[upper].shape)
        return RoomModel.of(unmixing, model.covariance)

    def errors_below_and_above():
        found = lagsep.separate_convolutive(mixture, sampling_rate=RATE).images(mixture)
        errors = []
        for band in [(0.4, "lowpass"), (0.6, "highpass")]:
            sections = butter(12, *band, output="sos")
            errors.append(error_db(*sosfilt(sections, [images, found], axis=2)).mean())
        return np.array(errors)

    monkeypatch.setattr(lengthening, "separate_spectra", noisy_above_2_khz)
    longer = errors_below_and_above()
    monkeypatch.setattr(lengthening, "_MOST_DOUBLINGS", 0)
    below, above = longer - errors_below_and_above()
    assert below < -2
    assert above < 1.5


def test_the_errors_of_levels_allow_for_the_gain_that_echoes_give_each_band():
    rng = np.random.default_rng(0)
    levels, errors = [], []
    for _ in range(30):
        source = rng.standard_normal((256, 1, 64), np.float32).view(np.complex64)
        gains = 0.5 * np.exp(0.2 * rng.standard_normal(64)).repeat(4)
        microphones = np.concatenate([source, gains[:, None, None] * source], axis=1)
        paths = measure_paths(microphones, source, np.eye(2))
        levels.append(paths.levels[1, 0])
        errors.append(paths.level_errors[1, 0])
    assert np.mean(errors) == pytest.approx(np.std(levels), rel=0.4)


def test_each_steady_source_is_given_its_own_delay_at_a_third_microphone():
    delays = np.array([[0.0, 0, 0], [-9, 4, 15], [23, -17, 6]])
    mixing = delay_response(delays, 257)
    found = _peaks(mixing @ adjoint(mixing))[0]
    np.testing.assert_allclose(found[:, found[1].argsort()], delays, atol=0.5)
