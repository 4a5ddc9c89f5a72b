"""The plan as the Snakefile sees it: its jobs, which of them must run, and what they may use."""

import math
import os
import sys
import time
from functools import cached_property
from pathlib import Path
from typing import Any

from metagrove import layout
from metagrove.audit.manifest import versions
from metagrove.audit.registration import load_registration
from metagrove.errors import InputError, did_you_mean
from metagrove.plan.load import load_plan
from metagrove.plan.review import Plan
from metagrove.records import Record, file_digest, read_json, write_json
from metagrove.stages.jobs import Job, plan_jobs
from metagrove.stages.receipts import is_current

# Snakemake goes by dates. These files put the receipts' verdict in those terms: a new PENDING
# runs the rule that writes CLEARED, and only outdated jobs heed the date of CLEARED.
PENDING = f"{layout.STATE}/pending"
CLEARED = f"{layout.STATE}/cleared"
COMPILED = f"{layout.STATE}/compiled-{{package}}"
_WORKLOAD = Path(layout.STATE, "workload.json")

_PACKAGES = ("models", "trees")
_OPTIONS = ("batches", "audit")
_MAX_BATCHES = 1000


class Project:
    def __init__(self, plan_files: list[Path], options: dict[str, Any]) -> None:
        """`plan_files` and `options` are those of Snakemake's --configfile and --config."""
        self.batches = _batches(options)
        if len(plan_files) > 1:
            raise InputError("--configfile replaces the plan, so give only one.")
        # An audit reads another folder's sheets, and prints the versions that its pages print.
        audit = read_json(options["audit"]) if "audit" in options else {}
        plan_file = plan_files[0] if plan_files else layout.PLAN
        self.plan = Plan.checked(audit["plan"]) if audit else read_plan(Path(plan_file))
        self.sheets = Path(audit.get("folder", "."))
        self._printed = audit.get("versions") or versions()
        self._frozen = load_registration(Path())

    @cached_property
    def jobs(self) -> dict[str, Job]:
        files = {review.data for review in self.plan.reviews.values()}
        data = {file: file_digest(self.sheets / file) for file in sorted(files)}
        jobs = plan_jobs(self.plan, data, self._frozen, self._printed)
        return {job.name: job for job in jobs}

    @cached_property
    def outdated(self) -> set[str]:
        names: set[str] = set()
        for name, job in self.jobs.items():
            if any(need.name in names for need in job.needs) or not is_current(name, job.key):
                names.add(name)
        for name in list(names):
            parts = self._parts(name)
            names |= {part for part in parts if not is_current(part, self.jobs[name].key)}
        return names

    def current(self) -> list[str]:
        """The jobs whose outputs stay: with the finished batches of an interrupted one."""
        parts = [part for name in self.jobs if name in self.outdated for part in self._parts(name)]
        return [name for name in [*self.jobs, *parts] if name not in self.outdated]

    def must_compile(self, package: str) -> bool:
        """Whether jobs that call the package's kernels could start at the same time."""
        # Those in one folder follow each other: a tree, then its detectable effect.
        folders = {job.name.rpartition("/")[0] for job in self._due() if package in job.kernels}
        return len(folders) * self.batches > 1

    def mark(self) -> None:
        """Set the dates that Snakemake goes by. Touches no output, so a dry run may call it."""
        Path(layout.STATE).mkdir(parents=True, exist_ok=True)
        for marker in [PENDING, CLEARED, *(COMPILED.format(package=name) for name in _PACKAGES)]:
            if not Path(marker).exists():
                Path(marker).touch()
        if self.outdated:
            Path(PENDING).write_text(str(time.time_ns()))  # Snakemake also compares contents
            os.utime(CLEARED, (1, 1))

    def params(self, name: str) -> Record:
        job = self._whole(name)
        needs = {need.name: need.key for need in job.needs}
        return {"name": name, "key": job.key, "settings": job.settings, "needs": needs}

    def start(self, cores: int | None) -> None:
        """Refuse all bad input before any job starts, and say how long a long run will take."""
        from filelock import FileLock, Timeout

        # The system releases this lock when a run is killed, unlike Snakemake's own.
        self._lock = FileLock(f"{layout.STATE}/lock", thread_local=False)
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            sys.exit("Another run is going on in this folder. Wait for it, or stop it.")
        if any(job.kernels for job in self._due()):
            from metagrove.stages.checking import check_plan

            checked = check_plan(self.plan, self.sheets, self.outdated)
            write_json(_WORKLOAD, checked.workload)
            if duration := checked.duration(cores):
                print(duration, file=sys.stderr)

    def threads(self, name: str) -> int:
        """One for each second of work. Snakemake caps this at --cores and --max-threads."""
        return max(1, min(64, math.ceil(self._load(name)["seconds"])))

    def mem_mb(self, name: str, threads: int, attempt: int) -> int:
        cells = self._load(name)["cells"]
        return attempt * (1000 + math.ceil(cells * (500 + 50 * threads) / 1e6))

    def runtime(self, name: str, threads: int, attempt: int) -> int:
        """Minutes, with room for a slow node and for compiling."""
        return attempt**2 * (10 + math.ceil(4 * self._load(name)["seconds"] / threads / 60))

    def _due(self) -> list[Job]:
        return [job for name, job in self.jobs.items() if name in self.outdated]

    def _parts(self, name: str) -> list[str]:
        stages = self.jobs[name].batched if self.batches > 1 else ()
        of = self.batches
        return [f"{name}/{stage}-{batch}-of-{of}" for stage in stages for batch in range(of)]

    def _whole(self, name: str) -> Job:
        """The job of that name, or the one that it is a batch of."""
        return self.jobs.get(name) or self.jobs[name.rpartition("/")[0]]

    def _load(self, name: str) -> Record:
        job = self._whole(name)
        known = read_json(_WORKLOAD) if _WORKLOAD.exists() else {}
        load = known.get(job.name, {"seconds": 0, "cells": 0})
        return load | {"seconds": load["seconds"] / (self.batches if job.batched else 1)}


def read_plan(file: Path) -> Plan:
    """The plan; or one error that has its faults together with those of its sheets."""
    try:
        return load_plan(file)
    except InputError as error:
        from metagrove.stages.checking import sheet_problems

        raise InputError(error.problems + sheet_problems(file, Path())) from None


def _batches(options: dict[str, Any]) -> int:
    for option in options:
        if option not in _OPTIONS:
            hint = did_you_mean(option, _OPTIONS[:1]) or f"Analyses are set in {layout.PLAN}."
            raise InputError(f"--config takes batches, not {option}. {hint}")
    batches = str(options.get("batches", 1))
    if not (batches.isdecimal() and 1 <= int(batches) <= _MAX_BATCHES):
        raise InputError(f"batches is {batches}. Use a whole number from 1 to {_MAX_BATCHES}.")
    return int(batches)
