"""A job's threads, memory and time, from the check's estimate of its work."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metagrove import layout
from metagrove.records import read_json
from metagrove.stages.graph import name_of

WORKLOAD = f"{layout.STATE}/workload.json"  # a file, since cluster jobs read it too
_UNCHECKED = 3600, 0


@dataclass(frozen=True)
class Needs:
    """Each method gives the function that a rule names."""

    root: Path

    def threads(self, stage: str) -> Callable[..., int]:
        """Snakemake caps this at --cores and --max-threads."""
        return lambda wildcards: max(1, min(64, math.ceil(4 * self._load(wildcards, stage)[0])))

    def megabytes(self, stage: str) -> Callable[..., int]:
        def of(wildcards: Any, threads: int, attempt: int) -> int:
            _, cells = self._load(wildcards, stage)
            return attempt * (1000 + math.ceil(cells * (500 + 50 * threads) / 1e6))

        return of

    def minutes(self, stage: str) -> Callable[..., int]:
        """With room for a slow node and for compiling."""

        def of(wildcards: Any, threads: int, attempt: int) -> int:
            seconds, _ = self._load(wildcards, stage)
            return attempt**2 * (10 + math.ceil(4 * seconds / threads / 60))

        return of

    def _load(self, wildcards: Any, stage: str) -> tuple[float, int]:
        """The seconds of one batch, and the cells of its largest table."""
        seconds, cells = _UNCHECKED
        with suppress(OSError, ValueError, KeyError):
            load = read_json(self.root / WORKLOAD)[name_of(wildcards)][stage]
            seconds, cells = load["seconds"], load["cells"]
        return seconds / int(wildcards.get("batches", 1)), cells
