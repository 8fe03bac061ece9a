"""EDF and BDF, with their "+" variants.

edfio reads and builds the headers. It can neither read BDF nor write either format in blocks, so
the records, which are plain tables of integers, are handled with NumPy.
"""

from lagsep.io.edf.reading import read
from lagsep.io.edf.writing import rewrite, write

__all__ = ["read", "rewrite", "write"]
