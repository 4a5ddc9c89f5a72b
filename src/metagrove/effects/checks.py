"""Coding checks on the computed effects. No value is changed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from metagrove.measures import MEASURES
from metagrove.plan.effect import Effect, Way
from metagrove.plan.forms import STATISTICS
from metagrove.sheets.sheet import Check, coding_check

Query = tuple[str, str | None, Any, str]  # kind, column, which rows, message


def check_effects(studies: pd.DataFrame, effects: pd.DataFrame, effect: Effect) -> list[Check]:
    found: dict[tuple[str, str | None, str], list[int]] = {}
    queries = list(_check_sizes(effects, effect.measure))
    for number, way in enumerate(effect.ways()):
        chosen = studies.way == number
        if chosen.any():
            rows = studies[chosen]
            queries += _check_way(rows, effects[chosen], way, effect)
    for kind, column, flagged, message in queries:
        if flagged.any():
            rows_flagged = studies.row[flagged.index[flagged]]
            found.setdefault((kind, column, message), []).extend(rows_flagged)
    return [
        coding_check(kind, column, sorted(numbers), message)
        for (kind, column, message), numbers in found.items()
    ]


def _check_sizes(effects: pd.DataFrame, measure: str) -> Iterator[Query]:
    limit = MEASURES[measure].plausible
    if limit:
        largest = effects.yi[effects.yi.abs() == effects.yi.abs().max()].max()
        message = f"Beyond ±{limit:g}, up to {largest:.3g}: rare for {measure}."
        yield "implausible effect", None, effects.yi.abs() > limit, message
    else:
        message = "Far from all the other effects. Is it in the same unit?"
        yield "implausible effect", None, _robust_score(effects.yi).abs() > 10, message


def _check_way(
    rows: pd.DataFrame, effects: pd.DataFrame, way: Way, effect: Effect
) -> Iterator[Query]:
    kind, roles = way.form.kind, way.form.roles
    if kind == "given" and roles[1] in ("vi", "sei"):
        yield from _check_precision(effects, way.columns[roles[1]], roles[1], effect.measure)
    if kind == "means":
        yield from _check_spreads(rows, effects, way, effect.measure)
    if kind == "given" and "ci_low" in roles:
        off_centre = (rows.yi - rows.ci_low) / (rows.ci_high - rows.ci_low) - 0.5
        message = "The interval is not symmetric. Name a ratio or r as `estimate`, not as `yi`."
        yield "lopsided interval", way.columns["yi"], off_centre.abs() > 0.1, message
    if effect.direction:
        own = rows[roles[0]] if kind in STATISTICS else effects.yi.mask(rows.flip, -effects.yi)
        if kind in STATISTICS:
            message = "A negative statistic has a positive direction. The direction was used."
            yield "direction", effect.direction.column, (own < 0) & (rows.sign > 0), message
            message = "No direction is given, so the statistic was taken as positive, as written."
            unsure = (own > 0) & rows.sign.isna() & (kind in ("t", "z"))
            yield "direction", effect.direction.column, unsure, message
        else:
            message = "The direction disagrees with the row's own numbers, which were used."
            yield "direction", effect.direction.column, own * rows.sign < 0, message
    if not way.form.splits_control:
        message = "The control group is shared, but this route has no group size to split."
        yield "shared control", effect.shared_control, rows.sharing > 1, message


def _check_precision(effects: pd.DataFrame, name: str, role: str, measure: str) -> Iterator[Query]:
    """Against the standard error that the sample size implies, or else against the other rows."""
    se, n = np.sqrt(effects.vi), effects.n1 + effects.n2.fillna(0)
    first, second = effects.n1.where(effects.n2.notna(), n / 2), effects.n2.fillna(n / 2)
    expected = pd.Series(np.nan, effects.index)
    record = MEASURES[measure]
    if record.variance_at:
        sizes = (first, second) if record.groups == 2 else (n, np.nan)
        expected[:] = np.sqrt(record.variance_at(effects.yi, *sizes).where(n > record.too_few))
    written = effects.vi if role == "vi" else se
    what = "variance" if role == "vi" else "standard error"
    right = expected**2 if role == "vi" else expected
    mistaken = {"a standard error": expected} if role == "vi" else {"a variance": expected**2}
    mistaken["a standard deviation"] = expected * np.sqrt(n)
    for other, value in mistaken.items():
        fits = (written / value).between(0.45, 1.5) & ~(written / right).between(0.5, 2)
        yield "standard error", name, fits, f"For its sample size, this {what} looks like {other}."
    ratio = se / np.median(se)
    far = expected.isna() & (_robust_score(np.log(se)).abs() > 3.5) & ~ratio.between(0.25, 4)
    message = f"This {what} is far from the others. Are an SE, an SD and a variance mixed up?"
    yield "standard error", name, far, message


def _check_spreads(
    rows: pd.DataFrame, effects: pd.DataFrame, way: Way, measure: str
) -> Iterator[Query]:
    first, second = (role for role in way.form.roles if role.startswith(("sd", "se")))
    n1, n2 = (rows.ni / 2, rows.ni / 2) if way.form.halves else (rows.n1i, rows.n2i)
    name, is_se = way.columns[first], first == "se1i"
    sd1, sd2 = rows[first], rows[second]
    if is_se:
        sd1, sd2 = sd1 * np.sqrt(n1), sd2 * np.sqrt(n2)
    message = "One group's spread is over 5 times the other's. Is one an SE, SD or variance?"
    yield "standard error", name, (sd1 > 5 * sd2) | (sd2 > 5 * sd1), message
    root_n = np.sqrt((n1 + n2) / 2)
    scale = (rows.m1i.abs() + rows.m2i.abs()).replace(0, np.nan)
    variation = np.log((sd1 + sd2) / scale)
    score, gap = _robust_score(variation), (variation - variation.median()) / np.log(root_n)
    if is_se:
        message = "Beside the other rows' spreads, this standard error looks like an SD."
        yield "standard error", name, (score > 3.5) & (gap > 0.7), message
        return
    small = (score < -3.5) & gap.between(-1.3, -0.7)
    if MEASURES[measure].variance_at and not way.formula.converted:
        small |= (effects.yi.abs() > 3) & (effects.yi.abs() / root_n < 1.5)
    yield "standard error", name, small, "This SD is small enough to be a standard error."


def _robust_score(values: Any) -> Any:
    """Distance from the median in robust standard deviations; NaN with few or equal values."""
    deviation = values - values.median()
    spread = 1.4826 * deviation.abs().median()
    return deviation / (spread if len(values) >= 5 and spread > 0 else np.nan)
