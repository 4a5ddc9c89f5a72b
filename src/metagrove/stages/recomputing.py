"""Running the workflow for an audit: in a scratch folder, with only data from the audited one."""

import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

from metagrove import layout
from metagrove.audit.inspection import Recompute
from metagrove.errors import InputError
from metagrove.plan.review import Plan
from metagrove.records import Record, write_json
from metagrove.stages.launch import workflow_arguments, writable_cache


def recomputer(audited: Path, scratch: Path, cores: int) -> Recompute:
    """Nothing of `audited` is ever a working folder, on the import path or a profile."""
    numbers = count(1)

    def recompute(plan: Record, versions: dict[str, str], targets: list[str]) -> Path:
        from metagrove.stages.checking import check_plan

        check_plan(Plan.checked(plan), audited)
        number = next(numbers)
        folder = scratch / ("recomputed" if number == 1 else f"frozen-{number - 1}")
        if number > 1:  # what the two plans share is computed once
            shutil.copytree(scratch / "recomputed" / layout.WORK, folder / layout.WORK)
        order = {"plan": plan, "folder": str(audited.resolve()), "versions": versions}
        write_json(folder / "config" / "audit.json", order)
        for file in (layout.FROZEN, layout.AMENDMENTS):
            if (audited / file).exists():
                shutil.copyfile(audited / file, folder / file)
        options = ["--profile", "none", "--cores", str(cores), "--quiet", "all"]
        options += ["--config", "audit=config/audit.json", "--", *targets]
        command = [sys.executable, "-P", "-m", "snakemake", *workflow_arguments(), *options]
        environment = os.environ | writable_cache(folder)
        if subprocess.run(command, cwd=folder, env=environment, check=False).returncode:
            raise InputError("A job failed. Its message stands above.")
        return folder

    return recompute
