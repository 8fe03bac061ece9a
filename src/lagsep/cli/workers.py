"""Commands run side by side, each in a process of its own, so that even a crash stops no other."""

import multiprocessing
import os
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Generator
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

from lagsep.cli import attempt
from lagsep.cli.attempt import Failure
from lagsep.cli.signals import stoppable

#: The time to remove scratch files. A signal that comes just before a read that blocks is not seen
#: until that read ends, so a process is then killed, and no wait here is longer.
_GRACE_SECONDS = 3


class Result(NamedTuple):
    """The fields of a command's outcome and its warnings, or why it has none."""

    fields: dict[str, Any]
    warnings: list[str]
    error: str | None = None


def cores() -> int:
    """Count the cores that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_all(commands: list[Namespace], at_once: int) -> Generator[tuple[int, Result], None, None]:
    """Yield each command's number and result as it ends. Closing this stops those that run."""
    # A server that has imported lagsep once starts each process in milliseconds.
    context: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload([commands[0].run.__module__])
    threads = max(1, cores() // min(at_once, len(commands)))
    waiting = deque(enumerate(commands))
    running: dict[Any, tuple[int, Any]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                number, command = waiting.popleft()
                receiver, sender = context.Pipe(duplex=False)
                process = context.Process(target=_work, args=(command, threads, sender))
                process.start()
                sender.close()
                running[receiver] = number, process
            for receiver in wait(list(running), _GRACE_SECONDS):
                number, process = running[receiver]
                result = _collect(receiver, process)
                del running[receiver]
                yield number, result
    finally:
        for receiver, (_, process) in running.items():
            process.terminate()
            receiver.close()
        for _, process in running.values():
            process.join(_GRACE_SECONDS)
            process.kill()


def _collect(receiver: Any, process: Any) -> Result:
    with receiver:
        try:
            result = receiver.recv()
        except EOFError:
            result = None
    process.join()
    return result or Result({}, [], f"Its process died, with exit code {process.exitcode}.")


def _work(command: Namespace, threads: int, sender: Connection) -> None:
    from threadpoolctl import threadpool_info, threadpool_limits

    # A lower limit, such as OMP_NUM_THREADS sets, stays.
    threads = min([threads, *(library["num_threads"] for library in threadpool_info())])
    try:
        with stoppable(), threadpool_limits(threads):
            outcome, warnings = attempt.run(command)
        sender.send(Result(outcome.fields, warnings))
    except KeyboardInterrupt:
        pass  # The scratch files are gone by now, and the parent says what happened.
    except Exception as error:
        sender.send(Result({}, [], Failure.of(error).message))
