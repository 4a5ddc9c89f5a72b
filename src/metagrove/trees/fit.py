"""The Python interface to trees."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_list_like

from metagrove.effects.pooled import weightless
from metagrove.plan.baseline import BaselineSettings
from metagrove.plan.tree import TreeSettings
from metagrove.table import Columns, EffectTable, effect_table
from metagrove.trees.cart.job import CartJob
from metagrove.trees.inputs import Inputs, prepare
from metagrove.trees.job import Job
from metagrove.trees.result import Tree
from metagrove.trees.rules.grown import Baseline
from metagrove.trees.rules.job import RuleJob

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
    corrected = baseline is not None and baseline.double_zero == "corrected"
    inputs = prepare(table, settings, seed, weightless=None if corrected else weightless(table))
    return _job(inputs, baseline, variance)


def fit_tree(
    data: pd.DataFrame,
    moderators: Sequence[str],
    yi: str = "yi",
    vi: str = "vi",
    study: Columns | None = None,
    *,
    cluster: Columns | None = None,
    search: Literal["cart", "rules"] = _DEFAULT.search,
    min_leaf: int = _DEFAULT.min_leaf,
    max_splits: int = _DEFAULT.max_splits,
    missing: Literal["keep", "drop"] = _DEFAULT.missing,
    rho: float = _DEFAULT.rho,
    permutations: int = _DEFAULT.permutations,
    alpha: float = _DEFAULT.alpha,
    adjust: bool = _DEFAULT.adjust,
    seed: int = 0,
    model: Literal["random", "fixed"] | None = None,
    lookahead: bool | None = None,
    min_split: int | None = None,
    cp: float | None = None,
    max_depth: int | None = None,
    c: float | None = None,
    pruning: Literal["robust", "paper"] | None = None,
    folds: int | Literal["loo"] | ArrayLike | None = None,
    replicates: int | None = None,
    r_seed: int | None = None,
    r_sampler: Literal["rejection", "rounding"] | None = None,
    threads: int | None = None,
) -> Tree:
    """Grow and test a tree of `moderators` on the effects in `data`.

    A moderator's dtype gives its type: numeric, ordered categorical (ordinal), or anything else
    (nominal). Rows that share a value of the column `study` are dependent, and so are studies
    that share one of `cluster`.

    `search` is "cart" for meta-CART, or "rules" for a rule tree, which finds far more. The
    keywords from `model` to `r_sampler` are meta-CART's alone. Left out, they give a greedy
    random-effects tree that 100 replicates of 10 folds prune. `folds` is a number, "loo", or one
    label for each row, which means one replicate. `pruning` is "robust" unless `r_seed` replays
    metacart. `permutations=0` skips meta-CART's test, and `adjust=False` the selection-adjusted
    intervals. `threads` never changes a result.
    """
    given = {k: v for k, v in locals().items() if k in _SETTINGS and v is not None}
    labels = given.pop("folds") if is_list_like(folds) and search == "cart" else None
    settings = TreeSettings.checked({**given, "resamples": 0, "leave_out": 0})
    table = effect_table(data, moderators, yi, vi, study, cluster, for_trees=True)
    return _job(prepare(table, settings, seed, data.index), fold_labels=labels).run(threads)


def _job(
    inputs: Inputs,
    baseline: BaselineSettings | None = None,
    variance: str | None = None,
    fold_labels: ArrayLike | None = None,
) -> Job:
    if inputs.settings.search == "cart":
        return CartJob(inputs, fold_labels)
    baseline = baseline or BaselineSettings(rho=inputs.settings.rho)
    return RuleJob(inputs, Baseline(baseline, variance))


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    data = pd.DataFrame({"yi": np.arange(8.0), "vi": 1.0, "x": np.arange(8.0)})
    for model in ("random", "fixed"):
        fit_tree(data, ["x"], model=model, permutations=0, adjust=False, threads=1)
    fit_tree(data, ["x"], search="rules", permutations=19, adjust=False, threads=1)
