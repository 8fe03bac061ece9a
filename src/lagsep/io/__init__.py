"""Reading and writing recordings. `formats` lists the formats, and says how to add one."""

from lagsep.io.formats import FORMATS, can_write_like, suffix_of, uncompressed
from lagsep.io.reading import distinct, other_channels, read
from lagsep.io.writing import check_output, write

__all__ = [
    "FORMATS",
    "can_write_like",
    "check_output",
    "distinct",
    "other_channels",
    "read",
    "suffix_of",
    "uncompressed",
    "write",
]
