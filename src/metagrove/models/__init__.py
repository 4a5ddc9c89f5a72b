"""The baseline: pooled estimate, meta-regression, influence and small-study effects."""

from metagrove.models.baseline import check_baseline, run_baseline
from metagrove.models.estimators import warm_up
from metagrove.models.regression import MetaRegression, meta_regression

__all__ = ["MetaRegression", "check_baseline", "meta_regression", "run_baseline", "warm_up"]
