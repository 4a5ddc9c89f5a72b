"""Effects that the sheet states: computed already, or as their papers printed them.

The search starts from a variance, standard error or interval, and finds the estimate that it is of.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from metagrove.sheets.proposal.candidate import Candidate, Roles
from metagrove.sheets.proposal.columns import FEWEST_ROWS, Column, belief, holding, is_near
from metagrove.sheets.proposal.headers import kinship, named_measure, relevance, side
from metagrove.sheets.proposal.spelling import among
from metagrove.sheets.proposal.vocabulary import STATISTICS
from metagrove.table import Floats

RATIOS = ("OR", "HR", "RR")
_SPREADS = {"var": 1, "se": 0.995, "spread": 0.8, "sd": 0.5}  # and their weights
_ANY_EFFECT = r"es|effects?|eff|yi|estimates?|ci|ln|log"
_OF_EFFECTS = "|".join([*STATISTICS["effect"], _ANY_EFFECT, "mean"])
# Of several effects in one sheet, these are the more or less likely to be pooled.
_PREFERRED = {
    r"yi": 1.04,
    r"g|hedges?|pcc|final|used|corrected": 1.02,
    r"ln|log|zr": 1.01,
    r"b|beta|coef\w*|slope|reported|original|orig|abs|absolute": 0.93,
    r"unadj\w*|crude|univ\w*": 0.84,
}


def given_effects(columns: Sequence[Column]) -> Iterator[Candidate]:
    sizes = sample_sizes(columns)
    for statistic, weight in _SPREADS.items():
        for spread in holding(columns, statistic):
            for found in _estimates(
                {"vi" if statistic == "var" else "sei": spread}, statistic, sizes
            ):
                found.weight *= weight
                found.belief *= belief(spread.fit(statistic) + 2)
                if statistic in ("sd", "spread"):
                    found.doubts.append(f"is '{spread.name}' the effect's standard error?")
                yield found
                yield from _partial_correlations(found, sizes) if statistic == "se" else ()
    for low, high in _intervals(columns):
        for found in _estimates({"ci_low": low, "ci_high": high}, "lower", sizes):
            found.weight *= 1 if "estimate" in found.roles and found.measure != "GEN" else 0.97
            found.belief *= belief(low.named["lower"] + 3)
            yield found
    yield from _by_sizes(columns, sizes) if sizes else ()


def unnamed_spreads(columns: Sequence[Column]) -> Iterator[Candidate]:
    """Fractions that follow an effect, under a header that says nothing, may be its variance."""
    sizes = sample_sizes(columns)
    for column, spread in pairwise(columns):
        is_free = spread.fit("var") == 0 and not spread.is_whole and spread.cells.min() > 0
        if is_free and column.fit("effect") > 2 and np.median(spread.cells) < 1:
            found = _given(column, {"vi": spread}, sizes, 0.5)
            found.guess = f"is '{spread.name}' the effect's variance? If its SE, name it sei"
            yield found


def _intervals(columns: Sequence[Column]) -> Iterator[tuple[Column, Column]]:
    """Those that are named so, and any neighbours of which one is always the greater."""
    lows = holding(columns, "lower")
    named = [(low, high) for low in lows for _, high in low.companions("lower", "upper")[:1]]
    near = [*pairwise(columns), *zip(columns, columns[2:], strict=False)]
    near += [(second, first) for first, second in near]
    near = [(low, high) for low, high in near if min(low.fit("lower"), high.fit("upper")) >= 0]
    for low, high in dict.fromkeys([*named, *near]):
        if (low.values < high.values).sum() > 0.8 * (low.known & high.known).sum():
            yield low, high


def _estimates(spread: Roles, statistic: str, sizes: Roles) -> Iterator[Candidate]:
    anchor = next(iter(spread.values()))
    words = anchor.rest(statistic) - {*among(anchor.words, _ANY_EFFECT)}

    def points(column: Column) -> float:
        # A bare SE may be that of g, but var_d is not.
        said = frozenset(column.words) - {*among({*column.words} - words, _OF_EFFECTS)}
        by_header = column.fit("effect") + kinship(said, words)
        by_place = anchor.closeness(column) + 0.5 * (column.at < anchor.at)
        return by_header + by_place + column.is_signed + _agreement(column, spread, sizes)

    near = anchor.sheet[max(anchor.at - 2, 0) : anchor.at + 4]
    options = anchor.neighbours("effect") if anchor.named[statistic] > 0 else near
    scored = {one: points(one) for one in options if one not in spread.values()}
    for column, own in scored.items():
        if own >= 0 and (behind := max(scored.values()) - own) <= 1:
            yield _given(column, spread, sizes, belief(own - 0.5) * (1 - behind / 20))


def _agreement(column: Column, spread: Roles, sizes: Roles) -> float:
    """The points that the cells give for an estimate and this spread belonging together."""
    if "ci_low" in spread:
        gap = min(_off_centre(column, spread))
        if spread["ci_low"].named["lower"] > 0:
            return float(np.interp(gap, [0.02, 0.1, 0.4, 0.5], [4, 1, 0, -8]))
        is_enough = len(column.cells) >= FEWEST_ROWS
        return float(np.interp(gap, [0.02, 0.1], [2, -8])) if is_enough else -8
    error = spread["sei"].values if "sei" in spread else np.sqrt(spread["vi"].values)
    tests = [one for one in column.sheet[column.at :][:20] if one.named["t"] > 0]
    has_test = any(is_near(abs(column.values / error), abs(one.values), 0.05) for one in tests)
    return 2 * has_test + 1.5 * bool(_measure_by_variance(column, error**2, sizes))


def _off_centre(column: Column, spread: Roles) -> list[float]:
    """How far an estimate usually is from the middle of its interval: as it is, and in logs."""
    cells = np.array([column.values, spread["ci_low"].values, spread["ci_high"].values])
    cells = cells[:, np.isfinite(cells).all(axis=0) & (cells[1] != cells[2])]
    gaps = [abs((own - low) / (high - low) - 0.5) for own, low, high in (cells, np.log(cells))]
    return [float(np.median(np.nan_to_num(gap, nan=1))) if len(gap) else 1 for gap in gaps]


def _measure_by_variance(column: Column, variance: Floats, sizes: Roles) -> str:
    """The variance of Hedges' g or Fisher's z follows from the sizes, and so shows the measure."""
    if not (own := [size.values for size in sizes.values()]):
        return ""
    total = np.sum(own, axis=0)
    if is_near(variance, 1 / (total - 3), 0.02):
        return "ZCOR"
    usual = 1 / own[0] + 1 / own[1] if len(own) == 2 else 4 / total
    return "SMD" if is_near(variance, usual + column.values**2 / (2 * total), 0.08) else ""


def _given(column: Column, spread: Roles, sizes: Roles, sure: float) -> Candidate:
    words = frozenset(column.words)
    outcome = words - {*among(words, _OF_EFFECTS)}
    # A lone letter among other words may be a unit or a group.
    measure = named_measure([one for one in words if len(one) > 1 or len(outcome) < 2])
    if measure == "COR" and (abs(column.cells) > 1).mean() > 0.01:
        measure = "GEN"
    elif measure == "COR" and words == {"r"} and not sizes and column.is_of_field_work:
        measure = "GEN"  # or a response ratio
    weight = column.relevance(outcome) * 0.995 ** len(outcome)
    weight *= np.prod([factor for pattern, factor in _PREFERRED.items() if column.says(pattern)])
    weight *= 1.03 if column.named["effect"] > 0 else 1  # a review's own goes before raw results
    weight *= 0.85 if measure == "COR" else 1  # with its sample size, it gives Fisher's z
    found = Candidate(measure, {"yi": column, **spread}, sure, float(weight), outcome)
    is_ratio = _is_printed_ratio(column, spread, measure)
    if _has_reference_rows(column, next(iter(spread.values())), is_ratio):
        found.weight *= 0.8
        null = int(is_ratio)
        found.doubts.append(f"are the rows where '{column.name}' is {null} only reference groups?")
    if is_ratio:
        found.roles = {"estimate": column, **spread}
        return found
    is_spelt_so = "log" in words and not column.is_of_field_work
    if measure == "RR" and not is_spelt_so and not any(map(_is_clinical, column.sheet)):
        found.measure = "ROM"
    if column.named["effect"] <= 0:
        # Often it is one group's mean, and the effect is the groups' difference.
        found.weight *= 0.25 if side(words) else 0.4 if column.named["effect"] < 0 else 0.75
        found.guess = f"is '{column.name}' the effect? Its header does not say so"
    elif side(outcome) < 0:
        found.weight *= 0.6
    if len(spread) == 1:
        _check_variance(found, sizes)
    return found


def _has_reference_rows(column: Column, spread: Column, is_ratio: bool) -> bool:
    """A control's own row has no effect, and no spread to speak of."""
    is_null = (column.values == int(is_ratio)) & spread.known
    is_exact = is_ratio or abs(spread.values) < 0.001 * abs(spread.cells).max()
    return bool((is_null & is_exact).sum() > max(len(column.cells) / 5, 1))


