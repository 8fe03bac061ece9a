"""The one protocol by which rows are read.

A reader is a chain. At its bottom is a `Storage`, which has the rows as they were recorded, and
each link above changes them on their way out.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from threading import Lock
from typing import Any, TypeAlias

from lagsep.arrays import Array, Floats
from lagsep.parallel import parallel_map
from lagsep.progress import track

#: ``read(start, stop)`` returns those rows, of shape (stop - start, channels).
Read: TypeAlias = Callable[[int, int], Array]
#: ``compute(read, start, stop)`` returns those rows, made from the ones that `read` gives.
Compute: TypeAlias = Callable[[Read, int, int], Array]

#: Spans are shared among the threads so many at a time, and a progress bar moves in between.
_SPANS_IN_A_ROUND = 16


@dataclass(frozen=True)
class Job:
    """Work on spans of rows, which a `Storage` does wherever its rows are.

    Attributes
    ----------
    measure : callable
        ``measure(read, start, stop)`` sums over those rows. A storage may cut a span into parts,
        and add their results with +.
    lookahead : int
        How many rows past its stop `measure` may read.
    finish : callable or None
        ``finish(measured, start, stop)`` turns the sums of a whole span into its result.
    label : str
        For a progress bar.
    threaded : bool
        Whether several spans are worth working on at once.
    """

    measure: Callable[[Read, int, int], Any]
    lookahead: int = 0
    finish: Callable[[Any, int, int], Any] | None = None
    label: str = "Reading"
    threaded: bool = False


class Reader(ABC):
    """Reads any range of rows, with values that do not depend on where the range starts."""

    @abstractmethod
    def __call__(self, start: int, stop: int) -> Array:
        """Return those rows, of shape (stop - start, channels)."""

    @property
    @abstractmethod
    def storage(self) -> "Storage":
        """The bottom of the chain."""

    @property
    @abstractmethod
    def overlap(self) -> int:
        """How many rows on either side of a range the chain may read from its storage."""

    @abstractmethod
    def reading(self, storage: "Storage") -> "Reader":
        """Return the same chain on another storage, such as the rows that one worker holds."""

    def edited(self, edit: Compute, margin: int) -> "Reader":
        """Return the rows with an edit that only picks, blanks or moves values.

        It goes before any filter, which would otherwise spread a glitch over its neighbours.
        """
        return Derived(self, edit, margin)

    def unfiltered(self) -> "Reader":
        """Return the rows as an edit sees them."""
        return self

    def offset(self) -> Floats | float:
        """Return what a filter adds back to each channel, so that it keeps its mean."""
        return 0.0

    def with_offset(self, offset: Floats | float) -> "Reader":
        """Give a filter its `offset`, which spares it a pass over the data to find the means."""
        return self

    def run(self, job: Job, edges: Sequence[int]) -> list[Any]:
        """Do a job on each span between neighbouring edges, and return the results."""
        return self.storage.work(self, job, edges)


class Storage(Reader):
    """Rows as they were recorded. By default they are at hand, and work on them is done here."""

    @property
    def storage(self) -> "Storage":
        """The bottom of the chain."""
        return self

    @property
    def overlap(self) -> int:
        """How many rows on either side of a range the chain may read from its storage."""
        return 0

    def reading(self, storage: "Storage") -> Reader:
        """Return the other storage."""
        return storage

    def work(self, reader: Reader, job: Job, edges: Sequence[int]) -> list[Any]:
        """Do `Reader.run` for a chain that ends here."""
        lock = Lock()

        def read(start: int, stop: int) -> Array:
            with lock:  # Readers of files are not thread-safe.
                return reader(start, stop)

        def do(span: tuple[int, int]) -> Any:
            measured = job.measure(read, *span)
            return job.finish(measured, *span) if job.finish else measured

        spans = list(pairwise(edges))
        if len(spans) == 1:
            return [do(spans[0])]
        size = _SPANS_IN_A_ROUND if job.threaded else 1
        rounds = [spans[first : first + size] for first in range(0, len(spans), size)]
        results = []
        for some in track(rounds, job.label, len(rounds)):
            results += parallel_map(do, some)
        return results


@dataclass(frozen=True)
class StoredRows(Storage):
    """Rows that a function reads."""

    read: Read

    def __call__(self, start: int, stop: int) -> Array:
        """Return those rows."""
        return self.read(start, stop)


@dataclass(frozen=True)
class Remembered(Storage):
    """Rows that are read whole when the first is wanted, and come from memory after that."""

    read: Read
    n_samples: int

    def __call__(self, start: int, stop: int) -> Array:
        """Return those rows."""
        return self._rows[start:stop, :]

    @cached_property
    def _rows(self) -> Array:
        return self.read(0, self.n_samples)


class Absent(Storage):
    """Stands in for the storage of a chain that is sent to another process."""

    def __call__(self, start: int, stop: int) -> Array:
        """Refuse."""
        raise RuntimeError("This recording is only a description.")


@dataclass(frozen=True)
class Derived(Reader):
    """Rows that are computed from another reader's, and from `margin` more on either side."""

    source: Reader
    compute: Compute
    margin: int = 0

    def __call__(self, start: int, stop: int) -> Array:
        """Return those rows."""
        return self.compute(self.source, start, stop)

    @property
    def storage(self) -> Storage:
        """The bottom of the chain."""
        return self.source.storage

    @property
    def overlap(self) -> int:
        """How many rows on either side of a range the chain may read from its storage."""
        return self.margin + self.source.overlap

    def reading(self, storage: Storage) -> Reader:
        """Return the same chain on another storage."""
        return replace(self, source=self.source.reading(storage))
