"""Effects that the sheet states: computed already, or as their papers printed them."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, permutations

import numpy as np

from metagrove.sheets.proposal.candidate import Candidate, candidate
from metagrove.sheets.proposal.evidence import are_limits, stated_kinds, weigh_variance
from metagrove.sheets.proposal.groups import Group, compared, find_groups
from metagrove.sheets.proposal.headers import header_words, plain_words, senses
from metagrove.sheets.proposal.table import Table
from metagrove.sheets.sheet import Mask

_AFFIX = (
    r"(?:(?:precalc|calc|calculated|computed|(un)?adjusted|adj|crude|final|observed|es|"
    r"effect size|value) ?){0,3}"
)
_LOG = r"(?:ln|log|l) ?"
# The measure that a header names, where its column is the effect on the analysed scale.
_GIVEN = {
    "SMD": r"(hedges? ?)?g|smd|(cohens? ?)?d|std (diff in means|mean diff\w*)|"
    r"standardi[sz]ed mean diff\w*",
    "OR": rf"{_LOG}(or|odds ratio)",
    "RR": r"log ?rr|(ln|log) (risk ratio|relative risk)",
    "HR": rf"{_LOG}(hr|hazard ratio)",
    "ROM": rf"(ln|l) ?rr|ln ?r|({_LOG})?response ratio|{_LOG}rom",
    "ZCOR": r"(fishers? ?)z|z ?r|zcor",
    "MD": r"w?md|mean diff\w*|difference in means",
    "GEN": r"yi?|te|es|effects?( ?sizes?)?|giv mean|(effect |point )?estimate|est|beta|b|"
    r"coef\w*|slope|pcc|elasticity",
}
_RATIOS = {
    "HR": r"a? ?hr|hazard ratio",
    "OR": r"a? ?or|odds ratio",
    "RR": r"a? ?rr|risk ratio|relative risk",
}
_GENERIC = r"(.* )?(es|effects?|estimate|est|coef\w*|value|stat\w*)( .*)?"
_LIMIT = r"(.* )?({})( .*)?"
_LOWER = _LIMIT.format(r"(ci ?)?(low\w*|lo|lb|ll|lwr)|lci|lcl|ci ?(l|start|min|inf)|l (ci|95)")
_UPPER = _LIMIT.format(
    r"(ci ?)?(upp\w*|high\w*|hi|up|ub|ul|upr)|uci|ucl|ci ?(u|end|max|sup)|u (ci|95)"
)
_SPREADS = {"vi": r"vi?|var|variance|sampling var\w*", "sei": r"sei?"}
_CORRELATION = (
    r"(es ?|effect size )?(r|ri|rxy|cor|corr|correlation( coef\w*)?|pearsons? ?r( \w+)?)( value)?"
)
# What a column may say of the statistic in each row.
_KINDS = {
    **{measure: rf"{_AFFIX}({pattern})" for measure, pattern in _RATIOS.items()},
    **{measure: pattern for measure, pattern in _GIVEN.items() if measure in ("SMD", "MD")},
    "r": rf"{_CORRELATION}|rho|spearman.*|pearson",
    "slope": r"b|beta|slope|regression.*",
    "test": r"[tfz]( (test|value|stat\w*))?|chi.*",
}
_SIZE = r"ni?|n (obs|sample)|nobs|total|sample( n)?|participants|n all"
_PROPORTION = r"(.* )?(\w*prevalence|prev)( .*)?|(proportion|prop|share)( estimate)?"


def given_results(table: Table, groups: Sequence[Group]) -> Iterator[Candidate]:
    taken = {name for group in groups if group.merit > 0.7 for name in group.columns.values()}
    found = [*_ratios(table), *_named_effects(table), *_correlations(table), *_proportions(table)]
    taken |= {name for one in found if one.merit > 0.5 for name in one.roles.values()}
    for one in [*found, *_unnamed_effects(table, taken)]:
        weigh_variance(table, one, _sizes(table))
        if one.measure == "GEN":
            _settle_measure(table, one)
        elif one.measure == "ROM" and table.named(r"(.* )?(events|cases|deaths|py|hr)( .*)?"):
            one.measure = "RR"  # lnRR is a response ratio in ecology, and a risk ratio here
        _mark_mixed_kinds(table, one)
        yield one


def _ratios(table: Table) -> Iterator[Candidate]:
    for measure, pattern in _RATIOS.items():
        for name in table.named(rf"(.* )?({pattern})( .*)?")[:20]:
            if _share(table, name, table.numbers[name] > 0) > 0.95 and not _is_spread(table, name):
                spread = _interval(table, name) or _spread_of(table, name)
                is_plain = table.named(rf"{_AFFIX}({pattern}) ?{_AFFIX}", [name])
                if "ci_low" in spread or ("sei" in spread and is_plain):
                    roles = {"estimate": name, **spread}
                    found = candidate(table, measure, roles, 0.9 if is_plain else 0.8)
                    if (table.numbers[name][found.rows] == 1).sum() > max(found.rows.sum() / 5, 1):
                        found.doubt = f"are the rows where '{name}' is 1 only reference groups?"
                    yield found


def _named_effects(table: Table) -> Iterator[Candidate]:
    """A header that is the measure's name goes before one that only holds it."""
    for rank, (measure, pattern) in enumerate([*_GIVEN.items(), ("ROM", "rr")]):
        plain = table.named(rf"{_AFFIX}({pattern}) ?{_AFFIX}")
        loose = [name for name in table.named(rf"(.* )?({pattern})( .*)?") if name not in plain]
        for name in [*plain[:10], *loose[:10]]:
            values = table.numbers[name]
            is_d = bool(table.named(r"(.* )?(d|std diff in means)( .*)?", [name]))
            merit = (0.85 if name in plain else 0.7) - rank / 1000 - is_d / 100
            is_ratio = pattern == "rr" and np.nanmin(values) > 0
            is_code = (name not in plain or len(values) > 10) and not (values % 1 > 0).any()
            if is_ratio or is_code or _is_spread(table, name):
                continue
            if spread := _spread_of(table, name, is_named=name in plain):
                yield candidate(table, measure, {"yi": name, **spread}, merit)
            elif not (sizes := _sizes(table)):
                continue
            elif measure == "SMD" and name in plain:
                role = "di" if is_d or "ni" in sizes else "yi"
                yield candidate(table, "SMD", {role: name, **sizes}, merit - 0.1)
            elif (
                table.named(r"(.* )?(es|effect size)( .*)?", [name]) and np.nanmax(abs(values)) > 1
            ):
                found = candidate(table, "SMD", {"di": name, **sizes}, 0.4)
                found.doubt = f"is '{name}' Cohen's d? If within persons, the measure is SMCC"
                yield found