def _is_printed_ratio(column: Column, spread: Roles, measure: str) -> bool:
    if column.says("ln|log") or column.is_signed or "vi" in spread:
        return False
    if measure == "GEN" and "ci_low" in spread and column.named["percent"] <= 0:
        plain, logged = _off_centre(column, spread)
        is_near_one = 0.4 < np.median(column.cells) < 2.5
        return logged < min(plain * (0.8 if is_near_one else 0.5), 0.04)
    return measure in (*RATIOS, "ROM")


def _is_clinical(column: Column) -> bool:
    """lnRR is a response ratio in ecology's small experiments, and else a risk ratio."""
    is_large = column.named["n"] > 2 and bool(np.median(column.cells) > 100)
    return is_large or column.says("events?|cases|deaths|py|hr|or")


def _check_variance(found: Candidate, sizes: Roles) -> None:
    role, spread = [*found.roles.items()][1]
    for fitting, power, kind in [("vi", 1, "variances"), ("sei", 2, "standard errors")]:
        measure = _measure_by_variance(found.lead, spread.values**power, sizes)
        if measure and found.measure in ("GEN", measure):
            found.measure, found.roles[fitting] = measure, found.roles.pop(role)
            if fitting != role:
                found.doubts.append(f"does '{spread.name}' hold {kind}? The sample sizes say so")
            return


