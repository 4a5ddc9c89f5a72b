"""The pandera schemas that a plan implies, with their failures put by row and column."""

from collections.abc import Callable, Iterator, Mapping
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
import pandera.pandas as pandera
from pandera.errors import SchemaErrors

from metagrove.measures import MEASURES
from metagrove.plan.effect import Effect, Way
from metagrove.plan.sheet import SheetPlan
from metagrove.sheets.cells import Cells
from metagrove.sheets.text import tidy

MODERATOR = "moderator: "  # before a moderator's name, which may be that of a role

Rule = tuple[str, Callable[[Any], Any], str]  # a column, its test, and "message|remedy"

_CORRECT = "Correct it, list it under `missing`, or exclude the row in the plan."
_POSITIVE = {"vi": "variance", "sei": "standard error", "t1i": "time", "t2i": "time", "dfi": "df"}
_NOT_NEGATIVE = {
    **dict.fromkeys(["sd1i", "sd2i"], "a standard deviation"),
    **dict.fromkeys(["se1i", "se2i"], "a standard error"),
    **dict.fromkeys(["ai", "bi", "ci", "xi", "mi", "x1i", "x2i"], "a count"),
    "fi": "F",
    "chi2i": "chi-square",
}


def validate_results(cells: Cells, results: pd.DataFrame, effect: Effect) -> None:
    for number, way in enumerate(effect.ways()):
        rows = results[results.way == number]
        if len(rows):
            rules = [*_single_rules(way, effect.measure), *_joint_rules(way, effect, rows)]
            schema = _schema(dict.fromkeys(way.columns, float), rules)
            constants = {role for role in way.columns if way.is_constant(role)}
            _validate(cells, schema, rows, way.columns, constants)


def validate_coding(cells: Cells, studies: pd.DataFrame, plan: SheetPlan) -> None:
    types: dict[str, Any] = {}
    rules: list[Rule] = []
    names = {}
    for name, moderator in plan.moderators.items():
        key = MODERATOR + name
        types[key] = float if moderator.type == "numeric" else "category"
        names[key] = moderator.column or name
        if moderator.levels:
            levels = [tidy(level) for level in moderator.levels]
            remedy = "Correct it, or add it to `levels`, `merge` or `missing`."
            message = f"is not one of the levels ({', '.join(levels[:20])}).|{remedy}"
            rules.append((key, methodcaller("isin", levels), message))
    _validate(cells, _schema(types, rules), studies, names, set())


def _schema(types: Mapping[str, Any], rules: list[Rule]) -> pandera.DataFrameSchema:
    """Missing cells pass: they have decided the row's way already, or are moderators'."""
    columns = {}
    for key, dtype in types.items():
        checks = [pandera.Check(test, error=why) for name, test, why in rules if name == key]
        columns[key] = pandera.Column(dtype, checks, nullable=True)
    return pandera.DataFrameSchema(columns)


def _validate(
    cells: Cells,
    schema: pandera.DataFrameSchema,
    frame: pd.DataFrame,
    names: Mapping[str, str],
    constants: set[str],
) -> None:
    try:
        schema.validate(frame, lazy=True, inplace=True)
    except SchemaErrors as errors:
        for error in errors.schema_errors:
            key = error.schema.name
            message, _, remedy = error.check.error.rpartition("|")
            why = (message, remedy) if message else (remedy, _CORRECT)
            if key in constants:
                cells.refuse_column(None, f"{key}: {names[key]} {why[0]}", "Correct the plan.")
                continue
            bad = np.zeros(cells.size, dtype=bool)
            bad[error.failure_cases["index"].to_numpy(dtype=np.int64)] = True
            cells.refuse(names[key], bad, why)


def _single_rules(way: Way, measure: str) -> Iterator[Rule]:
    kind, roles = way.form.kind, way.form.roles
    for role, what in _POSITIVE.items():
        yield role, lambda x: x > 0, f"is not a positive {what}."
    for role, what in (_NOT_NEGATIVE | ({"di": "a count"} if kind == "counts" else {})).items():
        yield role, lambda x: x >= 0, f"is negative, which {what} cannot be."
    for role in ("n1i", "n2i", "ni"):
        if role in roles:
            yield role, lambda n: n >= 1, "is not a sample size of 1 or more."
        else:
            yield role, lambda n: n > 0, "is not a sample size."
    if kind == "change":
        yield "ri", lambda r: (r >= -1) & (r < 1), "is not a correlation from -1 to below 1."
    else:
        yield "ri", lambda r: r.abs() < 1, "is not a correlation between -1 and 1."
    yield "pi", lambda p: (p > 0) & (p <= 1), "is not a p-value."
    if way.formula.needs == "two in a group":
        for role in {"n1i", "n2i"} & set(roles):
            yield role, lambda n: n > 1, "is too small a group to have a standard deviation."
    if kind == "estimate" and MEASURES[measure].back_words:
        low, high = MEASURES[measure].scale.low, MEASURES[measure].scale.high
        message = (
            f"is not a possible {MEASURES[measure].back_words}."
            f"|Correct it, or name a {MEASURES[measure].words} as `yi`."
        )
        for role in roles:
            yield role, lambda x: (x > low) & (x < high), message


def _joint_rules(way: Way, effect: Effect, rows: pd.DataFrame) -> Iterator[Rule]:
    """Rules across cells. Each is written so that a cell already found unreadable passes."""
    kind, roles, measure = way.form.kind, way.form.roles, effect.measure

    def rule(role: str, fails: Any, message: str) -> Rule:
        return role, lambda column: ~fails.loc[column.index], message

    for events, size in [("ai", "n1i"), ("ci", "n2i"), ("xi", "ni")]:
        if events in roles and size in roles:
            message = f"is more than the group's size ({way.columns[size]})."
            yield rule(events, rows[events] > rows[size], message)
    for events, others in [("ai", "bi"), ("ci", "di"), ("xi", "mi")]:
        if events in roles and others in roles:
            message = f"leaves an empty group, as {way.columns[others]} is 0 too."
            yield rule(events, (rows[events] == 0) & (rows[others] == 0), message)
    if spreads := [role for role in roles if role in ("sd1i", "sd2i", "se1i", "se2i")]:
        message = "leaves no spread in the data, so the variance is not finite and positive."
        yield rule(spreads[0], (rows[spreads] == 0).all(axis=1), message)
    if way.formula.needs == "one sign":
        message = "gives no ratio of means: both must have the same sign, and neither be 0."
        yield rule("m1i", np.sign(rows.m1i) * np.sign(rows.m2i) <= 0, message)
    if "ci_low" in roles:
        yield rule("ci_low", rows.ci_low >= rows.ci_high, "is not below the upper limit.")
        outside = (rows[roles[0]] < rows.ci_low) | (rows[roles[0]] > rows.ci_high)
        yield rule(roles[0], outside & (rows.ci_low < rows.ci_high), "is outside its interval.")
    sizes = [role for role in roles if role in ("n1i", "n2i", "ni")]
    least = MEASURES[measure].too_few
    if sizes and (kind not in ("counts", "proportion") or MEASURES[measure].formula("r")):
        message = f"is too small a sample: {measure} needs more than {least} in all."
        yield rule(sizes[0], rows[sizes].sum(axis=1, skipna=False) <= least, message)
    if "n2i" in roles and kind != "counts":
        message = "is too small a control group to split between the rows that share it."
        yield rule("n2i", (rows.n2i >= 1) & (rows.n2i / rows.sharing < 1), message)
