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
    in_charge = threading.current_thread() is threading.main_thread()
    # A signal that is already ignored, as under nohup, stays so.
    numbers = [n for n in _SIGNALS if in_charge and signal.getsignal(n) is not signal.SIG_IGN]
    earlier = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous in earlier.items():
            signal.signal(number, previous or signal.SIG_DFL)
