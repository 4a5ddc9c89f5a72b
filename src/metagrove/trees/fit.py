"""The Python interface to trees."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from metagrove.plan.baseline import BaselineSettings
from metagrove.plan.tree import TreeSettings
from metagrove.table import Columns, EffectTable, effect_table
from metagrove.trees.cart.job import CartJob
from metagrove.trees.inputs import prepare
from metagrove.trees.job import Job
from metagrove.trees.result import Tree

_DEFAULT = TreeSettings()
_SETTINGS = frozenset(TreeSettings.model_fields)


def tree_job(
    table: EffectTable,
    settings: TreeSettings,
    baseline: BaselineSettings | None = None,
    seed: int = 0,
    variance: str | None = None,
) -> Job:
    """`baseline` and `variance` give the model that reports a rule tree's subgroups."""
    return CartJob(prepare(table, settings, seed))


def TreeJob(data, moderators, settings, *, study=None, seed=0):  # type: ignore
    return tree_job(effect_table(data, moderators, "yi", "vi", study), settings, seed=seed)


def estimate_seconds(data, moderators, settings, study=None):  # type: ignore
    return TreeJob(data, moderators, settings, study=study).seconds()


def fit_tree(
    data: pd.DataFrame,
    moderators: Sequence[str],
    yi: str = "yi",
    vi: str = "vi",
    study: Columns | None = None,
    *,
    cluster: Columns | None = None,
    model: Literal["random", "fixed"] = _DEFAULT.model,
    lookahead: bool = _DEFAULT.lookahead,
    min_split: int = _DEFAULT.min_split,
    min_leaf: int = _DEFAULT.min_leaf,
    cp: float | None = _DEFAULT.cp,
    max_splits: int = _DEFAULT.max_splits,
    max_depth: int = _DEFAULT.max_depth,
    c: float | None = _DEFAULT.c,
    pruning: Literal["robust", "paper"] | None = None,
    folds: int | Literal["loo"] | ArrayLike = _DEFAULT.folds,
    replicates: int = _DEFAULT.replicates,
    missing: Literal["keep", "drop"] = _DEFAULT.missing,
    rho: float = _DEFAULT.rho,
    permutations: int = _DEFAULT.permutations,
    alpha: float = _DEFAULT.alpha,
    adjust: bool = _DEFAULT.adjust,
    seed: int = 0,
    r_seed: int | None = _DEFAULT.r_seed,
    r_sampler: Literal["rejection", "rounding"] = _DEFAULT.r_sampler,
    threads: int | None = None,
) -> Tree:
    """Grow, prune and test a meta-CART tree of `moderators` on the effects in `data`.

    A moderator's dtype gives its type: numeric, ordered categorical (ordinal), or anything else
    (nominal). Rows that share a value of the column `study` are dependent.

    `folds` is a number, "loo", or one label for each row, which means one replicate. `pruning`
    is "robust" unless `r_seed` replays metacart. `permutations=0` skips the permutation test,
    and `adjust=False` the selection-adjusted intervals. `threads` never changes a result.
    """
    given = {k: v for k, v in locals().items() if k in _SETTINGS and v is not None}
    labels = given.pop("folds") if np.ndim(folds) else None
    settings = TreeSettings.checked({**given, "resamples": 0, "leave_out": 0})
    table = effect_table(data, moderators, yi, vi, study, cluster)
    return CartJob(prepare(table, settings, seed, data.index), labels).run(threads)


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    data = pd.DataFrame({"yi": np.arange(8.0), "vi": 1.0, "x": np.arange(8.0)})
    for model in ("random", "fixed"):
        fit_tree(data, ["x"], model=model, permutations=0, adjust=False, threads=1)
