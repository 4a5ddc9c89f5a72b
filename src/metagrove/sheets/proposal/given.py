"""Effects that the sheet states: computed already, or as their papers printed them."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from metagrove.sheets.proposal.candidate import Candidate, candidate
from metagrove.sheets.proposal.groups import Group, compared, find_groups
from metagrove.sheets.proposal.headers import header_words
from metagrove.sheets.proposal.table import Table

_AFFIX = r"(?:(?:precalc|calc\w*|computed|adjusted|adj|final|observed|es|effect size|value) ?)*"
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
_LIMIT = r"(.* )?({})( .*)?"
_LOWER = _LIMIT.format(r"lower|low|lb|ll|lci|lcl|lo|ci ?l|ci start|l ci|l 95")
_UPPER = _LIMIT.format(r"upper|high|ub|ul|uci|ucl|hi|up|ci ?u|ci end|u ci|u 95")
_SPREADS = {"vi": r"vi?|var|variance|sampling var\w*", "sei": r"sei?"}
_CORRELATION = (
    r"(es ?|effect size )?(r|ri|rxy|cor|corr|correlation( coef\w*)?|pearsons? ?r( \w+)?)( value)?"
)
_SIZE = r"ni?|n (obs|sample)|nobs|total|sample( n)?|participants|n all"
_PROPORTION = r"(point )?(prevalence|prev|proportion|prop|share)( (estimate|rate|percent))?"


def _spread_of(table: Table, effect: str) -> dict[str, str]:
    """The variance, standard error or interval that is named after the effect, or is nearest."""
    names, at = list(table.numbers), list(table.numbers).index(effect)
    words = [word for word in header_words(table.headers[effect]) if word not in ("mean", "value")]
    own = "|".join(map(re.escape, [" ".join(words), *words[-1:], "es", "effect( size)?", "yi"]))
    nearby = sorted(names, key=lambda name: (names.index(name) < at, abs(names.index(name) - at)))
    nearby.remove(effect)
    for sense in table.senses:
        if sense.statistic in ("var", "se") and sense.words == {*words} and sense.column != effect:
            return {"vi" if sense.statistic == "var" else "sei": sense.column}
    for pattern in (rf"({{0}}) ?({own})|({own}) ?({{0}})", "{0}", rf"({{0}}) ?({own}) \w+"):
        for name in nearby[:40]:
            for role, spread in _SPREADS.items():
                if table.named(pattern.format(spread), [name]):
                    return {role: name}
    return _interval(table, effect, nearby)


def _interval(table: Table, effect: str, nearby: Sequence[str]) -> dict[str, str]:
    values = table.numbers[effect]
    for low in table.named(_LOWER, nearby)[:5]:
        for high in table.named(_UPPER, nearby)[:5]:
            known = ~np.isnan(values + table.numbers[low] + table.numbers[high])
            inside = (table.numbers[low] <= values) & (values <= table.numbers[high])
            if low != high and known.any() and inside[known].mean() > 0.8:
                return {"ci_low": low, "ci_high": high}
    return {}


def given_results(table: Table, groups: Sequence[Group]) -> Iterator[Candidate]:
    """Effects that were computed already, or printed as ratios."""
    names = list(table.numbers)
    for measure, pattern in _RATIOS.items():
        for name in table.named(rf"{_AFFIX}({pattern})( .*)?")[:10]:
            if np.nanmin(table.numbers[name]) > 0:
                at = names.index(name)
                limits = _interval(table, name, [*names[at + 1 :], *names[:at]])
                spread = limits or _spread_of(table, name)
                if spread and "vi" not in spread:
                    yield candidate(table, measure, {"estimate": name, **spread}, 0.9)
    sizes = [
        {"n1i": first.columns["n"], "n2i": second.columns["n"]}
        for first, second, _ in compared(find_groups(table, sizes_only=True))
    ]
    for rank, (measure, pattern) in enumerate([*_GIVEN.items(), ("ROM", "rr")]):
        for name in table.named(rf"{_AFFIX}({pattern}) ?{_AFFIX}")[:10]:
            values, merit = table.numbers[name], 0.85 - rank / 1000
            is_d = bool(table.named(r"(.* )?(d|std diff in means)( .*)?", [name]))
            if pattern == "rr" and np.nanmin(values) > 0:
                continue
            if spread := _spread_of(table, name):
                found = candidate(table, measure, {"yi": name, **spread}, merit - is_d / 100)
                if "ci_low" in spread and _is_lopsided(table, name, spread):
                    found.measure, found.roles = "RR", {"estimate": name, **spread}
                    found.doubt = "these look like ratios: is the measure RR, OR or HR?"
                yield found
            elif measure == "SMD" and sizes:
                yield candidate(table, "SMD", {"di" if is_d else "yi": name, **sizes[0]}, 0.8)
            elif is_d and (size := table.named(_SIZE)):
                yield candidate(table, "SMD", {"di": name, "ni": size[0]}, 0.6)
    used = {name for group in groups for name in group.columns.values()}
    for role, pattern in _SPREADS.items():
        for name in table.named(rf"(.* )?({pattern})( .*)?")[:10]:
            # An estimate under a name of its own usually stands just before its standard error.
            stem = {*header_words(table.headers[name])} - {"se", "var", "variance", "v", "of"}
            owners = [one for one in names if stem and {*header_words(table.headers[one])} == stem]
            at = names.index(name)
            for effect in owners[:1] or ([] if stem else names[at - 1 : at]):
                if name not in used and (table.numbers[effect] % 1 > 0).any():
                    found = candidate(table, "GEN", {"yi": effect, role: name}, 0.45)
                    found.note = "the header does not say that it is an effect, so check it"
                    yield found


def _is_lopsided(table: Table, name: str, limits: dict[str, str]) -> bool:
    values, low, high = (table.numbers[one] for one in (name, *limits.values()))
    if not np.nanmin(low) > 0:
        return False
    plain, logged = abs(values - (low + high) / 2), abs(values - np.sqrt(low * np.abs(high)))
    return bool((logged < plain).sum() > 2 * (plain < logged).sum())


def correlations(table: Table) -> Iterator[Candidate]:
    sizes = table.named(_SIZE) or table.named(r"(.* )?n")
    for pattern, merit in [(_CORRELATION, 0.88), (r"coef\w*|(.* )?r|r .*|rho|es", 0.5)]:
        for name in table.named(pattern)[:10] if sizes else []:
            values = table.numbers[name]
            if (np.abs(values) <= 1).sum() > 0.9 * (~np.isnan(values)).sum() and (
                values % 1 > 0
            ).any():
                yield candidate(table, "ZCOR", {"ri": name, "ni": sizes[0]}, merit)


def proportions(table: Table) -> Iterator[Candidate]:
    sizes = table.named(_SIZE)
    for name in table.named(_PROPORTION)[:10] if sizes else []:
        values = table.numbers[name]
        if np.nanmin(values) >= 0 and np.nanmax(values) <= 100:
            is_percent = np.nanmax(values) > 1 or table.cells.numerals(name).percent.any()
            role = "percent" if is_percent else "proportion"
            yield candidate(table, "PLO", {role: name, "ni": sizes[0]}, 0.3)
