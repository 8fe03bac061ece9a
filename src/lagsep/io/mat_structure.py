"""A check of a MAT file's structure. SciPy's reader trusts it, and crashes or hangs if it is wrong.

The layout is that of MathWorks' "MAT-File Format", level 5.
"""

import math
import mmap
import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import IO

from scipy.io.matlab import matfile_version

HEADER_BYTES = 128

_MATRIX, _COMPRESSED = 14, 15
_PLAIN = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
_COMPLEX = 0x800


def verified(file: IO[bytes], inflate: bool = True) -> IO[bytes]:
    """Return a file that SciPy can safely read, or raise ValueError.

    Compressed variables are checked only with `inflate`, and then come back uncompressed.
    """
    if matfile_version(file)[0] != 1:
        return file
    content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    order = "<" if bytes(content[126:128]) == b"IM" else ">"
    pieces, inflated = [content[:HEADER_BYTES]], False
    for kind, body in _elements(content[HEADER_BYTES:], order):
        if kind == _COMPRESSED:
            if not inflate:
                continue
            [(kind, body)], inflated = _elements(memoryview(zlib.decompress(body)), order), True
        if kind != _MATRIX:
            raise ValueError("a variable is not a matrix")
        _check_matrix(body, order)
        pieces += [memoryview(struct.pack(f"{order}II", kind, len(body))), body]
    return BytesIO(b"".join(pieces)) if inflated else file


def _elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    at, end, tag = 0, len(content), f"{order}II"
    while at < end:
        kind, size = struct.unpack_from(tag, content, at)
        if kind >> 16:
            # Up to four bytes are packed into the tag itself.
            yield kind & 0xFFFF, content[at + 4 : at + 4 + (kind >> 16)]
            at += 8
            continue
        if at + 8 + size > end:
            raise ValueError("it ends inside a variable")
        yield kind, content[at + 8 : at + 8 + size]
        at += 8 + size + (0 if kind in (_MATRIX, _COMPRESSED) else -size % 8)


def _check_matrix(body: memoryview, order: str) -> None:
    """Check that a matrix has the plain elements, and then the matrices, that its class needs."""
    if not body:
        return
    kinds, parts = zip(*_elements(body, order), strict=True)
    flags, _ = struct.unpack(f"{order}II", parts[0])
    kind = flags & 0xFF
    if kind in (_STRUCT, _OBJECT):
        n_plain = 5 if kind == _STRUCT else 6
        n_fields = len(parts[n_plain - 1]) // max(_product(parts[n_plain - 2], order), 1)
        n_matrices = n_fields * _product(parts[1], order)
    elif kind == _CELL:
        n_plain, n_matrices = 3, _product(parts[1], order)
    elif kind in (_FUNCTION, _OPAQUE):
        n_plain, n_matrices = 3 if kind == _FUNCTION else 4, 1
    else:
        n_plain, n_matrices = (6 if kind == _SPARSE else 4) + bool(flags & _COMPLEX), 0
    if (
        len(parts) != n_plain + n_matrices
        or (kind == _CHAR and len(parts[1]) < 8)
        or not _PLAIN.issuperset(kinds[:n_plain])
        or kinds.count(_MATRIX) != n_matrices
    ):
        raise ValueError("a variable does not hold what its header says")
    for part in parts[n_plain:]:
        _check_matrix(part, order)


def _product(integers: memoryview, order: str) -> int:
    return math.prod(struct.unpack_from(f"{order}{len(integers) // 4}I", integers))
