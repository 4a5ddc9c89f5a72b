"""Effects from the means or counts of groups."""

from collections.abc import Iterator, Sequence

import numpy as np

from metagrove.plan.effect import Roles
from metagrove.sheets.proposal.candidate import Candidate, candidate, complete_rows
from metagrove.sheets.proposal.evidence import stated_kinds
from metagrove.sheets.proposal.groups import Group, compared
from metagrove.sheets.proposal.headers import header_words, is_control, moment, side, timeless
from metagrove.sheets.proposal.table import Table

ASSUMED_CORRELATION = "0.5"

_NO_EVENTS = {"male", "males", "female", "females", "men", "women", "studies", "items"}
_ARM = r"(study |treatment |trial )?(arms?|groups?|treat\w*|trt|tx|condition|intervention)( \w+)?"


def raw_results(table: Table, groups: Sequence[Group]) -> Iterator[Candidate]:
    yield from _by_metafors_names(table)
    yield from _of_two_groups(table, groups)
    yield from _of_one_group(table, groups)
    yield from _part_of_the_total(table)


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
            yield candidate(table, measure, {role: columns[role] for role in roles.split()}, 1.1)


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
    controls = [group for group in groups if side(group.words) == -1 and group.merit > 0.7]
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
                found = candidate(table, "SMCR", own, 0.6 * merit)
                has_sides = any(side(one.words) for one in groups)
                found.is_plain = not has_sides and not _arm_column(table)
                found.note = "the change over the pretest's SD; `ri` is an assumed correlation"
                yield found
            continue
        measure = "SMD" if "m1i" in roles else "IRR" if "x1i" in roles else "OR"
        merit *= {"before": 0.2, "change": 0.8}.get(moment(shared), 1)
        without = [{k: v for k, v in roles.items() if k[:2] != one} for one in ("sd", "se")]
        usable = [own for own in without if len(own) == 6] or [roles]
        rows = np.logical_or.reduce([complete_rows(table, own) for own in usable])
        if len(usable) == 2 and (rows == complete_rows(table, usable[1])).all():
            roles = usable[1]
        found = Candidate(measure, roles, rows, merit, timeless(shared), sides)
        found.may_be_swapped = sureness < 0.9
        if controls and -1 not in map(side, [second.words, *sides]):
            found.doubt = f"is '{controls[0].name}' the control's, and not '{second.name}'?"
        _settle_spread(table, found)
        if moment(shared) == "before" and "sd1i" in roles:
            found = _with_posttest(table, found, first, second) or found
        elif "sd1i" in roles:
            found.optional = _pretest(groups, first, second)
        yield found


def _settle_spread(table: Table, found: Candidate) -> None:
    """A column such as `error` may hold SDs or SEs, as another column says row by row."""
    spreads = {role: name for role, name in found.roles.items() if role.startswith("sd")}
    if not spreads:
        return
    unclear = r"(.* )?(var\w*|err\w*|disp\w*|spread|sd (or )?se|se (or )?sd)( .*)?"
    is_unclear = table.named(unclear, [*spreads.values()])
    name, kinds = stated_kinds(table, found, {"sd": "sd", "se": "se"}, spreads["sd1i"])
    if is_unclear and kinds:
        for kind in ("sd", "se"):
            if spelt := [value for value in kinds if kinds[value] == kind]:
                roles = {kind + role[2:]: column for role, column in spreads.items()}
                found.routes.append({"when": {name: spelt}, **roles})
    elif is_unclear:
        found.doubt = f"does '{spreads['sd1i']}' hold SDs? If SEs, write se for sd in the roles"
    elif "se" in kinds.values() and "se1i" not in found.roles:
        found.doubt = f"does '{spreads['sd1i']}' hold SEs where '{name}' says so? Then add `routes`"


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
    found = candidate(table, "SMD", roles | {"ri": ASSUMED_CORRELATION}, pretest.merit * 4)
    found.doubt, found.may_be_swapped = pretest.doubt, pretest.may_be_swapped
    found.note = "`ri` is an assumed pre-post correlation"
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
        single = candidate(
            table, measures[0], dict(zip(alone.split(), own, strict=True)), 0.35 * merit
        )
        is_alone = all(one.name == group.name for one in groups) and not arms
        single.is_plain = "events" in columns and is_alone and len(group.words) <= 1
        yield single
        if arms:
            roles = dict(zip(paired.split(), own, strict=True))
            found = candidate(table, measures[1], roles, (0.75 if arms[1] else 0.4) * merit)
            found.arms = arms
            _settle_spread(table, found)
            yield found


def _part_of_the_total(table: Table) -> Iterator[Candidate]:
    """Such as n_resistant beside n_total."""
    for total in table.named(r"n|total( \w+)?|(n )?(tested|examined|screened|sampled)")[:1]:
        for name in table.named(r"(n|no|num|number) (?!\d).+|\w+ n|.*(cases|positives?|events)")[
            :20
        ]:
            counts, sizes = table.numbers[name], table.numbers[total]
            words = frozenset(header_words(name))
            fits = not (counts % 1 > 0).any() and (counts < sizes).mean() > 0.8
            if fits and not side(words) and not words & _NO_EVENTS:
                found = candidate(table, "PLO", {"xi": name, "ni": total}, 0.2)
                found.doubt = f"is '{name}' the number of events?"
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
