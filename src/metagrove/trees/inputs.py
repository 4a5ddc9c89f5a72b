"""From a caller's data and settings to a grower: row order, defaults, folds and limits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from metagrove.errors import InputError, Problem
from metagrove.plan.base import MAX_LEVELS
from metagrove.plan.tree import TreeSettings
from metagrove.table import EffectTable, Integers, effect_table, name_rows
from metagrove.trees.folds import r_folds
from metagrove.trees.grower import Grower

_LARGEST = 1e30  # the search takes high powers of the weights


@dataclass(frozen=True)
class Inputs:
    grower: Grower
    index: pd.Index  # of the caller's data
    rows: Integers  # the position there of each of the grower's rows
    given_folds: Integers | None  # 1 x rows; the caller's or R's, in place of dealt ones


def prepare(
    data: pd.DataFrame,
    moderators: Sequence[str],
    settings: TreeSettings,
    yi: str,
    vi: str,
    study: str | None,
    seed: int,
    fold_labels: ArrayLike | None,
) -> Inputs:
    table = effect_table(data, moderators, yi, vi, study)
    _check_limits(data, table, vi)
    rows = table.canonical_order()
    if settings.missing == "drop" and table.moderators:
        rows = np.flatnonzero(~np.isnan([m.values for m in table.moderators]).any(axis=0))
        if len(rows) == 0:
            raise InputError("Every row lacks some moderator. Use missing: keep.")
        rows = rows[table.take(rows).canonical_order()]
    table = table.take(rows)

    folds = None
    if settings.r_seed is not None:
        folds = _replayed_folds(table, settings, fold_labels)[rows.argsort().argsort()]
    elif fold_labels is not None:
        folds = _labelled_folds(data, table, rows, fold_labels)
        settings = settings.model_copy(update={"folds": int(folds.max()) + 1, "replicates": 1})
    grower = Grower.of(table, _resolved(settings, len(table.study_names), seed, folds is None))
    return Inputs(grower, data.index, rows, None if folds is None else folds[None])


def _resolved(settings: TreeSettings, studies: int, seed: int, dealt: bool) -> TreeSettings:
    leave_one_out = dealt and (settings.folds == "loo" or int(settings.folds) >= studies)
    usual = {
        "c": 1.0 if studies < 80 else 0.5,
        "cp": 1e-5 if settings.model == "random" else 1e-4,
        "seed": seed,
    }
    values: dict[str, float] = {k: v for k, v in usual.items() if getattr(settings, k) is None}
    if leave_one_out:  # every replicate would be the same
        values |= {"folds": studies, "replicates": 1}
    return settings.model_copy(update=values)


def _check_limits(data: pd.DataFrame, table: EffectTable, vi: str) -> None:
    problems = [
        Problem(
            f"has {len(moderator.levels):,} levels, and the limit is {MAX_LEVELS:,}.",
            "Merge levels, or make it numeric.",
            column=moderator.name,
        )
        for moderator in table.moderators
        if len(moderator.levels) > MAX_LEVELS
    ]
    extreme = (np.abs(table.y) > _LARGEST) | (table.v > _LARGEST) | (table.v < 1 / _LARGEST)
    if extreme.any():
        message = f"the effect or variance is outside {1 / _LARGEST:g} to {_LARGEST:g}."
        remedy = "Use other units, or remove these rows."
        problems.append(Problem(message, remedy, row=name_rows(data, extreme), column=vi))
    if problems:
        raise InputError(problems)


def _replayed_folds(table: EffectTable, settings: TreeSettings, labels: object) -> Integers:
    if table.dependent:
        raise InputError(
            "r_seed replays metacart, which takes every row as its own study, but study ids "
            "repeat. Replay it in a review with `study: null`."
        )
    if labels is not None or settings.folds == "loo" or int(settings.folds) > len(table.y):
        raise InputError("r_seed needs `folds` to be a number, at most the number of rows.")
    return r_folds(
        settings.r_seed or 0, settings.r_sampler, settings.model, len(table.y), int(settings.folds)
    )


def _labelled_folds(
    data: pd.DataFrame, table: EffectTable, rows: Integers, labels: ArrayLike
) -> Integers:
    labels = np.asarray(labels)
    if labels.shape != (len(data),) or pd.isna(labels).any():
        raise InputError(f"folds needs one label for each of the {len(data)} rows.")
    folds = pd.factorize(labels[rows])[0]
    if folds.max() == 0:
        raise InputError("folds needs at least two different labels.")
    parted = np.flatnonzero((np.diff(table.study) == 0) & (np.diff(folds) != 0))
    if len(parted):
        name = table.study_names[table.study[parted[0]]]
        raise InputError(f"folds parts the rows of study {name!r}. Give each study one label.")
    return folds
