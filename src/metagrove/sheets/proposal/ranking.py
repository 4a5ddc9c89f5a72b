"""The effects that a sheet could give, the likeliest first, and marked where it is unsure."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from metagrove.sheets.header import count_numbers
from metagrove.sheets.proposal import evidence
from metagrove.sheets.proposal.candidate import Candidate
from metagrove.sheets.proposal.columns import FEWEST_ROWS, is_near, rank_correlation, share
from metagrove.sheets.proposal.given import given_effects, unnamed_spreads
from metagrove.sheets.proposal.groups import two_groups
from metagrove.sheets.proposal.single import one_group
from metagrove.sheets.proposal.studies import arm_column
from metagrove.sheets.proposal.table import Table
from metagrove.sheets.proposal.times import paired_correlation, unnamed_pretests
from metagrove.sheets.proposal.vocabulary import REVERSES

LIKELY = 0.5  # the score of a reading that is worth naming beside the best
_LEAST = 0.03
_MOST_KEPT = 60
_MOST_WEIGHED = 12
_MOST_BLIND = 80  # columns; among more, some would look like two groups by chance
_ROLES = [
    ("SMD", "m1i sd1i n1i m2i sd2i n2i"),
    ("SMD", "m1i se1i n1i m2i se2i n2i"),
    ("OR", "ai bi ci di"),
    ("OR", "ai n1i ci n2i"),
    ("IRR", "x1i t1i x2i t2i"),
    ("SMD", "di n1i n2i"),
    ("IRLN", "xi ti"),
    ("HR", "oe oe_var"),
]
_OTHER_SPREAD = re.compile(r"se[12]i|(ci_low|ci_high|median|lower_q|upper_q|min|max)[12]")
_ALSO_NAMED = {"oe": "o e|om e|o minus e", "oe_var": "v|var|variance"}


@np.errstate(all="ignore")  # any column is tried in any role, so a logarithm may not exist
def ranked_effects(table: Table) -> list[Candidate]:
    columns, arms = table.columns, arm_column(table)
    # RevMan 5's estimates are ratios or differences, and do not say which.
    found = [*_by_roles(table), *([] if table.is_revman_5 else given_effects(columns))]
    for is_blind in (False, True):
        found += [*two_groups(columns, is_blind), *one_group(columns, arms, is_blind)]
        if len(columns) > _MOST_BLIND or any(one.score > LIKELY for one in found):
            break
    if not any(one.score > LIKELY for one in found):
        found += unnamed_spreads(columns)
    found += evidence.mixed_statistics(table)
    found += unnamed_pretests(_ranked(found))
    distinct: dict[object, Candidate] = {}
    for one in _ranked(found)[: 5 * _MOST_KEPT]:
        one.coverage = float(table.rows_with(one.roles).mean())
        # Whole columns go before split ones, and a cell's parts go together.
        for parts in table.split.values():
            one.weight *= {0: 1, 1: 0.85}.get(len(one.names & {*parts}), 0.99)
        distinct.setdefault((frozenset(one.names), bool(one.arms)), one)
    found = _ranked(distinct.values())[:_MOST_KEPT]
    for one in [one for one in found if one.sides][:_MOST_WEIGHED]:
        evidence.weigh_against_given(one, found)
        if one.may_be_swapped:
            evidence.settle_control(table, one)
    for one in found:
        one.weight *= min(_beside(one, other) for other in found)
        _add_other_spreads(table, one, found)
    for one in (found := _ranked(found)):
        evidence.settle_spread(table, one)
        evidence.settle_measure(table, one)
        evidence.settle_correlation(one)
    if found:
        found[0].doubts += _doubts(table, found)
    return found


def _ranked(found: Iterable[Candidate]) -> list[Candidate]:
    return sorted((one for one in found if one.score > _LEAST), key=lambda one: -one.score)


def _by_roles(table: Table) -> Iterator[Candidate]:
    """Headers that are metafor's roles, or the letters of a fourfold table."""
    columns = {column.name.lower(): column for column in table.columns}
    for role, pattern in _ALSO_NAMED.items():
        for name in table.named(pattern, [one.name for one in columns.values()])[:1]:
            columns[role] = columns[name.lower()]
    for measure, names in _ROLES:
        if columns.keys() >= {*names.split()}:
            roles = {role: columns[role] for role in names.split()}
            sides = (frozenset("1"), frozenset("2")) if len(roles) > 3 else ()
            yield Candidate(measure, roles, 1, 0.97, sides=sides)
    if all(letter in columns and columns[letter].is_whole for letter in "abcd"):
        roles, sides = {f"{one}i": columns[one] for one in "abcd"}, (frozenset("a"), frozenset("c"))
        yield Candidate("OR", roles, 1, 0.97, sides=sides, guess="are a and c the groups' events?")


def _beside(one: Candidate, other: Candidate) -> float:
    """The factor by which another reading of the same numbers makes this one less likely."""
    if one is other or other.weight < 0.4:
        return 1
    if one.sides:  # its groups may be two outcomes of one arm
        has_control = other.arms and other.arms[1]
        return 1 - 0.4 * other.belief if has_control and one.may_be_swapped else 1
    if one.arms:
        return 1
    if other.is_paired and "ri" in one.roles and one.lead is paired_correlation(one.lead.sheet):
        return 1 - 0.6 * other.belief
    if other.sides:  # it is one group's column
        return 1 - 0.6 * other.belief * (one.lead in other.roles.values())
    if one.lead is other.lead:  # an "effect size" with a variance needs no guess at what it is
        is_guessed = one.guess and one.roles.keys() & {"ri", "di"}
        return 0.6 if is_guessed and other.weight > 0.9 and other.belief > 0.8 else 1
    # An effect that comes again with some signs reversed has been turned to point one way.
    first, second = one.lead.values, other.lead.values
    is_again = one.lead.at < other.lead.at and is_near(abs(first), abs(second), 0.01)
    is_turned = (
        is_again and other.lead.is_signed and share(first * second < 0, first, second) > 0.02
    )
    return 0.9 if is_turned else 1


