"""`fit_tree` and a whole `metagrove run`, beside R's metacart on the same data."""

from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import whole_run
from harness import Comparison, run_r, seconds
from scenarios import MIXED, benchmark_review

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


def fit(rows: int, **settings: object) -> float:
    bare = {"replicates": REPLICATES, "permutations": 0, "adjust": False, "threads": 1}
    work = partial(mg.fit_tree, benchmark_review(rows), list(MIXED), **{**bare, **settings})
    return seconds(work, repeats=max(3, min(200, int(1 / seconds(work, repeats=1)))))


@cache
def metacart(rows: int, model: str, lookahead: bool) -> float | None:
    slow = model == "random" and (rows > 1000 or lookahead)
    with TemporaryDirectory() as folder:
        benchmark_review(rows).to_csv(file := Path(folder, "review.csv"), index=False)
        return run_r("trees.R", "metacart", file, model, lookahead, 1 if slow else 15)


def measure() -> list[Comparison]:
    whole_run(20)  # so that all kernels are compiled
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
    whole = whole_run(120, trees={"ahead": {"model": "random", "lookahead": True}})[0]
    results.append(
        Comparison("Whole run, look-ahead, 120 rows", whole, "one metacart fit", peer, 1)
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
        times = {rows: fit(rows, model=model, replicates=20) for rows in (200, 2000, 20_000)}
        for small, large in pairwise(times):
            work, beside = f"{name} tree, {large:,} rows", f"15 times our own {small:,} rows"
            results.append(Comparison(work, times[large], beside, 15 * times[small], 1))
    return results
