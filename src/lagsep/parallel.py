"""Threads for work that comes in many small pieces, which BLAS cannot spread over cores itself."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from lagsep.arrays import Array

Item = TypeVar("Item")
Result = TypeVar("Result")

#: Values in a tile, so that it stays in one core's cache between operations.
_TILE_VALUES = 1 << 17
#: Waking the threads costs more than they save on fewer values than this.
_THREADED_VALUES = 1 << 18

_in_use = Lock()


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map over the items on as many threads as BLAS is allowed, each with single-threaded BLAS.

    Following BLAS means that OMP_NUM_THREADS, joblib and Dask all limit lagsep too.
    """
    # BLAS's thread count is global, so nested and simultaneous calls run serially.
    if len(items) < 2 or not _in_use.acquire(blocking=False):
        return [function(item) for item in items]
    try:
        allowed = [library.num_threads for library in _blas().lib_controllers]
        threads = min(allowed, default=os.cpu_count() or 1)
        if threads == 1:
            return [function(item) for item in items]
        with _blas().limit(limits=1):
            return _share_out(function, items, threads)
    finally:
        _in_use.release()


def _share_out(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    # One future per thread, and this thread works too: a future per item costs a fifth more.
    waiting = deque(enumerate(items))
    results: dict[int, Result] = {}

    def work() -> None:
        try:
            while True:
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                results[index] = function(item)
        finally:
            waiting.clear()  # After an error or Ctrl-C, the others stop at their next item.

    pool = _pool(threads - 1)
    helpers = [pool.submit(work) for _ in range(min(threads, len(items)) - 1)]
    try:
        work()
    finally:
        for helper in helpers:
            helper.result()
    return [results[index] for index in range(len(items))]


def in_tiles(
    function: Callable[[slice], Result], length: int, width: int, like: Array
) -> list[Result]:
    """Cover `length` items of `width` values each with calls of ``function(slice)``.

    The tiles do not depend on the number of threads, so neither does any result.
    An array on another device than NumPy's is one tile.
    """
    if length * width < _THREADED_VALUES or not isinstance(like, np.ndarray):
        return [function(slice(0, length))]
    count = 2 * -(-length * width // (2 * _TILE_VALUES))
    step = -(-length // count)
    tiles = [slice(start, min(start + step, length)) for start in range(0, length, step)]
    return parallel_map(function, tiles)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(threads: int) -> Any:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(threads, "lagsep")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child inherits no threads.
