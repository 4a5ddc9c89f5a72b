"""What the cells say of a reading that the headers suggest."""

import re
from functools import partial

import numpy as np

from metagrove.sheets.proposal.candidate import Candidate
from metagrove.sheets.proposal.headers import header_words
from metagrove.sheets.proposal.table import Table
from metagrove.sheets.sheet import Mask
from metagrove.table import Floats

FEWEST_ROWS = 4  # fewer agree by chance
MOST_ROWS = 500  # more add no evidence

_OTHER_GROUP = {"ai": "ci", "ci": "ai", "bi": "di", "di": "bi"}


def usually(holds: Mask, *columns: Floats) -> bool:
    """Whether it holds in most of the rows that have these columns' cells."""
    known = np.isfinite(sum(columns))
    return bool(known.sum() >= FEWEST_ROWS and holds[known].mean() >= 0.8)


def is_near(values: Floats, expected: Floats, share: float) -> bool:
    return usually(abs(values - expected) <= share * abs(expected), values, expected)


def are_alike(first: Floats, second: Floats, factor: float = 2) -> bool:
    """Two groups of one study are measured on one scale, however much the studies differ."""
    gaps = (abs(first - second) / (abs(first) + abs(second)))[:MOST_ROWS]
    gaps = gaps[np.isfinite(gaps)]
    return bool(len(gaps) >= FEWEST_ROWS and np.median(gaps) < (factor - 1) / (factor + 1))


def are_limits(values: Floats, low: Floats, high: Floats) -> bool:
    """A confidence interval is centred on its estimate, or on its logarithm."""
    plain = (values - low) / (high - low)
    logged = np.log(values / low) / np.log(high / low)
    is_centred = np.fmin(abs(plain - 0.5), abs(logged - 0.5)) < 0.05
    return usually(is_centred & (low < high), values, low, high) and not all(
        usually(column % 1 == 0, column) for column in (values, low, high)
    )


def weigh_groups(table: Table, found: Candidate) -> None:
    """An effect that the sheet computes from two groups shows its measure, and the control."""
    rows = np.flatnonzero(found.rows)[:MOST_ROWS]
    cells = {
        role: table.numbers[name][rows]
        for role, name in found.roles.items()
        if name in table.numbers
    }
    others = [own[rows] for name, own in table.numbers.items() if name not in found.roles.values()]
    for measure, effect in _rough_effects(cells).items():
        effect[effect == 0] = np.nan
        for column in others:
            is_turned = is_near(-column, effect, 0.15)
            is_ratio = measure in ("OR", "RR", "ROM") and is_near(np.log(column), effect, 0.15)
            if is_turned or is_ratio or is_near(column, effect, 0.15):
                _follow_the_sheet(found, cells, column, is_turned, is_ratio)
                return
    spreads = [cells[role] for role in ("sd1i", "sd2i") if role in cells]
    if len(spreads) == 2 and len(rows) >= FEWEST_ROWS and not are_alike(spreads[0], spreads[1], 5):
        found.doubt = "the two groups' SDs differ greatly: are both of one outcome?"


def _follow_the_sheet(
    found: Candidate, cells: dict[str, Floats], column: Floats, is_turned: bool, is_ratio: bool
) -> None:
    stated = np.log(column) if is_ratio else -column if is_turned else column
    gaps = {
        measure: np.nanmedian(abs(stated - effect))
        for measure, effect in _rough_effects(cells).items()
        if np.isfinite(stated - effect).any()
    }
    measure = min(gaps, key=gaps.__getitem__)
    # A difference is often only a step towards a standardized one.
    found.measure = found.measure if measure in ("MD", "RD") else measure
    found.merit = max(found.merit, 0.95)
    found.optional = found.optional if found.measure == "SMD" else {}
    if found.may_be_swapped:
        found.may_be_swapped = False
        if is_turned:
            found.roles = {role: found.roles[_of_other_group(role)] for role in found.roles}
            found.optional = {
                role: found.optional[_of_other_group(role)] for role in found.optional
            }
            found.routes = [
                {role: route[_of_other_group(role)] for role in route} for route in found.routes
            ]
            found.sides = found.sides[::-1]


