"""Stage 2, and the same for a caller's DataFrame: an effect and its variance for each row."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from metagrove.effects.borrowing import borrowed_spreads
from metagrove.effects.by_row import RowEffects, comparisons, row_effects
from metagrove.effects.checks import check_effects
from metagrove.effects.merging import ROWS, aggregated, combine_arms, merge_rows
from metagrove.effects.patterns import Pattern, pattern_faults
from metagrove.effects.pooled import as_table, at_pooled_effect
from metagrove.effects.routes import Columns, Rows, rows_by_way
from metagrove.errors import InputError, Problem
from metagrove.measures import MEASURES
from metagrove.measures.formulas import Values
from metagrove.plan.effect import Effect
from metagrove.plan.reading import SET, Reading
from metagrove.plan.sheet import EFFECT_COLUMNS, SheetPlan
from metagrove.results.data import (
    Accounting,
    Check,
    DataSummary,
    MissingCount,
    ReasonCount,
    RouteCount,
)
from metagrove.sheets.cells import Cells
from metagrove.sheets.results import effect_columns, number_columns, read_results
from metagrove.sheets.schema import MODERATOR
from metagrove.sheets.selection import SUMMARY_FAULT, closing_summary
from metagrove.sheets.sheet import Sheet, coding_check, series_column
from metagrove.sheets.validate import ARMS, GROUP, Validated
from metagrove.table import (
    CLUSTER,
    CONTROL,
    COUNTS,
    FROM,
    GROWTH,
    SHEET,
    Integers,
    name_rows,
    require_columns,
)
from metagrove.text import header_key

_NO_ROWS = pd.DataFrame()


@dataclass(frozen=True)
class ReviewEffects:
    effects: pd.DataFrame  # as `effects.schema` declares it
    excluded: pd.DataFrame  # row, reason
    summary: DataSummary
    by_row: pd.DataFrame  # the effects before rows were merged; empty if none were


def compute_effects(validated: Validated, plan: SheetPlan, checks: bool = True) -> ReviewEffects:
    """Without `checks` there are no queries and no `by_row`, but every fault is still raised."""
    effect, measure, read = plan.effect, MEASURES[plan.effect.measure], _arrays(validated.studies)
    combine, aggregate = bool(plan.arms and plan.arms.combine), plan.aggregate
    # Rows that are declared independent can carry no covariance.
    split = (effect.split_control or plan.study is None) and not combine
    names = read["row"]
    if SET in read:
        names = np.array([f"{row} ({one})" for row, one in zip(names, read[SET], strict=True)])
    parts, found = _effects_of(read, effect, split, names, plan.data)
    study = pd.factorize(read["study"])[0]
    patterns = pattern_faults(parts, read, found.columns, study if plan.study else None)
    _refuse_certain(patterns, effect, names, plan.data)
    queries = validated.checks + [
        coding_check(one.kind, one.column, read["row"][one.at], f"{one.message} {one.remedy}")
        for one in patterns
    ]
    if checks:
        queries += check_effects(parts, read, found.columns, effect)
    table = unmerged = _table(parts, read, found)
    if combine or aggregate:
        table = table | {ROWS: read["row"].astype(str).astype(object)}
    if combine:
        numbers, combined = combine_arms(parts, read, read[ARMS])
        as_one = read | numbers
        again = row_effects(list(rows_by_way(as_one, effect)), as_one, effect, split)
        table |= _table(parts, as_one, again)
        table = merge_rows(table, read[ARMS], 0, measure, combined=combined)
    reweighted = False
    if aggregate:
        table, reweighted = aggregated(table, table[GROUP], aggregate, effect)
    effects = _frame(table, plan)
    summary = DataSummary(
        k=len(effects),
        studies=len(pd.unique(table["study"])),
        accounting=_account(validated, parts, found, table, effect, reweighted),
        checks=[Check(**query) for query in queries],
        participants=_participants(found, study),
        corrections=validated.corrections,
        centres=validated.centres,
    )
    by_row = _frame(unmerged, plan) if checks and summary.accounting.merged else _NO_ROWS
    return ReviewEffects(effects, validated.excluded, summary, by_row)


def effect_sizes(data: pd.DataFrame, measure: str, **settings: Any) -> pd.DataFrame:
    """A copy of `data` with each row's effect `yi` and its variance `vi`.

    The keywords are those of the plan's `effect:`. Roles name columns, under metafor's names:
    `effect_sizes(data, "OR", ai="a", bi="b", ci="c", di="d", to="all")`. Where rows can take
    several routes, a column `route` names the one taken. A row that lacks the cells for every
    route keeps its place, with NaN, as does a table that says nothing about a ratio. Text or an
    impossible number in a cell is an InputError.
    """
    require_columns(data, [])
    effect = Effect.checked({"measure": measure, **settings})
    named = effect_columns(effect)
    keys = {header_key(name) for name in named}
    columns = [
        series_column(column if at == 0 or header_key(str(name)) in keys else column[:0])
        for at, (name, column) in enumerate(data.items())
    ]
    sheet = Sheet([str(name) for name in data.columns], columns, data.index.to_numpy())
    cells = Cells(sheet, Reading(), named, number_columns(effect, counts=False))
    reasons = np.full(len(data), "", dtype=object)
    results = read_results(cells, effect, reasons, np.zeros(len(data), dtype=np.int64))
    if columns:
        totals = closing_summary(columns[0]) & (reasons == "")
        cells.refuse(sheet.names[0], totals, (SUMMARY_FAULT[0], "Drop the row first."))
    cells.raise_faults()
    read = _arrays(results)
    parts, computed = _effects_of(read, effect, True, sheet.rows, None)
    found = computed.columns
    _refuse_certain(pattern_faults(parts, read, found, None), effect, sheet.rows, None)
    added = {name: found[name] for name in ("yi", "vi")}
    if effect.variance == "pooled":
        added["yi"], added["vi"] = at_pooled_effect(as_table(found, MEASURES[effect.measure]))
    if COUNTS[0] in found and effect.to is None and "drop00" not in settings:
        # No later step sees the counts, and so none could take the weight from such a row.
        idle = MEASURES[effect.measure].weightless(*(found[name] for name in COUNTS))
        added = {name: np.where(idle, np.nan, values) for name, values in added.items()}
    if len({way.name for way in effect.ways()}) > 1 or (read["inflation"] > 1).any():
        added["effect route" if "route" in data else "route"] = found["route"]
    return data.assign(**added)


def _arrays(frame: pd.DataFrame) -> Columns:
    return {
        str(name): column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
        for name, column in frame.items()
    }


def _effects_of(
    read: Columns, effect: Effect, split: bool, names: Values, file: str | None
) -> tuple[list[Rows], RowEffects]:
    """Fills borrowed spreads into `read`, and refuses what the cells alone do not show."""
    parts = list(rows_by_way(read, effect))
    read |= borrowed_spreads(parts, read)
    found = row_effects(parts, read, effect, split)
    y, v, n2 = (found.columns[name] for name in ("yi", "vi", "n2"))
    problems = []
    for rows in parts:
        form, columns = rows.way.form, rows.way.columns
        tiny = (n2[rows.at] < 1) & rows.has("n2i") & (not form.counted)
        if tiny.any():
            message = "is too small a control group to split between the rows that share it."
            where = name_rows(names[rows.at[tiny]])
            remedy = "Name a `study`, so that they covary instead, or exclude some of them."
            problems.append(Problem(f"this {message}", remedy, file, where, columns["n2i"]))
        bad = ~(np.isfinite(y) & np.isfinite(v) & (v > 0))[rows.at] & ~tiny
        if bad.any():
            remedy = "Correct the row, or exclude it in the plan."
            if form.counted:
                remedy = "For zero cells, see `add`, `to` and `drop00`."
            elif form.kind in ("z", "chi-square"):
                remedy = "Chi-square, or the square of z, must be less than the sample size."
            named = ", ".join(columns[role] for role in form.roles)
            message = f"{named} give no finite {effect.measure} with a positive variance."
            where = name_rows(names[rows.at[bad]])
            problems.append(Problem(message, remedy, file, where, columns[form.roles[0]]))
    if problems:
        raise InputError(problems)
    return parts, found


def _refuse_certain(
    patterns: Sequence[Pattern], effect: Effect, names: Values, file: str | None
) -> None:
    otherwise = "If the sheet is right as it is, set `strict: false` in `effect`."
    if problems := [
        Problem(
            one.message, f"{one.remedy} {otherwise}", file, name_rows(names[one.at]), one.column
        )
        for one in patterns
        if one.certain and effect.strict
    ]:
        raise InputError(problems)


def _table(parts: Sequence[Rows], read: Columns, found: RowEffects) -> Columns:
    roles = dict.fromkeys(role for rows in parts for role in rows.way.numbers)
    passed = ("row", "study", "label", SET, CLUSTER, GROUP)
    return {
        **{name: read[name] for name in passed if name in read},
        **found.columns,
        **{FROM + role: read[role] for role in roles},
        **{name: read[name] for name in read if name.startswith((MODERATOR, SHEET))},
    }


def _frame(table: Columns, plan: SheetPlan) -> pd.DataFrame:
    columns = {name: table[name] for name in EFFECT_COLUMNS}
    columns |= {name: table[MODERATOR + name] for name in plan.moderators}
    for prefix in ("id: ", "count: ", "shared: ", GROWTH, FROM, SHEET):
        columns |= {name: table[name] for name in table if name.startswith(prefix)}
    columns.pop(GROUP, None)
    if CONTROL in columns:
        columns[CONTROL] = pd.arrays.IntegerArray(table[CONTROL] + 1, table[CONTROL] < 0)
    return pd.DataFrame(columns)


def _account(
    validated: Validated,
    parts: Sequence[Rows],
    found: RowEffects,
    table: Columns,
    effect: Effect,
    reweighted: bool,
) -> Accounting:
    included, excluded = len(validated.studies), len(validated.excluded)
    ways = {rows.way.route(clustered): rows.way for rows in parts for clustered in (False, True)}
    lacking = {
        name: np.count_nonzero(pd.isna(table[name])) for name in table if name.startswith(MODERATOR)
    }
    n = table["n1"][~np.isnan(table["n1"])]
    return Accounting(
        raw=included + excluded,
        included=included,
        excluded=excluded,
        reasons=[
            ReasonCount(reason=reason, rows=rows)
            for reason, rows in _tally(validated.excluded["reason"].tolist())
        ],
        routes=[
            RouteCount(
                route=name, rows=rows, kind=ways[name].form.kind, converted=ways[name].converted
            )
            for name, rows in _tally(found.columns["route"].tolist())
        ],
        missing=[
            MissingCount(moderator=name.removeprefix(MODERATOR), rows=int(rows))
            for name, rows in lacking.items()
            if rows
        ],
        merged=included - len(table["row"]),
        reweighted=reweighted,
        corrected=int(found.corrected.sum()),
        flipped=int(validated.studies["flip"].sum()),
        sharing=int(np.sum(found.columns.get(CONTROL, -1) >= 0)),
        harmonic_n=1 / np.mean(1 / n) if MEASURES[effect.measure].scale_at and len(n) else None,
    )


def _tally(values: list[str]) -> list[tuple[str, int]]:
    return sorted(Counter(values).items(), key=lambda pair: (-pair[1], pair[0]))


def _participants(found: RowEffects, study: Integers) -> float:
    """A study's rows may be of the same people, so only its largest comparison counts."""
    trial = comparisons(study, found.columns.get(CONTROL, np.full(len(study), -1)))
    largest = np.full(study.max() + 1, np.nan)
    np.fmax.at(largest, study, np.bincount(trial, found.persons)[trial])
    return round(float(largest.sum()), 6)
