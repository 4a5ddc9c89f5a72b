"""SDs from the other spreads that a group's mean is reported with."""

from collections.abc import Sequence

import numpy as np

from metagrove.plan.effect import Effect
from metagrove.plan.reading import PRETEST_ROW
from metagrove.plan.ways import Way
from metagrove.sheets.cells import Cells, own_name
from metagrove.sheets.sheet import Mask
from metagrove.table import Floats, Integers


def spread_columns(effect: Effect) -> list[str]:
    """Those that name a spread's kind."""
    if effect.spread is None or not effect.spread.column:
        return []
    ways = effect.ways()
    return [_kind_column(effect, way, role) for way in ways for role in way.form.deviations]


def convert_spreads(
    cells: Cells, effect: Effect, ways: Sequence[Way], taken: Integers, roles: dict[str, Floats]
) -> Integers:
    """Puts SDs into `roles`. Returns how many ways further on each row's kind of spread stands."""
    further = np.zeros(cells.size, dtype=np.int64)
    for number, way in enumerate(ways):
        rows = taken == number
        for group in "12" if way.form.has_limits else "":
            half = (roles[f"ci_high{group}"] - roles[f"ci_low{group}"]) / 2
            sd = _as_sd("CI", half[rows], roles[f"n{group}i"][rows], effect.level)
            roles.setdefault(f"sd{group}i", np.full(cells.size, np.nan))[rows] = sd
        for role in way.form.deviations if effect.spread and rows.any() else []:
            values, n = roles[role], _size(cells, way, role, roles)
            kinds = _rows_by_kind(cells, effect, way, role, rows & ~np.isnan(values))
            for place, (kind, own) in enumerate(kinds.items()):
                values[own] = _as_sd(kind, values[own], n[own], effect.level)
                further[own] = np.maximum(further[own], 0 if way.borrows else place)
    return further


def _size(cells: Cells, way: Way, role: str, roles: dict[str, Floats]) -> Floats:
    """Of the sample whose spread this is. A pretest's row may have its own."""
    size = next(one for one in (f"n{role[-2]}i", "pairs", "ni") if one in way.form.roles)
    n = roles[size] / (2 if way.form.halves else 1)
    if PRETEST_ROW in way.columns[role] and not way.is_constant(size):
        own = cells.numbers(_in_row_of(way.columns[role], way.columns[size]), counts=True)
        return np.where(np.isnan(own), n, own)
    return n


def _in_row_of(cell: str, name: str) -> str:
    return own_name(name) + cell.removeprefix(own_name(cell))


def _kind_column(effect: Effect, way: Way, role: str) -> str:
    assert effect.spread is not None
    return _in_row_of(way.columns[role], effect.spread.column[-1 if "2" in role else 0])


def _rows_by_kind(cells: Cells, effect: Effect, way: Way, role: str, rows: Mask) -> dict[str, Mask]:
    assert effect.spread is not None
    if effect.spread.always:
        return {effect.spread.always: rows}
    name, kinds = _kind_column(effect, way, role), effect.spread.kinds(effect.level)
    found = {kind: rows & cells.among(name, values) for kind, values in kinds.items()}
    remedy = "Correct it, or list it under spread's `sd`, `variance`, `se` or `ci` (NA if empty)."
    unknown = rows & ~np.logical_or.reduce([*found.values()])
    cells.refuse(name, unknown, ("is no known kind of spread.", remedy))
    return found


def _as_sd(kind: str, spread: Floats, n: Floats, level: float) -> Floats:
    """A negative spread stays negative, so that it is refused as one."""
    from scipy.special import stdtrit  # slow to import

    if kind == "variance":
        return np.copysign(np.sqrt(np.abs(spread)), spread)
    if kind == "CI":
        spread = spread / stdtrit(np.where(n > 1, n - 1, np.nan), 0.5 + level / 200)
    return spread if kind == "SD" else spread * np.sqrt(np.maximum(n, 1))
