"""A column of numbers, and the evidence that it holds a statistic or belongs with another column.

Evidence is in points, like log odds: they add up, and `belief` turns them into a share. So no one
header or cell decides, and a column whose header says nothing can still win by its cells.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from metagrove.sheets.proposal.headers import Words, kinship, moment, naming, other_words, relevance
from metagrove.sheets.proposal.spelling import among
from metagrove.sheets.proposal.vocabulary import FIELD_WORK
from metagrove.sheets.sheet import Mask, Remembering
from metagrove.table import Floats

FEWEST_ROWS = 4  # fewer agree by chance
_NEAR = 12
_MOST_OF_A_KIND = 150
_SIGNED = ("mean", "effect", "lower", "upper", "t", "median", "q1", "q3", "min", "max")


def belief(*points: float) -> float:
    """That each of these parts of a reading is right: a half at 1.5 points, and 0.9 at 3."""
    return math.prod(1 / (1 + math.exp(1.5 * (1.5 - max(one, -20)))) for one in points)


def share(holds: Mask, *columns: Floats | float) -> float:
    """Of the rows that have these columns' cells. NaN, which is above nothing, for too few."""
    known = np.isfinite(np.asarray(sum(columns)))
    return float(holds[known].mean()) if known.sum() >= FEWEST_ROWS else math.nan


def is_near(values: Floats, expected: Floats | float, tolerance: float) -> bool:
    return share(abs(values - expected) <= tolerance * np.abs(expected), values, expected) >= 0.8


def rank_correlation(first: Floats, second: Floats) -> float:
    """Of the rows that have both. NaN, which is above nothing, for too few or a constant."""
    both = pd.DataFrame({"first": first, "second": second}).replace([np.inf, -np.inf], np.nan)
    return float(both.corr("spearman", min_periods=FEWEST_ROWS).to_numpy()[0, 1])


