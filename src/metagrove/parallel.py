"""Spreading independent work over threads, with progress for long runs."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from metagrove.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUIET_SECONDS = 3.0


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
    pool = ThreadPoolExecutor(workers)
    try:
        return list(_with_progress(pool.map(work, items), len(items), label))
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the queue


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
