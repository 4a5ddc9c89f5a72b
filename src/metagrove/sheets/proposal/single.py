"""Effects from one group in each row: an arm of a trial, a mean, a proportion or a correlation."""

from collections.abc import Iterator, Sequence

import numpy as np

from metagrove.sheets.proposal.candidate import Arms, Candidate
from metagrove.sheets.proposal.columns import Column, belief, holding, is_near
from metagrove.sheets.proposal.headers import (
    Words,
    moment,
    named_measure,
    relevance,
    side,
    timeless,
)
from metagrove.sheets.proposal.times import with_posttest

# Where rows are arms: what one group's measure and roles become, and by what its weight grows.
_AS_ARMS = {"MN": ("SMD", 2.35), "PLO": ("OR", 1.8), "IRLN": ("IRR", 1.8)}
_OF_AN_ARM = {"mi": "m1i", "sdi": "sd1i", "sei": "se1i", "ni": "n1i", "ti": "t1i"}
_OF_COUNTS = {"OR": {"xi": "ai", "mi": "bi"}, "IRR": {"xi": "x1i"}}


def one_group(columns: Sequence[Column], arms: Arms | None, is_blind: bool) -> Iterator[Candidate]:
    """With `is_blind`, columns whose headers say nothing are tried as totals too."""
    for found in [*_means(columns), *_proportions(columns, is_blind)]:
        is_one_of_two = _is_one_of_two(found.outcome - {"patients", "cases"}, columns)
        found.weight *= relevance(found.outcome) * (0.5 if is_one_of_two else 1)
        time, found.outcome = moment(found.outcome), timeless(found.outcome)
        yield found
        if arms:
            measure, factor = _AS_ARMS[found.measure]
            names = _OF_AN_ARM | _OF_COUNTS.get(measure, {})
            roles = {names.get(role, f"{role}1"): one for role, one in found.roles.items()}
            # With no control, arms that are measured twice are each compared with themselves.
            factor *= 1 if arms[1] else 0.4 if time in ("before", "after") else 0.6
            paired = found.but(measure, roles, found.weight * factor)
            paired.arms = arms
            yield paired
            if time == "before" and "sd1i" in roles:
                yield from with_posttest(paired)
    yield from _correlations(columns)


def _is_one_of_two(words: Words, columns: Sequence[Column]) -> bool:
    """n_disease is a group's size beside n_healthy, and else a count of cases."""
    own = side(words - {"with"})
    return own < 0 or (own > 0 and any(side(frozenset(one.words)) < 0 for one in columns))


def _means(columns: Sequence[Column]) -> Iterator[Candidate]:
    for statistic, role, weight in [
        ("sd", "sdi", 0.38),
        ("se", "sei", 0.35),
        ("spread", "sdi", 0.35),
    ]:
        for spread in holding(columns, statistic):
            means, sizes = (spread.companions(statistic, one) for one in ("mean", "n"))
            if means and sizes and means[0][1] is not sizes[0][1]:
                roles = {"mi": means[0][1], role: spread, "ni": sizes[0][1]}
                sure = belief(means[0][0], spread.fit(statistic) + 1, sizes[0][0])
                yield Candidate("MN", roles, sure, weight, spread.rest(statistic))


def _proportions(columns: Sequence[Column], is_blind: bool) -> Iterator[Candidate]:
    shares = [one for one in holding(columns, "percent") if one.cells.max() <= 100][:30]
    stated = [one.values / (100 if one.cells.max() > 1 else 1) for one in shares]
    for total in holding(columns, "n", least=not is_blind)[:20]:
        own = 1 + total.fit("n") + (not total.rest("n")) + total.says("totals?")
        for points, events in total.companions("n", "events"):
            is_stated = any(is_near(events.values / total.values, one, 0.05) for one in stated)
            points += events.lies_within(total) + 3 * is_stated + (events.named["n"] > 2)
            words = events.rest("events") | total.rest("n")
            found = Candidate("PLO", {"xi": events, "ni": total}, belief(own, points), 0.5, words)
            if not (is_stated or events.named["events"] > 2 or events.says("cases?|casos")):
                found.guess = f"is '{events.name}' the number of events?"
                found.weight *= 0.1 if _is_one_of_two(events.rest("events"), columns) else 1
            yield found
    for others in holding(columns, "nonevents", least=2)[:30]:
        for points, events in others.companions("nonevents", "events")[:1]:
            roles = {"xi": events, "mi": others}
            yield Candidate("PLO", roles, belief(points - 1), 0.48, events.rest("events"))
    for share in shares:
        for points, total in share.companions("percent", "n")[:1]:
            roles = {"percent" if share.cells.max() > 1 else "proportion": share, "ni": total}
            words, sure = share.rest("percent"), belief(share.fit("percent") + 1, points)
            is_result = share.says(r"\w*prev\w*") or not words
            yield Candidate("PLO", roles, sure, 0.42 if is_result else 0.2, words)
    for time in holding(columns, "py", least=2):
        for points, events in time.companions("py", "events")[:1]:
            roles = {"xi": events, "ti": time}
            yield Candidate("IRLN", roles, belief(points), 0.51, events.rest("events"))


def _correlations(columns: Sequence[Column]) -> Iterator[Candidate]:
    """Under any header, fractions of both signs that stay within 1 may be correlations."""
    within = [one for one in columns if not one.is_whole and (abs(one.cells) <= 1).mean() > 0.97]
    for column in holding(within, "effect", least=-1):
        measure, words = named_measure(column.words), column.rest("effect")
        is_named = measure == "COR" and column.words != ["r", "2"]
        is_assumed = len(np.unique(column.cells)) < min(len(column.cells) / 3, 10)  # pre with post
        points = column.fit("effect") + 2.5 * is_named + column.is_signed - 3 * is_assumed
        weight = (0.88 if is_named else 0.5) * column.relevance(words) * (0.4 if side(words) else 1)
        for own, size in column.companions("effect", "n")[: is_named or measure == "GEN"]:
            roles, sure = {"ri": column, "ni": size}, belief(points, max(own + 1, size.fit("n")))
            guess = "" if is_named else f"does '{column.name}' hold correlations?"
            yield Candidate("ZCOR", roles, sure, weight, words, guess=guess)
