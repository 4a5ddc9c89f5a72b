"""`fit_tree` and a whole `metagrove run`, beside R's metacart on the same data."""

import shutil
import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import yaml
from harness import Comparison, run_r, seconds
from scenarios import MIXED, THRESHOLD

import metagrove as mg

REPLICATES = 100
# Name, rows, model, look-ahead, and the targets for one replicate and for one whole fit.
CASES = [
    ("RE tree", 120, "random", False, 1000, 300),
    ("RE tree", 2000, "random", False, 3000, 1000),
    ("RE tree with look-ahead", 120, "random", True, 2000, 500),
    ("FE tree", 120, "fixed", False, 10, 2),
    ("FE tree", 2000, "fixed", False, 4, 2),
]


@cache
def review(rows: int) -> pd.DataFrame:
    data = THRESHOLD.review(rows, seed=rows)[0][["yi", "vi", *MIXED]]
    binary = [name for name, kind in MIXED.items() if kind == "binary"]
    return data.assign(
        **{name: pd.Categorical.from_codes(data[name], ["no", "yes"]) for name in binary}
    )


def fit(rows: int, **settings: object) -> float:
    bare = {"replicates": REPLICATES, "permutations": 0, "adjust": False, "threads": 1}
    work = partial(mg.fit_tree, review(rows), list(MIXED), **{**bare, **settings})
    return seconds(work, repeats=max(3, min(200, int(1 / seconds(work, repeats=1)))))


@cache
def metacart(rows: int, model: str, lookahead: bool) -> float | None:
    slow = model == "random" and (rows > 1000 or lookahead)
    with TemporaryDirectory() as folder:
        review(rows).to_csv(file := Path(folder, "review.csv"), index=False)
        return run_r("trees.R", "metacart", file, model, lookahead, 1 if slow else 15)


def whole_run() -> float:
    """From the sheet to the report, with all defaults and the kernels already compiled."""
    kinds = {name: "numeric" if name.startswith("x") else "nominal" for name in MIXED}
    entry = {
        "data": "data/raw/review.csv",
        "study": None,
        "effect": {"measure": "SMD", "yi": "yi", "vi": "vi"},
        "moderators": kinds,
        "trees": {"lookahead": {"model": "random", "lookahead": True}},
    }
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data/raw").mkdir(parents=True)
        (folder / "config").mkdir()
        review(120).to_csv(folder / "data/raw/review.csv", index=False)
        (folder / "config/config.yaml").write_text(yaml.safe_dump({"reviews": {"bench": entry}}))

        def run() -> None:
            for generated in ("reports", "data/processed", ".snakemake"):
                shutil.rmtree(folder / generated, ignore_errors=True)
            command = [Path(sys.executable).with_name("metagrove"), "run", "--cores", "2"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)

        return seconds(run, repeats=1)


def measure() -> list[Comparison]:
    results = []
    for name, rows, model, lookahead, each, once in CASES:
        peer = metacart(rows, model, lookahead)
        timed = partial(fit, rows, model=model, lookahead=lookahead)
        results += [
            Comparison(
                f"{name}, {rows:,} rows, per replicate",
                timed() / REPLICATES,
                "metacart",
                peer,
                each,
            ),
            Comparison(
                f"{name}, {rows:,} rows, one fit", timed(replicates=1), "metacart", peer, once
            ),
        ]
    peer = metacart(120, "random", True)
    results.append(
        Comparison("Whole run, look-ahead, 120 rows", whole_run(), "one metacart fit", peer, 1)
    )
    for rows in (120, 2000):
        for name, work in [
            ("Replicates", {}),
            ("Permutations", {"replicates": 1, "permutations": 999}),
        ]:
            two, one = fit(rows, threads=2, **work), fit(rows, **work)
            results.append(
                Comparison(f"{name} on two threads, {rows:,} rows", two, "one thread", one, 1.7)
            )
    for name, model in [("RE", "random"), ("FE", "fixed")]:
        small, large = (fit(rows, model=model, replicates=10) for rows in (2000, 20_000))
        results.append(
            Comparison(f"{name} tree, 20,000 rows", large, "15 x 2,000 rows", 15 * small, 1)
        )
    return results
