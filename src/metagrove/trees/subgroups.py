"""Estimates, standard errors and heterogeneity of given subgroups, numbered from 0."""

from dataclasses import dataclass

import numpy as np

from metagrove.table import Floats, Integers
from metagrove.trees.grower import Grower


@dataclass(frozen=True)
class Estimates:
    """By subgroup."""

    k: Integers
    studies: Integers
    estimate: Floats
    se: Floats
    df: Floats  # infinite where rows are independent
    q_within: Floats
    # For adjusted intervals: they allow for heterogeneity, also in a fixed-effect tree, and for
    # its being estimated. Choosing splits shrinks that estimate, which a normal tail punishes.
    full_se: Floats
    full_df: Floats


def estimate_subgroups(grower: Grower, group: Integers, tau2: float) -> Estimates:
    y, v, w = grower.table.y, grower.table.v, grower.weights(tau2)
    k, weight, estimate = np.bincount(group), np.bincount(group, w), weighted_means(y, w, group)
    if grower.design.dependent:
        studies, se, df = _cluster_robust(y - estimate[group], w, group, grower.table.study)
        full_se, full_df = se, df
    else:
        studies, se, df = k, np.sqrt(1 / weight), np.full(len(k), np.inf)
        full_se = np.sqrt(np.bincount(group, w**2 * (v + dersimonian_laird(y, v, group)))) / weight
        full_df = df if len(k) == 1 else np.full(len(k), max(1.0, len(y) - len(k)))
    return Estimates(k, studies, estimate, se, df, cochran_q(y, v, group), full_se, full_df)


def weighted_means(y: Floats, w: Floats, group: Integers) -> Floats:
    centre = y[w.argmax()]
    return centre + np.bincount(group, w * (y - centre)) / np.bincount(group, w)


def cochran_q(y: Floats, v: Floats, group: Integers) -> Floats:
    squares = (y - weighted_means(y, 1 / v, group)[group]) ** 2 / v
    return np.bincount(group, squares).astype(np.float64)


def dersimonian_laird(y: Floats, v: Floats, group: Integers) -> float:
    """tau2 pooled over the subgroups."""
    weight = np.bincount(group, 1 / v)
    df = len(y) - len(weight)
    if df == 0:
        return 0.0
    scale = (weight - np.bincount(group, v**-2.0) / weight).sum()
    return max(0.0, float((cochran_q(y, v, group).sum() - df) / scale))


def _cluster_robust(
    residual: Floats, w: Floats, group: Integers, study: Integers
) -> tuple[Integers, Floats, Floats]:
    """CR2 and Satterthwaite's degrees of freedom for a weighted mean of study means."""
    groups = group.max() + 1
    studies, se, df = np.zeros(groups, np.int64), np.full(groups, np.nan), np.full(groups, np.nan)
    by_group = np.split(group.argsort(kind="stable"), np.bincount(group).cumsum()[:-1])
    for index, rows in enumerate(by_group):
        cluster = np.unique(study[rows], return_inverse=True)[1]
        studies[index] = cluster.max() + 1
        if studies[index] > 1:
            leverage = np.bincount(cluster, w[rows]) / w[rows].sum()
            inflated = leverage**2 / (1 - leverage)
            means = weighted_means(residual[rows], w[rows], cluster)
            se[index] = np.sqrt((inflated * means**2).sum())
            pairs = (inflated[1:] * inflated.cumsum()[:-1]).sum()
            df[index] = 1 / ((leverage**2).sum() + 2 * pairs)
    return studies, se, df
