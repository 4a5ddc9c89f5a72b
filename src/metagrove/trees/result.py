"""A fitted tree, as users and results.json see it. Tables are built when first asked for."""

from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from metagrove.plan.tree import TreeSettings
from metagrove.records import plain
from metagrove.table import Floats, Integers
from metagrove.trees.conditions import rule_of
from metagrove.trees.crossval import count_votes
from metagrove.trees.inputs import Inputs
from metagrove.trees.intervals import quantile
from metagrove.trees.predict import predict
from metagrove.trees.pruned import PrunedTree
from metagrove.trees.runners_up import COLUMNS, runners_up
from metagrove.trees.stability import Refits, Stability
from metagrove.trees.subgroups import cochran_q
from metagrove.trees.summary import as_html, as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_C_GRID = (0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0)
_SPLITS_NAMED = 3
_SHORT_RULE = 60  # characters
_DEFAULT = TreeSettings()
_STORED = (
    *("k", "studies", "dependent", "leaves", "q_between", "tau2", "p_naive", "p_permutation"),
    *("supported", "verdict", "reached_max_splits", "heterogeneity", "moderators", "subgroups"),
    *("membership", "path", "cv", "c_grid", "runners_up", "replay"),
)


class Tree:
    """The pruned tree with its subgroups, tests and cross-validation. `fit_tree` makes one."""

    def __init__(
        self,
        inputs: Inputs,
        pruned: PrunedTree,
        curves: Floats,
        p_permutation: float | None,
        limits: Floats | None,
        stability: Stability | None,
        usual_curves: Floats | None,
    ) -> None:
        self._inputs, self._pruned, self._curves = inputs, pruned, curves
        self._limits, self._stability, self._usual_curves = limits, stability, usual_curves
        grower = pruned.grower
        self.settings = grower.settings
        self.k, self.studies = grower.design.rows, grower.studies
        self.dependent = grower.design.dependent
        self.leaves, self.tau2 = pruned.leaves, pruned.tau2
        self.q_between = float(pruned.path.q_between[pruned.size])
        self.p_permutation = p_permutation

    @property
    def p_naive(self) -> float | None:
        """The chi-square test of Q_B, which ignores that the data chose the subgroups."""
        return float(special.chdtrc(self.leaves - 1, self.q_between)) if self.leaves > 1 else None

    @property
    def supported(self) -> bool | None:
        """Whether a split survives pruning and the permutation test; None if that was skipped."""
        if self.leaves == 1:
            return False
        return None if self.p_permutation is None else self.p_permutation <= self.settings.alpha

    @property
    def verdict(self) -> str:
        words = {True: "supported", False: "unsupported", None: "untested"}
        return "no split" if self.leaves == 1 else words[self.supported]

    @property
    def moderators(self) -> tuple[str, ...]:
        return self._pruned.moderators

    @property
    def reached_max_splits(self) -> bool:
        return self.settings.model == "random" and self.leaves > self.settings.max_splits

    @property
    def heterogeneity(self) -> dict[str, Any]:
        """Cochran's Q over all rows."""
        table = self._pruned.grower.table
        q, df = float(cochran_q(table.y, table.v, np.zeros(self.k, np.int64))[0]), self.k - 1
        return {"q": q, "df": df, "p": float(special.chdtrc(df, q)) if df else None}

    @cached_property
    def membership(self) -> Integers:
        """For each input row its position in `subgroups`, or -1 if it was dropped."""
        membership = np.full(len(self._inputs.index), -1)
        membership[self._inputs.rows] = self._pruned.group
        return membership

    @property
    def dropped(self) -> pd.Index:
        """The rows that `missing="drop"` left out."""
        return self._inputs.index[self.membership < 0]

    @cached_property
    def subgroups(self) -> pd.DataFrame:
        found = self._pruned.estimates
        limits = np.full((self.leaves, 2), np.nan) if self._limits is None else self._limits
        margin = quantile(found.df) * found.se
        return pd.DataFrame(
            {
                "rule": [self._pruned.rule(node) for node in self._pruned.subgroup_of],
                "k": found.k,
                "studies": found.studies,
                "estimate": found.estimate,
                "se": found.se,
                "df": found.df,
                "z": found.estimate / np.where(found.se > 0, found.se, np.nan),
                "naive_low": found.estimate - margin,
                "naive_high": found.estimate + margin,
                "adjusted_low": found.estimate + limits[:, 0] * found.full_se,
                "adjusted_high": found.estimate + limits[:, 1] * found.full_se,
                "q_within": found.q_within,
            }
        )

    @cached_property
    def path(self) -> pd.DataFrame:
        """The nested subtrees before pruning, each with the splits that it adds."""
        path = self._pruned.path
        added: list[list[int]] = [[] for _ in range(path.sizes)]
        for step in PrunedTree(self._pruned.grower, path, path.sizes - 1).steps:
            added[path.first_size[step]].append(step)
        columns = {name: getattr(path, name) for name in ("leaves", "q_between", "tau2", "cp")}
        return pd.DataFrame({**columns, "split": [self._name_splits(steps) for steps in added]})

    @cached_property
    def cv(self) -> pd.DataFrame:
        error, se = self._curves.mean(axis=0)
        votes = count_votes(self._curves, self.settings.c or 0.0)
        leaves = self._pruned.path.leaves
        return pd.DataFrame({"leaves": leaves, "error": error, "se": se, "votes": votes})

    @cached_property
    def c_grid(self) -> pd.DataFrame:
        """The votes that other values of `c` would have given, from the same replicates."""
        rows = []
        for c in sorted({*_C_GRID, self.settings.c or 0.0}):
            votes = count_votes(self._curves, c)
            rows += [
                (c, self._pruned.path.leaves[size], votes[size], size == votes.argmax())
                for size in np.flatnonzero(votes)
            ]
        return pd.DataFrame(rows, columns=["c", "leaves", "votes", "chosen"])

    @cached_property
    def runners_up(self) -> pd.DataFrame:
        return pd.DataFrame(runners_up(self._pruned), columns=COLUMNS)

    @property
    def replay(self) -> dict[str, Any] | None:
        """With `r_seed`: the usual size, and the share of replicates that choose R's."""
        if self._usual_curves is None:
            return None
        votes = count_votes(self._usual_curves, self.settings.c or 0.0)
        return {
            "r_seed": self.settings.r_seed,
            "r_sampler": self.settings.r_sampler,
            "leaves": self.leaves,
            "usual_leaves": int(self._pruned.path.leaves[votes.argmax()]),
            "share": float(votes[self._pruned.size] / votes.sum()),
        }

    def stability(
        self,
        resamples: int = _DEFAULT.resamples,
        leave_out: int = _DEFAULT.leave_out,
        threads: int | None = None,
    ) -> Stability:
        """Regrow on bootstrap resamples, and without each of the most influential studies."""
        counts = TreeSettings.checked({"resamples": resamples, "leave_out": leave_out})
        refits = Refits(self._pruned, counts.resamples, counts.leave_out)
        return refits.summarise(refits.run(0, 1, threads))

    def predict(self, new: pd.DataFrame) -> pd.DataFrame:
        """One row for each of `new`. At a level that a node has not seen, a row stops there."""
        return predict(self._pruned, self.subgroups, new)

    def plot(self, measure: str = "GEN") -> "Figure":
        from metagrove.report.figures import tree_figure

        return tree_figure(self.to_dict(), measure)

    def summary(self) -> str:
        return as_text(self)

    __repr__ = summary

    def _repr_html_(self) -> str:
        return as_html(self)

    def to_dict(self) -> dict[str, Any]:
        """Everything, as plain values for JSON."""
        return plain(
            {
                "settings": self.settings.model_dump(),
                **{name: getattr(self, name) for name in _STORED},
                "df": self.leaves - 1,
                "dropped": np.flatnonzero(self.membership < 0),
                "nodes": self._nodes(),
                "stability": self._stability and asdict(self._stability),
            }
        )

    def _nodes(self) -> list[dict[str, Any]]:
        pruned, nodes = self._pruned, []
        position: dict[int | None, int] = {node: i for i, node in enumerate(pruned.nodes)}
        for node in pruned.nodes:
            rows, step = pruned.path.rows_of(node), pruned.step_of.get(node)
            nodes.append(
                {
                    "node": position[node],
                    "parent": position.get(pruned.parent(node)),
                    "condition": str(pruned.condition(node)) if node else None,
                    "branch": pruned.condition(node).branch if node else None,
                    "moderator": None
                    if step is None
                    else pruned.condition(2 * step + 1).moderator.name,
                    "k": len(rows),
                    "studies": len(np.unique(pruned.grower.table.study[rows])),
                    "estimate": pruned.node_estimate(node),
                    "subgroup": pruned.subgroup_of.get(node),
                }
            )
        return nodes

    def _name_splits(self, steps: list[int]) -> str:
        named = []
        for step in steps[:_SPLITS_NAMED]:
            node = int(self._pruned.path.node[step])
            within = f" ({self._name_node(node)})" if node else ""
            named.append(f"{self._pruned.condition(2 * step + 1)}{within}")
        more = [f"and {len(steps) - len(named)} more"] if len(steps) > len(named) else []
        return "; ".join(named + more)

    def _name_node(self, node: int) -> str:
        conditions = self._pruned.conditions(node)
        if len(conditions) <= _SPLITS_NAMED and len(rule := rule_of(conditions)) <= _SHORT_RULE:
            return f"where {rule}"
        last, rows = conditions[-1].moderator.name, len(self._pruned.path.rows_of(node))
        return f"among {rows} rows, below a split on {last}"
