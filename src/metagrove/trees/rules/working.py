"""The working model of one step: the covariance V that the current subgroups leave.

Within a study V is diag(1 / d) + kappa 11', and a cluster adds its variance to all its entries.
Arrays of effects have a row for each effect and a column for each lane.
"""

from functools import cache

import numpy as np

from metagrove.effects.pooled import at_pooled_effect, wild_effects
from metagrove.means import dersimonian_laird
from metagrove.models.fit import Fit
from metagrove.models.model import NotFitted
from metagrove.models.rows import Rows, run_starts
from metagrove.plan.baseline import BaselineSettings
from metagrove.table import EffectTable, Floats, Integers
from metagrove.trees.inputs import units_of
from metagrove.trees.rules.kernels.layout import Lanes, Model

_NO_RESIDUALS = 1e-12  # added to their squares, so that rounding errors explain nothing


class Working:
    def __init__(self, table: EffectTable, group: Integers, rho: float) -> None:
        self.group, self.study, self.unit = group, table.study, units_of(table)
        self.y, self.v = _values(table, group)
        self.x = (group == np.arange(group.max() + 1)[:, None]).astype(np.float64)
        self.starts, self.unit_starts = run_starts(self.study)[:-1], run_starts(self.unit)[:-1]
        self.rows, self.studies, self.units = len(group), len(self.starts), len(self.unit_starts)
        cluster, between, within = self.variances = self._variances(table, rho)
        self.tau2 = cluster + between + within

        # What a row does not share with another needs no term of its own, which could cancel.
        lone = np.bincount(self.study)[self.study] == 1
        self._size = np.bincount(self.unit)
        shared = np.where(self._size > 1, cluster, 0.0)
        own = np.where(lone, self.v + between + cluster - shared[self.unit], (1 - rho) * self.v)
        self.d = 1 / (own + within)
        weight = np.bincount(self.study, self.d)
        kappa = between + rho * np.bincount(self.study, self.d * self.v) / weight
        kappa[lone[self.starts]] = 0.0
        self._gamma, self.study_weight = kappa / (1 + kappa * weight), 1 / (1 / weight + kappa)
        self.e = self.d * (self.study_weight / weight)[self.study]
        unit_weight = np.bincount(self.unit, self.e)
        self._g, self.unit_variance = shared / (1 + shared * unit_weight), 1 / unit_weight + shared

        weighted = self.solve(self.x.T).T
        # Rows are subgroups, columns are coordinates in a basis that is orthonormal under V^-1.
        self.axes = np.linalg.inv(np.linalg.cholesky(np.einsum("sr,tr->st", weighted, self.x))).T
        self.basis = np.einsum("st,sr->tr", self.axes, weighted, order="C")
        self.df = np.maximum(1.0, np.array([self.rows, self.units]) - len(self.x))

    def _variances(self, table: EffectTable, rho: float) -> tuple[float, float, float]:
        rows = Rows(self.y, self.v, self.study, np.arange(self.rows), table.cluster)
        try:
            fit = Fit(rows, np.vstack([np.ones(self.rows), self.x[1:]]), _reml(rho))
        except NotFitted:  # the test holds under any covariance
            return 0.0, dersimonian_laird(self.y, self.v, self.group), 0.0
        return fit.cluster, fit.between, fit.within

    def solve(self, columns: Floats) -> Floats:
        """V^-1 columns."""
        solved = self.d[:, None] * columns
        if self.studies < self.rows:
            sums = self._gamma[:, None] * np.add.reduceat(solved, self.starts)
            solved -= self.d[:, None] * sums[self.study]
        if self.units < self.studies:
            sums = self._g[:, None] * np.add.reduceat(solved, self.unit_starts)
            solved -= self.e[:, None] * sums[self.unit]
        return solved

    def means(self, y: Floats) -> Floats:
        """Of the subgroups, by generalised least squares."""
        return np.einsum("st,tl->sl", self.axes, np.einsum("tr,rl->tl", self.basis, y))

    def residuals(self, y: Floats) -> Floats:
        y = y - y[self.d.argmax()]  # keeps the digits of effects that lie far from 0
        return y - self.means(y)[self.group]

    def lanes(self, y: Floats) -> Lanes:
        residuals = self.residuals(y)
        u = np.ascontiguousarray(self.solve(residuals))
        by_row = by_unit = np.einsum("rl,rl->l", u, residuals)
        if self.units < self.rows:
            totals = np.add.reduceat(u, self.unit_starts)
            by_unit = np.einsum("u,ul,ul->l", self.unit_variance, totals, totals)
        squares = np.array([by_row, by_unit]) + _NO_RESIDUALS
        return Lanes(u, (self.df / (self.df + 1))[:, None] / squares)

    def model(self, min_leaf: int) -> Model:
        leaves = len(self.x)
        inside = np.bincount(self.group * self.units + self.unit, minlength=leaves * self.units)
        inside = inside.reshape(leaves, -1)
        return Model(
            d=self.d,
            study=self.study,
            gamma=self._gamma,
            e=self.e,
            unit=self.unit,
            g=self._g,
            size=self._size,
            basis=self.basis,
            rows=self.group.argsort(kind="stable"),
            start=np.append(0, np.bincount(self.group).cumsum()),
            inside=inside,
            units=(inside > 0).sum(axis=1),
            shared=(inside % self._size > 0).sum(axis=1),
            min_leaf=min_leaf,
            df=self.df,
        )


@cache
def _reml(rho: float) -> BaselineSettings:
    return BaselineSettings(method="REML", rho=rho)


def _values(table: EffectTable, group: Integers) -> tuple[Floats, Floats]:
    """At the pooled effect, but a wild effect keeps a larger variance of its own.

    With a typical weight, one SMD of 50 would inflate tau2 until nothing could be found.
    """
    y, v = at_pooled_effect(table, group)
    if table.counts is not None or v is table.v:
        return y, v
    return y, np.where(wild_effects(y, v, group), np.maximum(v, table.v), v)
