"""What each study says: its mean effect, and that mean shrunken towards the model's."""

import numpy as np

from metagrove.models.covariance import Covariance
from metagrove.models.model import Model, critical_value
from metagrove.models.rows import Rows
from metagrove.plan.baseline import BaselineSettings
from metagrove.table import Floats


def study_means(rows: Rows, rho: float, between: float, within: float) -> tuple[Floats, Floats]:
    """Each study's generalised least-squares mean, and its variance."""
    if not rows.repeated:
        return rows.y, rows.v + between + within
    means, variances = _means(rows, rho, within, rows.y[None])
    return means[0], variances + between


def _means(rows: Rows, rho: float, within: float, columns: Floats) -> tuple[Floats, Floats]:
    variances = np.zeros(len(rows.components))
    variances[0] = within
    weights = Covariance.of(rows, rho).at(variances).solve(np.ones((len(rows.y), 1)))[:, 0]
    totals = np.add.reduceat(weights, rows.starts[:-1])
    return np.add.reduceat(weights * columns, rows.starts[:-1], axis=1) / totals, 1 / totals


def shrunken_effects(model: Model, settings: BaselineSettings) -> dict[str, Floats]:
    """Best linear unbiased predictions, at each study's weighted mean of the moderators."""
    rows = model.rows
    means, own = _means(rows, settings.rho, model.within, np.vstack([model.x, rows.y]))
    x, total = means[:-1], own + model.between
    firsts = np.searchsorted(rows.starts, rows.unit_starts)

    def in_cluster(values: Floats) -> Floats:
        return np.add.reduceat(values, firsts[:-1], axis=-1).repeat(np.diff(firsts), axis=-1)

    pull, cluster_left = own / total, model.cluster / (1 + model.cluster * in_cluster(1 / total))

    def unshared(values: Floats) -> Floats:
        """What shrinking takes away from a study's residual."""
        return pull * (values - cluster_left * in_cluster(values / total))

    estimate, lean = means[-1] - unshared(means[-1] - model.estimate @ x), unshared(x)
    from_model = model.scale * (lean * (model.covariance @ lean)).sum(axis=0)
    se = np.sqrt(pull * model.between + pull**2 * cluster_left + from_model)
    df = np.inf if model.test == "z" else max(rows.units - len(x), 1)
    margin = critical_value(df, settings.alpha) * se
    return {
        "estimate": estimate,
        "se": se,
        "ci_low": estimate - margin,
        "ci_high": estimate + margin,
    }
