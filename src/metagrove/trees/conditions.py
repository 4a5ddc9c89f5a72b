"""What sends a row down a branch, as a test on its value and in words."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from metagrove.table import Floats, Integers, Moderator
from metagrove.trees.inputs import Mask

_MISSING = "not reported"


@dataclass(frozen=True)
class Cut:
    value: float
    text: str = ""


@dataclass(frozen=True)
class Condition:
    """One of some levels or, for a numeric moderator, a number from `low` and below `high`."""

    moderator: Moderator
    missing: bool
    levels: tuple[int, ...] = ()
    low: Cut = Cut(-math.inf)
    high: Cut = Cut(math.inf)

    @property
    def moderators(self) -> tuple[Moderator, ...]:
        return (self.moderator,)

    def holds(self, coded: Mapping[str, Floats]) -> Mask:
        values = coded[self.moderator.name]
        if self.moderator.kind == "numeric":
            observed = (values >= self.low.value) & (values < self.high.value)
        else:
            observed = np.isin(values, self.levels)
        return observed | (np.isnan(values) & self.missing)

    def within(self, earlier: Self) -> Self:
        """This condition, narrowed by one on the same moderator higher up the tree."""
        low = max(self.low, earlier.low, key=lambda cut: cut.value)
        return replace(self, low=low, high=min(self.high, earlier.high, key=lambda cut: cut.value))

    @property
    def branch(self) -> str:
        """The condition without the moderator's name."""
        if self.moderator.kind != "numeric":
            choices = [_quoted(self.moderator.levels[level]) for level in self.levels]
        elif self.low.value >= self.high.value:
            choices = []
        elif 0.5 in (self.low.value, self.high.value) and _is_indicator(self.moderator):
            choices = ["1" if self.low.value == 0.5 else "0"]
        else:
            ends = [("≥", self.low), ("<", self.high)]
            limits = [f"{sign} {cut.text}" for sign, cut in ends if math.isfinite(cut.value)]
            choices = [" and ".join(limits) or "reported"]
        *others, last = choices + [_MISSING] * self.missing
        return f"{', '.join(others)} or {last}" if others else last

    @property
    def lines(self) -> list[str]:
        return [str(self)]

    def __str__(self) -> str:
        compares = self.moderator.kind == "numeric" and self.branch[0] in "<≥"
        return f"{self.moderator.name} {'' if compares else 'is '}{self.branch}"


@dataclass(frozen=True)
class Joint:
    """An answer about several conditions: do all hold or, if `alike`, both or neither?"""

    parts: tuple[tuple[Condition, Condition], ...]  # each condition, and its complement
    alike: bool
    answer: bool = True

    @property
    def moderators(self) -> tuple[Moderator, ...]:
        return tuple(yes.moderator for yes, _ in self.parts)

    def holds(self, coded: Mapping[str, Floats]) -> Mask:
        """An unseen level meets neither side of its condition, but others may settle the answer."""
        yes, no = ([part[side].holds(coded) for part in self.parts] for side in (0, 1))
        if not self.alike:
            return np.logical_and.reduce(yes) if self.answer else np.logical_or.reduce(no)
        same, other = (yes[1], no[1]) if self.answer else (no[1], yes[1])
        return yes[0] & same | no[0] & other

    @property
    def branch(self) -> str:
        return str(self) if self.answer else "all others"

    @property
    def lines(self) -> list[str]:
        if not self.answer:
            return []
        first, *others = (_bracketed(str(yes)) for yes, _ in self.parts)
        return [first, *(f"and {other}" for other in others), *["or neither"] * self.alike]

    def __str__(self) -> str:
        side = int(not (self.answer or self.alike))
        parts = [_bracketed(str(part[side])) for part in self.parts]
        ending = (", or neither" if self.answer else ", but not both") * self.alike
        return (" and " if self.answer else " or ").join(parts) + ending


Branch = Condition | Joint


def conditions_of(moderator: Moderator, *rows: Integers) -> tuple[Condition, Condition]:
    """The conditions that these two sets of rows meet. The first has the lower numbers."""
    sides = [moderator.values[side] for side in rows]
    left, right = (Condition(moderator, bool(np.isnan(values).any())) for values in sides)
    below, above = (values[~np.isnan(values)] for values in sides)
    if moderator.kind != "numeric":
        return (
            replace(left, levels=tuple(np.unique(below).astype(int).tolist())),
            replace(right, levels=tuple(np.unique(above).astype(int).tolist())),
        )
    if len(below) and len(above):
        last, first = float(below.max()), float(above.min())
        value = midway if (midway := last / 2 + first / 2) > last else first
        cut = Cut(value, _cut_text(value, first - last))
    else:
        cut = Cut(math.inf if len(below) else -math.inf)
    return replace(left, high=cut), replace(right, low=cut)


def rule_of(branches: Iterable[Branch]) -> str:
    """A node's rule, from the branches between it and the root."""
    merged: dict[str | int, Branch] = {}
    for depth, branch in enumerate(branches):
        if isinstance(branch, Joint) and (branch.alike or not branch.answer):
            merged[depth] = branch
            continue
        for condition in (
            [yes for yes, _ in branch.parts] if isinstance(branch, Joint) else [branch]
        ):
            earlier = merged.get(key := str(condition.moderator.name), condition)
            merged[key] = condition.within(cast(Condition, earlier))
    parts = [str(branch) for branch in merged.values()]
    return " and ".join(map(_bracketed, parts) if len(parts) > 1 else parts) or "All studies"


def _bracketed(part: str) -> str:
    return f"({part})" if " or " in part else part


def _is_indicator(moderator: Moderator) -> bool:
    values = moderator.values
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def _quoted(level: str) -> str:
    confusing = "," in level or " or " in level or " and " in level or level in ("", _MISSING)
    return f'"{level}"' if confusing else level


def _cut_text(cut: float, gap: float) -> str:
    """The cut itself where it is short, or else rounded well inside the gap that it halves."""
    shown = float(f"{cut:.6g}")
    if abs(shown - cut) > gap * 1e-9:
        rounded = (float(f"{cut:.{digits}g}") for digits in range(3, 18))
        shown = next(value for value in rounded if abs(value - cut) <= gap / 10)
    return repr(shown).removesuffix(".0")
