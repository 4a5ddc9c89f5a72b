"""The result that each row reports: the way to an effect that it takes, and its numbers."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd

from metagrove.measures import MEASURES
from metagrove.measures.formulas import lacks_contrast
from metagrove.plan.effect import Direction, Effect, Flip
from metagrove.plan.forms import CLUSTERING, SIZES, STATISTICS, UNSIGNED
from metagrove.plan.ways import Way
from metagrove.sheets.cells import Cells
from metagrove.sheets.controls import Taken, combine_controls
from metagrove.sheets.schema import validate_results
from metagrove.sheets.selection import Reasons, check_values_occur, meeting
from metagrove.sheets.sheet import Mask
from metagrove.sheets.spreads import convert_spreads, spread_columns
from metagrove.table import Floats, Integers
from metagrove.text import fold

_INEXACT_P = r"(?i)^(p ?)?([<>≤≥]=? ?[0-9]*[.,]?[0-9]+(e-?[0-9]+)?|n\.? ?s\.?)$"
_NOT_SHARED = ("no", "none", "false", "0")


def number_columns(effect: Effect, counts: bool = True) -> list[str]:
    return [
        name
        for way in effect.ways()
        for role, name in way.columns.items()
        if not way.is_constant(role) and (counts or not way.is_count(role))
    ]


def effect_columns(effect: Effect) -> list[str]:
    """Every column that the effect's settings name."""
    names = number_columns(effect)
    names += [name for route in effect.routes for name in route.when]
    names += [setting.column for setting in (effect.direction, effect.flip) if setting]
    names += effect.borrow_sd.within if effect.borrow_sd else []
    return names + spread_columns(effect) + effect.control_columns()


def read_results(cells: Cells, effect: Effect, reasons: Reasons, study: Integers) -> pd.DataFrame:
    """A row for each of the sheet's. One that is left without a way gets its entry in `reasons`.

    The columns are `way` (-1: none), its roles, `sign`, `flip`, `inflation` (the design effect),
    and codes for the `control` group (-1: not shared) and for the `scale` that lends SDs.
    """
    kept, ways = reasons == "", effect.ways()
    sign = _read_direction(cells, effect.direction, kept)
    scale = cells.groups(effect.borrow_sd.within if effect.borrow_sd else [])

    def read(why_not: Reasons) -> Taken:
        taken, roles = _take_ways(cells, ways, effect.direction, sign, scale, why_not)
        return taken, convert_spreads(cells, effect, ways, taken, roles), roles

    def read_and_validate(rows: Mask) -> Taken:
        taken, kind, roles = read(np.where(rows, "", "not asked for").astype(object))
        validate_results(cells, effect, ways, taken, roles)
        return taken, kind, roles

    taken, kind, roles = found = read(reasons)
    if cells.further_controls:
        combine_controls(cells, ways, kept, found, read_and_validate)
    taken += kind
    for name, values_named in _conditions_by_column(effect).items():
        check_values_occur(cells, name, values_named)
    if effect.direction:
        known = ~np.isnan(sign) | cells.missing(effect.direction.column)
        remedy = "List it under the direction's `positive` or `negative`, or under `missing`."
        signed = np.array([*(way.form.kind in STATISTICS for way in ways), True])[taken]
        signed |= effect.direction.always
        cells.refuse(
            effect.direction.column, kept & signed & ~known, ("is not a direction.", remedy)
        )
    inflation = _design_effects(roles, cells.size)
    for rows, reason in _left_out(effect, ways, taken, roles, inflation > 1):
        reasons[rows], taken[rows] = reason, -1
    validate_results(cells, effect, ways, taken, roles)
    whole_route = np.array([*(way.flip for way in ways), False])[taken]
    columns = {
        "way": taken,
        **roles,
        "sign": sign,
        "flip": _read_flip(cells, effect.flip, taken >= 0) ^ whole_route,
        "inflation": inflation,
        "control": _read_control(cells, effect.control_columns(), study),
        "scale": scale,
    }
    return pd.DataFrame(columns, copy=False)


