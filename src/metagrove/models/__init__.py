"""The baseline: pooled estimate, meta-regression, influence and small-study effects."""

from metagrove.models.baseline import pool, run_baseline
from metagrove.models.checking import check_baseline
from metagrove.models.regression import MetaRegression, meta_regression

__all__ = ["MetaRegression", "check_baseline", "meta_regression", "pool", "run_baseline"]
