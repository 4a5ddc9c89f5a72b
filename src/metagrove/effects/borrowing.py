"""Missing standard deviations, from the row's other group or else from rows of the same scale."""

from collections.abc import Iterator, Sequence

import numpy as np

from metagrove.effects.routes import Columns, Rows
from metagrove.table import Floats, Integers


def borrowed_spreads(parts: Sequence[Rows], read: Columns) -> Columns:
    """The columns of spreads, filled with the pooled SD (Furukawa et al. 2006).

    A ratio of means borrows the coefficient of variation, which has no unit (Nakagawa et al. 2023).
    """
    if not any(rows.way.borrows for rows in parts):
        return {}
    scale, weight, square = lent_spreads(parts)
    with np.errstate(invalid="ignore"):
        bins = read["scale"].max() + 1
        pooled = np.sqrt(
            np.bincount(scale, weight * square, bins) / np.bincount(scale, weight, bins)
        )
    filled: Columns = {}
    for rows in (rows for rows in parts if rows.way.borrows):
        groups = list(_groups(rows))
        own = np.fmax.reduce([rows[role] / unit for role, _, unit in groups])
        lent = np.where(own > 0, own, pooled[rows["scale"]])
        for role, _, unit in groups:
            filled.setdefault(role, read[role].copy())
            filled[role][rows.at] = np.where(np.isnan(rows[role]), lent * unit, rows[role])
    return filled


def lent_spreads(parts: Sequence[Rows]) -> tuple[Integers, Floats, Floats]:
    """For each group that reports its spread: its scale, its df and the spread's square."""
    found = [(np.empty(0, np.int64), np.empty(0), np.empty(0))]
    for rows in (rows for rows in parts if rows.way.lends):
        found += [
            (rows["scale"], n - 1, (rows[role] / unit) ** 2) for role, n, unit in _groups(rows)
        ]
    scale, weight, square = map(np.concatenate, zip(*found, strict=True))
    return scale, weight, square


def _groups(rows: Rows) -> Iterator[tuple[str, Floats, Floats]]:
    """Each spread's role, its group's size, and what its cell holds for each unit that is lent."""
    for role in rows.way.spreads:
        n = rows[f"n{role[2:]}"]
        unit = 1 / np.sqrt(n) if role.startswith("se") else np.ones_like(n)
        relative = rows.way.formula.needs == "one sign"
        yield role, n, unit * np.abs(rows[f"m{role[2:]}"]) if relative else unit
