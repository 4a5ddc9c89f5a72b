"""What `metagrove check` expects a plan to take, beside the processor time that it took."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from commands import VARIANTS, project
from harness import Comparison
from scenarios import benchmark_review

from metagrove.records import write_json
from metagrove.results.registration import Provenance
from metagrove.stages import jobs, steps
from metagrove.stages.reading import read_plan

NO_TREES: dict[str, Any] = {"trees": {}}
CHOICES = {
    "rho": {f"r{rho}": {"rho": rho / 10} for rho in range(1, 9)},
    "rows": {f"not{part}": {"exclude": {"part": [part]}} for part in range(25)},
}
COUNTS = {"measure": "OR", "ai": "a", "n1i": "n", "ci": "c", "n2i": "n"}


def sheet(rows: int) -> pd.DataFrame:
    row, dice = np.arange(rows), np.random.default_rng(rows)
    return benchmark_review(rows).assign(
        study=row // 4,
        part=row % 25,
        outcome=row // 100,
        half=np.where(row % 2, "first", "second"),
        a=dice.binomial(200, 0.01, rows),
        c=dice.binomial(200, 0.015, rows),
        n=200,
    )


PLANS: dict[str, tuple[int, dict[str, Any]]] = {
    "a default review": (100, {}),
    "2,000 effects": (2000, {}),
    "2,000 effects from 500 studies": (2000, {"study": "study"}),
    "20,000 effects, no trees": (20_000, NO_TREES),
    "4 outcomes with 4 variants": (400, {"by": "outcome", "sensitivity": VARIANTS}),
    "a look-ahead tree": (100, {"trees": {"ahead": {"lookahead": True}}}),
    "200 three-level specifications": (500, {"study": "study", "multiverse": CHOICES, **NO_TREES}),
    "sparse counts, 25 specifications with trees": (
        100,
        {"effect": COUNTS, "multiverse": {"rows": CHOICES["rows"]}, "multiverse_trees": True},
    ),
}


def compare(what: str, rows: int, settings: dict[str, Any]) -> Comparison:
    with project(sheet(rows), **settings) as root:
        work = read_plan([root / "config/config.yaml"], root).works()["bench"]
        provenance = Provenance(seed=work.seed)
        valid, effects, baseline, trees, many = (Path(root, str(stage)) for stage in range(5))
        multiverse = [many] * bool(work.review.multiverse)
        steps.validate(work, root, {}, valid)
        write_json(valid / jobs.SHEETS_READ, {})
        steps.effects(work, valid, effects)
        expected = steps.check(work, effects).seconds
        stages = {
            "baseline": lambda: steps.baseline(work, effects, baseline),
            "trees": lambda: steps.trees(work, effects, [], [], 1, trees),
            "multiverse": lambda: multiverse and steps.multiverse(work, root, valid, (0, 1), many),
            "report": lambda: steps.report(
                work, provenance, None, [effects, baseline, trees, *multiverse], 1, root / "report"
            ),
        }
        taken = {}
        for stage, run in stages.items():
            start = time.process_time()
            run()
            taken[stage] = time.process_time() - start
    note = ", ".join(f"{stage} {taken[stage]:.1f} s of {expected[stage]:.1f}" for stage in stages)
    return Comparison(what, sum(taken.values()), "the estimate", sum(expected.values()), note=note)


def measure() -> Iterator[Comparison]:
    compare("compiling", 40, {})
    for what, (rows, settings) in PLANS.items():
        yield compare(what, rows, settings)
