"""Plainer explanations of a split. Each compares two regressions under the split's covariance."""

from dataclasses import dataclass

import numpy as np

from metagrove.table import Floats, Moderator
from metagrove.trees.rules.grown import GrownTree
from metagrove.trees.rules.working import Working

_PER_TERM = 2.0  # Akaike's price; choosing a cut costs as much
_CLEARLY_WORSE = 3.84  # chi-square at 5%
_LEAST_SHARE, _CLOSE_SHARE, _CLOSE_AGREEMENT = 0.01, 0.1, 0.8


@dataclass(frozen=True)
class Explanations:
    interaction: bool | None
    straight_line: list[str]
    study_size: bool
    runner_up: str | None = None
    runner_up_share: float = np.nan
    agreement: float = np.nan

    @property
    def notes(self) -> list[str]:
        notes = [
            f"A straight line in {name} fits as well as this step, so the cut need not be real."
            for name in self.straight_line
        ]
        if self.interaction is not None:
            notes.append(
                "This is an interaction: effects that add up fit worse."
                if self.interaction
                else "Effects that add up fit about as well, so this does not show an interaction."
            )
        if self.study_size:
            notes.append(
                "Study size explains the difference about as well, as it would under bias."
            )
        if self.runner_up_share >= _CLOSE_SHARE and self.agreement >= _CLOSE_AGREEMENT:
            notes.append(
                f"A close runner-up, “{self.runner_up}”, sorts {self.agreement:.0%} of the effects "
                f"alike and has {self.runner_up_share:.0%} of the evidence."
            )
        return notes


def explain(tree: GrownTree, step: int) -> Explanations:
    stage, after = tree.stages[step], tree.stages[step + 1].working
    question, earlier = stage.asked, list(stage.working.x)
    as_split, leaf = _criterion(after, list(after.x)), stage.working.x[question.leaf]
    lines = []
    for at, position in enumerate(question.moderators):
        moderator, others = tree.table.moderators[position], question.without(at)
        if slope := _line(moderator):
            # The line runs where the other conditions hold, or with both or neither on each side.
            where = [others.yes.astype(np.float64)]
            where += [leaf - where[0]] * question.alike
            line = [*earlier, *where, *(part * column for part in where for column in slope)]
            if _criterion(after, line) <= as_split + _PER_TERM:
                lines.append(moderator.name)
    by_size = _criterion(after, [*earlier, leaf * np.sqrt(stage.working.v)])
    size = bool(by_size <= as_split + _PER_TERM)
    return Explanations(_interaction(tree, step), lines, size, *_runner_up(tree, step))


def _interaction(tree: GrownTree, step: int) -> bool | None:
    """Whether the split adds to the earlier ones, and to every condition's main effect and line."""
    on_path = {m.name for branch in tree.conditions(2 * step + 1) for m in branch.moderators}
    if len(on_path) == 1:
        return None
    working = tree.stages[-1].working
    # Without the earlier subgroups, an interaction higher up would be credited to this split too.
    additive = list(tree.stages[step].working.x)
    for stage in tree.stages[:-1]:
        for position, meets in zip(stage.asked.moderators, stage.asked.meets, strict=True):
            additive += [meets.astype(np.float64), *_line(tree.table.moderators[position])]
    inside = tree.stages[step + 1].working.x[-1]
    return _fit(working, additive)[0] - _fit(working, [*additive, inside])[0] > _CLEARLY_WORSE


def _runner_up(tree: GrownTree, step: int) -> tuple[str, float, float] | tuple[()]:
    """The best question in which another moderator takes the place of one that was asked."""
    stage = tree.stages[step]
    evidence, asked = stage.evidence, stage.asked.moderators
    with_all = np.logical_and.reduce([evidence.with_moderator(at) for at in asked])
    rivals = ~with_all & ~np.isin(evidence.uses, asked).all(axis=1)
    rival = stage.step.question(evidence, rivals)
    if rival is None or set(rival.moderators) <= set(asked):
        return ()
    others = np.setdiff1d(rival.moderators, asked)
    share = evidence.share[rivals & np.isin(evidence.uses, others).any(axis=1)].sum()
    if share < _LEAST_SHARE:
        return ()
    return str(rival.branches(tree.table)[0]), float(share), rival.agreement(stage.asked)


def _line(moderator: Moderator) -> list[Floats]:
    """A slope and a level for the missing values; nothing where a line would be a step."""
    missing = np.isnan(moderator.values)
    known = moderator.values[~missing]
    if moderator.kind == "nominal" or len(np.unique(known)) < 3:
        return []
    slope = np.where(missing, 0.0, (moderator.values - known.mean()) / np.ptp(known))
    return [slope, missing.astype(np.float64)]


def _criterion(working: Working, terms: list[Floats]) -> float:
    squares, rank = _fit(working, terms)
    return squares + _PER_TERM * rank


def _fit(working: Working, terms: list[Floats]) -> tuple[float, int]:
    """The weighted residual squares, and the number of terms that could be told apart."""
    x = np.array(terms).T
    weighted = working.solve(x)
    gram = np.einsum("rs,rt->st", weighted, x)
    size = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    y = (working.y - working.y[working.d.argmax()])[:, None]
    products = np.einsum("rs,rl->sl", weighted, y) / size[:, None]
    solution, _, rank, _ = np.linalg.lstsq(gram / np.outer(size, size), products, rcond=1e-11)
    residuals = y - np.einsum("rs,sl->rl", x, solution / size[:, None])
    return float((residuals * working.solve(residuals)).sum()), int(rank)
