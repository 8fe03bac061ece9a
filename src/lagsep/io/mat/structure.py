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

# The types of element.
MATRIX = 14
COMPRESSED = 15
_PLAIN = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
# The classes of matrix, and the flag of complex numbers.
CELL = 1
STRUCT = 2
_OBJECT = 3
_CHAR = 4
_SPARSE = 5
_FUNCTION = 16
_OPAQUE = 17
_COMPLEX = 0x800


def verified(file: IO[bytes], inflate: bool = True) -> IO[bytes]:
    """Return a file that SciPy can safely read, or raise ValueError or EOFError.

    Compressed variables are checked only with `inflate`, and then come back uncompressed.
    """
    if matfile_version(file)[0] != 1:
        return file
    content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    order = byte_order(content)
    pieces = [content[:HEADER_BYTES]]
    inflated = False
    for kind, body in elements(content[HEADER_BYTES:], order):
        if kind == COMPRESSED:
            if not inflate:
                continue
            [(kind, body)] = elements(memoryview(zlib.decompress(body)), order)
            inflated = True
        if kind != MATRIX:
            raise ValueError("a variable is not a matrix")
        _check_matrix(body, order)
        pieces += [memoryview(struct.pack(f"{order}II", kind, len(body))), body]
    return BytesIO(b"".join(pieces)) if inflated else file


def byte_order(content: memoryview) -> str:
    """Return "<" or ">", from the letters that end the header."""
    return "<" if bytes(content[HEADER_BYTES - 2 : HEADER_BYTES]) == b"IM" else ">"


def elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Yield the type and the body of each element. A tag of 8 bytes gives its type and size."""
    tag = f"{order}II"
    end = len(content)
    at = 0
    while at < end:
        kind, size = struct.unpack_from(tag, content, at)
        if kind >> 16:
            # Up to four bytes are packed into the tag itself.
            yield kind & 0xFFFF, content[at + 4 : at + 4 + (kind >> 16)]
            at += 8
            continue
        if at + 8 + size > end:
            raise EOFError("it ends inside a variable")
        yield kind, content[at + 8 : at + 8 + size]
        at += 8 + size + (0 if kind in (MATRIX, COMPRESSED) else -size % 8)


def _check_matrix(body: memoryview, order: str) -> None:
    """Check that a matrix has the plain elements, and then the matrices, that its class needs."""
    if not body:
        return
    kinds, parts = zip(*elements(body, order), strict=True)
    flags, _ = struct.unpack(f"{order}II", parts[0])
    kind = flags & 0xFF
    # Flags, dimensions and a name come first. Then a struct has its fields' names, a sparse matrix
    # its indices, and an array of numbers its real and imaginary parts.
    if kind in (STRUCT, _OBJECT):
        n_plain = 5 if kind == STRUCT else 6
        n_fields = len(parts[n_plain - 1]) // max(_product(parts[n_plain - 2], order), 1)
        n_matrices = n_fields * _product(parts[1], order)
    elif kind == CELL:
        n_plain = 3
        n_matrices = _product(parts[1], order)
    elif kind in (_FUNCTION, _OPAQUE):
        n_plain = 3 if kind == _FUNCTION else 4
        n_matrices = 1
    else:
        n_plain = (6 if kind == _SPARSE else 4) + bool(flags & _COMPLEX)
        n_matrices = 0
    if (
        len(parts) != n_plain + n_matrices
        or (kind == _CHAR and len(parts[1]) < 8)
        or not _PLAIN.issuperset(kinds[:n_plain])
        or kinds.count(MATRIX) != n_matrices
    ):
        raise ValueError("a variable does not hold what its header says")
    for part in parts[n_plain:]:
        _check_matrix(part, order)


def _product(integers: memoryview, order: str) -> int:
    return math.prod(struct.unpack_from(f"{order}{len(integers) // 4}I", integers))
