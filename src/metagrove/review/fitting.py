"""The baselines and trees of all of a review's analyses."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from metagrove import models, simulation, trees
from metagrove.parallel import process_map, thread_map
from metagrove.plan.analyses import Analysis
from metagrove.plan.review import Settings
from metagrove.results.baseline import Estimate
from metagrove.results.review import TreeFinding
from metagrove.results.tree import Detectable, TreeResult
from metagrove.review.gathering import Baselines, Trees
from metagrove.review.preparing import Effects, table_of
from metagrove.table import EffectTable

Part = dict[str, NDArray[Any]]
Parts = list[Part]  # one batch's: for each outcome in turn, for each of its trees
_SMALL_SECONDS = 5


def fit_baselines(effects: Effects) -> Baselines:
    mains, variants = {}, {}
    for main in effects.mains:
        settings = main.settings
        table = table_of(effects[main], settings)
        mains[main.name] = models.run_baseline(table, settings.baseline, settings.effect.variance)
        for variant in _with_data(effects, main):
            own = variant.settings
            variants[variant.name] = pool(table_of(effects[variant], own), own)
    return Baselines(mains=mains, variants=variants)


def pool(table: EffectTable, settings: Settings) -> Estimate:
    return models.pool(table, settings.baseline, settings.effect.variance)


def tree_finding(table: EffectTable, settings: Settings, seed: int) -> TreeFinding:
    """What the primary tree says, found without intervals or needless refits."""
    verdict = tree_job(table, settings, settings.primary_tree or "", seed).verdict()
    return TreeFinding(
        supported=verdict.supported, leaves=verdict.leaves, moderators=list(verdict.moderators)
    )


def tree_job(table: EffectTable, settings: Settings, name: str, seed: int) -> trees.Job:
    tree, variance = settings.trees[name], settings.effect.variance
    return trees.tree_job(table, tree, settings.baseline, seed=seed, variance=variance)


class Growing:
    """`search`, `follow_up` and `finish`, each for every tree. Batches change no result."""

    def __init__(self, effects: Effects, threads: int | None, only: Analysis | None = None) -> None:
        self.effects, self.threads, self.seed = effects, threads, effects.work.seed
        self.mains = [only] if only else effects.mains
        self.tables = {main.name: table_of(effects[main], main.settings) for main in self.mains}
        self.trees = [(main, name) for main in self.mains for name in main.settings.trees]
        self.jobs = [
            tree_job(self.tables[main.name], main.settings, name, self.seed)
            for main, name in self.trees
        ]

    def search(self, batch: int = 0, batches: int = 1) -> Parts:
        return [job.search(batch, batches, self.threads) for job in self.jobs]

    def follow_up(
        self,
        searches: Sequence[Parts],
        batch: int = 0,
        batches: int = 1,
        threads: int | None = None,
    ) -> Parts:
        return [
            job.follow_up(own, batch, batches, threads or self.threads)
            for job, *own in zip(self.jobs, *searches, strict=True)
        ]

    def finish(self, searches: Sequence[Parts] = (), follow_ups: Sequence[Parts] = ()) -> Trees:
        """Without the batches of a step, it does that step too."""
        searches = searches or [self.search()]
        follow_ups = follow_ups or [self.follow_up(searches)]
        mains: dict[str, dict[str, TreeResult]] = {name: {} for name in self.tables}
        for at, (main, name) in enumerate(self.trees):
            own = [[parts[at] for parts in step] for step in (searches, follow_ups)]
            tree = self.jobs[at].finish(*own).result()
            if name in main.settings.planted_trees and not tree.supported:
                tree = tree.model_copy(update={"detectable": self._detectable(main, name)})
            mains[main.name][name] = tree
        return Trees(mains=mains, variants=self._variants(mains))

    def _detectable(self, main: Analysis, name: str) -> Detectable | None:
        settings = main.settings
        return simulation.detectable_effect(
            self.tables[main.name],
            settings.trees[name],
            settings.detectable,
            self.seed,
            self.threads,
            settings.baseline,
        )

    def _variants(self, mains: dict[str, dict[str, TreeResult]]) -> dict[str, TreeFinding]:
        known: dict[str, TreeFinding] = {}
        variants = []
        for main in self.mains:
            if primary := main.settings.primary_tree:
                known[main.tree_key] = TreeFinding.of(mains[main.name][primary])
                variants += [one for one in _with_data(self.effects, main) if one.settings.trees]
        new = list({one.tree_key: one for one in variants if one.tree_key not in known}.values())

        def find(one: Analysis) -> TreeFinding:
            return tree_finding(table_of(self.effects[one], one.settings), one.settings, self.seed)

        found = thread_map(find, new, self.threads, "the variants' trees")
        known |= {one.tree_key: finding for one, finding in zip(new, found, strict=True)}
        return {one.name: known[one.tree_key] for one in variants}


def grow_in_processes(effects: Effects, cores: int) -> Trees:
    """Small trees keep threads waiting for each other, so outcomes or refits get processes."""
    if cores < 2:
        return Growing(effects, cores).finish()
    if len(effects.mains) >= 2 * cores:
        return _by_outcome(effects, cores)
    growing = Growing(effects, cores)
    if sum(job.seconds() for job in growing.jobs) > _SMALL_SECONDS:
        return growing.finish()
    searches, count = [growing.search()], 2 * min(cores, 4)
    parts = process_map(lambda at: growing.follow_up(searches, at, count, 1), range(count), cores)
    return growing.finish(searches, parts)


def _by_outcome(effects: Effects, cores: int) -> Trees:
    each = process_map(lambda one: Growing(effects, 1, one).finish(), effects.mains, cores, "trees")
    return Trees(
        mains={name: grown for one in each for name, grown in one.mains.items()},
        variants={name: found for one in each for name, found in one.variants.items()},
    )


def _with_data(effects: Effects, main: Analysis) -> list[Analysis]:
    return [one for one in effects.variants_of(main) if one.data_key in effects.items]
