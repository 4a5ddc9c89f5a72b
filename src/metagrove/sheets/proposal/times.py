"""Effects from means of the same people or groups at two times, or in two conditions."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from metagrove.sheets.proposal.candidate import PAIRED, Candidate, Roles
from metagrove.sheets.proposal.columns import Column, holding
from metagrove.sheets.proposal.headers import (
    AT_MOMENT,
    moment,
    named_measure,
    side,
    timeless,
    unmatched,
)
from metagrove.sheets.proposal.spelling import among
from metagrove.sheets.proposal.vocabulary import OF_A_TIME, REPEATED

ASK_CHANGE = "is the change to be compared? For the posttest alone, delete `ri` and the pre_ roles"
_MOST_COMPARED = 8


def before_and_after(found: Candidate, kind: str) -> Iterator[Candidate]:
    """The change over the pretest's SD, which no assumed correlation moves, or over its own."""
    roles = {role: column for role, column in found.roles.items() if role[0] != "n"}
    over_pretest = {"m1i": roles["m1i"], "m2i": roles["m2i"], f"{kind}1i": roles[f"{kind}2i"]}
    for measure, own, weight in [("SMCR", over_pretest, 0.6), ("SMCC", roles, 0.55)]:
        weight *= found.weight * (0.5 if side(found.outcome) else 1)
        yield found.but(measure, own | {"ni": found.roles["n1i"]}, weight, **PAIRED)


def measured_twice(found: Candidate) -> Candidate | None:
    """Two means with one sample size, in a sheet that has their correlation or speaks of pairs."""
    sheet, size = found.lead.sheet, found.roles["n1i"]
    correlations = paired_correlation(sheet)
    # Where every row has its own, the means may only describe two variables that are correlated.
    has_correlation = correlations is not None and (
        not found.may_be_swapped or len(np.unique(correlations.cells)) < 0.6 * len(found.lead.cells)
    )
    is_repeated = has_correlation or any(column.says(REPEATED) for column in sheet)
    if not is_repeated or found.lead.likeness(found.roles["m2i"]) < 1:
        return None
    roles = {role: column for role, column in found.roles.items() if role[0] != "n"}
    paired = found.but("SMCC", roles | {"ni": size}, found.weight * 1.1, **PAIRED)
    paired.guess = "" if has_correlation else "are both means of the same people? If not, it is SMD"
    return paired


def paired_correlation(sheet: Sequence[Column]) -> Column | None:
    """The column that may hold the correlation of two measurements."""
    for column in sheet:
        others = timeless(column.rest("effect"))
        is_named = named_measure(column.words) == "COR" and column.fit("effect") > 0
        is_likely = abs(column.cells).max() < 1 and np.median(column.cells) > 0.3
        if (
            is_named
            and is_likely
            and len(among(others, rf"{REPEATED}|rm|test|retest")) == len(others)
        ):
            return column
    return None


def with_posttest(pretest: Candidate) -> Iterator[Candidate]:
    """The later columns whose headers are otherwise those of the pretest."""
    before, roles = pretest.roles, {}
    for role, column in before.items():
        statistic = {"m": "mean", "s": "sd", "n": "n"}[role[0]]
        own, later = timeless(column.rest(statistic)), []
        least = min(column.fit(statistic), 0 if statistic == "mean" else 3)
        for other in holding(column.sheet, statistic, least):
            time, words = moment(other.rest(statistic)), timeless(other.rest(statistic))
            is_its = not unmatched(own, words) and not unmatched(words, own)
            if is_its and time not in ("before", "change") and other not in before.values():
                later.append((time != "after", abs(other.at - column.at), other.at))
        if later or statistic == "n":
            roles[role] = column.sheet[min(later)[2]] if later else column
        elif statistic == "mean":
            return
    yield _of_changes(pretest, roles, pretest.weight / AT_MOMENT["before"])


def unnamed_pretests(found: Sequence[Candidate]) -> Iterator[Candidate]:
    """Under such terse headers as m_b and m_p, a pretest shows by being on the posttest's scale."""
    means = [one for one in found if one.belief > 0.7 and "sd1i" in one.roles and not one.settings]
    pretests = set()
    for before, after in permutations(means[:_MOST_COMPARED], 2):
        own, later = (one.roles["sd1i"].rest("sd") for one in (before, after))
        times = (own ^ later) - {*among(own ^ later, OF_A_TIME)}
        is_parallel = before.roles.keys() == after.roles.keys() and before.sides == after.sides
        is_earlier = moment(own) == "before" or (
            before.lead.at < after.lead.at and own - later and not moment(own)
        )
        is_later = moment(later) not in ("before", "change") and not timeless(times)
        is_apart = before.lead is not after.lead and before.arms == after.arms
        is_likely = is_parallel and is_apart and is_earlier and is_later and own != later
        if is_likely and before.lead.likeness(after.lead) > 1.5:
            paired = _of_changes(before, dict(after.roles), max(after.weight, before.weight))
            paired.outcome = before.outcome & after.outcome
            pretests.add(before)
            yield paired
    for one in pretests:
        one.weight *= 1 if moment(one.roles["sd1i"].rest("sd")) else AT_MOMENT["before"]


def _of_changes(pretest: Candidate, roles: Roles, weight: float) -> Candidate:
    """A sheet that codes the pretest in most rows mostly does so to compare the changes."""
    roles |= {f"pre_{role}": column for role, column in pretest.roles.items() if role[0] != "n"}
    is_usual = len(pretest.lead.cells) > 0.4 * len(roles["m1i"].cells)
    found = pretest.but("SMD", roles, weight * (1.06 if is_usual else 0.8), **PAIRED)
    found.guess = ASK_CHANGE
    return found
