"""Cutting a recording into blocks of time, and going through their sums."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np

from lagsep.arrays import Floats, Integers
from lagsep.errors import LagsepError, is_whole
from lagsep.parallel import parallel_map
from lagsep.progress import track
from lagsep.recording import Recording
from lagsep.statistics.passes import Survey
from lagsep.statistics.spans import SpanSums, sum_span
from lagsep.statistics.sums import LaggedSums, TimeBlock

Result = TypeVar("Result")

#: With this many, a variance is known to a quarter, and Student's t is within 4% of the normal.
_MOST_BLOCKS = 32
_FEWEST_BLOCKS = 8
#: A variance needs two degrees of freedom to have a mean.
FEWEST_USABLE = 3
#: A block holds at least twice the longest lag, which measures the sources' memory, and so many.
_SHORTEST_BLOCK = 30
#: Segments are kept whole if none is longer than this, relative to the fewest blocks' length.
_UNEVENNESS = 1.25
#: Below so many multiplications for each block, threads cost more than they save.
_WORTH_THREADS = 1 << 20
_BLOCKS_IN_A_ROUND = 16


class TooFewBlocksError(LagsepError):
    """The data are too short for a jackknife."""


def block_edges(recording: Recording, longest_lag: int, count: int | None = None) -> Integers:
    """Cut a recording into blocks of about equal size, keeping epochs whole if there are enough."""
    begins, ends = recording.segments.T
    done = np.append(0, np.cumsum(recording.lengths))
    total = int(done[-1])
    if count is None:
        fitting_in = total // max(2 * longest_lag, _SHORTEST_BLOCK)
        count = min(max(fitting_in, _FEWEST_BLOCKS), _MOST_BLOCKS)
    if not is_whole(count, FEWEST_USABLE):
        raise LagsepError(
            f"blocks must be a whole number of at least {FEWEST_USABLE}, not {count!r}."
        )
    if total - recording.n_channels < 2 * count:
        raise TooFewBlocksError(
            f"{total:,} samples are too few for a jackknife with {count} blocks."
        )

    targets = np.arange(count) * total // count
    are_short = recording.lengths.max() <= _UNEVENNESS * total / _FEWEST_BLOCKS
    if are_short and len(begins) >= _FEWEST_BLOCKS:
        middles = (done[:-2] + done[1:-1]) / 2
        starts = begins[np.searchsorted(middles, targets)]
    else:
        segment = np.searchsorted(done, targets, "right") - 1
        starts = begins[segment] + targets - done[segment]
    return np.append(np.unique(starts), ends[-1])


def map_blocks(
    function: Callable[[TimeBlock], Result],
    recording: Recording,
    survey: Survey,
    lags: tuple[int, ...],
    edges: Integers,
) -> list[Result]:
    """Call a function on each block that has any samples.

    The recording is read again, unless its survey kept these very blocks.
    """
    work = len(lags) * recording.n_channels**3 + recording.n_samples * recording.n_channels
    threaded = work > _WORTH_THREADS and isinstance(survey.moments.products, np.ndarray)
    if [block[:2] for block in survey.blocks] != list(pairwise(edges.tolist())):
        assert survey.segment_means is not None
        results = recording.with_offset(0.0).measure(
            partial(sum_span, lags),
            edges.tolist(),
            lookahead=max(lags),
            finish=partial(_call_on_block, function, lags, survey.segment_means),
            label="Jackknife",
            threaded=threaded,
        )
        return [result for result in results if result is not None]

    blocks = [block for block in survey.blocks if block.sums.n_samples]
    size = _BLOCKS_IN_A_ROUND if threaded else 1
    rounds = [blocks[first : first + size] for first in range(0, len(blocks), size)]
    results = []
    for some in track(rounds, "Jackknife", len(rounds)):
        results += parallel_map(function, some)
    return results


def _call_on_block(
    function: Callable[[TimeBlock], Result],
    lags: tuple[int, ...],
    segment_means: Floats,
    span: SpanSums,
    start: int,
    stop: int,
) -> Result | None:
    if span.products is None:
        return None
    sums = LaggedSums(lags, span.centred_products(segment_means))
    return function(TimeBlock(start, stop, sums)) if sums.n_samples else None