def _of_other_group(role: str) -> str:
    return _OTHER_GROUP.get(role) or role.translate(str.maketrans("12", "21"))


def _rough_effects(cells: dict[str, Floats]) -> dict[str, Floats]:
    """Without corrections, which is near enough to recognize a column."""
    if {"ai", "n1i", "ci", "n2i"} <= cells.keys():
        first, second = cells["ai"] / cells["n1i"], cells["ci"] / cells["n2i"]
        ratio = np.log(first / second)
        return {"OR": ratio - np.log((1 - first) / (1 - second)), "RR": ratio, "RD": first - second}
    if not {"m1i", "n1i", "m2i", "n2i"} <= cells.keys() or "pre_m1i" in cells:
        return {}
    difference = cells["m1i"] - cells["m2i"]
    variances = [
        cells[f"sd{at}i"] ** 2 if "sd1i" in cells else cells[f"se{at}i"] ** 2 * cells[f"n{at}i"]
        for at in "12"
    ]
    return {
        "SMD": difference / np.sqrt(np.mean(variances, axis=0)),
        "ROM": np.log(cells["m1i"] / cells["m2i"]),
        "MD": difference,
    }


def weigh_variance(table: Table, found: Candidate, sizes: dict[str, str]) -> None:
    """The variance of Hedges' g or Fisher's z follows from the sizes, and so shows itself."""
    role = next((role for role in ("vi", "sei") if role in found.roles), None)
    if not role or not sizes or "yi" not in found.roles:
        return
    effect, spread = table.numbers[found.roles["yi"]], table.numbers[found.roles[role]]
    own = [table.numbers[name] for name in sizes.values()]
    total = np.sum(own, axis=0)
    usual = 1 / own[0] + 1 / own[1] if len(own) == 2 else 4 / total
    for measure, variance, share in [
        ("SMD", usual + effect**2 / (2 * total), 0.15),
        ("ZCOR", 1 / (total - 3), 0.02),
    ]:
        for fitting, power in [("vi", 1), ("sei", 2)]:
            if found.measure in ("GEN", measure) and is_near(spread**power, variance, share):
                if fitting != role:
                    name = found.roles[fitting] = found.roles.pop(role)
                    kind = "variances" if power == 1 else "standard errors"
                    found.doubt = f"does '{name}' hold {kind}? The sample sizes say so"
                # A log odds ratio's variance can be as near to that of g.
                if measure == "ZCOR" or is_near(spread**power, variance, 0.05):
                    found.measure = measure
                found.merit = max(found.merit, 0.8)
                return


def stated_kinds(
    table: Table, found: Candidate, kinds: dict[str, str], column: str
) -> tuple[str, dict[str, str]]:
    """The nearest column that says which statistic each row holds, and its values' kinds."""
    for name in sorted(table.texts, key=lambda name: table.distance(name, column)):
        known = table.remember((name, *kinds), partial(_kinds_in, table, name, kinds))
        if not known:
            continue
        counts = table.frame[name][found.rows].dropna().astype(str).value_counts()
        named = {str(value): known[str(value)] for value in counts.index if value in known}
        # Single letters may be any code.
        is_meant = any(len(value) > 1 for value in named) or table.named(
            r"(.* )?(type|metric|measure|stat\w*|kind|es|effect)( .*)?", [name]
        )
        if is_meant and counts[list(named)].sum() > found.rows.sum() / 2:
            return name, named
    return "", {}


def _kinds_in(table: Table, name: str, kinds: dict[str, str]) -> dict[str, str]:
    values = table.frame[name].dropna().astype(str).value_counts().index[:20]
    words = {value: " ".join(header_words(value)) for value in values}
    return {
        value: kind
        for value in values
        for kind, pattern in kinds.items()
        if re.fullmatch(pattern, words[value])
    }