def _take_ways(
    cells: Cells,
    ways: Sequence[Way],
    direction: Direction | None,
    sign: Floats,
    scale: Integers,
    reasons: Reasons,
) -> tuple[Integers, dict[str, Floats]]:
    """Each row's first way and its numbers, or what it lacks for the way that it comes nearest."""
    kept = reasons == ""
    taken = np.full(cells.size, -1)
    roles: dict[str, Floats] = {}
    tried = []
    for number, way in enumerate(ways):
        applies = meeting(cells, way.when, kept)
        values, lacks = _read_way(cells, way, applies)
        if way.form.kind in UNSIGNED and direction:
            lacks[f"{direction.column} gives no direction"] = np.isnan(sign)
        if way.borrows:
            lends = np.isin(taken, [at for at, other in enumerate(ways) if other.lends])
            alone = np.all([np.isnan(values[role]) for role in way.spreads], axis=0)
            lacks["no other row has an SD to lend"] = alone & ~np.isin(scale, scale[lends])
        takes = applies & (taken < 0) & ~np.any(list(lacks.values()), axis=0)
        taken[takes] = number
        for role, column in values.items():
            roles.setdefault(role, np.full(cells.size, np.nan))[takes] = column[takes]
        tried.append((way, applies, lacks))
    left = kept & (taken < 0)
    if left.any():
        reasons[left] = "no effect size: meets no route's `when`"
        applies = np.any([applies for _, applies, _ in tried], axis=0)
        reasons[left & applies] = "no effect size: its cells are empty"
        nearest = np.zeros(cells.size)
        for way, applies, lacks in tried:
            found = _share_found(cells, way)
            closer = left & applies & (found > nearest)
            if closer.any():
                nearest[closer] = found[closer]
                lacking = np.column_stack([rows[closer] for rows in lacks.values()])
                reasons[closer] = _reasons(way, list(lacks), lacking)
    return taken, roles


def _read_way(cells: Cells, way: Way, applies: Mask) -> tuple[dict[str, Floats], dict[str, Mask]]:
    """The numbers by role, and the rows that each lack keeps from this way."""
    values, lacks = {}, {}
    measured = [
        role for role in way.form.roles if not (way.is_constant(role) or way.is_count(role))
    ]
    # A mean and its SD that are both in percent are on one scale.
    in_percent = bool(way.spreads or way.form.deviations) and cells.all_percentages(
        way.columns[role] for role in measured if role != "ri"
    )
    for role, name in way.columns.items():
        if way.is_constant(role):
            values[role] = np.full(cells.size, float(name))
            if name in cells.sheet.names:
                message = f"{role} may mean this column or that number."
                cells.refuse_column(name, message, "Rename it.")
            continue
        needed = applies
        if role == "pi":
            # "p = .000" is how software prints p < .0005.
            inexact = cells.column(name).matches(_INEXACT_P) | (cells.numbers(name) == 0)
            lacks[f"{name} is not an exact p"] = inexact
            needed = applies & ~inexact
        as_share = role.startswith("proportion") or (in_percent and not way.is_count(role))
        percent: bool | Literal["points"] = "points" if role.startswith("percent") else as_share
        values[role] = cells.numbers(name, needed, way.is_count(role), percent)
        if role in way.needed:
            lacks[f"{name} is missing"] = cells.missing(name)
    return values, lacks


def _share_found(cells: Cells, way: Way) -> Floats:
    """Zero for a row that has nothing but sample sizes."""
    roles = [role for role in way.needed if not way.is_constant(role)]
    found = {role: ~cells.missing(way.columns[role]) for role in roles}
    has_result = np.any(
        [found[role] for role in roles if role not in (*SIZES, "pairs", "dfi", "predictors")],
        axis=0,
    )
    return np.asarray(has_result * np.mean(list(found.values()), axis=0))