def _add_other_spreads(table: Table, one: Candidate, found: list[Candidate]) -> None:
    """Some rows give SDs, and others SEs, intervals, or medians."""
    spread = one.roles.get("sd1i") or one.roles.get("se1i")
    if spread is None or max(spread.named["sd"], spread.named["se"]) <= 0:
        return
    for other in found:
        new = {role: own for role, own in other.roles.items() if role not in one.roles}
        is_same = all(one.roles[role] is other.roles[role] for role in other.roles.keys() - new)
        is_same &= (one.measure == "SMCR") == (other.measure == "SMCR") and one.arms == other.arms
        is_same &= other.belief > 0.8 and one.names.isdisjoint(own.name for own in new.values())
        if not is_same or not new or not all(map(_OTHER_SPREAD.fullmatch, new)):
            continue
        if "median1" in other.roles:
            is_same = other.lead.rest("median") == one.lead.rest("mean")
        adds_rows = (table.rows_with(other.roles) & ~table.rows_with(one.roles)).any()
        if is_same and (adds_rows or "se1i" in new):
            one.roles |= new
            one.coverage = float(table.rows_with(one.roles).mean())


def other_outcomes(found: list[Candidate]) -> list[Candidate]:
    """The best effect with those of its form for other outcomes, if there are any."""
    best, alike = found[0], {found[0].outcome: found[0]}
    for one in found if best.outcome else []:
        is_parallel = one.sides == best.sides and one.roles.keys() == best.roles.keys()
        is_likely = one.belief * one.weight >= 0.75 * best.belief * best.weight
        is_likely &= _is_as_clear(one, best)
        is_new = not one.outcome <= best.outcome and not any(
            _is_same(one, own) for own in alike.values()
        )
        if is_parallel and is_likely and is_new:
            alike.setdefault(one.outcome, one)
    return list(alike.values()) if len(alike) > 1 else []


def _is_as_clear(one: Candidate, best: Candidate) -> bool:
    """A further outcome is added only if its headers name their roles as well as the first's do."""
    is_vaguer = one.lead.named["effect"] < best.lead.named["effect"] and not best.sides
    return not is_vaguer and (not one.guess or bool(best.guess)) and len(one.lead.cells) > 1


@np.errstate(all="ignore")
def _is_same(first: Candidate, second: Candidate) -> bool:
    """Whether one is the other effect in another form."""
    one, other = first.lead, second.lead
    if first.sides and second.sides:
        return one in second.roles.values() or is_near(one.values, other.values, 0)
    if first.sides or second.sides:
        return one in second.computed or other in first.computed
    if one is other:
        errors = [own.roles["sei"].values for own in (first, second) if "sei" in own.roles]
        return len(errors) < 2 or errors[0] is errors[1] or is_near(errors[0], errors[1], 0.1)
    both = one.known & other.known
    if both.sum() < FEWEST_ROWS:  # too few for ranks, but enough to see a ratio and its logarithm
        logs = np.log(one.values if "estimate" in first.roles else other.values)[both]
        given = (other if "estimate" in first.roles else one).values[both]
        return bool(both.any() and np.allclose(logs, given, atol=0.02))
    if "xi" in first.roles:  # counts all grow with their total
        return False
    return rank_correlation(one.values, other.values) > 0.9


def _doubts(table: Table, found: list[Candidate]) -> list[str]:
    best, proposed = found[0], other_outcomes(found) or found[:1]
    doubts = [best.guess] if best.guess else []
    if best.may_be_swapped:
        control = best.roles[best.of_other_group(next(iter(best.roles)))]
        doubts.append(f"is '{control.name}' the control's? If not, swap the groups")
    if count_numbers([*best.names]) == len(best.names):
        doubts.append(
            "is the header's row a study? Then add a header to the sheet, and start again"
        )
    if best.arms and not best.arms[1]:
        doubts.append(f"are the rows arms? Then list the controls in '{best.arms[0]}' under `arms`")
    if not (best.doubts or doubts) and (best.belief < 0.7 or best.weight < 0.4):
        doubts.append("the headers leave this effect unsure: is each column in its right role?")
    signs = [one for one in table.named(REVERSES, [*table.frame]) if len(table.levels(one)) == 2]
    if signs and not best.roles.keys() & {"yi", "estimate"}:
        doubts.append(f"does '{signs[0]}' mark effects to reverse? Then name it as `flip`")
    rivals = [one for one in found if one.score > 0.85 * best.score and one not in proposed]
    for one in [one for one in rivals if not any(_is_same(own, one) for own in proposed)][:1]:
        columns = ", ".join(f"'{column.name}'" for column in one.roles.values())
        doubts.append(f"is this the effect, and not that of {columns}?")
    alike = [one for one in found if one.sides == best.sides != ()] or proposed
    covered = np.any([table.rows_with(one.roles) for one in alike], axis=0)
    if covered.mean() < 0.5 and not table.is_revman_5:
        rows = table.rows_with(best.roles).sum()
        doubts.append(f"only {rows} rows have these cells: do the others need `routes`?")
    return doubts
