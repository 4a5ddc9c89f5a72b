"""One review's rows and growth limits, ready to be grown any number of times."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from metagrove.plan.tree import TreeSettings
from metagrove.table import EffectTable, Floats
from metagrove.trees.cart.kernels.growth import Samples, grow
from metagrove.trees.cart.kernels.layout import (
    TIE,
    Forest,
    Limits,
    Presorted,
    Work,
    new_forest,
    new_work,
)
from metagrove.trees.cart.presort import presort
from metagrove.trees.inputs import Mask
from metagrove.trees.interrupts import interruptible

_ROWS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Grower:
    """`table` is in canonical order, and `settings` has no value left to a default."""

    table: EffectTable
    settings: TreeSettings
    design: Presorted
    limits: Limits
    # Scratch space that no thread is using, by the limits that it was made for.
    _spare: dict[Limits, list[Work]] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def of(cls, table: EffectTable, settings: TreeSettings) -> Self:
        if table.cluster is not None:  # the cluster takes the study's place
            names = range(table.cluster[-1] + 1)
            table = replace(table, study=table.cluster, study_names=names, cluster=None)
        random = settings.model == "random"
        most_splits = max(1, len(table.y) // settings.min_leaf - 1)
        limits = Limits(
            random=random,
            lookahead=settings.lookahead,
            min_split=settings.min_split,
            min_leaf=settings.min_leaf,
            min_gain=float(settings.cp or 0) if random else 0.0,
            max_splits=min(settings.max_splits, most_splits) if random else most_splits,
            max_depth=most_splits if random else settings.max_depth,
            best_first=False,
        )
        return cls(table, settings, presort(table, settings.rho), limits)

    @property
    def studies(self) -> int:
        return len(self.table.study_names)

    @property
    def seed(self) -> int:
        return self.settings.seed or 0

    @property
    def trees_at_once(self) -> int:
        """Enough to hide the cost of a call; few enough for memory, progress and Ctrl-C."""
        rows = self.design.rows
        return max(1, _ROWS_AT_ONCE // (rows * (1 + rows // 4 * self.limits.lookahead)))

    def with_effects(self, y: Floats) -> Self:
        return replace(self, table=replace(self.table, y=y))

    def weights(self, tau2: float) -> Floats:
        return self.design.share / (self.table.v + tau2)

    def grow(
        self,
        y: Floats | None = None,
        v: Floats | None = None,
        held_out: Mask | None = None,
        limits: Limits | None = None,
        negligible: float = 0.0,
    ) -> Forest:
        """A tree for each row of whichever arguments are two-dimensional, or else one tree."""
        rows, limits = self.design.rows, limits or self.limits
        y = self.table.y if y is None else y
        v = self.table.v if v is None else v
        held = np.zeros(rows, np.uint8) if held_out is None else held_out.view(np.uint8)
        trees = max(y.size, v.size, held.size) // rows
        samples = Samples(
            trees,
            y.ravel(),
            rows * (y.ndim - 1),
            v.ravel(),
            rows * (v.ndim - 1),
            held.ravel(),
            rows * (held.ndim - 1),
            negligible * (1 - TIE),
        )
        forest = new_forest(trees, rows, limits)
        spare = self._spare.setdefault(limits, [])
        try:
            work = spare.pop()
        except IndexError:
            work = new_work(self.design, limits)
        cuts = rows * self.design.moderators  # at most; look-ahead tries their pairs
        operations = 5 * trees * cuts * (cuts if limits.lookahead else 10)
        interruptible(
            lambda: grow(self.design, limits, samples, work, forest), work.stop, operations
        )
        if limits.rival_step < 0:
            spare.append(work)
        return forest
