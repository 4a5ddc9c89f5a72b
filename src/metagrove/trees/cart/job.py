"""Meta-CART's whole procedure, in batches."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from metagrove.parallel import shares, thread_map
from metagrove.plan.tree import TreeSettings
from metagrove.table import Floats, Integers
from metagrove.trees.cart.cost import estimate_seconds
from metagrove.trees.cart.crossval import CrossValidation, count_votes, replicates_at_once
from metagrove.trees.cart.folds import dealt_folds, labelled_folds, replayed_folds
from metagrove.trees.cart.grower import Grower
from metagrove.trees.cart.path import Path, grow_path
from metagrove.trees.cart.permutation import BLOCK, SCHEMES, PermutationTest, p_value
from metagrove.trees.cart.pruned import PrunedTree
from metagrove.trees.cart.refits import VOTERS, CartRefits, adjusted_limits
from metagrove.trees.cart.result import CartTree
from metagrove.trees.inputs import Inputs, units_of
from metagrove.trees.job import Job, Part, gather, gathered_stability
from metagrove.trees.support import Verdict


class CartJob(Job):
    def __init__(self, inputs: Inputs, fold_labels: ArrayLike | None = None) -> None:
        settings, folds = inputs.settings, None
        if settings.r_seed is not None:
            folds = replayed_folds(inputs, fold_labels)
        elif fold_labels is not None:
            folds = labelled_folds(inputs, fold_labels)
            settings = settings.model_copy(update={"folds": int(folds.max()) + 1, "replicates": 1})
        settings = _resolved(settings, int(units_of(inputs.table)[-1]) + 1, folds is None)
        super().__init__(replace(inputs, settings=settings))
        self.grower = Grower.of(inputs.table, settings)
        # The caller's or R's, in place of dealt ones: 1 x rows.
        self._given_folds = None if folds is None else folds[None]

    def seconds(self) -> float:
        return estimate_seconds(self.grower)

    def with_effects(self, y: Floats) -> Self:
        """The same job on other effects, given in the order of its table."""
        job = copy(self)
        job.grower = self.grower.with_effects(y)
        job.inputs = replace(self.inputs, table=replace(self.inputs.table, y=job.grower.table.y))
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
        if self._given_folds is not None and batch == 0:
            part["given_curves"] = self._validation.curves(self._given_folds, threads)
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
        part = {"batch": np.array(batch)}
        if not (self.settings.adjust or self.refits):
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
        return part | self._refits(pruned).run(batch, batches, threads)

    def finish(self, searches: Sequence[Part], follow_ups: Sequence[Part]) -> CartTree:
        curves, dealt = self._curves(searches)
        pruned, p = self._pruned(curves), None
        if self.settings.permutations:
            test = PermutationTest(self.grower)
            blocks = {name: part[name] for part in searches for name in part}
            nulls = [np.vstack([blocks[f"{s}_{b}"] for b in range(test.blocks)]) for s in SCHEMES]
            observed = test.observed()
            p = max(p_value(observed, null) for null in nulls)
        found = gathered_stability(self._refits(pruned), follow_ups) if self.refits else None
        limits = gather(follow_ups, "limits") if self.settings.adjust else None
        usual = dealt if self.settings.r_seed is not None else None
        return CartTree(self.inputs, pruned, p, limits, found, curves, usual)

    def verdict(self) -> Verdict:
        passes = PermutationTest(self.grower).passes() if self.settings.permutations else None
        if passes is False:
            return Verdict(False)
        replicates = self.settings.replicates if self._given_folds is None else 1
        size = self._validation.early_vote(self._folds, replicates, lead=replicates)
        return Verdict.of(PrunedTree(self.grower, self.path, size), passes)

    @property
    def _dealt_replicates(self) -> int:
        # A replay deals the usual replicates too, to show whether R's seed was a lucky one.
        deals = self._given_folds is None or self.settings.r_seed is not None
        return self.settings.replicates * deals

    def _folds(self, replicates: range) -> Integers:
        given = self._given_folds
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
        dealt = gather(searches, "curves")
        given = (part["given_curves"] for part in searches if "given_curves" in part)
        return next(given, dealt), dealt

    def _pruned(self, curves: Floats) -> PrunedTree:
        size = int(count_votes(curves, self.settings.c or 0.0).argmax())
        return PrunedTree(self.grower, self.path, size)

    def _refits(self, pruned: PrunedTree) -> CartRefits:
        return CartRefits(self.inputs, pruned, self.settings.resamples, self.settings.leave_out)


def _resolved(settings: TreeSettings, studies: int, dealt: bool) -> TreeSettings:
    leave_one_out = dealt and (settings.folds == "loo" or int(settings.folds) >= studies)
    usual = {"c": 1.0 if studies < 80 else 0.5, "cp": 1e-5 if settings.model == "random" else 1e-4}
    values: dict[str, float] = {k: v for k, v in usual.items() if getattr(settings, k) is None}
    if leave_one_out:  # every replicate would be the same
        values |= {"folds": studies, "replicates": 1}
    return settings.model_copy(update=values)
