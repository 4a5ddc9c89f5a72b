"""The effects that a sheet's columns could give, the likeliest first."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from metagrove.plan.effect import Roles
from metagrove.sheets.proposal.groups import Group, compared, find_groups
from metagrove.sheets.proposal.headers import Words, header_words, is_control, moment, timeless
from metagrove.sheets.proposal.table import Table
from metagrove.sheets.sheet import Mask

ASSUMED_CORRELATION = "0.5"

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
_ARM = r"(study |treatment |trial )?(arms?|groups?|treat\w*|trt|tx|condition|intervention)( \w+)?"


@dataclass(eq=False)
class Candidate:
    measure: str
    roles: dict[str, str]
    rows: Mask  # those that have its cells
    merit: float  # raw results go before computed ones, and sure readings before guesses
    outcome: Words = frozenset()  # the words that name what was measured
    sides: tuple[Words, ...] = ()
    doubt: str = ""  # what the user must settle before the plan can run
    note: str = ""
    arms: tuple[str, list[str]] | None = None  # the column, and its values that are controls
    optional: dict[str, str] = field(default_factory=dict)


def candidates(table: Table) -> list[Candidate]:
    groups = find_groups(table)
    found = [
        *_by_metafors_names(table),
        *_of_two_groups(table, groups),
        *_of_one_group(table, groups),
        *_given(table, groups),
        *_correlations(table),
    ]
    if is_revman_5(table):  # its estimates are ratios or differences, and do not say which
        found = [one for one in found if one.sides]
    found = [one for one in found if one.rows.any()]
    return sorted(found, key=lambda one: -one.merit * one.rows.mean() ** 0.5)


def is_revman_5(table: Table) -> bool:
    return len(table.named(r"(comparison|outcome) number|user defined order")) == 3


def _complete(table: Table, roles: dict[str, str]) -> Mask:
    """RevMan fills the columns that a row does not use with 0."""
    rows = np.ones(table.cells.size, dtype=bool)
    for role, name in roles.items():
        if name in table.numbers:
            is_positive = re.fullmatch(r"(pre_)?(sd|se|n|v)[12]?i", role)
            rows &= table.numbers[name] > 0 if is_positive else ~np.isnan(table.numbers[name])
    return rows


def _candidate(table: Table, measure: str, roles: dict[str, str], merit: float) -> Candidate:
    return Candidate(measure, roles, _complete(table, roles), merit)


def _by_metafors_names(table: Table) -> Iterator[Candidate]:
    columns = {name.lower(): name for name in table.numbers if name.lower() in Roles.model_fields}
    for measure, roles in [
        ("SMD", "m1i sd1i n1i m2i sd2i n2i"),
        ("SMD", "m1i se1i n1i m2i se2i n2i"),
        ("OR", "ai bi ci di"),
        ("OR", "ai n1i ci n2i"),
        ("IRR", "x1i t1i x2i t2i"),
        ("SMD", "di n1i n2i"),
        ("PLO", "xi ni"),
        ("IRLN", "xi ti"),
        ("MN", "mi sdi ni"),
    ]:
        if columns.keys() >= {*roles.split()}:
            yield _candidate(table, measure, {role: columns[role] for role in roles.split()}, 1.1)


def _two_groups_roles(first: Group, second: Group) -> dict[str, str]:
    roles = {}
    for number, group in enumerate((first, second), 1):
        for statistic, name in group.columns.items():
            if statistic in first.columns and statistic in second.columns:
                events = f"x{number}i" if "py" in group.columns else "ac"[number - 1] + "i"
                special = {
                    "events": events,
                    "nonevents": "bd"[number - 1] + "i",
                    "py": f"t{number}i",
                }
                roles[special.get(statistic, f"{statistic}{number}i")] = name
    return roles


def _of_two_groups(table: Table, groups: Sequence[Group]) -> Iterator[Candidate]:
    for first, second, sureness in compared(groups):
        roles, shared = _two_groups_roles(first, second), first.words & second.words
        sides = (first.words - shared, second.words - shared)
        if not {"sd1i", "se1i", "ai", "x1i"} & roles.keys():
            continue
        merit = min(first.merit, second.merit) * sureness
        if [moment(words) for words in sides] == ["after", "before"]:
            spread = "sd" if "sd1i" in roles else "se"
            if "m1i" in roles:
                own = {
                    "m1i": roles["m1i"],
                    "m2i": roles["m2i"],
                    f"{spread}1i": roles[f"{spread}2i"],
                }
                own |= {"ni": roles["n1i"], "ri": ASSUMED_CORRELATION}
                found = _candidate(table, "SMCR", own, 0.6 * merit)
                found.note = "the change over the pretest's SD; `ri` is an assumed correlation"
                yield found
            continue
        measure = "SMD" if "m1i" in roles else "IRR" if "x1i" in roles else "OR"
        merit *= {"before": 0.2, "change": 0.8}.get(moment(shared), 1)
        without = [{k: v for k, v in roles.items() if k[:2] != one} for one in ("sd", "se")]
        usable = [own for own in without if len(own) == 6] or [roles]
        rows = np.logical_or.reduce([_complete(table, own) for own in usable])
        if len(usable) == 2 and (rows == _complete(table, usable[1])).all():
            roles = usable[1]
        found = Candidate(measure, roles, rows, merit, timeless(shared), sides)
        if sureness < 0.9:
            found.doubt = f"is '{second.name}' the control's? If not, swap the groups"
        if table.named(r"(.* )?(var|variance)( .*)?", [roles.get("sd1i", first.name)]):
            found.doubt = (
                f"does '{roles.get('sd1i')}' hold SDs? If SEs, name it as se1i, and so se2i"
            )
        if moment(shared) == "before" and "sd1i" in roles:
            found = _with_posttest(table, found, first, second) or found
        elif "sd1i" in roles:
            found.optional = _pretest(groups, first, second)
        yield found


def _pretest(groups: Sequence[Group], *pair: Group) -> dict[str, str]:
    roles = {}
    for number, own in enumerate(pair, 1):
        for group in groups:
            is_its = moment(group.words) == "before" and timeless(group.words) == timeless(
                own.words
            )
            if is_its and "sd" in group.columns and moment(own.words) != "change":
                roles[f"pre_m{number}i"] = group.columns["m"]
                roles[f"pre_sd{number}i"] = group.columns["sd"]
    return roles | {"ri": ASSUMED_CORRELATION} if len(roles) == 4 else {}


def _with_posttest(table: Table, pretest: Candidate, *pair: Group) -> Candidate | None:
    """Morris's effect needs no SD after the treatment."""
    roles: dict[str, str] = {}
    for number, group in enumerate(pair, 1):
        later = [
            sense.column
            for sense in table.senses
            if sense.statistic in ("", "m")
            and moment(sense.words) == "after"
            and timeless(sense.words) == timeless(group.words)
        ]
        if not later:
            return None
        roles |= {f"pre_m{number}i": group.columns["m"], f"pre_sd{number}i": group.columns["sd"]}
        roles |= {f"m{number}i": later[0], f"n{number}i": group.columns["n"]}
    found = _candidate(table, "SMD", roles | {"ri": ASSUMED_CORRELATION}, pretest.merit * 4)
    found.doubt, found.note = pretest.doubt, "`ri` is an assumed pre-post correlation"
    return found


