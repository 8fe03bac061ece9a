"""EDF and BDF, with their "+" variants.

edfio reads and builds the headers. It loads a BDF file whole, and writes either format only whole,
so the records, which are plain tables of integers, are mapped with NumPy block by block.
"""

from lagsep.io.edf.copying import rewrite
from lagsep.io.edf.reading import contents, read
from lagsep.io.edf.writing import write

__all__ = ["contents", "read", "rewrite", "write"]

HOLDS = {"names", "annotations"}
