"""What the benchmarks share: timing, and running an R peer where it is installed."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any


@dataclass(frozen=True)
class Comparison:
    """Our seconds beside a peer's, or beside our own on other terms."""

    work: str
    ours: float
    peer: str = ""
    theirs: float | None = None  # None: the peer is not installed
    target: float | None = None  # the least that theirs / ours should be
    note: str = ""


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median wall time of `work`, after one call to warm it up."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


@cache
def has_r_package(name: str) -> bool:
    if shutil.which("Rscript") is None:
        return False
    command = ["Rscript", "-e", f"library({name})"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def run_r(script: str, package: str, *arguments: object) -> Any:
    """The JSON that a script of this folder prints last, on one thread; None without the peer."""
    if not has_r_package(package):
        return None
    finished = subprocess.run(
        ["Rscript", str(Path(__file__).with_name(script)), *map(str, arguments)],
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return json.loads(finished.stdout.splitlines()[-1])
