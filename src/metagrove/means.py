"""Means and heterogeneity of given groups of rows, which are numbered from 0."""

import numpy as np

from metagrove.table import Floats, Integers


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
