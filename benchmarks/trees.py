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


def rule_tree(rows: int, moderators: int = len(MIXED), permutations: int = 999) -> float:
    """Further moderators are the usual ten, shuffled."""
    data, names = benchmark_review(rows), list(MIXED)
    noise = {
        f"m{at}": data[names[at % len(names)]].sample(frac=1, random_state=at).array
        for at in range(len(names), moderators)
    }
    bare = {"search": "rules", "permutations": permutations, "adjust": False, "threads": 1}
    return seconds(partial(mg.fit_tree, data.assign(**noise), [*names, *noise], **bare), repeats=3)


def rule_trees() -> list[Comparison]:
    times = {rows: rule_tree(rows) for rows in (120, 2000, 20_000)}
    results = [
        Comparison(
            f"Rule tree with its test, {rows:,} rows",
            times[rows],
            "one metacart RE fit",
            metacart(rows, "random", False),
            target,
        )
        for rows, target in [(120, 2), (2000, 10)]
    ]
    few, many = (rule_tree(120, moderators, permutations=99) for moderators in (30, 300))
    return [
        *results,
        Comparison(
            "Rule tree, 20,000 rows",
            times[20_000],
            "15 times our own 2,000 rows",
            15 * times[2000],
            1,
        ),
        Comparison(
            "Rule tree, 300 moderators",
            many,
            "100 times our own 30",
            100 * few,
            1,
            "99 rearrangements",
        ),
    ]


@cache
def metacart(rows: int, model: str, lookahead: bool) -> float | None:
    slow = model == "random" and (rows > 1000 or lookahead)
    with TemporaryDirectory() as folder:
        benchmark_review(rows).to_csv(file := Path(folder, "review.csv"), index=False)
        return run_r("trees.R", "metacart", file, model, lookahead, 1 if slow else 15)


def measure() -> list[Comparison]:
    whole_run(20)  # so that all kernels are compiled
    results = rule_trees()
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
    whole = whole_run(120, trees={"ahead": {"model": "random", "lookahead": True}})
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
