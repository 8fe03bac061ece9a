"""Stopping on Ctrl-C, a kill or a hang-up, in a way that lets scratch files be removed."""

import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class Stopped(KeyboardInterrupt):
    """A signal asked the process to stop."""

    def __init__(self, number: int) -> None:
        self.signal = number


def stoppable() -> AbstractContextManager[None]:
    """Raise `Stopped` inside the block when a signal comes."""
    return _handled_by(_stop)


def unstoppable() -> AbstractContextManager[None]:
    """Ignore signals during a short step that must not be left half done."""
    return _handled_by(signal.SIG_IGN)


def _stop(number: int, _: object) -> None:
    raise Stopped(number)


@contextmanager
def _handled_by(handler: Any) -> Iterator[None]:
    # A signal that is already ignored, as under nohup, stays so.
    numbers = [number for number in _SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
    if threading.current_thread() is not threading.main_thread():
        numbers = []  # Only the main thread may handle signals.
    earlier = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous in earlier.items():
            signal.signal(number, previous or signal.SIG_DFL)
