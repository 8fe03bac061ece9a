"""Awkward inputs, and what is done with a fit."""

import dask.array
import numpy as np
import pandas as pd
import pytest
from room_support import RATE, error_db
from scipy.signal import convolve as convolve_directly

import lagsep
from lagsep import LagsepError
from lagsep.convolutive import excerpts
from lagsep.convolutive.model import convolve
from lagsep.recording import as_recording


def separate(data, **options):
    return lagsep.separate_convolutive(data, sampling_rate=RATE, **options)


def test_images_sources_and_removal_agree(mixture, fit):
    images = fit.images(mixture)
    np.testing.assert_allclose(images.sum(axis=0), mixture, atol=1e-12)
    np.testing.assert_allclose(fit.remove(mixture, 0), images[1], atol=1e-12)
    nearest = images[[0, 1], :, fit.paths.nearest].T
    np.testing.assert_allclose(fit.sources(mixture), nearest, atol=1e-12)
    assert np.array_equal(fit.remove(mixture, []), mixture)
    assert not fit.remove(mixture, [0, 1]).any()
    with pytest.raises(LagsepError, match="no component 2"):
        fit.remove(mixture, [2])


@pytest.mark.parametrize("n_samples", [1, 50, 1000])
def test_convolution_is_centred(n_samples):
    rng = np.random.default_rng(0)
    taps, signals = rng.standard_normal((1, 2, 64)), rng.standard_normal((2, n_samples))
    expected = sum(map(convolve_directly, taps[0], signals))[32 : 32 + n_samples]
    np.testing.assert_allclose(convolve(taps, signals)[0], expected, atol=1e-10)


def test_any_cut_of_a_stream_gives_the_same_rows(mixture, fit):
    stream = fit.stream_sources(as_recording(mixture))
    pieces = [stream.read(*span) for span in [(0, 7), (7, 7), (7, 30_001), (30_001, 48_000)]]
    np.testing.assert_allclose(np.concatenate(pieces), fit.sources(mixture), atol=1e-12)


def test_no_filter_crosses_a_seam(mixture, fit):
    epochs = mixture.reshape(2, -1, 2)
    np.testing.assert_allclose(fit.sources(epochs), fit.sources(list(epochs)), atol=1e-12)


def test_data_come_back_in_kind(mixture, fit):
    expected = fit.remove(mixture, 0)
    lazy = fit.remove(dask.array.from_array(mixture, chunks=(10_000, 2)), 0)
    np.testing.assert_allclose(lazy.compute(), expected, atol=1e-12)

    frame = pd.DataFrame(mixture, columns=["left", "right"])
    named = separate(frame)
    swapped = frame[["right", "left"]]
    np.testing.assert_allclose(named.remove(swapped, 0)[["left", "right"]], expected, atol=1e-9)
    np.testing.assert_allclose(named.sources(swapped), fit.sources(mixture), atol=1e-9)


def test_a_fit_refuses_other_microphones_and_rates(mixture, fit):
    with pytest.raises(LagsepError, match="2 channels in the fit but 4"):
        fit.sources(np.tile(mixture, 2))
    with pytest.raises(LagsepError, match="sampling rate is 8000 Hz in the fit but 16000"):
        fit.sources(as_recording(mixture, 16_000))


def test_save_and_load(mixture, fit, tmp_path):
    fit.save(tmp_path / "fit.npz")
    loaded = lagsep.load(tmp_path / "fit.npz")
    assert np.array_equal(loaded.images(mixture), fit.images(mixture))
    assert loaded.summary() == fit.summary()
    assert loaded.to_frame().equals(fit.to_frame())


@pytest.mark.parametrize("dead", [0.0, 0.3, np.nan])
def test_dead_and_copied_channels(mixture, fit, dead):
    data = np.column_stack([np.full(len(mixture), dead), mixture, -0.5 * mixture[:, 0]])
    wider = separate(data)
    assert wider.notes == [
        "Left out ch0: silent or constant.",
        "Left out ch3: a copy of other channels.",
    ]
    images = wider.images(data)
    np.testing.assert_allclose(images[..., 1:3], fit.images(mixture), atol=1e-6)
    np.testing.assert_allclose(images[..., 3], -0.5 * images[..., 1], atol=1e-10)
    np.testing.assert_allclose(images.sum(axis=0), data, atol=1e-10)
    assert wider.to_frame().notna().all(axis=None)
    assert np.isneginf(wider.paths.levels[0]).all()


