"""Threads for work that comes in many small pieces, which BLAS cannot spread over cores itself."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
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
#: BLAS never wakes its own threads for matrices with fewer rows than this.
_SMALL_MATRIX = 8

_in_use = Lock()
#: How many threads the code inside `own_threads` may use. None outside it.
_threads: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def own_threads(size: float = np.inf) -> Iterator[None]:
    """Make BLAS single-threaded inside the block, and give its threads' cores to `parallel_map`.

    BLAS's idle threads spin for a tenth of a second, so taking turns with them loses a core.
    Following BLAS's limit means that OMP_NUM_THREADS, joblib and Dask all limit lagsep too.
    Work on matrices of a small `size` never wakes them, and is spared the switch.
    """
    # That limit is global, so a second caller at the same time runs on one thread.
    if size < _SMALL_MATRIX or _threads.get() is not None or not _in_use.acquire(blocking=False):
        yield
        return
    with ExitStack() as undo:
        undo.callback(_in_use.release)
        allowed = [library.get_num_threads() for library in _blas()]
        for library, threads in zip(_blas(), allowed, strict=True):
            library.set_num_threads(1)
            undo.callback(library.set_num_threads, threads)
        undo.callback(_threads.reset, _threads.set(min(allowed or [os.cpu_count() or 1])))
        yield


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map over the items on all the cores that BLAS is allowed. Nested calls run serially."""
    if len(items) > 1:
        with own_threads():
            if (threads := _threads.get() or 1) > 1:
                token = _threads.set(1)
                try:
                    return _share_out(function, items, threads)
                finally:
                    _threads.reset(token)
    return [function(item) for item in items]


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


def worth_threads(n_values: int, like: Array) -> bool:
    """Say whether work on so many values gains from threads. Other devices have their own."""
    return n_values >= _THREADED_VALUES and isinstance(like, np.ndarray)


def in_tiles(
    function: Callable[[slice], Result], length: int, width: int, like: Array
) -> list[Result]:
    """Cover `length` items of `width` values each with calls of ``function(slice)``.

    The tiles do not depend on the number of threads, so neither does any result.
    An array on another device than NumPy's is one tile.
    """
    if not worth_threads(length * width, like):
        return [function(slice(0, length))]
    count = 2 * math.ceil(length * width / _TILE_VALUES / 2)  # An even number suits two cores.
    step = math.ceil(length / count)
    tiles = [slice(start, min(start + step, length)) for start in range(0, length, step)]
    return parallel_map(function, tiles)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _pool(threads: int) -> Any:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(threads, "lagsep")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child inherits no threads.
