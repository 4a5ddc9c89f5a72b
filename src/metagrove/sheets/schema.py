"""The rules that a plan implies for a row's numbers and levels, with faults by row and column.

They are plain comparisons of arrays, because a multiverse applies them thousands of times. Each is
written as what fails, so that a cell that is missing or already found unreadable passes.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from metagrove.measures import MEASURES, Measure
from metagrove.plan.effect import Effect
from metagrove.plan.forms import FIVE_NUMBERS, SIZES
from metagrove.plan.ways import Way
from metagrove.sheets.cells import Cells
from metagrove.sheets.sheet import Mask
from metagrove.table import Floats, Integers

MODERATOR = "moderator: "  # before a moderator's name, which may be that of a role

Numbers = Mapping[str, Floats]  # by role
Rule = tuple[str, Mask, str]  # a role, the rows that fail, and "message" or "message|remedy"

_MOST_COUNTED = 1e15  # a float holds every whole number up to here
_CORRECT = "Correct it, list it under `missing`, or exclude the row in the plan."
_POSITIVE = {
    **dict.fromkeys(["vi", "oe_var"], "variance"),
    **dict.fromkeys(["t1i", "t2i"], "time"),
    **dict.fromkeys(["sei", "se_beta"], "standard error"),
    "dfi": "df",
}
_NOT_NEGATIVE = {
    **dict.fromkeys(["sd1i", "sd2i", "sdi", "pre_sd1i", "pre_sd2i"], "a standard deviation"),
    **dict.fromkeys(["se1i", "se2i"], "a standard error"),
    "fi": "F",
    "chi2i": "chi-square",
}


def validate_results(
    cells: Cells, effect: Effect, ways: Sequence[Way], taken: Integers, numbers: Numbers
) -> None:
    measure = MEASURES[effect.measure]
    for number, way in enumerate(ways):
        chosen = taken == number
        if not chosen.any():
            continue
        rules = [
            *(rule for role in way.columns for rule in _of_one_cell(role, numbers[role], way)),
            *_of_reported_effects(way, measure, numbers, effect.strict),
            *_across_cells(way, measure, numbers),
            *_of_clusters(way, numbers),
        ]
        for role, fails, why in rules:
            if not (bad := fails & chosen).any():
                continue
            message, _, remedy = why.partition("|")
            name = way.columns[role]
            if way.is_constant(role):
                cells.refuse_column(None, f"{role}: {name} {message}", "Correct the plan.")
            else:
                cells.refuse(name, bad, (message, remedy or _CORRECT))


def _of_one_cell(role: str, x: Floats, way: Way) -> Iterator[Rule]:
    kind = way.form.kind
    if way.is_count(role):
        yield role, x > _MOST_COUNTED, "is too large for a count."
    if role in SIZES and role in way.form.roles:
        yield role, x < 1, "is not a sample size of 1 or more."
        if (way.formula.needs == "two in a group" or way.form.has_limits) and role != "ni":
            yield role, x <= 1, "is too small a group to have a standard deviation."
        if kind == "median":
            yield role, x < 5, "is too small a sample to estimate an SD from its median and spread."
    elif role == "pairs":
        yield role, x <= 2, "is too few pairs: it takes more than 2."
    elif role in SIZES:
        yield role, x <= 0, "is not a sample size."
    elif role in _POSITIVE or (role == "ti" and kind == "rate"):
        yield role, x <= 0, f"is not a positive {_POSITIVE.get(role, 'time')}."
    elif role in _NOT_NEGATIVE or way.is_count(role):
        yield role, x < 0, f"is negative, which {_NOT_NEGATIVE.get(role, 'a count')} cannot be."
    elif role == "ri" and kind != "r":
        yield role, (x < -1) | (x >= 1), "is not a correlation from -1 to below 1."
    elif role == "ri":
        yield role, np.abs(x) >= 1, "is not a correlation between -1 and 1."
    elif role == "pi":
        yield role, (x <= 0) | (x > 1), "is not a p-value."
    elif role.startswith("proportion"):
        remedy = f"Correct it, or name a percentage as `{role.replace('proportion', 'percent')}`."
        yield role, (x < 0) | (x > 1), f"is not a proportion from 0 to 1.|{remedy}"
    elif role.startswith("percent"):
        yield role, (x < 0) | (x > 100), "is not a percentage from 0 to 100."


def _of_reported_effects(way: Way, measure: Measure, rows: Numbers, strict: bool) -> Iterator[Rule]:
    kind, roles, scale = way.form.kind, way.form.roles, measure.scale
    if kind == "estimate" and measure.back_words:
        message = (
            f"is not a possible {measure.back_words}."
            f"|Correct it, or name a {measure.words} as `yi`."
        )
        for role in (role for role in roles if role != "sei"):
            x = rows[role]
            yield role, (x < scale.low) | (x > scale.high) | np.isinf(scale.forward(x)), message
    elif way.form.source == "effect" and not measure.back_words and strict:
        message = (
            f"is not a {measure.words} from {scale.low:g} to {scale.high:g}."
            "|Correct it. Percentages must be divided by 100, as must their standard errors."
        )
        yield roles[0], (rows[roles[0]] < scale.low) | (rows[roles[0]] > scale.high), message
    if "ci_low" in roles:
        yield from _of_interval(rows, *roles)


def _of_interval(rows: Numbers, *roles: str) -> Iterator[Rule]:
    x, low, high = (rows[role] for role in roles)
    yield roles[1], low >= high, "is not below the upper limit."
    yield roles[0], ((x < low) | (x > high)) & (low < high), "is outside its interval."


def _across_cells(way: Way, measure: Measure, rows: Numbers) -> Iterator[Rule]:
    kind, roles = way.form.kind, way.form.roles
    for events, others, size in [("ai", "bi", "n1i"), ("ci", "di", "n2i"), ("xi", "mi", "ni")]:
        if events in roles and size in roles:
            message = f"is more than the group's size ({way.columns[size]})."
            yield events, rows[events] > rows[size], message
        if events in roles and others in roles:
            message = f"leaves an empty group, as {way.columns[others]} is 0 too."
            yield events, (rows[events] == 0) & (rows[others] == 0), message
    no_spread = "leaves no spread in the data, so the variance is not finite and positive."
    for spreads in (way.spreads, [role for role in roles if role.startswith("pre_sd")]):
        if spreads:
            yield spreads[0], np.all([rows[role] == 0 for role in spreads], axis=0), no_spread
    for group in "12" if way.form.has_limits else "":
        yield from _of_interval(rows, f"m{group}i", f"ci_low{group}", f"ci_high{group}")
    if kind == "median":
        for group in ("1", "2", ""):
            for low, high in pairwise(one + group for one in FIVE_NUMBERS if one + group in roles):
                yield low, rows[low] > rows[high], f"is above {way.columns[high]}."
    if way.formula.needs == "one sign":
        first, second = ("median1", "median2") if kind == "median" else ("m1i", "m2i")
        for role in (first, second):
            remedy = "Exclude the row in the plan, or use a difference as the measure."
            yield role, rows[role] == 0, f"gives no ratio of means, which cannot have a 0.|{remedy}"
        for role, other in [(first, second), (second, first)]:
            message = f"gives no ratio of means, since {way.columns[other]} is positive."
            yield role, (rows[role] < 0) & (rows[other] > 0), message
    if "predictors" in roles:
        counted = rows["predictors"]
        yield (
            "predictors",
            counted < 1,
            "is not 1 or more: the one of interest counts.",
        )
        too_many = (rows["ni"] - counted + 1 <= measure.too_few) & (counted > 1)
        yield "predictors", too_many, f"is too many for the sample ({way.columns['ni']})."
    sizes = [role for role in roles if role in SIZES]
    if sizes and (not way.form.counted or measure.formula("r")):
        message = f"is too small a sample: {measure.name} needs more than {measure.too_few} in all."
        yield sizes[0], np.sum([rows[role] for role in sizes], axis=0) <= measure.too_few, message


def _of_clusters(way: Way, rows: Numbers) -> Iterator[Rule]:
    unstated: Mask | bool = True
    if "design_effect" in way.columns:
        yield "design_effect", rows["design_effect"] < 1, "is not a design effect of 1 or more."
        unstated = np.isnan(rows["design_effect"])
    if "icc" in way.columns:
        size, icc = rows["cluster_size"], rows["icc"]
        yield "cluster_size", size < 1, "is not a mean cluster size of 1 or more."
        yield "icc", (icc < 0) | (icc > 1), "is not an intraclass correlation from 0 to 1."
        remedy = "Enter the trial's own, or one assumed from similar trials."
        lacking = (size > 1) & np.isnan(icc) & unstated
        yield "icc", lacking, f"gives a cluster trial no ICC.|{remedy}"
        if not way.is_constant("icc"):
            message = "gives a cluster trial no cluster size.|Enter its participants per cluster."
            yield "cluster_size", (icc > 0) & np.isnan(size) & unstated, message
