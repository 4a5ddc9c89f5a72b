"""Long-lived processes that do the jobs' work, so that the libraries are imported about once.

In Snakemake's own threads, a job could not be interrupted, would share matplotlib with other
jobs, and would take the whole run with it when it ran out of memory.
"""

import gc
import io
import logging
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, TypeVar

from metagrove.errors import InputError

Result = TypeVar("Result")

PYTHON = sys.executable  # before the Snakefile quotes that for the shell
WARNING = "warning: "  # starts the lines that a user must not miss
_START_SECONDS = 1.0  # for which a job would rather wait for a busy worker than start another


class JobError(Exception):
    """The work failed, and not for bad input."""


@dataclass(frozen=True)
class _Worker:
    process: subprocess.Popen[bytes]  # its own, or the one that it was forked from
    connection: Connection
    draws: bool


_processes: list[subprocess.Popen[bytes]] = []
_idle: list[_Worker] = []  # the last one used, which is the warmest, at the end
_change = threading.Condition()


def get_ready(load: Callable[[], None]) -> None:
    """Have an idle worker call one of the `load_` functions, and do not wait for it."""
    with _change:
        if not _processes:
            _idle.extend(_start(2))
        for worker in _idle:
            with suppress(ConnectionError):  # the next job will tell of it
                if worker.draws == (load is not load_fitting):
                    worker.connection.send((None, load))


def _load_shared() -> None:
    for module in ("metagrove.stages.storing", "metagrove.review.gathering"):
        import_module(module)


def load_fitting() -> None:
    for module in ("metagrove.effects.schema", "metagrove.review.fitting"):
        import_module(module)


@cache
def load_writing() -> None:
    import_module("metagrove.report.sections.review")
    import_module("metagrove.report.writing").warm_up()


def load_drawing() -> None:
    load_writing()
    for bold in (False, True):
        import_module("metagrove.report.figures.saving").latin_font(bold)


def call(work: Callable[[], Result], hear: Callable[[str], None], draws: bool = False) -> Result:
    """Run `work`, which can be pickled, in a worker. `hear` gets each line of its messages."""
    with _change:
        _change.wait_for(lambda: _idle or not _processes, _START_SECONDS)
        suited = [worker for worker in _idle if worker.draws == draws] or _idle or _start(1)
        worker = suited[-1]
        _idle[:] = [other for other in _idle if other is not worker]
    try:
        worker.connection.send((Path.cwd(), work))
        while isinstance(answer := worker.connection.recv(), str):
            hear(answer)
    except (EOFError, ConnectionError):
        with suppress(subprocess.TimeoutExpired):
            if worker.process.wait(0.5) == -signal.SIGINT:
                raise KeyboardInterrupt from None
        raise JobError("Its process was killed. It may have run out of memory.") from None
    with _change:
        _idle.append(worker)
        _change.notify()
    result, error = answer
    if error:
        raise error
    return result


def interrupt() -> None:
    for process in _processes:
        process.send_signal(signal.SIGINT)
        assert process.stdin is not None
        process.stdin.close()  # which ends its forks too


def _start(count: int) -> list[_Worker]:
    ours, theirs = zip(*(Pipe() for _ in range(count)), strict=True)
    descriptors = [end.fileno() for end in theirs]
    process = subprocess.Popen(
        [PYTHON, "-P", "-c", f"from {__name__} import serve; serve(*{descriptors})"],
        stdin=subprocess.PIPE,  # closes when we end, however that happens
        pass_fds=descriptors,
    )
    _processes.append(process)
    for end in theirs:
        end.close()
    return [_Worker(process, end, draws=bool(number)) for number, end in enumerate(ours)]


def serve(descriptor: int, of_fork: int | None = None) -> None:
    """The life of a worker."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # at once, also inside compiled code
    gc.set_threshold(100_000)  # most of a job's objects live as long as the job
    _end_with_the_run()
    os.register_at_fork(after_in_child=_end_with_the_run)
    if of_fork is not None:
        _ahead(_load_shared)
        if os.fork() == 0:
            descriptor, of_fork = of_fork, descriptor
        os.close(of_fork)
    connection = Connection(descriptor)

    def leave_the_connection() -> None:
        connection.close()  # or the run could not tell when this worker has died
        sys.stderr = sys.__stderr__

    os.register_at_fork(after_in_child=leave_the_connection)
    sys.stderr = _Lines(connection.send)
    logging.basicConfig(format=f"{WARNING}%(message)s")
    with suppress(EOFError, ConnectionError):
        while True:
            folder, work = connection.recv()
            if folder is None:
                _ahead(work)
            else:
                os.chdir(folder)
                connection.send(_outcome(work))
    os._exit(0)


def _ahead(load: Callable[[], None]) -> None:
    with importing(), suppress(Exception):  # the job that needs it will tell of it
        load()


@contextmanager
def importing() -> Iterator[None]:
    """Imports make many objects and no garbage, so the collector need never look at them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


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
