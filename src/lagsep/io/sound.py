"""WAV and FLAC, through libsndfile. Full scale is 1, whatever the sample type."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import soundfile

from lagsep.arrays import Array
from lagsep.errors import LagsepError, listing, warn
from lagsep.io import riff
from lagsep.io.extras import Extras
from lagsep.io.options import ReadOptions
from lagsep.io.samples import (
    DoesNotFitError,
    extremes,
    first_that_fits,
    merged,
    narrowed,
    needed_rate,
)
from lagsep.recording import Recording

HOLDS: set[str] = set()

_BITS = {"PCM_S8": 8, "PCM_U8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
_MOST_CHANNELS = {".flac": 8, ".wav": 1024}
#: The share of full scale that a scaled sound reaches.
_PEAK = 0.99
#: A sound below this would use less than half of FLAC's 24 bits.
_QUIET = 2**-12
#: The relative change of a sampling rate that rounding it may make.
_RATE_TOLERANCE = 1e-3
#: Half of the 256 files that macOS lets a process open.
_OPEN_FILES = 128
#: The bytes of samples that fit in a plain WAV file's 4 GB, with 16 MB left for other chunks.
_RIFF_LIMIT = (1 << 32) - (1 << 24)


def read(path: Path, options: ReadOptions) -> Recording:
    """Open a sound file, whose channels are called ch0, ch1 and so on."""
    options.refuse(path, "transpose", "variable")
    source = riff.checked(path)
    with soundfile.SoundFile(source()) as file:
        shape = (file.frames, file.channels)
        rate = float(file.samplerate)
        bits = _BITS.get(file.subtype)
        dtype = "float64" if file.subtype in ("PCM_32", "DOUBLE") else "float32"
        # Some compressed types can be decoded only from their start.
        whole = None if file.seekable() else file.read(file.frames, dtype, always_2d=True)

    def read_rows(start: int, stop: int) -> Array:
        if whole is not None:
            return whole[start:stop]
        with soundfile.SoundFile(source()) as file:
            file.seek(start)
            return file.read(stop - start, dtype, always_2d=True)

    # The levels span -1 to 1.
    resolution = np.full(shape[1], 2 / 2**bits) if bits else None
    recording = Recording.from_reader(read_rows, shape, sampling_rate=rate, resolution=resolution)
    return options.apply(recording)


def contents(path: Path, options: ReadOptions, names: list[str]) -> tuple[Recording, Extras]:
    """Return every channel, and name the tags and the cue points."""
    with soundfile.SoundFile(path) as file:
        tags = list(file.copy_metadata())
    stranded = [f"the tags ({listing(tags)})"] if tags else []
    if riff.has_cue_points(path):
        stranded.append("the cue points")
    return read(path, ReadOptions()), Extras(stranded=stranded)


def side_by_side(parts: Sequence[Recording], paths: Sequence[Path]) -> Recording:
    """Make mono files the channels of one recording."""
    first = parts[0]
    for part, path in zip(parts, paths, strict=True):
        if (part.n_samples, part.sampling_rate) != (first.n_samples, first.sampling_rate):
            raise LagsepError(
                f"Mono files are the channels of one recording, but {paths[0]} has "
                f"{first.n_samples:,} samples at {first.sampling_rate:g} Hz and {path} has "
                f"{part.n_samples:,} at {part.sampling_rate:g} Hz."
            )
    names = [path.stem for path in paths]
    steps = [0.0 if part.resolution is None else part.resolution[0] for part in parts]
    return Recording.from_reader(
        lambda start, stop: np.stack([part.read(start, stop)[:, 0] for part in parts]).T,
        (first.n_samples, len(parts)),
        channel_names=names if len(set(names)) == len(names) else [str(path) for path in paths],
        sampling_rate=first.sampling_rate,
        notes=first.notes,
        resolution=np.array(steps),
    )


def playable(recording: Recording) -> Recording:
    """Bring each channel's peak to just under full scale, and make gaps silent."""
    peaks = np.abs(extremes(Path("Sound"), recording.blocks("Scaling"))).max(axis=0)
    gains = _PEAK / np.where(peaks > 0, peaks, 1)
    return recording.map(lambda rows: np.nan_to_num(rows * gains, copy=False).astype(np.float32))


def write(path: Path, recording: Recording) -> None:
    """Write 24-bit FLAC, or floating-point WAV that is as wide as the values need."""
    rate = _whole_rate(path, recording)
    if recording.n_channels > (most := _MOST_CHANNELS[path.suffix.lower()]):
        raise LagsepError(f"{path.name} can hold {most} channels, not {recording.n_channels}.")
    if path.suffix.lower() == ".flac":
        _write_flac(path, recording, recording, rate, "PCM_24", {})
        return

    def attempt(subtype: str) -> None:
        blocks = (rows for _, rows in recording.blocks("Writing"))
        exact = map(_exactly_single, blocks) if subtype == "FLOAT" else blocks
        _write_blocks([path], exact, recording.shape, rate, "WAV", subtype, {})

    first_that_fits(attempt, ["FLOAT", "DOUBLE"])


