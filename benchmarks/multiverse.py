"""A multiverse of three-level models, beside a loop over metafor's `rma.mv`."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Comparison, run_r, seconds

import metagrove as mg

ROWS, STUDIES, OPTIONS = 500, 100, 10
_EVERY = 51  # R fits these specifications only, and its time is scaled up


def _sheet() -> pd.DataFrame:
    random = np.random.default_rng(1)
    study = np.sort(np.r_[np.arange(STUDIES), random.integers(0, STUDIES, ROWS - STUDIES)])
    vi = random.uniform(0.01, 0.09, ROWS)
    yi = random.normal(0.3, 0.2, STUDIES)[study] + random.normal(0, np.sqrt(vi + 0.02))
    coded = {name: random.integers(0, 100, ROWS) for name in ("quality", "year")}
    return pd.DataFrame({"study": study, "yi": yi, "vi": vi, **coded})


def _crossed(sheet: pd.DataFrame, options: int):
    """Each specification has other rows or another rho, so that none is computed for two."""
    choices = {
        name: {str(at): {"exclude": {name: at}} for at in range(options)}
        for name in ("quality", "year")
    }
    choices["rho"] = {str(at / 10): {"rho": at / 10} for at in range(OPTIONS)}
    effect = {"measure": "GEN", "yi": "yi", "vi": "vi"}
    return mg.analyse(sheet, study="study", effect=effect, multiverse=choices).multiverse


def measure() -> list[Comparison]:
    sheet = _sheet()
    ours = seconds(lambda: _crossed(sheet, OPTIONS), repeats=1)
    some = _crossed(sheet, OPTIONS).specifications[::_EVERY]
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "sheet.csv"), Path(folder, "specifications.csv")
        sheet.to_csv(files[0], index=False)
        pd.DataFrame([one.options for one in some]).to_csv(files[1], index=False)
        peer = run_r("multiverse.R", "metafor", *files)
    if peer:
        np.testing.assert_allclose([one.pooled.estimate for one in some], peer["estimates"], 1e-4)
    work = f"Multiverse, 1,000 specifications of {ROWS} rows"
    tenfold = seconds(lambda: _crossed(sheet, 32), repeats=1) * 10_000 / (32 * 32 * OPTIONS)
    return [
        Comparison(work, ours, "rma.mv", peer and peer["seconds"] * OPTIONS**3, 50),
        Comparison("Multiverse, 10,000 specifications", tenfold, "15 times 1,000", 15 * ours, 1),
    ]
