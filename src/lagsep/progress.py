"""Progress bars for long work. They are silent unless the caller turns them on."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

_PATIENCE_SECONDS = 1.0
_shown: ContextVar[bool] = ContextVar("shown", default=False)


@contextmanager
def show_progress() -> Iterator[None]:
    """Draw a bar on standard error for each step inside the block that takes over a second."""
    token = _shown.set(True)
    try:
        yield
    finally:
        _shown.reset(token)


def track(items: Iterable[Item], label: str, total: int | None) -> Iterable[Item]:
    """Pass the items through, counting them on a progress bar if bars are on."""
    return _with_bar(iter(items), label, total) if _shown.get() else items


def _with_bar(items: Iterator[Item], label: str, total: int | None) -> Iterator[Item]:
    # Quick steps never pay for importing tqdm.
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() > deadline:
            from tqdm import tqdm

            yield from tqdm(items, label, total, initial=done, leave=False, disable=None)
