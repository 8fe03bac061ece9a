from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scipy.io import wavfile

from lagsep import io
from lagsep.errors import LagsepError, LagsepWarning
from lagsep.recording import as_recording

#: Values that even 8 bits hold exactly, with both ends of the scale.
VALUES = np.column_stack([np.arange(-128, 128), np.arange(127, -129, -1)]) / 128


@pytest.mark.parametrize(
    ("dtype", "scale", "zero"),
    [("u1", 2**7, 128), ("i2", 2**15, 0), ("i4", 2**31, 0), ("f4", 1, 0), ("f8", 1, 0)],
)
@pytest.mark.filterwarnings("ignore:Chunk .non-data. not understood")
def test_scale_and_type(tmp_path, dtype, scale, zero):
    stored = (VALUES * scale + zero).astype(dtype)
    wavfile.write(tmp_path / "a.wav", 8000, stored)
    recording = io.read(tmp_path / "a.wav")
    np.testing.assert_array_equal(recording.load(), VALUES)
    io.write(tmp_path / "b.wav", recording, original=tmp_path / "a.wav")
    np.testing.assert_array_equal(wavfile.read(tmp_path / "b.wav")[1], stored, strict=True)


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "FLAC"])
def test_tags_are_kept_and_truncation_is_seen(tmp_path, container):
    suffix = ".flac" if container == "FLAC" else ".wav"
    source, target = tmp_path / f"a{suffix}", tmp_path / f"b{suffix}"
    with soundfile.SoundFile(source, "w", 8000, 2, "PCM_24", format=container) as file:
        file.title = "Take 3"
        file.write(VALUES)
    io.write(target, io.read(source).map(lambda rows: rows / 2), original=source)
    with soundfile.SoundFile(target) as file:
        assert (file.title, file.subtype, file.format) == ("Take 3", "PCM_24", container)
        np.testing.assert_array_equal(file.read(), VALUES / 2)
    source.write_bytes(source.read_bytes()[:-6])
    with pytest.raises(LagsepError, match="truncated"):
        io.read(source)


def test_a_header_that_declares_too_few_samples_is_refused(tmp_path):
    wavfile.write(path := tmp_path / "a.wav", 8000, (VALUES * 999).astype("i2"))
    path.write_bytes(path.read_bytes().replace(b"data\0\4", b"data\0\1"))
    with pytest.raises(LagsepError, match="past the samples"):
        io.read(path)


@pytest.mark.parametrize("size", [0, 0x7FFFEFFC, 0x7FFFFFDB, 0x80000000, 0xFFFFFFFF])
def test_a_streamed_file_is_read_to_its_end(tmp_path, size):
    soundfile.write(path := tmp_path / "a.wav", VALUES, 8000, "PCM_16")
    path.write_bytes(
        path.read_bytes().replace(b"data\0\4\0\0", b"data" + size.to_bytes(4, "little"))
    )
    np.testing.assert_array_equal(io.read(path).read(3, 256), VALUES[3:])
    io.write(tmp_path / "b.wav", io.read(path), original=path)
    np.testing.assert_array_equal(soundfile.read(tmp_path / "b.wav")[0], VALUES)


@pytest.mark.parametrize("subtype", ["IMA_ADPCM", "MS_ADPCM", "NMS_ADPCM_32", "G721_32", "GSM610"])
def test_compressed_types(tmp_path, subtype):
    soundfile.write(path := tmp_path / "a.wav", np.tile(VALUES[:, 0], 9), 8000, subtype)
    expected, recording = soundfile.read(path, always_2d=True)[0], io.read(path)
    np.testing.assert_array_equal(recording.read(700, recording.n_samples), expected[700:])
    io.write(tmp_path / "b.wav", recording, original=path)
    np.testing.assert_array_equal(io.read(tmp_path / "b.wav").load(), expected)


def test_louder_values_are_never_clipped(tmp_path):
    for suffix in (".wav", ".flac"):
        soundfile.write(tmp_path / f"a{suffix}", VALUES, 8000, "PCM_16")
    louder = io.read(tmp_path / "a.wav").map(lambda rows: 3 * rows)
    io.write(tmp_path / "b.wav", louder, original=tmp_path / "a.wav")
    np.testing.assert_array_equal(soundfile.read(tmp_path / "b.wav")[0], 3 * VALUES)
    with pytest.warns(LagsepWarning, match=r"multiplied by 0\.33"):
        io.write(tmp_path / "b.flac", louder, original=tmp_path / "a.flac")
    np.testing.assert_allclose(soundfile.read(tmp_path / "b.flac")[0], 0.99 * VALUES, atol=2e-7)


@pytest.mark.parametrize("suffix", [".wav", ".flac"])
def test_sources_are_made_playable(tmp_path, suffix):
    sources = VALUES * [5, 0.1]
    sources[128, 0] = np.nan
    recording = replace(as_recording(sources), sampling_rate=8000)
    io.write(tmp_path / f"a{suffix}", recording, any_scale=True)
    np.testing.assert_allclose(soundfile.read(tmp_path / f"a{suffix}")[0], 0.99 * VALUES, atol=2e-7)


def test_mono_files_are_channels(tmp_path):
    paths = [tmp_path / "left.wav", tmp_path / "right.flac"]
    for path, column in zip(paths, VALUES.T, strict=True):
        soundfile.write(path, column, 8000)
    np.testing.assert_array_equal(io.read(paths).load(), VALUES)
    np.testing.assert_array_equal(io.read(paths, channels=["right"]).load(), VALUES[:, 1:])
    soundfile.write(paths[1], VALUES[:100, 1], 8000)
    with pytest.raises(LagsepError, match=r"256 samples.*right\.flac has 100"):
        io.read(paths)


def test_real_sounds(shared_data):
    paths = sorted(shared_data.glob("source*.wav"))
    recording = io.read(paths)
    assert recording.channel_names == ["source5", "source7", "source9"]
    assert recording.sampling_rate == 8000
    np.testing.assert_array_equal(recording.load()[:, 1], wavfile.read(paths[1])[1] / 128 - 1)
