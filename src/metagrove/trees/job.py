"""The whole procedure for one tree, in batches that any number of jobs can share."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from metagrove.parallel import shares, thread_map
from metagrove.plan.tree import TreeSettings
from metagrove.table import Floats, Integers
from metagrove.trees import stability
from metagrove.trees.crossval import CrossValidation, count_votes, replicates_at_once
from metagrove.trees.folds import dealt_folds
from metagrove.trees.inputs import prepare
from metagrove.trees.intervals import VOTERS, adjusted_limits
from metagrove.trees.path import Path, grow_path
from metagrove.trees.permutation import BLOCK, SCHEMES, PermutationTest, p_value
from metagrove.trees.pruned import PrunedTree
from metagrove.trees.result import Tree

Part = dict[str, NDArray[Any]]


class Verdict(NamedTuple):
    """An unsupported tree counts as the root."""

    supported: bool
    leaves: int = 1
    moderators: tuple[str, ...] = ()


class TreeJob:
    """`search`, then `follow_up`, then `finish`. Batch b of n does items b, b + n, b + 2n..."""

    def __init__(
        self,
        data: pd.DataFrame,
        moderators: Sequence[str],
        settings: TreeSettings,
        *,
        yi: str = "yi",
        vi: str = "vi",
        study: str | None = None,
        seed: int = 0,
        fold_labels: ArrayLike | None = None,
    ) -> None:
        self.inputs = prepare(data, moderators, settings, yi, vi, study, seed, fold_labels)
        self.grower = self.inputs.grower
        self.settings = self.grower.settings

    def with_effects(self, y: Floats) -> Self:
        """The same job on other effects, given in the order of the data's rows."""
        job = copy(self)
        job.grower = self.grower.with_effects(np.asarray(y, dtype=np.float64)[self.inputs.rows])
        job.inputs = replace(self.inputs, grower=job.grower)
        for cached in ("path", "_validation"):
            vars(job).pop(cached, None)
        return job

    @cached_property
    def path(self) -> Path:
        return grow_path(self.grower)

    @cached_property
    def _validation(self) -> CrossValidation:
        return CrossValidation(self.grower, self.path)

    def search(self, batch: int = 0, batches: int = 1, threads: int | None = None) -> Part:
        """This batch's replicates of the cross-validation, and its permutations."""
        curves = self._replicates(range(self._dealt_replicates)[batch::batches], threads)
        part = {"batch": np.array(batch), "curves": curves}
        if self.inputs.given_folds is not None and batch == 0:
            part["given_curves"] = self._validation.curves(self.inputs.given_folds, threads)
        if self.settings.permutations:
            test = PermutationTest(self.grower)
            blocks = [(s, b) for s in SCHEMES for b in range(test.blocks)][batch::batches]
            runs = shares(blocks, threads, max(1, self.grower.trees_at_once // BLOCK))
            null = chain.from_iterable(thread_map(test.null_blocks, runs, threads, "permutations"))
            part |= {f"{scheme}_{b}": q for (scheme, b), q in zip(blocks, null, strict=True)}
        return part

    def follow_up(
        self, searches: Sequence[Part], batch: int = 0, batches: int = 1, threads: int | None = None
    ) -> Part:
        """This batch's share of what needs the pruned tree: intervals and stability."""
        part = {"batch": np.array(batch)}
        if not (self.settings.adjust or self.settings.resamples or self.settings.leave_out):
            return part
        pruned = self._pruned(self._curves(searches)[0])
        if self.settings.adjust:
            folds = self._folds(range(min(VOTERS, self.settings.replicates)))
            se, df = pruned.estimates.full_se, pruned.estimates.full_df
            limits = thread_map(
                lambda g: adjusted_limits(self.grower, folds, pruned.group == g, se[g], df[g]),
                range(pruned.leaves)[batch::batches],
                threads,
                "adjusted intervals",
            )
            part["limits"] = np.reshape(limits, (-1, 2))
        counts = self.settings.resamples, self.settings.leave_out
        return part | stability.Refits(pruned, *counts).run(batch, batches, threads)

    def finish(self, searches: Sequence[Part], follow_ups: Sequence[Part]) -> Tree:
        curves, dealt = self._curves(searches)
        pruned, p, found = self._pruned(curves), None, None
        if self.settings.permutations:
            test = PermutationTest(self.grower)
            blocks = {name: part[name] for part in searches for name in part}
            nulls = [np.vstack([blocks[f"{s}_{b}"] for b in range(test.blocks)]) for s in SCHEMES]
            observed = test.observed()
            p = max(p_value(observed, null) for null in nulls)
        if self.settings.resamples or self.settings.leave_out:
            refits = stability.Refits(pruned, self.settings.resamples, self.settings.leave_out)
            found = refits.summarise({name: _gather(follow_ups, name) for name in stability.PARTS})
        limits = _gather(follow_ups, "limits") if self.settings.adjust else None
        usual = dealt if self.settings.r_seed is not None else None
        return Tree(self.inputs, pruned, curves, p, limits, found, usual)

    def verdict(self) -> Verdict:
        """What `finish` would say of support, found on one thread with no needless refit."""
        if self.settings.permutations and not PermutationTest(self.grower).passes():
            return Verdict(False)
        replicates = self.settings.replicates if self.inputs.given_folds is None else 1
        size = self._validation.early_vote(self._folds, replicates, lead=replicates)
        pruned = PrunedTree(self.grower, self.path, size)
        return Verdict(size > 0, pruned.leaves, pruned.moderators)

    @property
    def _dealt_replicates(self) -> int:
        # A replay deals the usual replicates too, to show whether R's seed was a lucky one.
        deals = self.inputs.given_folds is None or self.settings.r_seed is not None
        return self.settings.replicates * deals

    def _folds(self, replicates: range) -> Integers:
        given = self.inputs.given_folds
        return dealt_folds(self.grower, replicates) if given is None else given

    def _replicates(self, replicates: range, threads: int | None) -> Floats:
        validation, inner = self._validation, threads if len(replicates) == 1 else 1
        curves = thread_map(
            lambda share: validation.curves(dealt_folds(self.grower, share), inner),
            shares(replicates, threads, replicates_at_once(self.grower)),
            threads,
            "cross-validation",
        )
        return np.concatenate([np.empty((0, 2, self.path.sizes)), *curves])

    def _curves(self, searches: Sequence[Part]) -> tuple[Floats, Floats]:
        """The curves that choose the size, and those of the dealt replicates."""
        dealt = _gather(searches, "curves")
        given = (part["given_curves"] for part in searches if "given_curves" in part)
        return next(given, dealt), dealt

    def _pruned(self, curves: Floats) -> PrunedTree:
        size = int(count_votes(curves, self.settings.c or 0.0).argmax())
        return PrunedTree(self.grower, self.path, size)


def _gather(parts: Sequence[Part], name: str) -> NDArray[Any]:
    """All batches' items under this name, back in their own order."""
    shares = {int(part["batch"]): part[name] for part in parts}
    items = np.empty((sum(map(len, shares.values())), *shares[0].shape[1:]), shares[0].dtype)
    for batch in range(len(shares)):
        items[batch :: len(shares)] = shares[batch]
    return items
