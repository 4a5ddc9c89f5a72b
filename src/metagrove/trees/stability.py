"""How a tree fares when studies are resampled or left out. Refits keep the chosen size."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metagrove.models.rows import run_starts
from metagrove.parallel import thread_map
from metagrove.streams import stream
from metagrove.table import EffectTable, Integers
from metagrove.trees.inputs import Inputs, Mask, units_of
from metagrove.trees.shape import Shape

PARTS = ("resampled", "same_tree", "moved", "remaining")


@dataclass(frozen=True)
class Stability:
    resamples: int
    leaves: int  # the size regrown: the tree's own or, where it has no split, the next
    same_tree: float  # the share of resamples that sort their rows as the tree does
    moderators: pd.DataFrame
    pairs: pd.DataFrame
    left_out: pd.DataFrame

    def _tables(self) -> dict[str, pd.DataFrame]:
        changed = self.left_out[self.left_out["changed"]]
        return {
            f"Moderators chosen in {self.resamples} resamples": self.moderators,
            "Pairs on one branch": self.pairs.head(10),
            f"Studies whose removal changes the tree, of {len(self.left_out)} tried": changed,
        }

    def __repr__(self) -> str:
        return "\n\n".join(
            f"{title}\n{table.to_string(index=False) if len(table) else 'None'}"
            for title, table in self._tables().items()
        )

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{title}</p>{table.to_html(index=False)}" for title, table in self._tables().items()
        )


class Regrown(NamedTuple):
    steps: dict[int, tuple[int, list[int]]]  # the node that each divides, and its moderators
    group: Integers


class Refits(ABC):
    """`tree` has the size that is regrown."""

    def __init__(self, inputs: Inputs, tree: Shape, resamples: int, leave_out: int) -> None:
        self.table, self.seed, self.tree = inputs.table, inputs.settings.seed or 0, tree
        self.resamples, self.count = resamples, len(self.table.moderators)
        self.studies = self._most_influential(leave_out)
        self.starts, self.useful_threads = run_starts(units_of(self.table)), inputs.useful_threads

    @abstractmethod
    def regrow(self, table: EffectTable) -> Regrown: ...

    def without(self, held_out: Mask) -> Regrown:
        return self.regrow(self.table.take(np.flatnonzero(~held_out)))

    def run(self, batch: int, batches: int, threads: int | None) -> dict[str, NDArray[Any]]:
        resamples, studies = range(self.resamples)[batch::batches], self.studies[batch::batches]
        threads = self.useful_threads(threads)
        resampled = thread_map(self._resample, resamples, threads, "resamples")
        left_out = thread_map(self._leave_out, studies.tolist(), threads, "leaving out studies")
        shape = (len(resampled), self.count, self.count)
        return {
            "resampled": np.array([pairs for pairs, _ in resampled], bool).reshape(shape),
            "same_tree": np.array([same for _, same in resampled], bool),
            "remaining": np.array([used for used, _ in left_out], bool).reshape(
                len(left_out), self.count
            ),
            "moved": np.array([moved for _, moved in left_out], float),
        }

    def summarise(self, parts: Mapping[str, NDArray[Any]]) -> Stability:
        table = self.table
        names = np.array([moderator.name for moderator in table.moderators], dtype=object)
        share = parts["resampled"].sum(axis=0) / (self.resamples or np.nan)
        first, second = np.nonzero(np.triu(share > 0, 1))
        moderators = pd.DataFrame({"moderator": names, "share": share.diagonal()})
        pairs = pd.DataFrame(
            {"first": names[first], "second": names[second], "share": share[first, second]}
        )
        left_out = pd.DataFrame(
            {
                "study": [table.study_names[study] for study in self.studies],
                "changed": parts["moved"] > 0,
                "moved": parts["moved"],
                "moderators": [", ".join(map(str, names[used])) for used in parts["remaining"]],
            }
        )
        return Stability(
            self.resamples,
            self.tree.leaves,
            float(parts["same_tree"].sum() / (self.resamples or np.nan)),
            _descending(moderators, "share"),
            _descending(pairs, "share"),
            _descending(left_out, "moved"),
        )

    def _most_influential(self, count: int) -> Integers:
        """Studies far from the pooled mean make splits; far from their subgroup's, undo them."""
        table, tree = self.table, self.tree
        distance = np.maximum(
            np.abs(table.y - tree.node_estimate(0)),
            np.abs(table.y - tree.estimates.estimate[tree.group]),
        )
        influence = np.bincount(table.study, tree.weights * distance**2)
        return np.argsort(-influence, kind="stable")[: count if len(influence) > 1 else 0]

    def _resample(self, index: int) -> tuple[Mask, bool]:
        units = len(self.starts) - 1
        drawn = np.sort(stream(self.seed, "resamples", index).integers(units, size=units))
        sizes = self.starts[drawn + 1] - self.starts[drawn]
        unit = np.arange(units).repeat(sizes)
        rows = np.arange(len(unit)) + (self.starts[drawn + 1] - sizes.cumsum())[unit]
        table = self.table.take(rows)
        # What is drawn twice counts as two.
        study = np.zeros(len(rows), np.int64)
        study[1:] = ((unit[1:] != unit[:-1]) | (table.study[1:] != table.study[:-1])).cumsum()
        cluster = None if table.cluster is None else unit
        names = range(study[-1] + 1)
        regrown = self.regrow(replace(table, study=study, study_names=names, cluster=cluster))
        return self._on_one_branch(regrown), _alike(self.tree.group[rows], regrown.group)

    def _leave_out(self, study: int) -> tuple[Mask, float]:
        held_out = self.table.study == study
        regrown = self.without(held_out)
        groups = self.tree.group[~held_out], regrown.group
        moved = 0.0 if _alike(*groups) else _moved(*groups)
        return self._on_one_branch(regrown).diagonal(), moved

    def _on_one_branch(self, regrown: Regrown) -> Mask:
        """Which moderators lie on a common path from the root; the diagonal says which are used."""
        together = np.zeros((self.count, self.count), bool)
        above: dict[int, list[int]] = {0: []}
        for step, (node, moderators) in regrown.steps.items():
            above[2 * step + 1] = above[2 * step + 2] = branch = [*above[node], *moderators]
            for moderator in moderators:
                together[moderator, branch] = True
        return together | together.T


def _alike(before: Integers, after: Integers) -> bool:
    """Whether the groups are the same, but for their numbers."""
    forth, back = (np.empty(group.max() + 1, np.int64) for group in (before, after))
    forth[before], back[after] = after, before
    return bool(((forth[before] == after) & (back[after] == before)).all())


def _moved(before: Integers, after: Integers) -> float:
    """The share of rows outside the commonest match of their group, whichever way is worse."""
    pairs, counts = np.unique(before * (after.max() + 1) + after, return_counts=True)
    stayed = []
    for group in np.divmod(pairs, after.max() + 1):
        commonest = np.zeros(group.max() + 1, np.int64)
        np.maximum.at(commonest, group, counts)
        stayed.append(commonest.sum())
    return float(1 - min(stayed) / len(before))


def _descending(table: pd.DataFrame, column: str) -> pd.DataFrame:
    return table.sort_values(column, ascending=False, kind="stable", ignore_index=True)
