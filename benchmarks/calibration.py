"""The calibration study of the trees, printed as Markdown tables.

python benchmarks/calibration.py [part ...] [--scale 0.1] [--processes 1]
"""

import argparse
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import raw_scenarios
import scenarios
from raw_scenarios import Drawing
from scenarios import NULL, PURE, SKEWED, STRONG, THREE_WAY, TWO_WAY, WEAK, Scenario
from threadpoolctl import threadpool_limits

from metagrove.plan.tree import TreeSettings
from metagrove.table import EffectTable, Floats
from metagrove.trees import Job, Tree, tree_job, warm_up

STUDIES = (40, 80, 120)
CUT_DOWN = {"permutations": 199, "resamples": 0, "leave_out": 0}
ONE_CV = {"replicates": 1, "permutations": 0, "pruning": "paper"}
TREES: dict[str, dict[str, Any]] = {
    "Rules": {"search": "rules"},
    "RE": {"replicates": 25},
    "FE": {"replicates": 25, "model": "fixed"},
    "RE look-ahead": {"replicates": 25, "lookahead": True},
    "FE look-ahead": {"replicates": 25, "model": "fixed", "lookahead": True},
    "RE, one CV": ONE_CV,
    "FE, one CV": {**ONE_CV, "model": "fixed"},
}
Records = list[dict[str, float]]


class Cell(NamedTuple):
    scenario: Scenario | Drawing
    k: int
    reviews: int


@dataclass(frozen=True)
class Review:
    table: EffectTable
    means: Floats  # what the moderators imply for each row
    moderators: set[str]  # the true ones
    seed: int

    def job(self, tree: str, **changes: object) -> Job:
        settings = TreeSettings.checked({**CUT_DOWN, **TREES[tree], **changes})
        return tree_job(self.table, settings, seed=self.seed)

    def truth(self, tree: Tree, rows: np.ndarray) -> float:
        """The weighted mean of these rows' means."""
        sizes = np.bincount(self.table.study)[self.table.study]
        weights = 1 / ((1 + (sizes - 1) * tree.settings.rho) * (self.table.v + tree.tau2))
        return float(np.average(self.means[rows], weights=weights[rows]))


def false_claim(review: Review, trees: list[str]) -> Records:
    return [{tree: review.job(tree).verdict().supported for tree in trees}]


def detection(review: Review, trees: list[str]) -> Records:
    found = {tree: review.job(tree).verdict() for tree in trees}
    exact = {f"{tree}, exact": set(found[tree].moderators) == review.moderators for tree in trees}
    return [{tree: found[tree].leaves > 1 for tree in trees} | exact]


def further_split(review: Review, trees: list[str]) -> Records:
    verdict = review.job(trees[0]).verdict()
    false = bool(set(verdict.moderators) - review.moderators)
    return [{"A further split": verdict.leaves > 2, "A false moderator": false}]


def _covers(row: Any, truth: float, suffix: str) -> dict[str, float]:
    adjusted, naive = row.adjusted_high - row.adjusted_low, row.naive_high - row.naive_low
    return {
        f"Adjusted{suffix}": row.adjusted_low <= truth <= row.adjusted_high,
        f"Naive{suffix}": row.naive_low <= truth <= row.naive_high,
        f"Width{suffix}": adjusted / naive,
    }


def coverage(review: Review, trees: list[str]) -> Records:
    """A record for each subgroup and split. Meta-CART's count whether supported or not."""
    records: Records = []
    for name in trees:
        rules = name == "Rules"
        # With fewer than 399, no p is small enough to rule out a spurious split at 5%.
        job = review.job(name, permutations=399 if rules else 0)
        if job.verdict().leaves == 1:
            continue
        tree, suffix = job.run(1), f", {name}" * (len(trees) > 1)
        records.append({f"Trees{suffix}": 1})
        for at, row in enumerate(tree.subgroups.itertuples()):
            records.append(_covers(row, review.truth(tree, tree.membership == at), suffix))
        for row, truth in _differences(review, tree) if rules else ():
            records.append(_covers(row, truth, ", differences"))
    return records


