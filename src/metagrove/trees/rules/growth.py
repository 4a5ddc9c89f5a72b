"""The splits that the search would make, one after another, before any is tested."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metagrove.plan.tree import TreeSettings
from metagrove.table import EffectTable, Integers
from metagrove.trees.rules.candidates import Candidates
from metagrove.trees.rules.question import Question
from metagrove.trees.rules.rearranging import Rearranger
from metagrove.trees.rules.step import Evidence, Step
from metagrove.trees.rules.working import Working


@dataclass(frozen=True)
class Stage:
    """The tree after some splits. Its leaves are numbered as they arose."""

    step: Step
    nodes: tuple[int, ...]  # by leaf

    @property
    def working(self) -> Working:
        return self.step.working

    @cached_property
    def evidence(self) -> Evidence:
        return self.step.evidence(self.working.y)

    @cached_property
    def question(self) -> Question | None:
        """None where nothing can be divided."""
        return self.step.question(self.evidence)

    @cached_property
    def rearranger(self) -> Rearranger:
        return Rearranger(self.working, self.step.candidates.conditions.holds)

    @property
    def asked(self) -> Question:
        assert self.question is not None
        return self.question

    @cached_property
    def next_group(self) -> Integers:
        """The side of "no" keeps its leaf, and that of "yes" is a new one."""
        return np.where(self.asked.yes, len(self.nodes), self.working.group)


class Growth:
    """`growth[s]` is the stage after s splits, which is made when first asked for."""

    def __init__(
        self, table: EffectTable, settings: TreeSettings, candidates: Candidates | None = None
    ) -> None:
        self.table, self.settings = table, settings
        self.candidates = candidates or Candidates.of(table, settings.min_leaf)
        self._stages: list[Stage] = []

    def __getitem__(self, splits: int) -> Stage:
        while (step := len(self._stages)) <= splits:
            group, nodes = np.zeros(len(self.table.y), np.int64), [0]
            if step:
                last = self._stages[-1]
                group, nodes = last.next_group, [*last.nodes, 2 * step - 1]
                nodes[last.asked.leaf] = 2 * step
            working = Working(self.table, group, self.settings.rho)
            made = Step(self.table, self.candidates, working, self.settings.min_leaf)
            self._stages.append(Stage(made, tuple(nodes)))
        return self._stages[splits]

    def untested(self, most: int) -> list[Stage]:
        """The stages that are divided, on the way to this many splits."""
        stages: list[Stage] = []
        while len(stages) < most and (stage := self[len(stages)]).question:
            stages.append(stage)
        return stages
