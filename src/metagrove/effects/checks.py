"""Coding checks on the computed effects. No value is changed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from metagrove.effects.borrowing import lent_spreads
from metagrove.effects.patterns import last_digit
from metagrove.effects.routes import Rows
from metagrove.measures import MEASURES, Measure
from metagrove.measures.formulas import Values, total
from metagrove.measures.medians import is_skewed
from metagrove.plan.effect import Effect
from metagrove.plan.forms import STATISTICS
from metagrove.sheets.sheet import Check, Mask, coding_check
from metagrove.table import CONTROL, Floats

Query = tuple[str, str | None, Mask, str]  # kind, column, which rows, message

_SAYS_LOG = re.compile(r"(?i:log)|(?<![a-z])(?i:ln)|(?i:^l(or|rr|hr)$)")
_SAYS_RATIO = re.compile(r"(?i:(?<![a-z])ratio\b)|\ba?(OR|RR|HR|IRR)\b")


def check_effects(
    parts: Sequence[Rows],
    read: Mapping[str, Values],
    effects: Mapping[str, Values],
    effect: Effect,
) -> list[Check]:
    measure, everywhere = MEASURES[effect.measure], np.arange(len(read["way"]))
    found: dict[tuple[str, str | None, str], list[int]] = {}
    with np.errstate(all="ignore"):
        whole = [*_check_sizes(effects["yi"], measure), *_check_signs(parts, effects, measure)]
        queries = [(everywhere, query) for query in whole]
        for rows in parts:
            own = Rows(rows.at, rows.way, effect, effects)
            of_way = [*_check_way(rows, own, measure), *_check_design(rows, own, parts)]
            queries += [(rows.at, query) for query in of_way]
    for at, (kind, column, flagged, message) in queries:
        if flagged.any():
            found.setdefault((kind, column, message), []).extend(read["row"][at[flagged]].tolist())
    return [
        coding_check(kind, column, sorted(numbers), message)
        for (kind, column, message), numbers in found.items()
    ]


def _check_sizes(y: Floats, measure: Measure) -> Iterator[Query]:
    if limit := measure.plausible:
        largest = y[np.abs(y) == np.abs(y).max()].max()
        message = f"The {measure.words} is beyond ±{limit:g}, up to {largest:.3g}, which is rare."
        yield "implausible effect", None, np.abs(y) > limit, message
    else:
        message = "Far from all the other effects. Is it in the same unit?"
        yield "implausible effect", None, np.abs(_robust_score(y)) > 10, message


def _check_signs(
    parts: Sequence[Rows], effects: Mapping[str, Values], measure: Measure
) -> Iterator[Query]:
    """Routes whose mean effects lie clearly on opposite sides, as symptoms and responders do."""
    if not measure.signed or len(parts) < 2:
        return
    size = len(effects["yi"])
    y, v, route = effects["yi"], effects["vi"], np.empty(size, dtype=np.int64)
    for number, rows in enumerate(parts):
        route[rows.at] = number
    # Heterogeneity within routes, by moments, so that one large study does not speak for a route.
    weight = np.bincount(route, 1 / v)
    excess = np.sum((y - (np.bincount(route, y / v) / weight)[route]) ** 2 / v) - size + len(parts)
    spread = np.sum(weight - np.bincount(route, v**-2) / weight)
    v = v + (max(excess / spread, 0) if size > len(parts) else 0)
    weight = np.bincount(route, 1 / v)
    means = zip(parts, np.bincount(route, y / v) / weight, 1 / weight, strict=True)
    for (one, a, a_variance), (other, b, b_variance) in combinations(means, 2):
        apart = (a - b) ** 2 > 2.5**2 * (a_variance + b_variance)
        if a * b < 0 and apart and a**2 > a_variance and b**2 > b_variance:
            message = (
                f"The routes disagree in sign: '{one.way.name}' gives {a:.2g} on average, and "
                f"'{other.way.name}' {b:.2g}. If one runs the other way, as responders do against "
                "symptoms, give it an entry under `routes` with `flip: true`."
            )
            fewer = min(other.at, one.at, key=len)
            yield "routes disagree", None, route == route[fewer[0]], message


def _check_way(rows: Rows, effects: Rows, measure: Measure) -> Iterator[Query]:
    way, direction = rows.way, rows.effect.direction
    kind, roles = way.form.kind, way.form.roles
    if way.form.source == "effect":
        if rows.has("ci_low"):
            yield from _check_interval(rows, measure)
        else:
            yield from _check_precision(effects, way.columns[roles[1]], roles[1], measure)
        yield from _check_logged(rows, measure)
    if kind == "means" and not way.borrows:
        yield from _check_spreads(rows, effects["yi"], measure)
    if direction and kind in STATISTICS:
        own, sign = rows[roles[0]], rows["sign"]
        message = "A negative statistic has a positive direction. The direction was used."
        yield "direction", direction.column, (own < 0) & (sign > 0), message
        message = "No direction is given, so the statistic was taken as positive, as written."
        unsigned = (own > 0) & np.isnan(sign) & (kind in ("t", "z"))
        yield "direction", direction.column, unsigned, message
    elif direction:
        own = np.where(rows["flip"], -effects["yi"], effects["yi"])
        message = (
            "The direction disagrees with the row's own numbers, which were used. To let it "
            "decide, write `direction: {column: ..., always: true}`."
        )
        yield "direction", direction.column, own * rows["sign"] < 0, message


def _check_design(rows: Rows, effects: Rows, parts: Sequence[Rows]) -> Iterator[Query]:
    way, every = rows.way, np.ones(len(rows.at), dtype=bool)
    first = way.columns[way.form.roles[0]]
    if way.form.kind == "median":
        groups = ("1", "2") if rows.has("median1") else ("",)
        skewed = np.any([is_skewed(*rows.five_numbers(group)) for group in groups], axis=0)
        message = (
            "These data look skewed, but their mean and SD were estimated as if they were normal. "
            f"Try a sensitivity analysis with `leave_out: [{way.name}]`."
        )
        yield "skewed", first, skewed, message
    if way.form.roles[0].startswith("percent") and len(rows.at) > 1:
        shares = [rows[role] for role in way.form.roles if role.startswith("percent")]
        message = "No percentage is above 1. If these are proportions, name them as `proportion`."
        yield "percentages", first, every & (0 < np.max(shares) <= 1), message
    if way.form.counted and way.is_count(way.form.roles[0]):
        events = np.array(rows.counts()[::2])
        message = "Events are not whole. If these are shares, name a `proportion` or `percent`."
        yield "fractional events", first, (events % 1 > 0).any(axis=0), message
    if way.form.kind in STATISTICS and all(one.way.form.halves for one in parts):
        message = (
            "These were taken as tests of two equal groups. For one sample use SMN, and for "
            "paired data SMCC: their effects are half as large."
        )
        yield "design", first, every, message
    if way.borrows:
        scale, _, square = lent_spreads(parts)
        low, high = np.full((2, rows.columns["scale"].max() + 1), np.nan)
        np.fmin.at(low, scale, square)
        np.fmax.at(high, scale, square)
        message = (
            "The spreads that these rows borrow from differ more than fourfold. If the scales "
            "differ, name their column in `borrow_sd: {within: ...}`."
        )
        yield "borrowed SD", way.columns[way.spreads[0]], (high > 16 * low)[rows["scale"]], message
    if rows.effect.split_control and not way.form.splits_control and CONTROL in effects.columns:
        message = "The control group is shared, but this route has no group size to split."
        column = next(iter(rows.effect.control_columns()), None)
        yield "shared control", column, effects[CONTROL] >= 0, message


def _check_logged(rows: Rows, measure: Measure) -> Iterator[Query]:
    """Ratios are all positive. So may their logs be, but those seldom lie around 1."""
    role = rows.way.form.roles[0]
    name, x = rows.way.columns[role], rows[role]
    if _SAYS_LOG.search(name) or (x <= 0).any():
        return
    every, named_so = np.ones(len(x), dtype=bool), _SAYS_RATIO.search(name)
    if role == "yi" and measure.scale.kind == "ratio" and (named_so or np.median(x) > 0.4):
        message = (
            f"All are positive, but `yi` is the {measure.words}. If these are ratios as "
            "printed, name the column as `estimate`, with `sei` for the SE of the log."
        )
        yield "ratio", name, every, message
    elif not measure.groups and named_so:
        message = "If these are ratios, choose their measure and name the column as `estimate`."
        yield "ratio", name, every, message


def _check_interval(rows: Rows, measure: Measure) -> Iterator[Query]:
    """Off-centre on the analysed scale, by more than rounding can explain."""
    role = rows.way.form.roles[0]
    x, low, high = (rows[name] for name in rows.way.form.roles)
    scale = measure.scale.forward if role == "estimate" else np.asarray
    half = np.minimum(last_digit(x, low, high) / 2, (high - low) / 10)
    least = (scale(x - half) - scale(low + half)) / (scale(high + half) - scale(low + half))
    most = (scale(x + half) - scale(low - half)) / (scale(high - half) - scale(low - half))
    # Exact intervals of a proportion or an r lean away from the nearer limit.
    allowed = 0.3 if measure.scale.kind in ("proportion", "correlation", "rate") else 0.1
    message = "The estimate is off-centre in its interval. Is one of the three numbers mistyped?"
    if role == "yi":
        allowed = 0.1
        message = "The interval is not symmetric. Name a ratio or r as `estimate`, not as `yi`."
    lopsided = (least > 0.5 + allowed) | (most < 0.5 - allowed)
    yield "lopsided interval", rows.way.columns[role], lopsided, message


def _check_precision(effects: Rows, name: str, role: str, measure: Measure) -> Iterator[Query]:
    """Against the standard error that the sample size implies, or else against the other rows."""
    n1, n2, variance = effects["n1"], effects["n2"], effects["vi"]
    se, n = np.sqrt(variance), total(n1, n2)
    expected = np.full(len(se), np.nan)
    if measure.variance_at:
        implied = measure.variance_at(effects["yi"], *measure.group_sizes(n1, n2))
        expected = np.sqrt(np.where(n > measure.too_few, implied, np.nan))
    written = variance if role == "vi" else se
    what = "variance" if role == "vi" else "standard error"
    right = expected**2 if role == "vi" else expected
    mistaken = {"a standard error": expected} if role == "vi" else {"a variance": expected**2}
    mistaken["a standard deviation"] = expected * np.sqrt(n)
    for other, value in mistaken.items():
        fits = _between(written / value, 0.45, 1.5) & ~_between(written / right, 0.5, 2)
        yield "standard error", name, fits, f"For its sample size, this {what} looks like {other}."
    far = (np.abs(_robust_score(np.log(se))) > 3.5) & ~_between(se / np.median(se), 0.25, 4)
    message = f"This {what} is far from the others. Are an SE, an SD and a variance mixed up?"
    yield "standard error", name, np.isnan(expected) & far, message


def _check_spreads(rows: Rows, y: Floats, measure: Measure) -> Iterator[Query]:
    m1, sd1, n1, m2, sd2, n2 = rows.arguments()
    name = rows.way.columns[rows.way.form.roles[1]]
    message = "One group's spread is over 5 times the other's. Is one an SE, SD or variance?"
    yield "standard error", name, (sd1 > 5 * sd2) | (sd2 > 5 * sd1), message
    root_n = np.sqrt((n1 + n2) / 2)
    variation = np.log((sd1 + sd2) / (np.abs(m1) + np.abs(m2)))
    variation[np.isinf(variation)] = np.nan
    score, gap = _robust_score(variation), (variation - _median(variation)) / np.log(root_n)
    if rows.has("se1i"):
        message = "Beside the other rows' spreads, this standard error looks like an SD."
        yield "standard error", name, (score > 3.5) & (gap > 0.7), message
        return
    small = (score < -3.5) & _between(gap, -1.3, -0.7)
    if measure.variance_at and not rows.way.formula.converted:
        small |= (np.abs(y) > 3) & (np.abs(y) / root_n < 1.5)
    yield "standard error", name, small, "This SD is small enough to be a standard error."


def _between(values: Floats, low: float, high: float) -> Mask:
    return (values >= low) & (values <= high)


def _median(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else np.nan


def _robust_score(values: Floats) -> Floats:
    """Distance from the median in robust standard deviations; NaN with few or equal values."""
    deviation = values - _median(values)
    spread = 1.4826 * _median(np.abs(deviation))
    return deviation / (spread if len(values) >= 5 and spread > 0 else np.nan)