def _differences(review: Review, tree: Any) -> Iterator[tuple[Any, float]]:
    nodes = tree.result().nodes
    below = {node.node: {node.subgroup} for node in nodes}
    for node in reversed(nodes[1:]):
        below[node.parent] |= below[node.node]
    for row in tree.splits.itertuples():
        sides = [list(below[node.node] - {None}) for node in nodes if node.parent == row.node]
        yes, no = (review.truth(tree, np.isin(tree.membership, side)) for side in sides)
        yield row, yes - no


def shrinking(review: Review, trees: list[str]) -> Records:
    """Of first splits that ask for exactly the true moderators."""
    job = review.job(trees[0], max_splits=1)
    verdict = job.verdict()
    records: Records = [{"Supported": verdict.supported}]
    if set(verdict.moderators) == review.moderators:
        ((row, truth),) = _differences(review, job.run(1))
        sizes = np.sign(truth) * np.array([truth, row.difference, row.shrunken])
        records.append(dict(zip(["Mean truth", "Mean raw", "Mean shrunken"], sizes, strict=True)))
    return records


def cells(chosen: list[Any], reviews: int, studies: tuple[int, ...] = STUDIES) -> list[Cell]:
    return [Cell(scenario, k, reviews) for scenario in chosen for k in studies]


BOTH, GREEDY, LOOKAHEAD = ["Rules", "RE"], ["RE", "FE"], ["RE look-ahead", "FE look-ahead"]
ONE_MODERATOR = [scenarios.MAIN, scenarios.SMALL, scenarios.STEP, scenarios.LEVELS]
Trial = Callable[[Review, list[str]], Records]
PARTS: dict[str, tuple[Trial, list[str], list[Cell]]] = {
    "power": (
        detection,
        BOTH,
        cells([TWO_WAY], 800, (20, 40))
        + cells([THREE_WAY], 400, (80,))
        + cells([PURE], 200, (40,))
        + cells([scenarios.WITHIN], 400, (30,))
        + cells([raw_scenarios.MANY_LEVELS], 400, (80,))
        + cells([scenarios.OUTLIER, scenarios.THRESHOLD, THREE_WAY], 200, (40,))
        + cells([TWO_WAY.clustered()], 200, (20,))
        + cells([scenarios.ACROSS], 200, (30,))
        + cells([raw_scenarios.WITHIN_LABS], 200, (60,))
        + cells([scenarios.MAIN], 200, (12, 20))
        + cells([*ONE_MODERATOR[1:], scenarios.LINE], 300, (40,))
        + cells([scenarios.TAIL, scenarios.LINE, scenarios.ADDITIVE], 200, (80,)),
    ),
    "false-claims": (
        false_claim,
        BOTH,
        cells(scenarios.NULLS[:3], 600, (12, 20, *STUDIES))
        + cells(scenarios.NULLS[3:], 600)
        + cells([scenarios.SKEWED_AND_UNEQUAL], 2000, (60,))
        + [Cell(design, k, 600) for design, k in raw_scenarios.NULLS],
    ),
    "undeclared": (false_claim, BOTH, cells([raw_scenarios.UNDECLARED_LABS], 300, (60,))),
    "further-splits": (
        further_split,
        ["Rules"],
        cells([*ONE_MODERATOR, scenarios.MAIN.clustered()], 400, (80,)),
    ),
    "coverage": (
        coverage,
        ["Rules"],
        cells([NULL, NULL.clustered(), SKEWED], 2000, (40,))
        + cells([WEAK, WEAK.clustered()], 300, (40,))
        + cells([TWO_WAY], 300, (20,))
        + cells([scenarios.THRESHOLD, scenarios.WITHIN], 150, (40,))
        + cells([scenarios.MAIN], 300, (40,))
        + cells([raw_scenarios.WITHIN_LABS], 150, (60,))
        + cells([raw_scenarios.PREVALENCES], 2000, (100,))
        + cells([raw_scenarios.UNEQUAL_PREVALENCES], 400, (100,)),
    ),
    "shrinking": (
        shrinking,
        ["Rules"],
        cells([scenarios.TINY], 1000, (40,))
        + cells([scenarios.TINY, WEAK], 300, (80,))
        + cells([TWO_WAY], 600, (20,))
        + cells([scenarios.STEP], 400, (40,)),
    ),
    "cart-false-claims": (false_claim, GREEDY, cells(scenarios.NULLS, 2000)),
    "cart-power": (
        detection,
        [*GREEDY, "RE, one CV", "FE, one CV"],
        cells(
            [scenarios.MAIN, TWO_WAY, scenarios.OUTLIER, TWO_WAY.clustered(), THREE_WAY, PURE], 500
        ),
    ),
    "cart-coverage": (
        coverage,
        GREEDY,
        cells([NULL], 5000)
        + cells([NULL.clustered()], 3000)
        + cells([WEAK], 300)
        + cells([WEAK.clustered(), scenarios.THRESHOLD, STRONG], 150)
        + cells([STRONG.clustered()], 100),
    ),
    "look-ahead-false-claims": (
        false_claim,
        LOOKAHEAD,
        cells([NULL], 1000) + cells(scenarios.NULLS[1:6], 1000, (40,)),
    ),
    "look-ahead-power": (detection, LOOKAHEAD, cells([TWO_WAY, PURE], 100, (40, 80))),
    "look-ahead-coverage": (coverage, LOOKAHEAD, [Cell(NULL, 40, 2000), Cell(PURE, 40, 100)]),
}


