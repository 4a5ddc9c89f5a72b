"""How a tree fares when studies are resampled or left out. Refits keep the chosen size."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metagrove.parallel import thread_map
from metagrove.streams import stream
from metagrove.table import Integers
from metagrove.trees.grower import Grower, Mask
from metagrove.trees.path import Path, grow_path
from metagrove.trees.pruned import PrunedTree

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


class Refits:
    def __init__(self, pruned: PrunedTree, resamples: int, leave_out: int) -> None:
        grower, path = pruned.grower, pruned.path
        self.resamples, self.count = resamples, len(grower.table.moderators)
        # With no split, ask how stable the best rejected one is: a pair, under look-ahead.
        least = min(3 if grower.limits.lookahead else 2, path.leaves[-1])
        size = pruned.size or int(np.searchsorted(path.leaves, least))
        self.tree = PrunedTree(grower, path, size)
        if grower.limits.random:
            splits = max(1, size)
            grower = replace(grower, limits=grower.limits._replace(max_splits=splits))
        self.grower = grower
        self.studies = self._most_influential(leave_out)
        self.rows_of = np.split(
            np.arange(len(grower.table.y)), np.bincount(grower.table.study).cumsum()
        )

    def run(self, batch: int, batches: int, threads: int | None) -> dict[str, NDArray[Any]]:
        resamples, studies = range(self.resamples)[batch::batches], self.studies[batch::batches]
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
        table = self.grower.table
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
        table, tree = self.grower.table, self.tree
        distance = np.maximum(
            np.abs(table.y - tree.node_estimate(0)),
            np.abs(table.y - tree.estimates.estimate[tree.group]),
        )
        influence = np.bincount(table.study, self.grower.weights(tree.tau2) * distance**2)
        return np.argsort(-influence, kind="stable")[: count if self.grower.studies > 1 else 0]

    def _resample(self, index: int) -> tuple[Mask, bool]:
        studies = self.grower.studies
        drawn = np.sort(
            stream(self.grower.seed, "resamples", index).integers(studies, size=studies)
        )
        parts = [self.rows_of[study] for study in drawn.tolist()]
        rows, study = np.concatenate(parts), np.repeat(np.arange(studies), list(map(len, parts)))
        table = replace(self.grower.table.take(rows), study=study, study_names=drawn.tolist())
        grower = Grower.of(table, self.grower.settings)
        if grower.limits.random:
            grower = replace(grower, limits=self.grower.limits)
        path = grow_path(grower)
        size = self._nearest_size(path)
        return self._on_one_branch(path, size), _moved(
            self.tree.group[rows], path.leaf_of(size)
        ) == 0

    def _leave_out(self, study: int) -> tuple[Mask, float]:
        held_out = self.grower.table.study == study
        path = grow_path(self.grower, held_out)
        size = self._nearest_size(path)
        moved = _moved(self.tree.group[~held_out], path.leaf_of(size)[~held_out])
        return self._on_one_branch(path, size).diagonal(), moved

    def _nearest_size(self, path: Path) -> int:
        return int(np.abs(path.leaves - self.tree.leaves).argmin())

    def _on_one_branch(self, path: Path, size: int) -> Mask:
        """Which moderators lie on a common path from the root; the diagonal says which are used."""
        together = np.zeros((self.count, self.count), bool)
        above: dict[int, list[int]] = {0: []}
        for step in path.steps(size):
            branch = [*above[int(path.node[step])], int(path.moderator[step])]
            above[2 * step + 1] = above[2 * step + 2] = branch
            together[branch[-1], branch] = True
        return together | together.T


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