def _unnamed_effects(table: Table, taken: set[str]) -> Iterator[Candidate]:
    """An estimate under a name of its own stands just before its standard error or interval."""
    names = list(table.numbers)
    for name, following in pairwise(names):
        if name in taken or _is_spread(table, name) or not (table.numbers[name] % 1 > 0).any():
            continue
        spread = _spread_of(table, name) if _is_spread(table, following) else {}
        spread = spread or _unnamed_interval(table, name)
        if following in spread.values() and following not in taken and any(senses(name, name)):
            found = candidate(table, "GEN", {"yi": name, **spread}, 0.45)
            found.doubt = f"is '{name}' the effect? Its header does not say so"
            yield found


def _settle_measure(table: Table, found: Candidate) -> None:
    """An `estimate` may be a ratio, as another column or its lopsided interval shows."""
    effect, limits = found.roles["yi"], {**found.roles}
    del limits["yi"]
    name, kinds = stated_kinds(table, found, _KINDS, effect)
    commonest = next(iter(kinds.values()), None)
    stated = [value for value, kind in kinds.items() if kind in _RATIOS]
    is_positive = stated and not (table.numbers[effect][table.cells.among(name, stated)] < 0).any()
    if commonest in _RATIOS and "vi" not in limits and is_positive:
        found.measure, found.roles = commonest, {"estimate": effect, **limits}
        spelt = [value for value, kind in kinds.items() if kind == commonest]
        found.routes = [{"when": {name: spelt}}]
        found.rows = found.rows & table.cells.among(name, spelt)
        return
    if {*kinds.values()} in ({"SMD"}, {"MD"}):
        found.measure = str(commonest)
    if "ci_low" in limits:
        own, low, high = (table.numbers[name][found.rows] for name in found.roles.values())
        plain, logged = abs(own - (low + high) / 2), abs(own - np.sqrt(abs(low * high)))
        if (low > 0).mean() > 0.9 and (logged < plain).sum() > 2 * (plain < logged).sum():
            found.measure, found.roles = "RR", {"estimate": effect, **limits}
            found.doubt = "the intervals are lopsided, as of ratios: is the measure RR, OR or HR?"


def _mark_mixed_kinds(table: Table, found: Candidate) -> None:
    effect = next(iter(found.roles.values()))
    if found.routes or not table.named(_GENERIC, [effect]):
        return
    name, kinds = stated_kinds(table, found, _KINDS, effect)
    if len({*kinds.values()}) > 1:
        found.doubt = (
            f"does '{effect}' mix the statistics that '{name}' lists? "
            "If so, give each a route with `when`"
        )


def _correlations(table: Table) -> Iterator[Candidate]:
    for pattern, merit in [(_CORRELATION, 0.88), (r"coef\w*|(.* )?r|r .*|rho|es|effect size", 0.5)]:
        for name in table.named(pattern)[:10]:
            values = table.numbers[name]
            fits = _share(table, name, abs(values) <= 1) > 0.9 and (values % 1 > 0).any()
            if fits and (sizes := _sizes(table, overall=True)):
                yield candidate(table, "ZCOR", {"ri": name, **sizes}, merit)
    # Under any header, numbers of both signs that stay within 1 may be correlations.
    for name, values in table.numbers.items():
        if -1 < np.nanmin(values) < 0 < np.nanmax(values) < 1 and (sizes := _sizes(table, True)):
            yield candidate(table, "ZCOR", {"ri": name, **sizes}, 0.15)