def test_digital_silence_and_gaps(images):
    images = np.pad(images, [(0, 0), (100_000, 50_000), (0, 0)])
    data = images.sum(axis=0)
    data[120_000:120_010, 0] = np.nan
    fit = separate(data)
    assert fit.n_samples < 55_000
    estimates = fit.images(data)
    gaps = np.isnan(estimates).any(axis=(0, 2))
    assert np.flatnonzero(gaps).tolist() == list(range(120_000, 120_010))
    assert error_db(images[:, ~gaps], estimates[:, ~gaps]).max() < -15


@pytest.mark.parametrize(
    ("rows", "value", "count"),
    [
        (slice(9000, 9001), 1e4, "1 sample"),
        (slice(0, 3), 1e30, "3 samples"),
        (slice(100, 30_100, 500), -9999, "60 samples"),
        (slice(9000, 19_000), 0, "10,000 samples"),
    ],
)
def test_glitches_and_dropouts_are_left_out(images, mixture, rows, value, count):
    data = mixture.copy()
    data[rows, 0] = value
    fit = separate(data)
    assert f"Left out {count} " in fit.notes[0]
    assert error_db(images, fit.images(mixture)).max() < -14


@pytest.mark.parametrize("scale", [1e-100, 1e100, [1, 1e-6]])
def test_units_and_offsets_do_not_matter(mixture, fit, scale):
    data = (mixture + 100) * scale
    images = separate(data).images(data) / scale - 50
    np.testing.assert_allclose(images, fit.images(mixture), atol=1e-4)


def test_an_empty_band(images):
    from scipy.signal import resample

    images = resample(images, 4 * images.shape[1], axis=1)
    fit = lagsep.separate_convolutive(images.sum(axis=0), sampling_rate=4 * RATE)
    assert error_db(images, fit.images(images.sum(axis=0))).max() < -15


@pytest.mark.filterwarnings("ignore:The separation failed")
def test_segments_that_hold_no_longer_frame(images, mixture):
    fit = separate(mixture.reshape(-1, 2000, 2))
    assert fit.frame <= 2000
    assert error_db(images, fit.images(mixture)).max() < -5


@pytest.mark.filterwarnings("ignore:The separation failed")
def test_pure_tones_leave_no_frequency_singular():
    tones = np.cos(np.arange(16_000)[:, None] * np.pi * [1 / 2, 1 / 4])
    data = tones @ [[1, 0.5], [0.4, 1]]
    np.testing.assert_allclose(separate(data).images(data).sum(axis=0), data, atol=1e-6)


def test_a_quiet_stretch_gets_excerpts_beside_a_loud_one(monkeypatch):
    monkeypatch.setattr(excerpts, "_MOST_SAMPLES", 1 << 14)
    monkeypatch.setattr(excerpts, "_EXCERPT", 1 << 10)
    data = np.random.default_rng(0).standard_normal((1 << 17, 2))
    data[: 1 << 16] /= 30
    sound, *_ = excerpts.read_sound(as_recording(data))
    levels = sound.signals[0, sound.valid].reshape(-1, 1 << 10).std(axis=1)
    assert np.sum(levels < levels.max() / 10) >= 2


def test_a_long_recording_is_fitted_where_it_has_sound(images, mixture, monkeypatch):
    monkeypatch.setattr(excerpts, "_MOST_SAMPLES", 1 << 16)
    monkeypatch.setattr(excerpts, "_EXCERPT", 1 << 13)
    data = 1e-6 * np.random.default_rng(0).standard_normal((1_000_000, 2))
    data[700_000:748_000] += mixture
    fit = separate(data)
    assert "excerpts" in fit.notes[0]
    assert fit.n_samples <= 1 << 16
    assert error_db(images, fit.images(mixture)).max() < -12


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x[:, 0], "takes 2 to 8 microphones"),
        (lambda x: x.T, "takes 2 to 8 microphones"),
        (lambda x: x[:3000], "too short"),
        (lambda x: 0 * x, "two microphones that differ. Left out ch0 and ch1: silent"),
        (lambda x: x * [1, 0], "Left out ch1: silent"),
        (lambda x: x[:, [0, 0]], "Left out ch1: a copy"),
        (lambda x: np.round(x[:, [0, 0]] * [32768, 20000]), "Left out ch1: a copy"),
        (lambda x: np.where(np.arange(48_000)[:, None] % 2 == [0, 1], x, np.nan), "No sample"),
        (lambda x: np.where(x == x.max(), np.inf, x), "infinite"),
    ],
)
def test_inputs_without_an_answer(mixture, change, message):
    with pytest.raises(LagsepError, match=message):
        separate(change(mixture))


@pytest.mark.parametrize(
    ("count", "message"), [(3, "3 sources with 2"), (1, "from 2"), (2.0, "2.0")]
)
def test_impossible_numbers_of_sources(mixture, count, message):
    with pytest.raises(LagsepError, match=message):
        separate(mixture, n_components=count)
