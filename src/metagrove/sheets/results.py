"""The result that each row reports: the way to an effect that it takes, and its numbers."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from metagrove.plan.effect import Direction, Effect, Flip, Way
from metagrove.plan.forms import SIZES, STATISTICS, UNSIGNED
from metagrove.sheets.cells import Cells
from metagrove.sheets.schema import validate_results
from metagrove.sheets.selection import Reasons, check_values_occur, meeting
from metagrove.sheets.sheet import Mask
from metagrove.sheets.text import fold
from metagrove.table import Floats, Integers

_COUNTS = (*SIZES, "ai", "bi", "ci", "xi", "mi", "x1i", "x2i")
_INEXACT_P = r"(?i)^(p ?)?([<>≤≥]=? ?[0-9]*[.,]?[0-9]+(e-?[0-9]+)?|n\.? ?s\.?)$"
_NOT_SHARED = ("no", "none", "false", "0")


def _is_count(way: Way, role: str) -> bool:
    return role in _COUNTS or (role == "di" and way.form.kind == "counts")


def number_columns(effect: Effect, counts: bool) -> Iterator[str]:
    for way in effect.ways():
        for role, name in way.columns.items():
            if not way.is_constant(role) and _is_count(way, role) == counts:
                yield name


def effect_columns(effect: Effect) -> list[str]:
    """Every column that the effect's settings name."""
    names = [*number_columns(effect, False), *number_columns(effect, True)]
    names += [name for route in effect.routes for name in route.when]
    names += [setting.column for setting in (effect.direction, effect.flip) if setting]
    return names + ([effect.shared_control] if effect.shared_control else [])


def read_results(cells: Cells, effect: Effect, reasons: Reasons, study: Integers) -> pd.DataFrame:
    """A row for each of the sheet's: `way` (-1: none), its roles, `sign`, `flip` and `sharing`.

    A row that is left without a way gets its entry in `reasons`.
    """
    kept = reasons == ""
    ways = effect.ways()
    taken = np.full(cells.size, -1)
    sign = _read_direction(cells, effect.direction, kept)
    roles: dict[str, Floats] = {}
    nearest = np.zeros(cells.size)  # for the reason: the largest share of a way's cells found
    reasons[kept] = "no effect size: its cells are empty"
    applies_anywhere = np.zeros(cells.size, dtype=bool)
    for number, way in enumerate(ways):
        applies = meeting(cells, way.when, kept)
        applies_anywhere |= applies
        values, lacks = _read_way(cells, way, applies)
        if way.form.kind in UNSIGNED and effect.direction:
            lacks[f"{effect.direction.column} gives no direction"] = np.isnan(sign)
        lacking = np.column_stack(list(lacks.values()))
        waiting = applies & (taken < 0)
        takes = waiting & ~lacking.any(axis=1)
        taken[takes] = number
        for role, column in values.items():
            roles.setdefault(role, np.full(cells.size, np.nan))[takes] = column[takes]
        found = _share_found(cells, way)
        closer = waiting & ~takes & (found > nearest)
        nearest[closer] = found[closer]
        reasons[closer] = _reasons(way, list(lacks), lacking[closer])
    reasons[kept & ~applies_anywhere] = "no effect size: meets no route's `when`"
    for name, values_named in _conditions_by_column(effect).items():
        check_values_occur(cells, name, values_named)
    results = pd.DataFrame({"way": taken, **roles})
    if effect.drop00:
        uninformative = _uninformative(results, ways)
        reasons[uninformative] = "drop00: no events, or only events, in both groups"
        taken[uninformative] = -1
    reasons[taken >= 0] = ""
    signed = np.isin(taken, [n for n, way in enumerate(ways) if way.form.kind in STATISTICS])
    results = results.assign(
        way=taken,
        sign=sign,
        flip=_read_flip(cells, effect.flip, taken >= 0),
        sharing=_count_sharing(cells, effect.shared_control, taken >= 0, study),
    )
    if effect.direction:
        known = ~np.isnan(sign) | cells.missing(effect.direction.column)
        remedy = "List it under the direction's `positive` or `negative`, or under `missing`."
        stated = (signed | (kept & (taken < 0))) & ~known
        cells.refuse(effect.direction.column, stated, ("is not a direction.", remedy))
    validate_results(cells, results, effect)
    return results


def _read_way(cells: Cells, way: Way, applies: Mask) -> tuple[dict[str, Floats], dict[str, Mask]]:
    """The numbers by role, and the rows that each lack keeps from this way."""
    values, lacks = {}, {}
    for role, name in way.columns.items():
        if way.is_constant(role):
            values[role] = np.full(cells.size, float(name))
            if name in cells.sheet.names:
                cells.refuse_column(
                    name, f"{role} may mean this column or that number.", "Rename it."
                )
            continue
        needed = applies
        if role == "pi":
            # "p = .000" is how software prints p < .0005.
            inexact = cells.column(name).matches(_INEXACT_P) | (cells.numbers(name) == 0)
            lacks[f"{name} is not an exact p"] = inexact
            needed = applies & ~inexact
        values[role] = cells.numbers(name, needed, _is_count(way, role), percent=False)
        if role in way.form.roles:
            lacks[f"{name} is missing"] = cells.missing(name)
    return values, lacks


def _share_found(cells: Cells, way: Way) -> Floats:
    """Zero for a row that has nothing but sample sizes."""
    roles = [role for role in way.form.roles if not way.is_constant(role)]
    found = {role: ~cells.missing(way.columns[role]) for role in roles}
    has_result = np.any([found[role] for role in roles if role not in (*SIZES, "dfi")], axis=0)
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


def _uninformative(results: pd.DataFrame, ways: Sequence[Way]) -> Mask:
    found = np.zeros(len(results), dtype=bool)
    for number, way in enumerate(ways):
        if way.form.kind == "rates":
            empty = (results.x1i == 0) & (results.x2i == 0)
        elif way.form.kind == "counts" and "bi" in way.form.roles:
            empty = (results.ai + results.ci == 0) | (results.bi + results.di == 0)
        elif way.form.kind == "counts":
            everyone = (results.ai == results.n1i) & (results.ci == results.n2i)
            empty = (results.ai + results.ci == 0) | everyone
        else:
            continue
        found |= (empty & (results.way == number)).to_numpy()
    return found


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
    codes, distinct = cells.column(name).coded
    missing = cells.missing(name)
    others = {
        fold(cells.spelling(distinct[code])) for code in {*codes[needed & ~reverse & ~missing]}
    }
    others |= {"NA"} if (needed & ~reverse & missing).any() else set()
    if len(others) > 1:
        listed = ", ".join(f"'{value}'" for value in sorted(others)[:10])
        message = f"holds {listed}, none of which is under flip's `reverse`."
        cells.refuse_column(name, message, "List each under `reverse` or `keep`.")
    return reverse


def _count_sharing(cells: Cells, name: str | None, needed: Mask, study: Integers) -> Integers:
    """How many of its study's effects use each row's control group."""
    sharing = np.ones(cells.size, dtype=np.int64)
    if name is not None:
        shared = needed & ~cells.missing(name) & ~cells.among(name, _NOT_SHARED)
        codes, distinct = cells.column(name).coded
        control = pd.factorize(np.array([fold(text) for text in distinct], dtype=object))[0][codes]
        groups = study[shared] * cells.size + control[shared]
        _, group, counts = np.unique(groups, return_inverse=True, return_counts=True)
        sharing[shared] = counts[group]
    return sharing
