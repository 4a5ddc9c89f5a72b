"""What either search starts from: the rows that take part, in an order of their own."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metagrove.errors import InputError, Problem
from metagrove.plan.base import MAX_LEVELS
from metagrove.plan.tree import TreeSettings
from metagrove.table import EffectTable, Integers

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Inputs:
    table: EffectTable  # in canonical order
    settings: TreeSettings
    index: pd.Index  # of the caller's rows
    rows: Integers  # the position there of each of the table's rows
    weightless: Mask  # the caller's rows that say nothing about a ratio, and take no part

    def useful_threads(self, threads: int | None) -> int | None:
        """Small refits spend their time in Python, where threads only get in each other's way."""
        small = len(self.rows) * len(self.table.moderators) ** 2 < 50_000
        return 1 if small and not self.settings.lookahead else threads


def prepare(
    table: EffectTable,
    settings: TreeSettings,
    seed: int,
    index: pd.Index | None = None,
    weightless: Mask | None = None,
) -> Inputs:
    problems = [
        Problem(
            f"has {len(moderator.levels):,} levels, and the limit is {MAX_LEVELS:,}.",
            "Merge levels, or make it numeric.",
            column=moderator.name,
        )
        for moderator in table.moderators
        if len(moderator.levels) > MAX_LEVELS
    ]
    if problems:
        raise InputError(problems)
    index = pd.RangeIndex(len(table.y)) if index is None else index
    weightless = np.zeros(len(index), bool) if weightless is None else weightless
    if weightless.all():  # there is nothing to compare
        table, weightless = replace(table, moderators=()), ~weightless
    kept = ~weightless
    if settings.missing == "drop" and table.moderators:
        kept &= ~np.isnan([m.values for m in table.moderators]).any(axis=0)
        if not kept.any():
            raise InputError("Every row lacks some moderator. Use missing: keep.")
    rows = np.flatnonzero(kept)
    rows = rows[(table if kept.all() else table.take(rows)).canonical_order()]
    table = table.take(rows)
    if table.cluster is not None and not table.cluster.any():  # as in the baseline
        table = replace(table, cluster=None)
    if settings.seed is None:
        settings = settings.model_copy(update={"seed": seed})
    return Inputs(table, settings, index, rows, weightless)


def units_of(table: EffectTable) -> Integers:
    """Each row's independent unit: its cluster, or else its study."""
    return table.study if table.cluster is None else table.cluster
