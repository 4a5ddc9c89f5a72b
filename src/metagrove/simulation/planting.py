"""New effects for a real review: fresh noise like its own, and a subgroup that differs."""

from itertools import combinations

import numpy as np
from numpy.random import Generator

from metagrove.models.fit import Fit
from metagrove.models.rows import Rows
from metagrove.plan.baseline import BaselineSettings
from metagrove.simulation.draws import Layout
from metagrove.simulation.summaries import correlated_normal
from metagrove.table import EffectTable, Floats, Moderator
from metagrove.trees.inputs import Mask

# The kinds of planted effect, and how many moderators define the subgroup.
KINDS = {"main effect": 1, "interaction": 2}
_ATTEMPTS = 200


class Planter:
    """`table` is in canonical order. Every planted leaf has at least `smallest` studies,
    or clusters where there are any."""

    def __init__(self, table: EffectTable, rho: float, smallest: int) -> None:
        self.table, self.rho, self.smallest = table, rho, smallest
        rows = Rows(table.y, table.v, table.study, np.arange(len(table.y)), table.cluster)
        self.starts = rows.unit_starts
        self.layout = Layout(rows.studies, np.diff(rows.starts))
        self.shares = self.layout.spread(1 / np.diff(rows.starts))
        self.fit = Fit(rows, None, BaselineSettings(test="z", rho=rho))

    def noise(self, random: Generator) -> Floats:
        layout, fit = self.layout, self.fit
        between = layout.spread(random.normal(0, np.sqrt(fit.between), layout.studies))
        within = random.normal(0, np.sqrt(fit.within), layout.rows)
        y = between + within + np.sqrt(fit.rows.v) * correlated_normal(layout, self.rho, random)
        if (cluster := self.table.cluster) is not None:
            y += random.normal(0, np.sqrt(fit.cluster), cluster[-1] + 1)[cluster]
        return y

    def subgroup(self, moderators: int, random: Generator) -> Mask | None:
        """Half of a random moderator, or the rows in a half of each of two. None: none fits."""
        choices = list(combinations(self.table.moderators, moderators))
        for attempt in range(_ATTEMPTS if choices else 0):
            if attempt % len(choices) == 0:
                order = random.permutation(len(choices))
            inside = np.ones(len(self.table.y), np.bool_)
            for moderator in choices[order[attempt % len(choices)]]:
                half = _half(moderator, self.shares, random)
                if min(self._studies(inside & half), self._studies(inside & ~half)) < self.smallest:
                    break
                inside &= half
            else:
                if moderators == 1 or self._studies(half & ~inside) > 0:
                    return inside
        return None

    def _studies(self, chosen: Mask) -> int:
        return int(np.logical_or.reduceat(chosen, self.starts[:-1]).sum())


def _half(moderator: Moderator, shares: Floats, random: Generator) -> Mask:
    """One side of the most even cut of the studies, along the values or the shuffled levels."""
    values, known = moderator.values, ~np.isnan(moderator.values)
    if moderator.kind == "nominal" and known.any():
        shuffled = random.permutation(len(moderator.levels))
        values = np.where(known, shuffled[np.nan_to_num(values).astype(np.int64)], np.nan)
    distinct, position = np.unique(values[known], return_inverse=True)
    if len(distinct) < 2:
        return np.zeros_like(known)
    below = np.cumsum(np.bincount(position, shares[known]))
    cut = distinct[np.abs(below[:-1] - below[-1] / 2).argmin()]
    return values <= cut if random.random() < 0.5 else values > cut
