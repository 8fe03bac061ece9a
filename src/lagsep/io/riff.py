"""The chunks of a WAV file, whose lengths libsndfile does not check and which it does not copy."""

import os
import re
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path

from lagsep.errors import LagsepError

# A recorder that writes to a pipe cannot go back to fill the length in, and leaves one of these.
_UNKNOWN_LENGTHS = (0xFFFFFFFF, 0x7FFFFFFF, 0x7FFFF000, 0x80000000)


def check_length(path: Path) -> None:
    """Refuse a WAV file whose length is wrong, which libsndfile would take for a shorter one."""
    length = path.stat().st_size
    for (name, start, size), (following, *_) in pairwise(chain(_chunks(path), [(b"none", 0, 0)])):
        if name != b"data":
            continue
        if start + size > length:
            raise LagsepError(
                f"{path} is truncated: {length - start:,} of {size:,} bytes of samples are there."
            )
        # Some programs leave out the padding after an odd size, or append an MP3 tag.
        is_chunk = re.fullmatch(rb"[ -~]{4}|ID3.|TAG.", following, re.DOTALL)
        if not is_chunk and size % 2 == 0:
            raise LagsepError(f"{path} is damaged: it goes on past the samples that it declares.")
        return


def copy_chunks(original: Path, path: Path) -> None:
    """Append the chunks that describe a WAV file's content: tags, cue points, broadcast data."""
    written = {name: (start, size) for name, start, size in _chunks(path)}
    if not written:
        return
    with original.open("rb") as source, path.open("r+b") as file:
        for name, start, size in _chunks(original):
            source.seek(start - 8)
            if name == b"fmt " and min(size, written[name][1]) >= 40:
                # Which loudspeaker each channel is for.
                file.seek(written[name][0] + 20)
                file.write(source.read(32)[28:])
            elif (
                name not in (*written, b"fact", b"PEAK") and start + size <= original.stat().st_size
            ):
                file.write(bytes(file.seek(0, os.SEEK_END) % 2))
                file.write(source.read(8 + size) + bytes(size % 2))
        end = file.seek(0, os.SEEK_END)
        at, width = (written[b"ds64"][0], 8) if b"ds64" in written else (4, 4)
        file.seek(at)
        file.write((end - 8).to_bytes(width, "little"))


def _chunks(path: Path) -> Iterator[tuple[bytes, int, int]]:
    """Yield the name, start and size of each chunk of a WAV file."""
    with path.open("rb") as file:
        kind, long_size = file.read(12)[:4], None
        while kind in (b"RIFF", b"RF64") and len(head := file.read(8)) == 8 and head[0]:
            name, start, size = head[:4], file.tell(), int.from_bytes(head[4:], "little")
            if name == b"ds64":
                long_size = int.from_bytes(file.read(16)[8:], "little")
            if name == b"data" and size in _UNKNOWN_LENGTHS:
                size = long_size or path.stat().st_size - start
            yield name, start, size
            file.seek(start + size + size % 2)
