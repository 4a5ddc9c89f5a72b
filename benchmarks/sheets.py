"""Reading, validating and computing effects: time and memory from 10,000 to 100,000 rows."""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import Comparison, seconds

from metagrove.effects import compute_effects
from metagrove.plan.sheet import SheetPlan
from metagrove.sheets import validate_sheet

SMALL, LARGE = 10_000, 100_000
POOLS = []  # a pool must outlive whatever was allocated from it
ROLES = ["m1i", "sd1i", "n1i", "m2i", "sd2i", "n2i", "ti"]
PLAN = SheetPlan.checked(
    {
        "data": "sheet",
        "study": {"column": "paper", "drop_suffix": True},
        "label": "paper",
        "include": {"year": {"min": 1985}},
        "effect": {"measure": "SMD", **{role: role for role in ROLES}},
        "moderators": {"year": "numeric", "dose": "numeric", "species": "nominal"},
    }
)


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


def to_effects(path: Path) -> None:
    compute_effects(validate_sheet(path, PLAN), PLAN)


def peak_megabytes(path: Path) -> float:
    """Python's and numpy's peak plus Arrow's, without the imports."""
    default = pa.default_memory_pool()
    POOLS.append(pa.proxy_memory_pool(default))
    pa.set_memory_pool(POOLS[-1])
    tracemalloc.start()
    to_effects(path)
    peak = tracemalloc.get_traced_memory()[1] + POOLS[-1].max_memory()
    tracemalloc.stop()
    pa.set_memory_pool(default)
    return peak / 1e6


def measure() -> list[Comparison]:
    times, memory = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        for rows in (SMALL, LARGE):
            path = Path(folder, f"{rows}.csv")
            coded_sheet(rows).to_csv(path, index=False)
            times[rows] = seconds(lambda path=path: to_effects(path), repeats=3)
            memory[rows] = peak_megabytes(path)
    return [
        Comparison(
            f"CSV to validated effects, {LARGE:,} rows",
            times[LARGE],
            f"10 times our own {SMALL:,} rows",
            times[SMALL] * LARGE / SMALL,
            target=1 / 1.5,
            note=f"peak memory {memory[SMALL]:.0f} MB and {memory[LARGE]:.0f} MB",
        )
    ]
