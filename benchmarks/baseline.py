"""A REML meta-regression with 10 moderators, beside metafor's `rma`."""

import math
import tempfile
from pathlib import Path

from harness import Comparison, run_r, seconds
from scenarios import MIXED

import metagrove as mg


def _compare(rows: int, target: float, repeats: int) -> Comparison:
    sizes = {"mean": 80, "sd": 27}
    data = mg.simulate_studies(rows, sizes, tau2=0.025, moderators=MIXED, seed=1)
    ours = seconds(lambda: mg.meta_regression(data, list(MIXED)), repeats=51)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "studies.csv"
        data.to_csv(path, index=False)
        peer = run_r("baseline.R", "metafor", path, repeats, *MIXED)
    tau2 = mg.meta_regression(data, list(MIXED)).tau2
    if peer and not math.isclose(tau2, peer["tau2"], abs_tol=1e-5):
        raise AssertionError(f"tau2 is {tau2}, but {peer['tau2']} in metafor")
    work = f"REML meta-regression, {rows:,} rows"
    return Comparison(work, ours, "metafor", peer and peer["seconds"], target)


def measure() -> list[Comparison]:
    return [_compare(120, 10, repeats=30), _compare(2000, 500, repeats=1)]
