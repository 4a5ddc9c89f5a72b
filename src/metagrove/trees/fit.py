"""The Python interface to trees."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from metagrove.plan.tree import TreeSettings
from metagrove.trees.job import TreeJob
from metagrove.trees.result import Tree

_DEFAULT = TreeSettings()
_SETTINGS = frozenset(TreeSettings.model_fields)


def fit_tree(
    data: pd.DataFrame,
    moderators: Sequence[str],
    yi: str = "yi",
    vi: str = "vi",
    study: str | None = None,
    *,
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
    job = TreeJob(data, moderators, settings, yi=yi, vi=vi, study=study, fold_labels=labels)
    searches = [job.search(threads=threads)]
    return job.finish(searches, [job.follow_up(searches, threads=threads)])


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    data = pd.DataFrame({"yi": np.arange(8.0), "vi": 1.0, "x": np.arange(8.0)})
    for model in ("random", "fixed"):
        fit_tree(data, ["x"], model=model, permutations=0, adjust=False, threads=1)