def _proportions(table: Table) -> Iterator[Candidate]:
    size = _sizes(table, overall=True).get("ni")
    for name in table.named(_PROPORTION)[:10] if size else []:
        values = table.numbers[name]
        if size and np.nanmin(values) >= 0 and np.nanmax(values) <= 100:
            is_percent = np.nanmax(values) > 1 or table.cells.numerals(name).percent.any()
            role = "percent" if is_percent else "proportion"
            found = candidate(table, "PLO", {role: name, "ni": size}, 0.3)
            found.is_plain = bool(table.named("prevalence|proportion", [name]))
            yield found


def _sizes(table: Table, overall: bool = False) -> dict[str, str]:
    """Two groups' sizes, or else the whole sample's. With `overall`, the other way round."""
    return table.remember(("sizes", overall), lambda: _find_sizes(table, overall))


def _find_sizes(table: Table, overall: bool) -> dict[str, str]:
    groups = [one for one in find_groups(table, True) if np.nanmedian(table.numbers[one.name]) > 3]
    pairs = [{"n1i": first.name, "n2i": second.name} for first, second, _ in compared(groups)]
    names = [group.name for group in groups]
    whole = [{"ni": name} for name in table.named(_SIZE, names)]
    others = [{"ni": name} for name in table.named(r"(.* )?n( .*)?", names)]
    return next(iter([*whole, *pairs, *others] if overall else [*pairs, *whole, *others]), {})


def _share(table: Table, name: str, rows: Mask) -> float:
    return float(rows.sum() / (~np.isnan(table.numbers[name])).sum())


def _is_spread(table: Table, name: str) -> bool:
    spreads = _LIMIT.format("|".join([*_SPREADS.values(), "sd"]))
    return bool(table.named(f"{spreads}|{_LOWER}|{_UPPER}", [name]))


def _nearby(table: Table, effect: str) -> list[str]:
    """The columns of numbers that follow it, and then those before it."""
    names = list(table.numbers)
    at = names.index(effect)
    return [*names[at + 1 : at + 30], *reversed(names[max(at - 10, 0) : at])]


def _spread_of(table: Table, effect: str, is_named: bool = True) -> dict[str, str]:
    """The variance, standard error or interval that is named after the effect, or is nearest."""
    words = [word for word in header_words(table.headers[effect]) if word not in ("mean", "value")]
    named = "|".join(sorted(_GIVEN.values(), key=len, reverse=True))
    qualifiers = plain_words(re.sub(rf"\b({named})\b", "", " ".join(words)))
    for sense in table.senses:
        # As g_var is to g, or "SE adjusted" to "effect size adjusted".
        is_its = sense.words in ({*words}, qualifiers or None) and sense.column != effect
        if sense.statistic in ("var", "se") and is_its:
            return {"vi" if sense.statistic == "var" else "sei": sense.column}
    own = (
        "|".join(map(re.escape, [" ".join(words), *words[-1:], *words[:1]]))
        + "|es|effect( size)?|yi"
    )
    nearby = _nearby(table, effect)[: None if is_named else 3]
    for pattern in (rf"({{0}}) ?({own})|({own}) ?({{0}})", "{0}", rf"({{0}}) ?({own}) \w+"):
        for name in nearby:
            for role, spread in _SPREADS.items():
                if table.named(pattern.format(spread), [name]):
                    return {role: name}
    return _interval(table, effect, nearby)


def _interval(table: Table, effect: str, nearby: Sequence[str] = ()) -> dict[str, str]:
    values, nearby = table.numbers[effect], nearby or _nearby(table, effect)
    for low in table.named(_LOWER, nearby)[:5]:
        for high in table.named(_UPPER, nearby)[:5]:
            known = ~np.isnan(values + table.numbers[low] + table.numbers[high])
            inside = (table.numbers[low] <= values) & (values <= table.numbers[high])
            is_range = table.named(r"(.* )?(iqr|range|quartile)( .*)?", [low])
            if low != high and not is_range and known.any() and inside[known].mean() > 0.8:
                return {"ci_low": low, "ci_high": high}
    return _unnamed_interval(table, effect)


def _unnamed_interval(table: Table, effect: str) -> dict[str, str]:
    """The two columns after it, whatever their headers."""
    names = list(table.numbers)
    for low, high in permutations(names[names.index(effect) + 1 :][:2], 2):
        if are_limits(*(table.numbers[name] for name in (effect, low, high))):
            return {"ci_low": low, "ci_high": high}
    return {}
