"""The calibration study: false claims, power and coverage, printed as Markdown tables.

python benchmarks/calibration.py [false-claims] [power] [coverage] [--scale 0.1]
"""

import argparse
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd
import scenarios
from scenarios import Scenario
from threadpoolctl import threadpool_limits

import metagrove as mg
from metagrove.plan.tree import TreeSettings
from metagrove.trees import TreeJob, warm_up
from metagrove.trees.cart.permutation import PermutationTest

STUDIES = (40, 80, 120)
CUT_DOWN = {"replicates": 25, "permutations": 199}
TREES = {
    "RE": {},
    "FE": {"model": "fixed"},
    "RE look-ahead": {"lookahead": True},
    "FE look-ahead": {"model": "fixed", "lookahead": True},
}
GREEDY, LOOKAHEAD = list(TREES)[:2], list(TREES)[2:]


@dataclass(frozen=True)
class Cell:
    scenario: Scenario
    tree: str
    k: int
    reviews: int

    def review(self, index: int) -> tuple[pd.DataFrame, list[str]]:
        return self.scenario.review(
            self.k, zlib.crc32(f"{self.scenario.name} {self.k} {index}".encode())
        )

    def job(
        self, data: pd.DataFrame, moderators: list[str], seed: int, **changes: object
    ) -> TreeJob:
        settings = TreeSettings.checked({**CUT_DOWN, **TREES[self.tree], **changes})
        return TreeJob(data, moderators, settings, study="study", seed=seed)


def cells(
    chosen: list[Scenario], trees: list[str], reviews: int, studies: tuple[int, ...] = STUDIES
) -> list[Cell]:
    return [
        Cell(scenario, tree, k, reviews) for scenario in chosen for tree in trees for k in studies
    ]


def false_claim(cell: Cell, index: int) -> list[dict[str, float]]:
    job = cell.job(*cell.review(index), index)
    significant = PermutationTest(job.grower).passes()
    return [{"p ≤ 0.05": significant, "supported": significant and job.verdict().supported}]


def detection(cell: Cell, index: int) -> list[dict[str, float]]:
    review, truth = cell.review(index), cell.scenario.true_moderators
    ours = cell.job(*review, index).verdict()
    single = cell.job(*review, index, replicates=1, permutations=0, pruning="paper").verdict()
    return [
        {
            "supported": ours.supported,
            "recovered": set(ours.moderators) == truth,
            "one CV: a tree": single.supported,
            "one CV: recovered": set(single.moderators) == truth,
        }
    ]


def coverage(cell: Cell, index: int) -> list[dict[str, float]]:
    """One record for each subgroup of a tree that survives pruning, supported or not."""
    data, moderators = cell.review(index)
    if not cell.job(data, moderators, index, permutations=0).verdict().supported:
        return []
    settings = {**CUT_DOWN, **TREES[cell.tree], "permutations": 0}
    tree = mg.fit_tree(data, moderators, study="study", seed=index, threads=1, **settings)
    rows = data.groupby("study")["yi"].transform("size")
    weights = 1 / ((1 + (rows - 1) * tree.settings.rho) * (data["vi"] + tree.tau2))
    truth = np.bincount(tree.membership, weights * data["true_mean"]) / np.bincount(
        tree.membership, weights
    )
    return [
        {
            "adjusted": group.adjusted_low <= mean <= group.adjusted_high,
            "naive": group.naive_low <= mean <= group.naive_high,
            "width": (group.adjusted_high - group.adjusted_low)
            / (group.naive_high - group.naive_low),
        }
        for group, mean in zip(tree.subgroups.itertuples(), truth, strict=True)
    ]


NULL, WEAK, STRONG = scenarios.NULL, scenarios.WEAK, scenarios.STRONG
Trial = Callable[[Cell, int], list[dict[str, float]]]
PARTS: dict[str, tuple[Trial, list[Cell]]] = {
    "false-claims": (
        false_claim,
        cells(scenarios.NULLS, GREEDY, 2000)
        + cells([NULL], LOOKAHEAD, 1000)
        + cells(scenarios.NULLS[1:6], LOOKAHEAD[:1], 1000, (40,)),
    ),
    "power": (
        detection,
        cells(scenarios.SIGNALS, GREEDY, 500)
        + cells([scenarios.TWO_WAY, scenarios.PURE], LOOKAHEAD, 100, (40, 80)),
    ),
    "coverage": (
        coverage,
        cells([NULL], GREEDY, 5000)
        + cells([NULL.clustered()], GREEDY, 3000)
        + cells([WEAK], GREEDY, 300)
        + cells([WEAK.clustered(), scenarios.THRESHOLD, STRONG], GREEDY, 150)
        + cells([STRONG.clustered()], GREEDY, 100)
        + cells([NULL], LOOKAHEAD, 2000, (40,))
        + cells([scenarios.PURE], LOOKAHEAD, 100, (40,)),
    ),
}


def percent(records: pd.DataFrame, column: str) -> str:
    """A share with its Monte Carlo error, which treats the records of one review as a cluster."""
    hits = records[column].astype(float)
    error = np.sqrt(((hits - hits.mean()).groupby(records["review"]).sum() ** 2).sum()) / len(hits)
    return f"{100 * hits.mean():.1f} ({100 * error:.1f})"


def summarise(records: pd.DataFrame) -> str:
    if records.empty:
        return "no tree"
    shares = [percent(records, column) for column in records if column not in ("review", "width")]
    if "width" in records:
        shares += [f"{records['width'].median():.2f}", str(records["review"].nunique())]
    return " / ".join(shares)


def table(
    pool: ProcessPoolExecutor, trial: Trial, chosen: list[Cell], scale: float
) -> Iterator[str]:
    yield f"| Data | Tree | Reviews | {' | '.join(f'{k} studies' for k in STUDIES)} |"
    yield "| --- " * (3 + len(STUDIES)) + "|"
    everything = []
    for (name, tree, reviews), row in groupby(
        chosen, lambda c: (c.scenario.name, c.tree, c.reviews)
    ):
        count, shown = round(scale * reviews), dict.fromkeys(STUDIES, "")
        for cell in row:
            found = pool.map(partial(trial, cell), range(count), chunksize=10)
            first = sum(len(records) for records in everything) * 10_000
            records = pd.DataFrame(
                {**record, "review": first + index}
                for index, each in enumerate(found)
                for record in each
            )
            everything.append(records)
            shown[cell.k] = summarise(records)
        yield f"| {name} | {tree} | {count:,} | {' | '.join(shown.values())} |"
    columns = " / ".join(column for column in everything[-1] if column != "review")
    yield f"\nAll cells together ({columns}): {summarise(pd.concat(everything))}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="part", help=", ".join(PARTS))
    parser.add_argument("--scale", type=float, default=1.0, help="share of the reviews to simulate")
    arguments = parser.parse_args()
    warm_up()
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        for part in arguments.parts or PARTS:
            print(f"## {part}\n")
            for line in table(pool, *PARTS[part], arguments.scale):
                print(line, flush=True)


if __name__ == "__main__":
    main()
