"""Moderators and studies, coded and presorted for the kernels."""

import math

import numpy as np

from metagrove.table import EffectTable, Integers, Moderator
from metagrove.trees.cart.kernels.layout import (
    MAX_SUBSET_LEVELS,
    NOMINAL,
    NUMERIC,
    ORDINAL,
    WIDE,
    Indices,
    Presorted,
)

_MANY_ROWS = 1000


def presort(table: EffectTable, rho: float) -> Presorted:
    """The design of a table whose studies are numbered in order of their rows."""
    rows, count = len(table.y), len(table.moderators)
    value = np.array([moderator.values for moderator in table.moderators]).reshape(count, rows)
    kind = np.array([_kind(moderator) for moderator in table.moderators], dtype=np.int32)
    missing = np.array([len(moderator.levels) for moderator in table.moderators], dtype=np.int32)
    code = np.where(np.isnan(value), missing[:, None], value * (kind != NUMERIC)[:, None])
    code = code.astype(np.int32)
    slot = np.zeros(count, np.int32)

    ordered = np.flatnonzero(kind <= ORDINAL)
    slot[ordered] = np.arange(1, len(ordered) + 1)
    order = np.empty((len(ordered) + 1, rows), np.int32)
    order[0] = np.arange(rows)
    for j in ordered:
        order[slot[j]] = by_value = value[j].argsort(kind="stable")  # NaN comes last
        if kind[j] == NUMERIC:
            ascending = value[j, by_value]
            missing[j] = rows
            code[j, by_value] = np.where(
                np.isnan(ascending), rows, ascending.searchsorted(ascending)
            )

    binned = np.flatnonzero(kind == NOMINAL)
    widths = missing[binned] + 1
    slot[binned] = widths.cumsum() - widths
    pattern, bins = _patterns(code[binned].T, widths)
    rows_in_study = np.bincount(table.study)[table.study]
    return Presorted(
        rows=rows,
        moderators=count,
        kind=kind,
        missing=missing,
        value=value.ravel(),
        code=code.ravel(),
        slot=slot,
        orders=len(order),
        order=order.ravel(),
        bins=int(widths.sum()),
        binned=len(binned),
        patterns=len(bins),
        pattern=pattern.astype(np.int32),
        bin=(bins + slot[binned]).ravel(),
        dependent=table.dependent,
        study=table.study.astype(np.int32),
        share=1 / (1 + (rows_in_study - 1) * rho),
    )


def _patterns(levels: Indices, widths: Indices) -> tuple[Integers, Indices]:
    """Each row's pattern of levels, and the patterns. Few rows gain nothing by sharing them."""
    if len(levels) < _MANY_ROWS or math.prod(widths.tolist()) >= 2**63:
        return np.arange(len(levels)), levels
    key = levels @ (widths.cumprod() // widths)
    _, first, pattern = np.unique(key, return_index=True, return_inverse=True)
    return pattern, levels[first]


def _kind(moderator: Moderator) -> int:
    if moderator.kind == "nominal":
        return NOMINAL if len(moderator.levels) <= MAX_SUBSET_LEVELS else WIDE
    return NUMERIC if moderator.kind == "numeric" else ORDINAL
