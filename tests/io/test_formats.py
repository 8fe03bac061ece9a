"""What holds for every binary format."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lagsep import io
from lagsep.errors import LagsepError
from lagsep.recording import as_recording

SUFFIXES = [".npy", ".npz", ".mat", ".wav", ".flac", ".edf", ".bdf", ".fif"]
#: The error allowed in a new file, for values between -1 and 1.
STEPS = {".flac": 2.0**-24, ".edf": 2.0**-16 * 1.001, ".bdf": 2.0**-24 * 1.001}


def noise(n_samples=500, n_channels=3, rate=100.0):
    values = np.random.default_rng(n_samples).uniform(-0.9, 0.9, (n_samples, n_channels))
    return replace(as_recording(values), sampling_rate=rate)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for suffix in SUFFIXES:
        io.write(folder / f"whole{suffix}", noise())
    return folder


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=12)
@given(st.integers(2, 700), st.integers(1, 5), st.sampled_from([1.0, 128.0, 8000.0]), st.data())
def test_round_trip(folder, suffix, n_samples, n_channels, rate, data):
    recording = noise(n_samples, n_channels, rate)
    first, second = folder / f"first{suffix}", folder / f"second{suffix}"
    io.write(first, recording)
    back = io.read(first)
    values = back.load()
    np.testing.assert_allclose(values, recording.load(), rtol=0, atol=STEPS.get(suffix, 0))
    assert back.sampling_rate == (None if suffix == ".npy" else rate)
    assert back.segments.tolist() == [[0, n_samples]]

    start = data.draw(st.integers(0, n_samples))
    stop = data.draw(st.integers(start, n_samples))
    np.testing.assert_array_equal(back.read(start, stop), values[start:stop])

    io.write(second, back, original=first)
    np.testing.assert_array_equal(io.read(second).load(), values)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_channels_left_out_are_kept(folder, tmp_path, suffix):
    source, target = folder / f"whole{suffix}", tmp_path / f"out{suffix}"
    part = io.read(source, channels=["ch2", "ch0"])
    io.write(target, part.map(np.negative), original=source, channels=["ch2", "ch0"])
    before, after = io.read(source).load(), io.read(target).load()
    np.testing.assert_array_equal(after[:, 1], before[:, 1])
    np.testing.assert_allclose(after[:, ::2], -before[:, ::2], atol=3 * STEPS.get(suffix, 0))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_options(folder, suffix):
    path = folder / f"whole{suffix}"
    recording = io.read(path, exclude="ch1", sampling_rate=50)
    assert (recording.channel_names, recording.sampling_rate) == (["ch0", "ch2"], 50)
    assert "Left out ch1 (excluded)." in recording.notes
    for option in ("channels", "exclude"):
        with pytest.raises(LagsepError, match=r"no channel 'Cz'.*ch0, ch1 and ch2"):
            io.read(path, **{option: ["Cz"]})
    with pytest.raises(LagsepError, match="No channel is left"):
        io.read(path, exclude=["ch0", "ch1", "ch2"])
    with pytest.raises(LagsepError, match=r"variable|called 'x'"):
        io.read(path, variable="x")


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".edf", ".bdf", ".fif"])
def test_names_units_and_segments_survive(tmp_path, suffix):
    segments = np.array([[5, 130], [130, 301], [350, 490]])
    details = {"channel_names": ["Fz", "C 3", "=1+1"], "units": ["V"] * 3, "named": True}
    io.write(tmp_path / f"a{suffix}", replace(noise(), segments=segments, **details))
    back = io.read(tmp_path / f"a{suffix}")
    assert {name: getattr(back, name) for name in details} == details
    np.testing.assert_array_equal(back.segments, segments)


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(st.floats(0, 1, exclude_max=True))
def test_truncation_never_changes_the_samples(folder, suffix, share):
    whole = (folder / f"whole{suffix}").read_bytes()
    path = folder / f"cut{suffix}"
    path.write_bytes(whole[: int(share * len(whole))])
    # A cut that takes only what follows the samples may go unnoticed.
    with suppress(LagsepError):
        values = io.read(path).load()
        assert share > 0.95
        np.testing.assert_array_equal(values, io.read(folder / f"whole{suffix}").load())


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".wav", ".flac", ".edf", ".bdf"])
@given(st.integers(0, 1300), st.integers(1, 255))
def test_corruption_is_an_error_or_stays_local(folder, suffix, at, flip):
    content = bytearray((folder / f"whole{suffix}").read_bytes())
    content[at] ^= flip
    path = folder / f"corrupt{suffix}"
    path.write_bytes(content)
    with suppress(LagsepError):
        values, truth = io.read(path).load(), io.read(folder / f"whole{suffix}").load()
        assert values.shape == truth.shape
        # Without a checksum, a byte can change one sample, or in EDF one channel's range.
        most = {".npz": 0, ".flac": 0}.get(suffix, 1)
        assert (values != truth).any(axis=0).sum() <= most


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".set", ".vhdr", ".unknown"])
def test_wrong_files_are_refused_in_one_line(folder, tmp_path, suffix):
    path = tmp_path / f"wrong{suffix}"
    other = (folder / ("whole.wav" if suffix == ".npy" else "whole.npy")).read_bytes()
    for content, cause in [
        (None, "No such file"),
        (b"", "empty"),
        (b"a,b\n" * 99, ""),
        (other, ""),
    ]:
        if content is not None:
            path.write_bytes(content)
        with pytest.raises(LagsepError, match=f"wrong.*{cause}") as caught:
            io.read(path)
        assert "\n" not in str(caught.value)


def test_several_files_are_segments_matched_by_name(tmp_path):
    first = replace(noise(300), channel_names=["a", "b", "c"], named=True)
    io.write(tmp_path / "1.npz", first)
    io.write(tmp_path / "2.mat", first.select(["c", "a", "b"]))
    both = io.read([tmp_path / "1.npz", tmp_path / "2.mat"])
    assert both.segments.tolist() == [[0, 300], [300, 600]]
    np.testing.assert_array_equal(both.load(), np.vstack([first.load()] * 2))


def test_outputs_are_checked_first(folder, tmp_path):
    source = shutil.copy(folder / "whole.npy", tmp_path)
    (tmp_path / "link.npy").symlink_to(source)
    with pytest.raises(LagsepError, match="also an input"):
        io.write(tmp_path / "link.npy", noise(), original=[folder / "whole.npz", source])
    with pytest.raises(LagsepError, match="suffix"):
        io.check_output(tmp_path / "out.xyz")
    with pytest.raises(LagsepError, match="does not exist"):
        io.check_output(tmp_path / "missing" / "out.npy")
    with pytest.raises(LagsepError, match="sampling rate"):
        io.write(tmp_path / "out.edf", noise(rate=None))
    with pytest.raises(LagsepError, match="400 samples"):
        io.write(tmp_path / "out.npy", noise(400), original=source)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("share", [0.5, 0.999])
def test_a_full_disk_is_one_error_and_loses_nothing(tmp_path, suffix, share):
    resource = pytest.importorskip("resource")
    path = tmp_path / f"out{suffix}"
    io.write(path, noise(5000))
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)

    def write_with_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * len(before)), limits[1]))
        try:
            io.write(path, noise(5000))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with pytest.raises(LagsepError, match=r"Cannot write .*out.*too large"):
        write_with_little_room()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
def test_a_replaced_file_keeps_its_mode_and_is_synced_first(tmp_path, monkeypatch):
    path, seen = tmp_path / "private.npy", []
    path.write_bytes(b"old")
    path.chmod(0o600)
    monkeypatch.setattr(os, "fsync", lambda file: seen.append((os.fstat(file), path.read_bytes())))
    io.write(path, noise())
    assert path.stat().st_mode & 0o777 == 0o600
    [(synced, content)] = seen
    assert (synced.st_ino, synced.st_size) == (path.stat().st_ino, path.stat().st_size)
    assert content == b"old"


def test_reading_imports_only_what_it_needs_and_names_the_extra(folder):
    script = f"""
import sys
sys.modules["mne"] = None
from lagsep import io
io.read({str(folder / "whole.npy")!r})
assert not {{"scipy", "pandas", "edfio", "soundfile"}} & set(sys.modules)
io.read({str(folder / "whole.fif")!r})
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install 'lagsep[mne]'" in result.stderr.splitlines()[-1]
