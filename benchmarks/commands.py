"""Whole commands on two cores, cold and warm, as a user starts them."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from harness import Comparison
from scenarios import MIXED, benchmark_review

REPOSITORY = Path(__file__).resolve().parent.parent
RUN = ("metagrove", "run", "--cores", "2")


def timed(folder: Path, *command: str, cache: Path | None = None) -> tuple[float, str]:
    """The seconds that a command takes, and the memory of its largest process."""
    program = Path(sys.executable).with_name(command[0])
    environment = os.environ | ({"METAGROVE_CACHE": str(cache)} if cache else {})
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start = time.perf_counter()
    process = subprocess.Popen([program, *command[1:]], cwd=folder, env=environment, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(command)} failed")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - start, f"{megabytes:.0f} MB"


def clear(folder: Path) -> None:
    for generated in ("reports", "data/processed", ".snakemake"):
        shutil.rmtree(folder / generated, ignore_errors=True)


def whole_run(rows: int, **settings: object) -> tuple[float, str]:
    """One review from its sheet to its report, with all other settings at their defaults."""
    review = {
        "data": "data/raw/review.csv",
        "study": None,
        "effect": {"measure": "SMD", "yi": "yi", "vi": "vi"},
        "moderators": {name: "numeric" if name.startswith("x") else "nominal" for name in MIXED},
        **settings,
    }
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data/raw").mkdir(parents=True)
        (folder / "config").mkdir()
        benchmark_review(rows).to_csv(folder / "data/raw/review.csv", index=False)
        (folder / "config/config.yaml").write_text(yaml.safe_dump({"reviews": {"bench": review}}))
        return timed(folder, *RUN)


def measure() -> list[Comparison]:
    with TemporaryDirectory() as name:
        folder, cache = Path(name, "examples"), Path(name, "cache")
        for part in ("config", "data/raw"):
            shutil.copytree(REPOSITORY / part, folder / part)
        snakemake = ("snakemake", "--cores", "2", "--snakefile", str(REPOSITORY / "Snakefile"))
        steps = [
            ("`metagrove --help`", ("metagrove", "--help"), False),
            ("`metagrove check` on the examples", ("metagrove", "check"), False),
            ("`metagrove run` on the examples, compiling first", RUN, True),
            ("`metagrove run` on the examples", RUN, True),
            ("`snakemake` on the examples", snakemake, True),
            ("`metagrove run` with nothing to do", RUN, False),
            ("`metagrove audit` on the examples", ("metagrove", "audit", "--cores", "2"), False),
        ]
        results = []
        for work, command, afresh in steps:
            if afresh:
                clear(folder)
            results.append(Comparison(work, timed(folder, *command, cache=cache)[0]))
    whole_run(20)  # fills the usual cache
    for rows in (20, 2000, 20_000):
        seconds, memory = whole_run(rows)
        work = f"`metagrove run`, FE and RE trees, {rows:,} rows"
        results.append(Comparison(work, seconds, note=f"largest job {memory}"))
    return results