def one_review(trial: Trial, trees: list[str], cell: Cell, index: int) -> Records:
    seed = zlib.crc32(f"{cell.scenario.name} {cell.k} {index}".encode())
    table, means = cell.scenario.table(cell.k, seed)
    return trial(Review(table, means, cell.scenario.true_moderators, index), trees)


def shown(values: pd.Series) -> str:
    """By the column's name: a count, a median ratio, a mean, or else a percentage."""
    values, kind = values.dropna().astype(float), str(values.name).split()[0].rstrip(",")
    if kind == "Trees":
        return f"{len(values):,}"
    if kind in ("Width", "Mean"):
        return f"{values.median():.2f}" if kind == "Width" else f"{values.mean():.3f}"
    return f"{100 * values.mean():.1f}"


def table(pool: ProcessPoolExecutor, part: str, scale: float) -> Iterator[str]:
    trial, trees, chosen = PARTS[part]
    everything: list[pd.DataFrame] = []
    for cell in chosen:
        count = round(scale * cell.reviews)
        found = pool.map(partial(one_review, trial, trees, cell), range(count), chunksize=20)
        everything.append(pd.DataFrame(record for records in found for record in records))
    together = pd.concat(everything)
    yield f"| Data | Studies | Reviews | {' | '.join(together)} |"
    yield "| --- " + "| ---: " * (2 + together.shape[1]) + "|"
    names = [f"{c.scenario.name} | {c.k} | {round(scale * c.reviews):,}" for c in chosen]
    for name, records in zip([*names, "All cells | |"], [*everything, together], strict=True):
        columns = records.reindex(columns=together.columns)
        yield f"| {name} | {' | '.join(shown(columns[column]) for column in columns)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="part", help=", ".join(PARTS))
    parser.add_argument("--scale", type=float, default=1.0, help="share of the reviews to simulate")
    parser.add_argument("--processes", type=int, help="by default, one for each core")
    arguments = parser.parse_args()
    warm_up()
    with ProcessPoolExecutor(arguments.processes, None, threadpool_limits, (1,)) as pool:
        for part in arguments.parts or PARTS:
            print(f"\n## {part}\n", *table(pool, part, arguments.scale), sep="\n", flush=True)


if __name__ == "__main__":
    main()
