"""The baseline: pooled estimate, meta-regression, influence and small-study effects."""

import numpy as np
import pandas as pd

from metagrove.models.baseline import pool, run_baseline
from metagrove.models.checking import check_baseline
from metagrove.models.regression import MetaRegression, meta_regression

__all__ = ["MetaRegression", "check_baseline", "meta_regression", "pool", "run_baseline", "warm_up"]


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    data = pd.DataFrame({"yi": np.arange(6.0), "vi": 1.0, "study": [0, 0, 1, 1, 2, 2]})
    for study in (None, "study"):
        _ = meta_regression(data, "study", study=study).tau2_high