def _of_one_group(table: Table, groups: Sequence[Group]) -> Iterator[Candidate]:
    arms = _arm_column(table)
    for group in groups:
        columns = group.columns
        merit = group.merit * (0.2 if moment(group.words) == "before" else 1)
        merit *= 0.8 if timeless(group.words) else 1
        if "m" in columns:
            spread = "sd" if "sd" in columns else "se"
            measures, names = ("MN", "SMD"), ["m", spread, "n"]
            alone, paired = f"mi {spread}i ni", f"m1i {spread}1i n1i"
        elif "py" in columns:
            measures, names, alone, paired = ("IRLN", "IRR"), ["events", "py"], "xi ti", "x1i t1i"
        elif "n" in columns and group.merit > 0.7:
            measures, names, alone, paired = ("PLO", "OR"), ["events", "n"], "xi ni", "ai n1i"
        else:
            continue
        own = [columns[name] for name in names]
        yield _candidate(
            table, measures[0], dict(zip(alone.split(), own, strict=True)), 0.35 * merit
        )
        if arms:
            roles = dict(zip(paired.split(), own, strict=True))
            found = _candidate(table, measures[1], roles, (0.75 if arms[1] else 0.4) * merit)
            found.arms = arms
            yield found


def _arm_column(table: Table) -> tuple[str, list[str]] | None:
    """A column that names arms, of which some but not most are controls."""
    named = table.named(_ARM, table.texts)
    for name in [*named, *table.texts]:
        values = table.frame[name].dropna().astype(str)
        controls = [
            level for level in values.unique()[:500] if len(level) < 60 and is_control(level)
        ]
        share = values.isin(controls).mean() if len(values) else 0
        if (0.1 if name in named else 0.3) <= share <= 0.55:
            return name, controls
    exact = table.named(r"(study |treatment |trial )?arms?( name)?", table.texts)
    return (exact[0], []) if exact else None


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


