"""Work on spans of a recording, done where its rows are: here, or on Dask's workers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from threading import Lock
from typing import Any, TypeAlias

from lagsep.arrays import Array
from lagsep.parallel import parallel_map
from lagsep.progress import track
from lagsep.recording.base import Recording

#: ``measure(recording, start, stop)`` sums over those rows. The results of neighbours add with +.
Measure: TypeAlias = Callable[[Recording, int, int], Any]
#: ``finish(measured, start, stop)`` turns the sums of one span into its result.
Finish: TypeAlias = Callable[[Any, int, int], Any]

_ROUND = 16


def measure_all(recording: Recording, measure: Measure, reach: int = 0) -> Any:
    """Measure a whole recording. `measure` may read up to `reach` rows past its stop."""
    if remote := getattr(recording.read, "measure_spans", None):
        return remote(recording, [0, recording.n_samples], measure, reach, None)[0]
    return measure(recording, 0, recording.n_samples)


def measure_spans(
    recording: Recording,
    edges: Sequence[int],
    measure: Measure,
    reach: int,
    finish: Finish,
    *,
    label: str,
    threaded: bool,
) -> list[Any]:
    """Measure and finish each span between neighbouring edges. Only the results are kept."""
    if remote := getattr(recording.read, "measure_spans", None):
        return remote(recording, edges, measure, reach, finish)
    lock = Lock()

    def read(start: int, stop: int) -> Array:
        with lock:  # Readers of files are not thread-safe.
            return recording.read(start, stop)

    def work(span: tuple[int, int]) -> Any:
        return finish(measure(replace(recording, read=read), *span), *span)

    spans, size = list(pairwise(edges)), _ROUND if threaded else 1
    rounds = [spans[first : first + size] for first in range(0, len(spans), size)]
    return [done for some in track(rounds, label, len(rounds)) for done in parallel_map(work, some)]
