"""Reading, validating and computing effects: time and memory from 10,000 to 100,000 rows."""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import Comparison, seconds

from metagrove.effects import compute_effects
from metagrove.plan.sheet import SheetPlan
from metagrove.sheets import Source, validate_sheet

SMALL, LARGE = 10_000, 100_000
POOLS = []  # a pool must outlive whatever was allocated from it
ROLES = ["m1i", "sd1i", "n1i", "m2i", "sd2i", "n2i", "ti"]
SETTINGS = {
    "data": "wide.csv",
    "study": {"column": "paper", "drop_suffix": True},
    "label": "paper",
    "include": {"year": {"min": 1985}},
    "effect": {"measure": "SMD", **{role: role for role in ROLES}},
    "moderators": {"year": "numeric", "dose": "numeric", "species": "nominal"},
}
BY_ARM = {
    "data": "arms.csv",
    "join": {"data": "papers.csv", "by": "paper"},
    "arms": {"column": "arm", "control": "control"},
    "study": "paper",
    "effect": {"measure": "SMD", "m1i": "m1i", "sd1i": "sd1i", "n1i": "n1i"},
}
STACKED = {
    "data": "times.csv",
    "stack": {"columns": {"m1i": "m1i *", "sd1i": "sd1i *"}},
    "arms": {"column": "arm", "control": ["control", "a"], "several_controls": "combine"},
}
PLANS = {
    "CSV to validated effects": SheetPlan.checked(SETTINGS),
    "The same with arms and a join": SheetPlan.checked(SETTINGS | BY_ARM),
    "The same, stacked and with two controls": SheetPlan.checked(SETTINGS | BY_ARM | STACKED),
}


def coded_sheet(rows: int) -> pd.DataFrame:
    """Four rows a paper. A fifth of the rows report t instead of means."""
    rng = np.random.default_rng(rows)
    has_means = rng.random(rows) < 0.8
    sheet = {"paper": [f"Study {row // 4} ({row % 4 + 1})" for row in range(rows)]}
    for group in "12":
        sheet[f"m{group}i"] = np.where(has_means, rng.normal(50, 3, rows), np.nan)
        sheet[f"sd{group}i"] = np.where(has_means, rng.uniform(8, 12, rows), np.nan)
        sheet[f"n{group}i"] = rng.integers(10, 200, rows)
    sheet["ti"] = np.where(has_means, np.nan, rng.normal(0, 2, rows))
    sheet["year"] = rng.integers(1980, 2025, rows)
    sheet["dose"] = rng.lognormal(size=rows)
    sheet["species"] = rng.choice(["rat", "Rat ", "mouse", "None", "NR"], rows)
    return pd.DataFrame(sheet).round(3)


def save_sheets(folder: Path, rows: int) -> None:
    """By arm, a paper's first row is the control of its other three."""
    wide = coded_sheet(rows)
    wide.to_csv(folder / "wide.csv", index=False)
    arms = wide.assign(
        paper=wide.paper.str.partition(" (")[0], arm=np.resize(["control", "a", "b", "c"], rows)
    )
    arms[["paper", "arm", "m1i", "sd1i", "n1i", "dose"]].to_csv(folder / "arms.csv", index=False)
    times = arms[: rows // 2].fillna({"m1i": 50, "sd1i": 10})
    sets = {f"{role} {time}": times[role] for role in ("m1i", "sd1i") for time in "12"}
    times[["paper", "arm", "n1i", "dose"]].assign(**sets).to_csv(folder / "times.csv", index=False)
    arms[["paper", "year", "species"]][::4].to_csv(folder / "papers.csv", index=False)


def to_effects(folder: Path, plan: SheetPlan) -> None:
    compute_effects(validate_sheet(Source(folder), plan), plan)


def peak_megabytes(folder: Path, plan: SheetPlan) -> float:
    """Python's and numpy's peak plus Arrow's, without the imports."""
    default = pa.default_memory_pool()
    POOLS.append(pa.proxy_memory_pool(default))
    pa.set_memory_pool(POOLS[-1])
    tracemalloc.start()
    to_effects(folder, plan)
    peak = tracemalloc.get_traced_memory()[1] + POOLS[-1].max_memory()
    tracemalloc.stop()
    pa.set_memory_pool(default)
    return peak / 1e6


def seconds_a_repeat(folder: Path) -> float:
    """One source under plans that each keep other rows, as in a multiverse."""
    source = Source(folder)
    plans = [
        SheetPlan.checked(SETTINGS | {"exclude": {"dose": {"max": step / 100}}})
        for step in range(100)
    ]
    return seconds(lambda: [validate_sheet(source, plan, checks=False) for plan in plans]) / 100


def measure() -> list[Comparison]:
    times, memory = {}, {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for rows in (SMALL, LARGE):
            save_sheets(folder, rows)
            for work, plan in PLANS.items():
                times[work, rows] = seconds(partial(to_effects, folder, plan), repeats=3)
                memory[work, rows] = peak_megabytes(folder, plan)
        save_sheets(folder, 500)
        repeat = seconds_a_repeat(folder)
    return [
        *(
            Comparison(
                f"{work}, {LARGE:,} rows",
                times[work, LARGE],
                f"10 times our own {SMALL:,} rows",
                times[work, SMALL] * LARGE / SMALL,
                target=1 / 1.5,
                note=f"peak memory {memory[work, SMALL]:.0f} MB and {memory[work, LARGE]:.0f} MB",
            )
            for work in PLANS
        ),
        Comparison("Validating an open sheet under another plan, 500 rows", repeat),
    ]
