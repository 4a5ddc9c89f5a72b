"""Whole commands on two cores, cold and warm, as a user starts them."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import yaml
from harness import Comparison
from scenarios import MIXED, benchmark_review

REPOSITORY = Path(__file__).resolve().parent.parent
RUN = ("metagrove", "run", "--cores", "2")
FIRST_RELEASE = "c516be6"
ROUNDS = 3
MODERATORS = {name: "numeric" if name.startswith("x") else "nominal" for name in MIXED}
VARIANTS = {
    "common": {"baseline": {"method": "FE"}},
    "moments": {"baseline": {"method": "DL"}},
    "first_half": {"include": {"half": ["first"]}},
    "second_half": {"include": {"half": ["second"]}},
}


def timed(folder: Path, *command: str, **environment: Path) -> float:
    program = Path(sys.executable).with_name(command[0])
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    start = time.perf_counter()
    subprocess.run(
        [program, *command[1:]], cwd=folder, env=variables, capture_output=True, check=True
    )
    return time.perf_counter() - start


def afresh(folder: Path, *command: str, **environment: Path) -> float:
    for generated in ("reports", "data/processed", ".snakemake"):
        shutil.rmtree(folder / generated, ignore_errors=True)
    return timed(folder, *command, **environment)


def in_turns(*runs: Callable[[], float]) -> list[float]:
    """The median seconds of each, after a round that fills the compile caches."""
    rounds = [[run() for run in runs] for _ in range(1 + ROUNDS)]
    return [median(times) for times in zip(*rounds[1:], strict=True)]


def write_plan(folder: Path, **settings: Any) -> None:
    """One review, with all other settings at their defaults."""
    review = {
        "data": "data/raw/review.csv",
        "study": None,
        "effect": {"measure": "SMD", "yi": "yi", "vi": "vi"},
        "moderators": MODERATORS,
        **settings,
    }
    plan = yaml.safe_dump({"reviews": {"bench": review}}, sort_keys=False)
    (folder / "config/config.yaml").write_text(plan)


@contextmanager
def project(sheet: pd.DataFrame, **settings: Any) -> Iterator[Path]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data/raw").mkdir(parents=True)
        (folder / "config").mkdir()
        sheet.to_csv(folder / "data/raw/review.csv", index=False)
        write_plan(folder, **settings)
        yield folder


def unpack_first_release(folder: Path) -> bool:
    """False in a copy without its history."""
    archive = ["git", "-C", REPOSITORY, "archive", "--output", folder / "all.tar", FIRST_RELEASE]
    if shutil.which("git") is None or subprocess.run(archive, capture_output=True).returncode:
        return False
    shutil.unpack_archive(folder / "all.tar", folder)
    return True


def beside_first_release() -> Comparison:
    work = "`metagrove run`, a default review of 100 effects"
    with project(benchmark_review(100)) as folder, TemporaryDirectory() as release:
        runs = [lambda: afresh(folder, *RUN)]
        if unpack_first_release(Path(release)):
            runs.append(lambda: afresh(folder, *RUN, PYTHONPATH=Path(release, "src")))
        ours, *theirs = in_turns(*runs)
    return Comparison(work, ours, "release 0.1.0", theirs[0] if theirs else None, 2.5)


def after_small_changes() -> list[Comparison]:
    with project(benchmark_review(100)) as folder:

        def whole() -> float:
            write_plan(folder)
            return afresh(folder, *RUN)

        def after(**change: Any) -> float:
            write_plan(folder, **change)
            return timed(folder, *RUN)

        labelled = MODERATORS | {"x1": {"type": "numeric", "label": "Dose (mg)"}}
        first, title, label = in_turns(
            whole,
            lambda: after(title="Another title"),
            lambda: after(title="Another title", moderators=labelled),
        )
    return [
        Comparison(f"The run after a change of {what}", seconds, "the whole run", first, 2)
        for what, seconds in (("title", title), ("a moderator's label", label))
    ]


def many_outcomes() -> Comparison:
    """Each outcome is as large as the plain review."""
    sheet = benchmark_review(1200).assign(
        outcome=[f"outcome {row // 100 + 1}" for row in range(1200)], half=["first", "second"] * 600
    )
    with project(sheet[:100]) as plain, project(sheet, by="outcome", sensitivity=VARIANTS) as many:
        one, twelve = in_turns(lambda: afresh(plain, *RUN), lambda: afresh(many, *RUN))
    work = "`metagrove run`, 12 outcomes of 100 effects with 4 variants each"
    return Comparison(work, twelve, "one plain review", one, 1 / 5)


def examples() -> list[Comparison]:
    snakemake = ("snakemake", "--cores", "2", "--snakefile", str(REPOSITORY / "Snakefile"))
    steps = [
        ("`metagrove --help`", timed, ("metagrove", "--help")),
        ("`metagrove check` on the examples", timed, ("metagrove", "check")),
        ("`metagrove run` on the examples, compiling first", afresh, RUN),
        ("`metagrove run` on the examples", afresh, RUN),
        ("`snakemake` on the examples", afresh, snakemake),
        ("`metagrove run` with nothing to do", timed, RUN),
        ("`metagrove audit` on the examples", timed, ("metagrove", "audit", "--cores", "2")),
    ]
    with TemporaryDirectory() as name:
        folder, cache = Path(name, "examples"), Path(name, "cache")
        for part in ("config", "data/raw"):
            shutil.copytree(REPOSITORY / part, folder / part)
        return [
            Comparison(work, time_of(folder, *command, METAGROVE_CACHE=cache))
            for work, time_of, command in steps
        ]


def whole_run(rows: int, **settings: Any) -> float:
    with project(benchmark_review(rows), **settings) as folder:
        return afresh(folder, *RUN)


def by_size() -> Iterator[Comparison]:
    for rows in (20, 2000, 20_000):
        yield Comparison(f"`metagrove run`, {rows:,} effects", whole_run(rows))


def measure() -> Iterator[Comparison]:
    yield beside_first_release()
    yield from after_small_changes()
    yield many_outcomes()
    yield from examples()
    yield from by_size()
