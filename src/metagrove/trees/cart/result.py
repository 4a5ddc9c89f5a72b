"""A meta-CART tree, with its path and its cross-validation."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from metagrove.table import Floats
from metagrove.trees.cart.crossval import count_votes
from metagrove.trees.cart.pruned import PrunedTree
from metagrove.trees.cart.refits import CartRefits
from metagrove.trees.cart.runners_up import COLUMNS, runners_up
from metagrove.trees.conditions import rule_of
from metagrove.trees.inputs import Inputs
from metagrove.trees.result import Tree
from metagrove.trees.stability import Stability
from metagrove.trees.summary import p_text

_C_GRID = (0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0)
_SPLITS_NAMED = 3
_SHORT_RULE = 60  # characters
_VERDICTS = {
    "supported": "The tree is supported.",
    "unsupported": "The tree is unsupported: it survives pruning, but could well be chance.",
    "untested": "The tree is untested: the permutation test was skipped.",
    "no split": "No split survives pruning, so this is the ordinary meta-analysis.",
}


class CartTree(Tree):
    _OWN = ("p_naive", "q_between", "path", "cv", "c_grid", "runners_up", "replay")

    def __init__(
        self,
        inputs: Inputs,
        pruned: PrunedTree,
        p_permutation: float | None,
        limits: Floats | None,
        stability: Stability | None,
        curves: Floats,
        usual_curves: Floats | None,
    ) -> None:
        super().__init__(inputs, pruned, p_permutation, limits, stability)
        self._pruned, self._curves, self._usual_curves = pruned, curves, usual_curves
        self.q_between = float(pruned.path.q_between[pruned.size])

    @property
    def p_naive(self) -> float | None:
        """The chi-square test of Q_B, which ignores that the data chose the subgroups."""
        return float(special.chdtrc(self.leaves - 1, self.q_between)) if self.leaves > 1 else None

    @property
    def reached_max_splits(self) -> bool:
        return self.settings.model == "random" and super().reached_max_splits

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

    def _refits(self, resamples: int, leave_out: int) -> CartRefits:
        return CartRefits(self._inputs, self._pruned, resamples, leave_out)

    def _name(self) -> str:
        model = "Random-effects" if self.settings.model == "random" else "Fixed-effect"
        return f"{model} meta-CART{' with look-ahead' * self.settings.lookahead}"

    def _findings(self) -> list[str]:
        p = self.p_permutation
        lines = [
            ("" if p is None else f"Permutation test: {p_text(p)}. ") + _VERDICTS[self.verdict]
        ]
        tau2 = f"; tau2 = {self.tau2:.4g}" * (self.settings.model == "random")
        if self.p_naive is not None:
            lines.append(
                f"{self.leaves} subgroups, Q_B({self.leaves - 1}) = {self.q_between:.3f}, "
                f"naive {p_text(self.p_naive)}{tau2}"
            )
        elif (q := self.heterogeneity)["df"]:
            lines.append(f"Heterogeneity: Q({q['df']}) = {q['q']:.3f}, {p_text(q['p'])}{tau2}")
        if replay := self.replay:
            lines.append(
                f"R's seed {replay['r_seed']} chose this size, like {replay['share']:.0%} of seeds."
            )
        elif (votes := self.cv["votes"]).sum() > 1:
            lines.append(f"{votes.max()} of {votes.sum()} cross-validations chose this size.")
        return lines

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
        last, rows = conditions[-1].moderators[0].name, len(self._pruned.path.rows_of(node))
        return f"among {rows} rows, below a split on {last}"
