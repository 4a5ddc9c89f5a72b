"""Estimates and standard errors of meta-CART's subgroups, which are numbered from 0."""

import numpy as np

from metagrove.means import dersimonian_laird, weighted_means
from metagrove.table import Floats, Integers
from metagrove.trees.cart.grower import Grower
from metagrove.trees.shape import Estimates


def estimate_subgroups(grower: Grower, group: Integers, tau2: float) -> Estimates:
    y, v, w = grower.table.y, grower.table.v, grower.weights(tau2)
    weight, estimate = np.bincount(group, w), weighted_means(y, w, group)
    left, groups = dersimonian_laird(y, v, group), len(weight)
    if not grower.design.dependent:
        df = np.full(groups, np.inf)
        full_se = np.sqrt(np.bincount(group, w**2 * (v + left))) / weight
        full_df = df if groups == 1 else np.full(groups, max(1.0, len(y) - groups))
        return Estimates(estimate, np.sqrt(1 / weight), df, full_se, full_df)
    se, df = _cluster_robust(y - estimate[group], w, group, grower.table.study)
    # One study has no scatter of its own, so it takes the heterogeneity that is left in the tree.
    lone, share, rho = np.isnan(se), w / weight[group], grower.settings.rho
    sampling = (1 - rho) * np.bincount(group, share**2 * v)
    sampling += rho * np.bincount(group, share * np.sqrt(v)) ** 2
    se[lone], df[lone] = np.sqrt(sampling + left)[lone], max(1, grower.studies - groups)
    return Estimates(estimate, se, df, se, df)


def _cluster_robust(
    residual: Floats, w: Floats, group: Integers, study: Integers
) -> tuple[Floats, Floats]:
    """CR2 and Satterthwaite's degrees of freedom for a weighted mean of study means."""
    se, df = np.full((2, group.max() + 1), np.nan)
    by_group = np.split(group.argsort(kind="stable"), np.bincount(group).cumsum()[:-1])
    for index, rows in enumerate(by_group):
        cluster = np.unique(study[rows], return_inverse=True)[1]
        if cluster.any():
            leverage = np.bincount(cluster, w[rows]) / w[rows].sum()
            inflated = leverage**2 / (1 - leverage)
            means = weighted_means(residual[rows], w[rows], cluster)
            se[index] = np.sqrt((inflated * means**2).sum())
            pairs = (inflated[1:] * inflated.cumsum()[:-1]).sum()
            df[index] = 1 / ((leverage**2).sum() + 2 * pairs)
    return se, df