def write_apart(paths: Sequence[Path], recording: Recording) -> None:
    """Write each channel of a `playable` recording to a 24-bit file of its own."""
    rate = _whole_rate(paths[0], recording)
    container = paths[0].suffix[1:].upper()
    for first in range(0, len(paths), _OPEN_FILES):
        some = slice(first, first + _OPEN_FILES)
        blocks = (rows[:, some] for _, rows in recording.blocks("Writing"))
        _write_blocks(paths[some], blocks, (recording.n_samples, 1), rate, container, "PCM_24", {})


def rewrite(path: Path, recording: Recording, original: Path, options: ReadOptions) -> None:
    """Keep the original's tags and other channels, and its sample type if the values fit."""
    whole = read(original, ReadOptions())
    with soundfile.SoundFile(original) as file:
        rate = file.samplerate
        container = file.format
        subtype = file.subtype
        tags = file.copy_metadata()
    if container == "FLAC":
        _write_flac(path, whole, recording, rate, subtype, tags)
        return

    def attempt(subtype: str) -> None:
        blocks = (rows for _, rows in merged(whole, recording, np.dtype(np.float64)))
        _write_blocks([path], blocks, whole.shape, rate, container, subtype, tags)

    if container != "RF64":
        # The tags are in chunks that are copied whole.
        tags = {}
    # Compressed types would lose more with each writing.
    kept = [subtype] if subtype in (*_BITS, "FLOAT") else []
    wider = ["DOUBLE"] if subtype in ("PCM_32", "DOUBLE") else ["FLOAT", "DOUBLE"]
    first_that_fits(attempt, [*kept, *wider])
    riff.copy_chunks(original, path)


def _whole_rate(path: Path, recording: Recording) -> int:
    rate = needed_rate(path, recording)
    if abs(round(rate) / rate - 1) > _RATE_TOLERANCE or rate >= 1 << 31:
        raise LagsepError(f"{path.name} needs a whole number of samples per second, not {rate:g}.")
    return round(rate)


def _write_flac(
    path: Path,
    whole: Recording,
    changed: Recording,
    rate: int,
    kept: str,
    tags: dict[str, str],
) -> None:
    """FLAC has no type that reaches past full scale, so what does not fit must be scaled."""
    peak = 0.0
    for _, rows in merged(whole, changed, np.dtype(np.float64)):
        if not np.isfinite(rows).all():
            raise LagsepError(f"{path.name} cannot hold gaps or infinities. Write a .wav file.")
        peak = max(peak, np.abs(rows).max())

    def attempt(scaled: bool) -> None:
        gain = _PEAK / peak if scaled else 1.0
        subtype = "PCM_24" if scaled else kept
        blocks = (rows * gain for _, rows in merged(whole, changed, np.dtype(np.float64)))
        _write_blocks([path], blocks, whole.shape, rate, "FLAC", subtype, tags)
        if scaled:
            warn(f"The values were multiplied by {gain:.6g} to fit {path.name}. WAV keeps them.")

    too_quiet = whole is changed and 0 < peak < _QUIET
    first_that_fits(attempt, [True] if too_quiet else [False, True])


def _write_blocks(
    paths: Sequence[Path],
    blocks: Iterable[Array],
    shape: tuple[int, int],
    rate: int,
    container: str,
    subtype: str,
    tags: dict[str, str],
) -> None:
    """Share the blocks' columns out among files, each of the given shape."""
    bits = _BITS.get(subtype, 32 if subtype == "FLOAT" else 64)
    if container != "FLAC" and shape[0] * shape[1] * bits // 8 > _RIFF_LIMIT:
        container = "RF64"
    try:
        with ExitStack() as stack:
            files = []
            for path in paths:
                file = soundfile.SoundFile(path, "w", rate, shape[1], subtype, format=container)
                files.append(stack.enter_context(file))
                for tag, text in tags.items():
                    setattr(file, tag, text)
            for rows in blocks:
                if subtype in _BITS:
                    # libsndfile's own conversion is not the inverse of its reading.
                    levels = narrowed(rows * 2.0 ** (bits - 1), np.dtype(np.int32), bits)
                    stored = levels << (32 - bits)
                else:
                    stored = narrowed(rows, np.dtype(f"f{bits // 8}"))
                for file, columns in zip(files, np.hsplit(stored, len(files)), strict=True):
                    file.write(columns)
        # A failure to write the last FLAC frame is not reported.
        for path in paths:
            soundfile.read(path, start=shape[0] - 1)[0][0]
    except (soundfile.LibsndfileError, AssertionError, IndexError) as error:
        # libsndfile does not pass on the system's reason. If the disk is full, this does.
        with paths[0].open("ab") as probe:
            probe.write(bytes(1 << 16))
        raise OSError(getattr(error, "error_string", "it came out short").rstrip(".")) from error


def _exactly_single(rows: Array) -> Array:
    single = narrowed(rows, np.dtype(np.float32))
    if single is not rows and not np.array_equal(single, rows, equal_nan=True):
        raise DoesNotFitError
    return single