def _given(table: Table, groups: Sequence[Group]) -> Iterator[Candidate]:
    """Effects that were computed already, or printed as ratios."""
    names = list(table.numbers)
    for measure, pattern in _RATIOS.items():
        for name in table.named(rf"{_AFFIX}({pattern})( .*)?")[:10]:
            if np.nanmin(table.numbers[name]) > 0:
                at = names.index(name)
                limits = _interval(table, name, [*names[at + 1 :], *names[:at]])
                spread = limits or _spread_of(table, name)
                if spread and "vi" not in spread:
                    yield _candidate(table, measure, {"estimate": name, **spread}, 0.9)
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
                found = _candidate(table, measure, {"yi": name, **spread}, merit - is_d / 100)
                if "ci_low" in spread and _is_lopsided(table, name, spread):
                    found.measure, found.roles = "RR", {"estimate": name, **spread}
                    found.doubt = "these look like ratios: is the measure RR, OR or HR?"
                yield found
            elif measure == "SMD" and sizes:
                yield _candidate(table, "SMD", {"di" if is_d else "yi": name, **sizes[0]}, 0.8)
            elif is_d and (size := table.named(_SIZE)):
                yield _candidate(table, "SMD", {"di": name, "ni": size[0]}, 0.6)
    used = {name for group in groups for name in group.columns.values()}
    for role, pattern in _SPREADS.items():
        for name in table.named(rf"(.* )?({pattern})( .*)?")[:10]:
            # An estimate under a name of its own usually stands just before its standard error.
            stem = {*header_words(table.headers[name])} - {"se", "var", "variance", "v", "of"}
            owners = [one for one in names if stem and {*header_words(table.headers[one])} == stem]
            at = names.index(name)
            for effect in owners[:1] or ([] if stem else names[at - 1 : at]):
                if name not in used and (table.numbers[effect] % 1 > 0).any():
                    found = _candidate(table, "GEN", {"yi": effect, role: name}, 0.45)
                    found.note = "the header does not say that it is an effect, so check it"
                    yield found


def _is_lopsided(table: Table, name: str, limits: dict[str, str]) -> bool:
    values, low, high = (table.numbers[one] for one in (name, *limits.values()))
    if not np.nanmin(low) > 0:
        return False
    plain, logged = abs(values - (low + high) / 2), abs(values - np.sqrt(low * np.abs(high)))
    return bool((logged < plain).sum() > 2 * (plain < logged).sum())


def _correlations(table: Table) -> Iterator[Candidate]:
    sizes = table.named(_SIZE) or table.named(r"(.* )?n")
    for pattern, merit in [(_CORRELATION, 0.88), (r"coef\w*|(.* )?r|r .*|rho|es", 0.5)]:
        for name in table.named(pattern)[:10] if sizes else []:
            values = table.numbers[name]
            if (np.abs(values) <= 1).sum() > 0.9 * (~np.isnan(values)).sum() and (
                values % 1 > 0
            ).any():
                yield _candidate(table, "ZCOR", {"ri": name, "ni": sizes[0]}, merit)
