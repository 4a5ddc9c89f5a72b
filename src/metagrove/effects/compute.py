"""Stage 2, and the same for a caller's DataFrame: an effect and its variance for each row."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from metagrove.effects.checks import check_effects
from metagrove.effects.routes import effects_of
from metagrove.errors import InputError, Problem
from metagrove.plan.effect import Effect
from metagrove.plan.sheet import Reading, SheetPlan
from metagrove.sheets.cells import Cells
from metagrove.sheets.results import effect_columns, number_columns, read_results
from metagrove.sheets.schema import MODERATOR
from metagrove.sheets.selection import SUMMARY_FAULT, closing_summary
from metagrove.sheets.sheet import Check, Sheet, name_rows, series_column
from metagrove.sheets.text import header_key
from metagrove.sheets.validate import Validated
from metagrove.table import require_columns


@dataclass(frozen=True)
class ReviewEffects:
    effects: pd.DataFrame  # row, study, label, yi, vi, route, n1, n2, the moderators
    excluded: pd.DataFrame  # row, reason
    accounting: dict[str, Any]
    checks: list[Check]


def compute_effects(validated: Validated, plan: SheetPlan) -> ReviewEffects:
    studies, excluded = validated.studies, validated.excluded
    computed = effects_of(studies, plan.effect)
    _refuse_unusable(computed, studies["way"], plan.effect, studies["row"], plan.data)
    moderators = studies[[MODERATOR + name for name in plan.moderators]]
    moderators = moderators.set_axis(list(plan.moderators), axis=1)
    effects = pd.concat([studies[["row", "study", "label"]], computed, moderators], axis=1)
    accounting = {
        "raw": len(effects) + len(excluded),
        "included": len(effects),
        "excluded": len(excluded),
        "reasons": _tally("reason", excluded["reason"].tolist()),
        "routes": _tally("route", effects["route"].tolist()),
        "missing": [
            {"moderator": name, "rows": int(rows)}
            for name, rows in moderators.isna().sum().items()
            if rows
        ],
    }
    checks = validated.checks + check_effects(studies, computed, plan.effect)
    return ReviewEffects(effects, excluded, accounting, checks)


def effect_sizes(data: pd.DataFrame, measure: str, **settings: Any) -> pd.DataFrame:
    """A copy of `data` with each row's effect `yi` and its variance `vi`.

    The keywords are those of the plan's `effect:`. Roles name columns, under metafor's names:
    `effect_sizes(data, "OR", ai="a", bi="b", ci="c", di="d", to="all")`. Where rows can take
    several routes, a column `route` names the one taken. A row that lacks the cells for every
    route keeps its place, with NaN; text or an impossible number in a cell is an InputError.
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
    computed = effects_of(results, effect)
    _refuse_unusable(computed, results["way"], effect, sheet.rows, None)
    added = {name: computed[name].to_numpy() for name in ("yi", "vi")}
    if len({way.name for way in effect.ways()}) > 1:
        added["effect route" if "route" in data else "route"] = computed["route"].to_numpy()
    return data.assign(**added)


def _tally(key: str, values: Iterable[str]) -> list[dict[str, Any]]:
    counts = sorted(Counter(values).items(), key=lambda pair: (-pair[1], pair[0]))
    return [{key: value, "rows": rows} for value, rows in counts]


def _refuse_unusable(
    computed: pd.DataFrame, taken: pd.Series, effect: Effect, rows: Any, file: str | None
) -> None:
    """What the schema cannot see in the cells alone, such as a zero cell with no correction."""
    usable = np.isfinite(computed.yi) & np.isfinite(computed.vi) & (computed.vi > 0)
    problems = []
    for number, way in enumerate(effect.ways()):
        bad = ((taken == number) & ~usable).to_numpy()
        if bad.any():
            remedy = "Correct the row, or exclude it in the plan."
            if way.form.kind in ("counts", "rates", "proportion"):
                remedy = "For zero cells, see `add`, `to` and `drop00`."
            elif way.form.kind in ("z", "chi-square"):
                remedy = "Chi-square, or the square of z, must be less than the sample size."
            named = ", ".join(way.columns[role] for role in way.form.roles)
            message = f"{named} give no finite {effect.measure} with a positive variance."
            first = way.columns[way.form.roles[0]]
            problems.append(Problem(message, remedy, file, name_rows(np.asarray(rows)[bad]), first))
    if problems:
        raise InputError(problems)
