"""A rule tree, with its splits."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from metagrove.results.tree import Split
from metagrove.table import EffectTable, Floats
from metagrove.trees.conditions import Joint
from metagrove.trees.inputs import Inputs
from metagrove.trees.intervals import quantile
from metagrove.trees.result import Tree
from metagrove.trees.rules.explanations import explain
from metagrove.trees.rules.grown import GrownTree
from metagrove.trees.rules.growth import Growth
from metagrove.trees.stability import Refits, Regrown, Stability
from metagrove.trees.summary import p_text


class RuleRefits(Refits):
    def __init__(self, inputs: Inputs, tree: GrownTree, resamples: int, leave_out: int) -> None:
        # With no split, ask how stable the best rejected one is.
        self.splits, self.settings = tree.splits or len(tree.growth.untested(1)), inputs.settings
        super().__init__(
            inputs, GrownTree(tree.growth, self.splits, tree.baseline), resamples, leave_out
        )

    def regrow(self, table: EffectTable) -> Regrown:
        stages = Growth(table, self.settings).untested(self.splits)
        steps = [(stage.nodes[stage.asked.leaf], list(stage.asked.moderators)) for stage in stages]
        group = stages[-1].next_group if stages else np.zeros(len(table.y), np.int64)
        return Regrown(dict(enumerate(steps)), group)


class RuleTree(Tree):
    """`p` holds that of each split or, with none, of the first step if it had a question.
    `adjusted` has a row for each subgroup and then for each split."""

    _OWN = ("splits", "interaction", "model")

    def __init__(
        self,
        inputs: Inputs,
        grown: GrownTree,
        p: list[float],
        adjusted: Floats | None,
        stability: Stability | None,
    ) -> None:
        limits = None if adjusted is None else adjusted[: grown.leaves, :2]
        super().__init__(inputs, grown, p[0] if p else None, limits, stability)
        self._grown, self._p, self._adjusted = grown, p, adjusted
        self.model = grown.contrasts(grown.splits).model

    @cached_property
    def splits(self) -> pd.DataFrame:
        """In the order that they were made. A difference is "yes" minus "no"."""
        rows = [self._split(step) for step in range(self._grown.splits)]
        return pd.DataFrame(rows, columns=list(Split.model_fields))

    @property
    def interaction(self) -> bool | None:
        """Whether effects that add up fit worse than some split; None with one moderator."""
        judged = self.splits["interaction"].dropna()
        return bool(judged.any()) if len(judged) else None

    def _split(self, step: int) -> dict[str, Any]:
        grown, stage = self._grown, self._grown.stages[step]
        found, yes = grown.contrasts(step + 1), grown.condition(2 * step + 1)
        difference, se, df = found.estimate[-1], found.se[-1], found.df[-1]
        shifts = (
            np.full(3, np.nan) if self._adjusted is None else self._adjusted[self.leaves + step]
        )
        low, high, shrunken = difference + se * shifts
        shares = {
            moderator.name: min(1.0, stage.evidence.share[stage.evidence.with_moderator(at)].sum())
            for moderator, at in zip(yes.moderators, stage.asked.moderators, strict=True)
        }
        parts = [part for part, _ in yes.parts] if isinstance(yes, Joint) else [yes]
        plainer = explain(grown, step)
        return {
            "node": self._position[grown.divided[step]],
            "within": grown.rule(grown.divided[step]),
            "question": str(yes),
            "form": "both or neither" if stage.asked.alike else "all",
            "conditions": list(map(str, parts)),
            "shares": {name: float(share) for name, share in shares.items()},
            "p": self._p[step],
            "difference": difference,
            "se": se,
            "df": df,
            "shrunken": shrunken,
            "naive_low": difference - quantile(df) * se,
            "naive_high": difference + quantile(df) * se,
            "adjusted_low": low,
            "adjusted_high": high,
            **asdict(plainer),
            "notes": plainer.notes,
        }

    def _node(self, node: int) -> dict[str, Any]:
        step = self._grown.step_of.get(node)
        return super()._node(node) | {
            "p": None if step is None else self._p[step],
            "answer": node % 2 == 1 if node else None,
            "lines": self._grown.condition(node).lines if node else [],
        }

    def _refits(self, resamples: int, leave_out: int) -> RuleRefits:
        return RuleRefits(self._inputs, self._grown, resamples, leave_out)

    def _name(self) -> str:
        return "Rule tree"

    def _findings(self) -> list[str]:
        if not self._p:
            units = "clusters" if self.clusters else "studies"
            return [f"No split leaves {self.settings.min_leaf} {units} on either side."]
        if self.leaves == 1:
            return [
                f"No split passes its test ({p_text(self._p[0])}), so this is the ordinary "
                f"meta-analysis; tau2 = {self.tau2:.4g}"
            ]
        lines = [f"The tree is supported. {self.leaves} subgroups; tau2 = {self.tau2:.4g}"]
        for number, split in enumerate(self.splits.to_dict("records"), start=1):
            within = f", where {split['within']}" * (split["node"] > 0)
            shares = ", ".join(f"{name} {share:.0%}" for name, share in split["shares"].items())
            size = f"Difference from the rest {split['difference']:#.3g}"
            if self.settings.adjust:
                size += (
                    f", shrunken {split['shrunken']:#.3g}, adjusted 95% CI "
                    f"{split['adjusted_low']:#.3g} to {split['adjusted_high']:#.3g}"
                )
            details = [f"{p_text(split['p'])}. Shares of the evidence: {shares}", size]
            lines.append(f"Split {number}{within}: {split['question']}")
            lines += [f"  {line}" for line in [*details, *split["notes"]]]
        return lines
