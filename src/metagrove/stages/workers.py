"""Long-lived processes that do the jobs' work, so that the libraries are imported about once.

In Snakemake's own threads, a job could not be interrupted, would share matplotlib with other
jobs, and would take the whole run with it when it ran out of memory.
"""

import gc
import io
import logging
import os
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from metagrove.errors import InputError

Result = TypeVar("Result")

PYTHON = sys.executable  # before the Snakefile quotes that for the shell
WARNING = "warning: "  # starts the lines that a user must not miss
# What a worker imports while it has nothing to do.
_LIBRARIES = ("pandas", "metagrove.effects", "metagrove.models", "metagrove.trees")
_START_SECONDS = 1.0  # for which a job would rather wait for a busy worker than start another


class JobError(Exception):
    """The work failed, and not for bad input."""


class _Worker:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            code = f"from {__name__} import serve; serve({theirs.fileno()})"
            self.process = subprocess.Popen(
                [PYTHON, "-P", "-c", code],
                stdin=subprocess.PIPE,  # closes when we end, however that happens
                pass_fds=[theirs.fileno()],
            )


_started: list[_Worker] = []
_idle: queue.LifoQueue[_Worker] = queue.LifoQueue()  # the last one used is the warmest


def warm_up() -> None:
    """Start a worker ahead of the first job."""
    _idle.put(_start())


def call(work: Callable[[], Result], hear: Callable[[str], None]) -> Result:
    """Run `work`, which can be pickled, in a worker. `hear` gets each line of its messages."""
    try:
        worker = _idle.get(timeout=_START_SECONDS if _started else 0)
    except queue.Empty:
        worker = _start()
    try:
        worker.connection.send((os.getcwd(), work))  # noqa: PTH109
        while isinstance(answer := worker.connection.recv(), str):
            hear(answer)
    except (EOFError, ConnectionError):
        if worker.process.wait() == -signal.SIGINT:
            raise KeyboardInterrupt from None
        raise JobError("Its process was killed. It may have run out of memory.") from None
    _idle.put(worker)
    result, error = answer
    if error:
        raise error
    return result


def interrupt() -> None:
    for worker in _started:
        worker.process.send_signal(signal.SIGINT)


def _start() -> _Worker:
    _started.append(worker := _Worker())
    return worker


def serve(descriptor: int) -> None:
    """The life of a worker."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # at once, also inside compiled code
    connection = Connection(descriptor)
    _end_with_the_run()

    def after_fork() -> None:
        connection.close()
        sys.stderr = sys.__stderr__
        _end_with_the_run()

    os.register_at_fork(after_in_child=after_fork)
    gc.set_threshold(200_000)  # importing makes many objects and no garbage
    for library in _LIBRARIES:
        if not connection.poll():
            import_module(library)
    sys.stderr = _Lines(connection.send)
    logging.basicConfig(format=f"{WARNING}%(message)s")
    with suppress(EOFError, ConnectionError):
        while True:
            folder, work = connection.recv()
            os.chdir(folder)
            connection.send(_outcome(work))
    os._exit(0)


def _outcome(work: Callable[[], Any]) -> tuple[Any, Exception | None]:
    try:
        return work(), None
    except InputError as error:
        return None, error
    except OSError as error:  # a full disk, say, which no traceback would explain
        return None, JobError(str(error))
    except Exception as error:
        traceback.print_exc()
        return None, JobError(f"{type(error).__name__}: {error}")


def _end_with_the_run() -> None:
    def watch() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


class _Lines(io.TextIOBase):
    def __init__(self, send: Callable[[str], None]) -> None:
        self.send, self.begun, self.lock = send, "", threading.Lock()

    def write(self, text: str) -> int:
        with self.lock:
            *lines, self.begun = (self.begun + text).split("\n")
            for line in lines:
                self.send(line)
        return len(text)