class Column(Remembering):
    def __init__(self, name: str, words: list[str], values: Floats, sheet: list["Column"]) -> None:
        """`values` are of the same rows for each of the `sheet`'s columns, which this one ends."""
        self.name, self.words, self.values = name, words, values
        self.sheet, self.at = sheet, len(sheet)
        self.named = naming(words)  # the points that its header gives to each statistic
        self.known = ~np.isnan(values)
        self.cells = values[self.known]
        self.is_whole = bool((self.cells % 1 == 0).mean() > 0.8)
        self.is_signed = bool((self.cells < 0).mean() > 0.03)

    def says(self, pattern: str) -> bool:
        return bool(among(self.words, pattern))

    @property
    def is_of_field_work(self) -> bool:
        return any(column.says(FIELD_WORK) for column in self.sheet)

    def relevance(self, words: Words) -> float:
        """What takes both signs describes no sample, though it may be an effect of age."""
        return max(relevance(words), 0.6 * (self.is_signed and not moment(words)))

    def rest(self, statistic: str) -> frozenset[str]:
        """What its header says besides: the group, outcome and time."""
        return self.remember(("rest", statistic), partial(other_words, self.words, statistic))

    def fit(self, statistic: str) -> float:
        """The points for holding this statistic, by its header and its cells."""
        return self.remember(statistic, lambda: self.named[statistic] - self._against(statistic))

    def _against(self, statistic: str) -> float:
        cells, is_sure = self.cells, self.named[statistic] > 2
        points = 6.0 * (self.is_signed and statistic not in _SIGNED)
        if statistic == "n":
            are_ones = (cells >= 2).sum() < (cells > 0).sum() / 2
            fractions = 0 if self.is_whole else 2 if is_sure else 4
            is_id = self.named["id"] > 0 and not self.says("sample")  # "paper number"
            return points + 5 * (is_id or self._is_code()) + 4 * are_ones + fractions
        if statistic in ("events", "nonevents"):
            is_code = self.named[statistic] <= 0 and self._is_code()
            return points + 5 * is_code + 5 * (not self.is_whole)
        is_round = statistic not in ("py", "percent") and not (cells % 1).any()
        is_constant = statistic in _SIGNED and not np.ptp(cells)
        oddities = is_round + is_constant if len(cells) >= FEWEST_ROWS else 0
        return points + (0.5 * oddities if is_sure else 2 * oddities + 5 * self._is_code())

    def _is_code(self) -> bool:
        """A year, a row's or a study's number, or a category."""
        lowest, highest, count = self.cells.min(), self.cells.max(), len(np.unique(self.cells))
        is_counter = lowest <= 1 and 4 < highest <= count and (np.diff(self.cells) >= 0).all()
        is_flag, is_year = len(self.cells) > 7 and highest <= 2, 1900 < lowest <= highest < 2100
        is_numbered = self.named["id"] > 0 and lowest <= 2
        return self.is_whole and bool(is_counter or is_flag or is_year or is_numbered)

    def closeness(self, other: "Column") -> float:
        """Columns that belong together stand together, and are filled in together."""
        alone = 1 - np.count_nonzero(self.known & other.known) / len(self.cells)
        return max(1 - math.log2(abs(self.at - other.at)) / 2, -1) - 3 * alone**2

    def neighbours(self, statistic: str) -> list["Column"]:
        """The columns that stand near, and the nearest of those that are named for a statistic."""
        named = [one for one in self.sheet if one.named[statistic] > 0]
        named.sort(key=lambda one: abs(one.at - self.at))
        near = self.sheet[max(self.at - _NEAR, 0) : self.at + _NEAR + 1]
        if statistic == "events" and (group := self.rest("n")):  # as in stroke_tx, far from n_tx
            near += [one for one in self.sheet if group < one.rest("events")][: 2 * _NEAR]
        found = dict.fromkeys([*named[: 2 * _NEAR], *near])
        return [one for one in found if one is not self and one.fit(statistic) > -3]

    def companions(self, own: str, statistic: str) -> list[tuple[float, "Column"]]:
        """The likeliest columns for a further statistic of what this holds its `own` one of."""

        def scored(other: Column) -> tuple[float, Column]:
            near = self.closeness(other)
            if "n" in (own, statistic):  # a sample size often stands apart, and serves many
                near = max(near, near / 3 - 0.5)
            words = kinship(self.rest(own), other.rest(statistic), is_wider=statistic == "n")
            scale = self._scales_with(other) if statistic == "mean" else 0
            return other.fit(statistic) + words + near + scale, other

        def find() -> list[tuple[float, Column]]:
            return sorted(map(scored, self.neighbours(statistic)), key=lambda one: -one[0])[:_NEAR]

        return self.remember((own, statistic), find)

    def _scales_with(self, means: "Column") -> float:
        """Where studies measure in very different units, an SD is large where its mean is."""
        logs = np.log(np.abs([self.values, means.values]))
        logs = logs[:, np.isfinite(logs).all(axis=0)]
        if logs.shape[1] < 2 * FEWEST_ROWS or logs[0].std() < 1:
            return 0
        return float(np.interp(np.nan_to_num(np.corrcoef(logs)[0, 1]), [0.2, 0.8], [-1.5, 1]))

    def likeness(self, other: "Column") -> float:
        """Two groups of one study are measured on one scale, however much the studies differ."""
        return self.remember(other, partial(self._likeness, other))

    def _likeness(self, other: "Column") -> float:
        both = abs(self.values) + abs(other.values) > 0
        first, second = self.values[both], other.values[both]
        if len(first) < FEWEST_ROWS:
            return 0 if len(first) else -5
        shuffled = np.roll(second, len(second) // 2)
        gaps = abs(first - [second, shuffled]) / (abs(first) + np.abs([second, shuffled]))
        gap, by_chance = np.median(np.nan_to_num(gaps), axis=1)
        return float(np.interp(gap, [0.15, 0.4, 0.8], [1, 0, -2]) + (gap < 0.6 * by_chance))

    def lies_between(self, low: "Column", high: "Column") -> bool:
        holds = (low.values <= self.values) & (self.values <= high.values)
        both = self.known & low.known & high.known
        return len({self, low, high}) == 3 and holds.sum() > 0.8 * both.sum()

    def lies_within(self, totals: "Column") -> float:
        """Events vary below their total, where a second count of the same people is near it."""
        shares = (self.values / totals.values)[self.known & (totals.values > 0)]
        if (shares == 1).all() or (shares > 1).mean() > 0.1:
            return -8
        varies = len(np.unique(self.cells)) > 0.3 * min(len(shares), 30) > 1
        return varies - 1.5 * (np.median(shares) > 0.9) - 20 * float((shares > 1).mean())


def holding(columns: Sequence[Column], statistic: str, least: float = 1) -> list[Column]:
    """At 1 point, a header has to name the statistic. At 0, it only must not name another."""
    return [one for one in columns if one.fit(statistic) >= least][:_MOST_OF_A_KIND]
