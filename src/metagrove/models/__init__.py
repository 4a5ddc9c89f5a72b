"""The baseline: pooled estimate, meta-regression, influence and small-study effects."""

import numpy as np
import pandas as pd

from metagrove.models import baseline, checking
from metagrove.models.baseline import pool
from metagrove.models.regression import MetaRegression, meta_regression
from metagrove.table import review_table

__all__ = ["MetaRegression", "check_baseline", "meta_regression", "pool", "run_baseline", "warm_up"]


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    data = pd.DataFrame({"yi": np.arange(6.0), "vi": 1.0, "study": [0, 0, 1, 1, 2, 2]})
    for study in (None, "study"):
        _ = meta_regression(data, study=study).tau2_high


def run_baseline(table, *args):
    if isinstance(table, pd.DataFrame):  # until the stages pass tables
        return baseline.run_baseline(review_table(table, args[0], args[2]), args[1]).to_dict()
    return baseline.run_baseline(table, *args)


def check_baseline(table, *args, **keywords):
    if isinstance(table, pd.DataFrame):
        return checking.check_baseline(review_table(table, args[0], "GEN"), args[1])
    return checking.check_baseline(table, *args, **keywords)