def _reasons(way: Way, lacks: Sequence[str], lacking: Mask) -> Reasons:
    patterns, codes = np.unique(lacking @ (1 << np.arange(len(lacks))), return_inverse=True)
    worded = [
        f"no effect size from {way.name}: "
        + ", ".join(lack for bit, lack in enumerate(lacks) if pattern >> bit & 1)
        for pattern in patterns
    ]
    return np.array(worded, dtype=object)[codes]


def _conditions_by_column(effect: Effect) -> dict[str, list[str]]:
    named: dict[str, list[str]] = {}
    for route in effect.routes:
        for name, condition in route.when.items():
            named.setdefault(name, []).extend(condition.values or [])
    return named


def _design_effects(roles: Mapping[str, Floats], size: int) -> Floats:
    """1 where a row names no clusters. A stated design effect goes before a computed one."""
    cluster_size, icc, stated = (roles.get(role, np.full(size, np.nan)) for role in CLUSTERING)
    computed = np.nan_to_num(1 + (cluster_size - 1) * icc, nan=1)
    return np.where(np.isnan(stated), computed, stated)


def _left_out(
    effect: Effect,
    ways: Sequence[Way],
    taken: Integers,
    roles: Mapping[str, Floats],
    clustered: Mask,
) -> Iterator[tuple[Mask, str]]:
    """The rows that have a way, and that the effect's settings leave out."""
    # A measure that keeps no counts could not tell later that such a table has no weight.
    drop00 = effect.drop00 or (effect.to is None and not MEASURES[effect.measure].counts)
    for number, way in enumerate(ways):
        if drop00 and way.form.source in ("table", "rates"):
            a, b, c, d = way.form.counts(roles)
            setting = "drop00" if effect.drop00 else "no effect size"
            reason = f"{setting}: no events, or only events, in both groups"
            yield (taken == number) & lacks_contrast(a, b, c, d), reason
        for name, in_clusters in product(effect.leave_out, (False, True)):
            if name.casefold() in way.names(in_clusters):
                rows = (taken == number) & (clustered == in_clusters)
                yield rows, f"leave_out: the route is {way.route(in_clusters)}"


def _read_direction(cells: Cells, direction: Direction | None, kept: Mask) -> Floats:
    sign = np.full(cells.size, np.nan)
    if direction:
        sign[kept & cells.among(direction.column, direction.positive)] = 1
        sign[kept & cells.among(direction.column, direction.negative)] = -1
    return sign


def _read_flip(cells: Cells, flip: Flip | None, needed: Mask) -> Mask:
    """A misspelt or forgotten cell must not leave an effect pointing the wrong way."""
    if flip is None:
        return np.zeros(cells.size, dtype=bool)
    name = flip.column
    check_values_occur(cells, name, flip.reverse)
    reverse = cells.among(name, flip.reverse)
    if flip.keep is not None:
        unknown = needed & ~reverse & ~cells.among(name, flip.keep)
        remedy = "Correct it, or list it under flip's `reverse` or `keep` (NA for empty cells)."
        cells.refuse(name, unknown, ("does not say whether to reverse the effect.", remedy))
        return reverse
    codes, levels, missing = cells.column(name).coded[0], cells.levels(name), cells.missing(name)
    others = {fold(levels[code]) for code in np.unique(codes[needed & ~reverse & ~missing])}
    others |= {"NA"} if (needed & ~reverse & missing).any() else set()
    if len(others) > 1:
        listed = ", ".join(f"'{value}'" for value in sorted(others)[:10])
        message = f"holds {listed}, none of which is under flip's `reverse`."
        cells.refuse_column(name, message, "List each under `reverse` or `keep`.")
    return reverse


def _read_control(cells: Cells, names: Sequence[str], study: Integers) -> Integers:
    if not names:
        return np.full(cells.size, -1)
    own = np.any([cells.missing(name) for name in names], axis=0)
    if len(names) == 1:  # among several columns, a 0 is a dose or a count
        own = own | cells.among(names[0], _NOT_SHARED)
    return np.where(own, -1, cells.groups(names, study))
