"""The two things in a WAV file that libsndfile passes over: a wrong length, and unknown chunks."""

import mmap
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from lagsep.errors import LagsepError

#: A chunk starts with four bytes of name and four of size.
_HEAD_BYTES = 8
_LARGEST_SIZE = 2**32 - 1
#: A program that writes to a pipe cannot go back to fill the size in. It leaves 0, or the largest
#: 31-bit or 32-bit number less at most this much, for its header and to end on a whole frame.
_PLACEHOLDER_MARGIN = 2**16
#: Where an extensible format chunk says which loudspeaker each channel is for.
_SPEAKERS = slice(20, 24)
#: The name of a chunk, or the start of an appended MP3 tag.
_NAME = re.compile(rb"[ -~]{4}|ID3.|TAG.", re.DOTALL)
#: These describe the old samples.
_OUTDATED = (b"fact", b"PEAK")


class _Chunk(NamedTuple):
    name: bytes
    start: int
    size: int
    declared: int


def checked(path: Path) -> Callable[[], Path | mmap.mmap]:
    """Return a function that gives libsndfile a file to open.

    A WAV file whose length is wrong is refused, since libsndfile would take it for a shorter one.
    One that declares no samples gets their size filled in, in memory only.
    """
    chunks = _chunks(path)
    data = next((chunk for chunk in chunks if chunk.name == b"data"), None)
    if data is None:
        return lambda: path
    present = path.stat().st_size - data.start
    if data.size > present:
        raise LagsepError(
            f"{path} is truncated: {present:,} of {data.size:,} bytes of samples are there."
        )
    following = next(chunks, None)
    # After an odd size, some programs leave out the padding, so that what follows cannot be judged.
    if following and data.size % 2 == 0 and not _NAME.fullmatch(following.name):
        raise LagsepError(f"{path} is damaged: it goes on past the samples that it declares.")
    return lambda: path if data.declared else _with_length(path, data)


def _with_length(path: Path, data: _Chunk) -> mmap.mmap:
    with path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    content[data.start - 4 : data.start] = min(data.size, _LARGEST_SIZE).to_bytes(4, "little")
    return content


def has_cue_points(path: Path) -> bool:
    """Say whether places in a WAV file are marked."""
    return any(chunk.name == b"cue " for chunk in _chunks(path))


def copy_chunks(original: Path, path: Path) -> None:
    """Append the chunks that describe a WAV file's content: tags, cue points, broadcast data."""
    written = {chunk.name: chunk for chunk in _chunks(path)}
    if not written:
        return
    with original.open("rb") as source, path.open("r+b") as file:
        for name, start, size, _ in _chunks(original):
            if name == b"fmt " and min(size, written[name].size) > _SPEAKERS.stop:
                source.seek(start)
                file.seek(written[name].start + _SPEAKERS.start)
                file.write(source.read(size)[_SPEAKERS])
            elif name not in (*written, *_OUTDATED) and start + size <= original.stat().st_size:
                source.seek(start - _HEAD_BYTES)
                # Chunks start and end at even offsets.
                file.write(bytes(file.seek(0, os.SEEK_END) % 2))
                file.write(source.read(_HEAD_BYTES + size) + bytes(size % 2))
        total = file.seek(0, os.SEEK_END) - _HEAD_BYTES
        if b"ds64" in written:
            file.seek(written[b"ds64"].start)
            file.write(total.to_bytes(8, "little"))
        else:
            file.seek(4)
            file.write(total.to_bytes(4, "little"))


def _chunks(path: Path) -> Iterator[_Chunk]:
    """Yield the chunks of a WAV file, and nothing for another kind of file."""
    with path.open("rb") as file:
        if not file.read(12).startswith((b"RIFF", b"RF64")):
            return
        long_size = 0
        while len(head := file.read(_HEAD_BYTES)) == _HEAD_BYTES and head[0]:
            name = head[:4]
            start = file.tell()
            size = declared = int.from_bytes(head[4:], "little")
            if name == b"ds64":  # RF64 has 64-bit sizes here: the file's, then the samples'.
                long_size = int.from_bytes(file.read(16)[8:], "little")
            if name == b"data" and -declared % 2**31 < _PLACEHOLDER_MARGIN:
                size = long_size or path.stat().st_size - start
            yield _Chunk(name, start, size, declared)
            file.seek(start + size + size % 2)
