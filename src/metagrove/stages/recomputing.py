"""Running the workflow for an audit: in a scratch folder, with only data from the audited one."""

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
from metagrove.stages.checking import check_plan
from metagrove.stages.reading import Opened


def recomputer(audited: Path, scratch: Path, cores: int) -> Recompute:
    """Nothing of `audited` is ever a working folder, on the import path or a profile."""
    numbers = count(1)

    def recompute(plan: Record, versions: dict[str, str], targets: list[str]) -> Path:
        number = next(numbers)
        folder = scratch / ("recomputed" if number == 1 else f"frozen-{number - 1}")
        if number > 1:  # what the two plans share is computed once
            shutil.copytree(scratch / "recomputed" / layout.WORK, folder / layout.WORK)
        order = {"plan": plan, "folder": str(audited.resolve()), "versions": versions}
        write_json(folder / "config" / "audit.json", order)
        for file in (layout.FROZEN, layout.AMENDMENTS):
            if (audited / file).exists():
                shutil.copyfile(audited / file, folder / file)
        options = ["--profile", "none", "--cores", str(cores)]
        options += ["--config", "audit=config/audit.json", "lock=no", "--", *targets]
        command = [sys.executable, "-P", "-c", "from metagrove.cli import main; main()", "run"]
        run = subprocess.run([*command, *options], cwd=folder, stdout=subprocess.DEVNULL)
        if run.returncode:
            check_plan(Opened(Plan.checked(plan), None, audited))  # names each problem, if it can
            raise InputError("A job failed. Its message stands above.")
        return folder

    return recompute
