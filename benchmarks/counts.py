"""The models for counts and the selection model, beside metafor at its default settings."""

import math
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Comparison, run_r, seconds
from raw_reviews import Design, review

from metagrove.models import pool
from metagrove.models.bias.selection import fit_selection
from metagrove.models.rows import canonical_rows
from metagrove.plan.baseline import BaselineSettings
from metagrove.table import EffectTable

_RNG_SEED = 1


def _pooled(method: str) -> Callable[[EffectTable], float]:
    settings = BaselineSettings(method=method, test="z")
    return lambda table: pool(table, settings).estimate


def _selected(table: EffectTable) -> float:
    return fit_selection(canonical_rows(table), 1, 0.05)["estimate"]


# What is timed, its name in counts.R, the review, our fit, the target and R's repeats.
_WORK = [
    (
        "Hypergeometric-normal GLMM",
        "hypergeometric",
        Design("OR", 20, "equal", 0.05, -0.5, 0.6),
        _pooled("GLMM"),
        500,
        1,
    ),
    (
        "Binomial-normal GLMM",
        "binomial",
        Design("PLO", 50, "equal", 0.05, 0, 0.6),
        _pooled("GLMM"),
        20,
        9,
    ),
    ("Selection model", "selection", Design("SMD", 50, "equal", 0, 0.4, 0.2), _selected, 20, 9),
    ("Mantel-Haenszel", "mh", Design("OR", 50, "equal", 0.05, -0.5), _pooled("MH"), 2, 101),
]


def _compare(work, model, design, fit, target, repeats) -> Comparison:
    table = review(design, np.random.default_rng(_RNG_SEED))
    columns = {"yi": table.y, "vi": table.v}
    if counts := table.counts:
        columns |= {"ai": counts.events1, "n1i": table.n1, "ci": counts.events2, "n2i": table.n2}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "studies.csv"
        pd.DataFrame(columns).to_csv(path, index=False)
        peer = run_r("counts.R", "metafor", path, model, repeats)
    if peer and not math.isclose(fit(table), peer["estimate"], abs_tol=2e-3):
        raise AssertionError(f"{work}: {fit(table)}, but {peer['estimate']} in metafor")
    ours = seconds(lambda: fit(table), repeats=101)
    return Comparison(
        f"{work}, {design.studies} studies", ours, "metafor", peer and peer["seconds"], target
    )


def measure() -> list[Comparison]:
    return [_compare(*work) for work in _WORK]
