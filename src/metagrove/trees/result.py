"""A fitted tree, as users and results.json see it. Tables are built when first asked for."""

from abc import ABC, abstractmethod
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from metagrove.means import cochran_q
from metagrove.measures import GENERIC
from metagrove.plan.tree import TreeSettings
from metagrove.records import plain
from metagrove.results.tree import TreeResult, TreeVerdict
from metagrove.table import Floats, Integers
from metagrove.trees.inputs import Inputs, Mask, units_of
from metagrove.trees.intervals import quantile
from metagrove.trees.predict import predict
from metagrove.trees.shape import Shape
from metagrove.trees.stability import Refits, Stability
from metagrove.trees.summary import as_html, as_text
from metagrove.trees.support import Verdict, significant

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_DEFAULT = TreeSettings()
_STORED = (
    *("k", "studies", "clusters", "dependent", "leaves", "tau2", "p_permutation", "supported"),
    *("verdict", "reached_max_splits", "heterogeneity", "moderators", "subgroups", "membership"),
)


class Tree(ABC):
    """A tree with its subgroups and its test. `fit_tree` makes one."""

    _OWN: tuple[str, ...]  # what the search adds to the stored result

    def __init__(
        self,
        inputs: Inputs,
        shape: Shape,
        p_permutation: float | None,
        limits: Floats | None,
        stability: Stability | None,
    ) -> None:
        self._inputs, self._shape, self._limits, self._stability = inputs, shape, limits, stability
        table, self.settings = inputs.table, inputs.settings
        self.k, self.studies = len(table.y), len(table.study_names)
        units = int(units_of(table)[-1]) + 1
        self.clusters = None if table.cluster is None else units
        self.dependent = units < self.k
        self.leaves, self.tau2, self.p_permutation = shape.leaves, shape.tau2, p_permutation

    @abstractmethod
    def _refits(self, resamples: int, leave_out: int) -> Refits: ...

    @abstractmethod
    def _name(self) -> str: ...

    @abstractmethod
    def _findings(self) -> list[str]:
        """The search's own lines of the summary."""

    @property
    def supported(self) -> bool | None:
        """Whether the tree has a split and passes its test; None if that was skipped."""
        p, alpha = self.p_permutation, self.settings.alpha
        return Verdict.of(self._shape, None if p is None else significant(p, alpha)).supported

    @property
    def verdict(self) -> TreeVerdict:
        if self.leaves == 1:
            return "no split"
        if self.supported is None:
            return "untested"
        return "supported" if self.supported else "unsupported"

    @property
    def moderators(self) -> tuple[str, ...]:
        return self._shape.moderators

    @property
    def reached_max_splits(self) -> bool:
        return self.leaves > self.settings.max_splits

    @property
    def heterogeneity(self) -> dict[str, Any]:
        """Cochran's Q over all rows."""
        table = self._inputs.table
        q, df = float(cochran_q(table.y, table.v, np.zeros(self.k, np.int64))[0]), self.k - 1
        return {"q": q, "df": df, "p": float(special.chdtrc(df, q)) if df else None}

    @cached_property
    def membership(self) -> Integers:
        """For each input row its position in `subgroups`, or -1 if it took no part."""
        membership = np.full(len(self._inputs.index), -1)
        membership[self._inputs.rows] = self._shape.group
        return membership

    @property
    def dropped(self) -> pd.Index:
        """The rows that `missing="drop"` left out."""
        return self._inputs.index[self._dropped]

    @cached_property
    def subgroups(self) -> pd.DataFrame:
        found, table, group = self._shape.estimates, self._inputs.table, self._shape.group
        limits = np.full((self.leaves, 2), np.nan) if self._limits is None else self._limits
        margin = quantile(found.df) * found.se
        return pd.DataFrame(
            {
                "rule": [self._shape.rule(node) for node in self._shape.subgroup_of],
                "k": np.bincount(group),
                "studies": [self._studies_in(node) for node in self._shape.subgroup_of],
                "estimate": found.estimate,
                "se": found.se,
                "df": found.df,
                "z": found.estimate / np.where(found.se > 0, found.se, np.nan),
                "naive_low": found.estimate - margin,
                "naive_high": found.estimate + margin,
                "adjusted_low": found.estimate + limits[:, 0] * found.full_se,
                "adjusted_high": found.estimate + limits[:, 1] * found.full_se,
                "q_within": cochran_q(table.y, table.v, group),
            }
        )

    def stability(
        self,
        resamples: int = _DEFAULT.resamples,
        leave_out: int = _DEFAULT.leave_out,
        threads: int | None = None,
    ) -> Stability:
        """Regrow on bootstrap resamples, and without each of the most influential studies."""
        counts = TreeSettings.checked({"resamples": resamples, "leave_out": leave_out})
        refits = self._refits(counts.resamples, counts.leave_out)
        return refits.summarise(refits.run(0, 1, threads))

    def predict(self, new: pd.DataFrame) -> pd.DataFrame:
        """One row for each of `new`. At a level that a node has not seen, a row stops there."""
        return predict(self._shape, self.subgroups, new)

    def plot(self, measure: str = GENERIC, ax: "Axes | None" = None) -> "Figure":
        from metagrove.report.plots import tree_figure

        return tree_figure(self.result(), measure, ax)

    def summary(self) -> str:
        return as_text(self)

    __repr__ = summary

    def _repr_html_(self) -> str:
        return as_html(self)

    def result(self) -> TreeResult:
        """Everything, as results.json holds it."""
        stability = self._stability and asdict(self._stability)
        if stability:
            stability["left_out"]["study"] = stability["left_out"]["study"].map(str)
        stored = {
            **{name: getattr(self, name) for name in (*_STORED, *self._OWN)},
            "settings": self.settings.model_dump(),
            "df": self.leaves - 1,
            "dropped": np.flatnonzero(self._dropped),
            "weightless": self._inputs.weightless.sum(),
            "nodes": [self._node(node) for node in self._shape.nodes],
            "stability": stability,
        }
        return TreeResult(**plain(stored))

    def to_dict(self) -> dict[str, Any]:
        """Everything, as plain values for JSON."""
        return self.result().to_dict()

    @property
    def _dropped(self) -> Mask:
        return (self.membership < 0) & ~self._inputs.weightless

    @cached_property
    def _position(self) -> dict[int | None, int]:
        return {node: position for position, node in enumerate(self._shape.nodes)}

    def _node(self, node: int) -> dict[str, Any]:
        shape, step = self._shape, self._shape.step_of.get(node)
        asked = () if step is None else shape.asked(step)
        return {
            "node": self._position[node],
            "parent": self._position.get(shape.parent(node)),
            "condition": str(shape.condition(node)) if node else None,
            "branch": shape.condition(node).branch if node else None,
            "moderator": shape.table.moderators[asked[0]].name if len(asked) == 1 else None,
            "k": len(shape.rows_of(node)),
            "studies": self._studies_in(node),
            "estimate": shape.node_estimate(node),
            "subgroup": shape.subgroup_of.get(node),
        }

    def _studies_in(self, node: int) -> int:
        return len(np.unique(self._inputs.table.study[self._shape.rows_of(node)]))
