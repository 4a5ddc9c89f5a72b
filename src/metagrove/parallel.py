"""Spreading independent work over threads, with progress for long runs."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, TypeVar

from metagrove.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUIET_SECONDS = 3.0

# Held around a run of small numpy calls. Two threads inside such runs would pass the GIL to and
# fro at every call, which takes longer than doing the runs one after the other.
ONE_AT_A_TIME = threading.Lock()

_worker = threading.local()


def thread_count(threads: int | None) -> int:
    """The threads asked for, or else the cores that this process may use."""
    if threads is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if threads < 1:
        raise InputError(f"threads is {threads}. Use 1 or more, or None for all cores.")
    return threads


def thread_map(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int | None, label: str = ""
) -> list[Result]:
    """`work` on each item, in order. With a label, a long run reports its progress."""
    workers = min(thread_count(threads), len(items))
    if workers <= 1:
        return list(_with_progress(map(work, items), len(items), label))
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(workers, "", setattr, (_worker, "abandoned", abandoned))
    try:
        return list(_with_progress(pool.map(work, items), len(items), label))
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the queue


def process_map(
    work: Callable[[Item], Result], items: Sequence[Item], processes: int, label: str = ""
) -> list[Result]:
    """For work that holds the GIL. It forks, so the caller must have no other threads at work."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    processes = min(processes, len(items) // 2)
    if processes < 2:
        return thread_map(work, items, 1, label)
    context = multiprocessing.get_context("fork")
    taken = context.Value("q", 0)

    def share() -> Iterator[tuple[int, Result]]:
        try:
            while True:
                with taken.get_lock():
                    at, taken.value = taken.value, taken.value + 1
                if at >= len(items):
                    return
                yield at, work(items[at])
        finally:
            taken.value = len(items)  # after a failure, the others stop too

    # A fork inherits the work and the items, so only results are pickled. This process takes a
    # share too, since a fork has to copy each page of memory that it touches.
    with ProcessPoolExecutor(processes - 1, context, setattr, (_worker, "share", share)) as pool:
        forks = [pool.submit(_inherited_share) for _ in range(processes - 1)]
        done = dict(_with_progress(share(), -(-len(items) // processes), label))
        for fork in forks:
            done |= fork.result()
    return [done[at] for at in range(len(items))]


def _inherited_share() -> dict[int, Any]:
    return dict(_worker.share())


def stop_if_abandoned() -> None:
    """End a `thread_map`'s item early once nobody waits for it, as after Ctrl-C."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError


def shares(items: Sequence[Item], threads: int | None, most: int) -> list[Sequence[Item]]:
    """Nearly equal runs of at most `most` items, and the same number of runs for each thread."""
    workers = thread_count(threads)
    count = min(len(items), workers * max(3, -(-len(items) // (most * workers))))
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]


def _with_progress(results: Iterable[Result], total: int, label: str) -> Iterator[Result]:
    # Plain lines at growing intervals read well in a terminal, a notebook and a job's log.
    start = time.monotonic()
    due = _QUIET_SECONDS
    for done, result in enumerate(results, start=1):
        elapsed = time.monotonic() - start
        if label and elapsed >= due and done < total:
            left = elapsed * (total - done) / done
            print(f"{label}: {done / total:.0%} done, about {left:.0f} s left", file=sys.stderr)
            due = elapsed + min(60.0, max(_QUIET_SECONDS, elapsed / 2))
        yield result