def _partial_correlations(found: Candidate, sizes: Roles) -> Iterator[Candidate]:
    """A sheet counts a regression's predictors in order to free its coefficient of the units."""
    counts = [one for one in found.lead.sheet if one.says("predictors|regressors") and one.is_whole]
    is_slope = found.roles.keys() == {"yi", "sei"} and found.lead.says(r"b|beta|coef\w*")
    if counts and is_slope and "ni" in sizes:
        roles = {"beta": found.lead, "se_beta": found.roles["sei"], "predictors": counts[0]}
        own = found.but("ZCOR", roles | sizes, found.weight * 1.05)
        own.guess = f"does '{counts[0].name}' count all predictors, but not the intercept?"
        yield own


def _by_sizes(columns: Sequence[Column], sizes: Roles) -> Iterator[Candidate]:
    """Without a variance, a standardized difference or a t gets one from the sample sizes."""
    for column in holding(columns, "effect"):
        measure, words = named_measure(column.words), column.rest("effect")
        role = "yi" if column.says("g|hedges?") and "n1i" in sizes else "di"
        # Among large values, g is a gram and d a day.
        is_large = column.named["effect"] < 3 and words and np.median(abs(column.cells)) > 3
        sure = belief(
            column.fit("effect") + 2 * (not words) + column.is_signed - 5 * bool(is_large)
        )
        found = Candidate("SMD", {role: column, **sizes}, sure, 0.75 * relevance(words), words)
        if measure == "GEN" and column.says("es|effects?|yi"):
            found.weight *= 0.73 if "n1i" in sizes else 0.64
            found.guess = f"is '{column.name}' Cohen's d? If within persons, the measure is SMCC"
        if found.guess or measure == "SMD":
            yield found
    for column in [one for one in holding(columns, "t") if not one.rest("t")]:
        # With a regression's df, it gives the partial correlation.
        freedoms = [one for one in columns if one.words == ["df"]]
        errors = {"dfi": freedoms[0]} if freedoms and "ni" in sizes else {}
        roles, sure = {"ti": column, **sizes, **errors}, belief(column.fit("t") + 1)
        guess = f"what does '{column.name}' test? For one sample, the measure is SMN"
        yield Candidate("ZCOR" if "ni" in sizes else "SMD", roles, sure, 0.45, guess=guess)


def sample_sizes(columns: Sequence[Column]) -> Roles:
    """Two groups' sizes, or else the whole sample's."""
    own = [one for one in holding(columns, "n") if relevance(one.rest("n")) > 0.5]
    own.sort(key=lambda one: (len(one.rest("n")), -one.fit("n"), -len(one.cells)))
    first, second = (
        [one for one in own if side(one.rest("n")) == sign or one.rest("n") == {number}]
        for sign, number in [(1, "1"), (-1, "2")]
    )
    if first and second:
        return {"n1i": first[0], "n2i": second[0]}
    return {"ni": own[0]} if own else {}
