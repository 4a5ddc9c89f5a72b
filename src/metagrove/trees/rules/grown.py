"""A rule tree of some size, with its subgroups as the baseline's model estimates them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from metagrove.models.choice import Choice, choose
from metagrove.models.model import NotFitted
from metagrove.plan.baseline import BaselineSettings
from metagrove.table import Floats, Integers
from metagrove.trees.conditions import Branch
from metagrove.trees.rules.growth import Growth, Stage
from metagrove.trees.shape import Estimates, Shape


class Baseline(NamedTuple):
    settings: BaselineSettings
    variance: str | None = None


class Contrasts(NamedTuple):
    """Of one stage's leaves: each by itself and, after a split, its "yes" less its "no"."""

    weights: Floats  # contrast by leaf
    estimate: Floats
    se: Floats
    df: Floats
    tau2: float
    model: str


class GrownTree(Shape):
    def __init__(self, growth: Growth, splits: int, baseline: Baseline) -> None:
        self.growth, self.splits, self.table, self.baseline = growth, splits, growth.table, baseline
        self.stages = [growth[step] for step in range(splits + 1)]
        self.divided = [stage.nodes[stage.asked.leaf] for stage in self.stages[:-1]]
        self.step_of = {node: step for step, node in enumerate(self.divided)}
        self._contrasts: dict[int, Contrasts] = {}

    def rows_of(self, node: int) -> Integers:
        stage = self.stages[(node + 1) // 2]
        return np.flatnonzero(stage.working.group == stage.nodes.index(node))

    def asked(self, step: int) -> tuple[int, ...]:
        return self.stages[step].asked.moderators

    def branches(self, step: int) -> tuple[Branch, Branch]:
        return self.stages[step].asked.branches(self.table)

    @property
    def tau2(self) -> float:
        return self.contrasts(self.splits).tau2

    @cached_property
    def leaf_of_subgroup(self) -> list[int]:
        return [self.stages[-1].nodes.index(node) for node in self.subgroup_of]

    @cached_property
    def estimates(self) -> Estimates:
        found, at = self.contrasts(self.splits), self.leaf_of_subgroup
        return Estimates(found.estimate[at], found.se[at], found.df[at], found.se[at], found.df[at])

    @property
    def weights(self) -> Floats:
        return self.stages[-1].working.e

    def inner_estimate(self, node: int) -> float:
        step = self.step_of[node]
        return float(self.contrasts(step).estimate[self.stages[step].asked.leaf])

    def contrasts(self, splits: int) -> Contrasts:
        if splits not in self._contrasts:
            weights = np.eye(splits + 1)
            if splits:
                no = self.stages[splits - 1].asked.leaf
                weights = np.vstack([weights, weights[-1] - weights[no]])
            self._contrasts[splits] = self._fitted(self.stages[splits], weights)
        return self._contrasts[splits]

    @cached_property
    def _choice(self) -> Choice:
        settings, variance = self.baseline
        if settings.method == "MH":  # it takes no subgroups, so the default rule decides
            settings = settings.model_copy(update={"method": None})
        return choose(self.table, settings, variance)

    def _fitted(self, stage: Stage, weights: Floats) -> Contrasts:
        working = stage.working
        try:
            rows = self._choice.rows()
            x = np.vstack([np.ones(len(rows.y)), working.x[1:, rows.index]])
            if len(x) >= len(rows.y) > 1:
                raise NotFitted("Each subgroup is a single row.")
            model = self._choice.fit(rows, x)
        except NotFitted:
            estimate = weights @ working.means(working.y[:, None])[:, 0]
            se = np.linalg.norm(weights @ working.axes, axis=1)
            df = np.full(len(se), working.df[1])
            return Contrasts(weights, estimate, se, df, working.tau2, "the search's working model")
        # The first leaf is the intercept, and the others are differences from it.
        found = model.coefficients(np.column_stack([weights.sum(axis=1), weights[:, 1:]]))
        name = f"the baseline's model ({model.method})"
        return Contrasts(weights, found["estimate"], found["se"], found["df"], model.tau2, name)
