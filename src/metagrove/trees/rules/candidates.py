"""The conditions that questions are made of."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from metagrove.errors import InputError
from metagrove.table import EffectTable, Floats, Integers, Moderator
from metagrove.trees.inputs import units_of
from metagrove.trees.rules.kernels.layout import LITERAL, Bytes, Conditions

# Where a moderator has more values than they make bins, it is cut at the octiles, and at those
# shares of either tail that hold some units.
OCTILES, TAILS, TAIL_UNITS = np.arange(1, 8) / 8, np.array([1 / 16, 1 / 32, 1 / 64]), 4
SUBSET_LEVELS = 4
LEVELS_ALONE = 30  # the commonest, which bounds the work for a moderator such as a country

Sets = tuple[int, ...]  # of a moderator's bins, as bits


@dataclass(frozen=True)
class Candidates:
    """Moderators that offer no condition are left out."""

    conditions: Conditions
    moderators: list[int]  # their positions in the table
    levels: dict[int, Integers]  # of the rows, for each moderator with too many for subsets

    @classmethod
    def of(cls, table: EffectTable, min_leaf: int) -> Self:
        kept, bins, masks, levels = list[int](), [], [], {}
        tails = TAILS[TAILS * (units_of(table)[-1] + 1) >= TAIL_UNITS]
        shares = np.concatenate([tails, OCTILES, 1 - tails])
        for position, moderator in enumerate(table.moderators):
            if moderator.kind != "nominal":
                binned, sets = _cuts(moderator, shares)
            else:
                binned = level = _levels_present(moderator)
                if (highest := int(level.max())) < SUBSET_LEVELS:
                    sets = tuple(range(2, 2 << highest, 2))
                else:
                    levels[len(kept)] = level
                    binned, sets = _single_levels(level, units_of(table), min_leaf)
            if sets:
                kept.append(position)
                bins.append(binned)
                masks.append(sets)
        return cls(_conditions(units_of(table), bins, masks, list(levels)), kept, levels)


def _levels_present(moderator: Moderator) -> Integers:
    """Each row's level, numbered without gaps. Missing is one more."""
    level = np.fmin(moderator.values, len(moderator.levels)).astype(np.int64)
    return ((np.bincount(level) > 0).cumsum() - 1)[level]


def _cuts(moderator: Moderator, shares: Floats) -> tuple[Integers, Sets]:
    """The values above each cut. Missing ones go to either side, or stand alone."""
    missing = np.isnan(moderator.values)
    known = np.sort(moderator.values[~missing])
    tops = known[:-1][known[:-1] < known[1:]]  # the highest value below each cut
    if len(tops) > len(shares):
        quantiles = known[np.ceil(len(known) * shares).astype(np.int64) - 1]
        tops = np.unique(np.minimum(quantiles, tops[-1]))
    gap = len(tops) + 1
    binned = np.where(missing, gap, tops.searchsorted(moderator.values))
    above = [(1 << gap) - (2 << cut) for cut in range(len(tops))]
    if missing.any() and len(known):
        above += [bins | 1 << gap for bins in [*above, 0]]
    return binned, tuple(above)


def _single_levels(level: Integers, unit: Integers, min_leaf: int) -> tuple[Integers, Sets]:
    """A bin for each level that could fill a subgroup, and one for all the others."""
    levels = int(level.max()) + 1
    units = np.bincount(np.unique(unit * levels + level) % levels)
    count = min(max(1, int((units >= min_leaf).sum())), LEVELS_ALONE)
    rank = np.argsort(-units, kind="stable").argsort()
    return np.minimum(rank, count)[level], tuple(1 << place for place in range(count))


@cache
def _literals(sets: Sets) -> Bytes:
    """Bin by literal: whether it holds there."""
    inside = np.array(sets) >> np.arange(LEVELS_ALONE + 1)[:, None] & 1
    return np.dstack([inside, 1 - inside]).reshape(len(inside), -1).astype(np.uint8)


def _conditions(
    unit: Integers, bins: list[Integers], masks: list[Sets], many_levels: list[int]
) -> Conditions:
    rows, moderators = len(unit), len(bins)
    counts = np.array([len(sets) for sets in masks], np.int64)
    if 2 * counts.sum() > LITERAL:
        raise InputError(
            f"The moderators offer {counts.sum():,} conditions, and a rule tree takes "
            f"{LITERAL // 2:,}. Use fewer moderators, or search: cart."
        )
    binned = np.array(bins, np.uint8).reshape(moderators, rows)
    first = np.append(0, counts.cumsum())
    holds = np.empty((rows, 2 * first[-1]), np.uint8)
    for at, sets in enumerate(masks):
        holds[:, 2 * first[at] : 2 * first[at + 1]] = _literals(sets).take(bins[at], axis=0)
    log_weight = np.repeat(-np.log(counts)[:, None], 2, axis=1)
    log_weight[many_levels, 1] -= math.log(2)  # the other half goes to its subsets
    return Conditions(
        bin=binned,
        bins=binned.max(axis=1, initial=0).astype(np.int64) + 1,
        by_unit=((binned[:, 1:] == binned[:, :-1]) | (unit[1:] != unit[:-1])).all(axis=1),
        first=first,
        log_weight=log_weight,
        log_sets=np.log([max(1, math.comb(moderators, size)) for size in (1, 2, 2, 3)]),
        mask=np.array([bits for sets in masks for bits in sets], np.int64),
        owner=np.repeat(np.arange(moderators), counts),
        holds=holds,
    )
