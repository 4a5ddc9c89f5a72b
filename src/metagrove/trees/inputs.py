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


def prepare(
    table: EffectTable, settings: TreeSettings, seed: int, index: pd.Index | None = None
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
    rows = table.canonical_order()
    if settings.missing == "drop" and table.moderators:
        rows = np.flatnonzero(~np.isnan([m.values for m in table.moderators]).any(axis=0))
        if len(rows) == 0:
            raise InputError("Every row lacks some moderator. Use missing: keep.")
        rows = rows[table.take(rows).canonical_order()]
    table = table.take(rows)
    if table.cluster is not None and not table.cluster.any():  # as in the baseline
        table = replace(table, cluster=None)
    if settings.seed is None:
        settings = settings.model_copy(update={"seed": seed})
    return Inputs(table, settings, index, rows)


def units_of(table: EffectTable) -> Integers:
    """Each row's independent unit: its cluster, or else its study."""
    return table.study if table.cluster is None else table.cluster
