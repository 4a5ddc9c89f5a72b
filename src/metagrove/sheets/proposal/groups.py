"""Effects from the means or counts of two groups, or of one group at two times.

The search starts from two columns of one statistic, such as two SDs, and finds the pair of columns
that goes best with them for each further statistic.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from metagrove.sheets.proposal.candidate import Candidate
from metagrove.sheets.proposal.columns import FEWEST_ROWS, Column, belief, holding, is_near, share
from metagrove.sheets.proposal.headers import (
    Words,
    moment,
    relevance,
    side,
    timeless,
    unmatched,
)
from metagrove.sheets.proposal.spelling import among
from metagrove.sheets.proposal.times import before_and_after, measured_twice, with_posttest
from metagrove.sheets.proposal.vocabulary import (
    DESCRIPTIVE,
    KINDS_OF_PEOPLE,
    NEGATIONS,
    OF_A_TIME,
)

Sides = tuple[Words, Words]

SPREADS = {"sd": 1, "se": 0.97, "spread": 0.82, "var": 0.82}  # and their weights
# A group's result between two limits: the statistics, and their roles.
LIMITS = {
    ("mean", "lower", "upper"): ("m{}i", "ci_low{}", "ci_high{}"),
    ("median", "q1", "q3"): ("median{}", "lower_q{}", "upper_q{}"),
    ("median", "min", "max"): ("median{}", "min{}", "max{}"),
}
_NUMBERED = [("1", "2"), ("1", "0"), ("a", "b_"), ("", "0")]  # group 1, and its usual control
# By what stands beside the events: the measure, its roles, and its weight.
_COUNTS = {
    "n": ("OR", "ai ci", "n1i n2i", 0.98),
    "nonevents": ("OR", "ai ci", "bi di", 0.93),
    "py": ("IRR", "x1i x2i", "t1i t2i", 0.93),
}


@dataclass
class Pair:
    """The two groups' columns of one statistic."""

    statistic: str
    columns: tuple[Column, Column]
    points: float = 0

    @property
    def sides(self) -> Sides:
        first, second = (column.rest(self.statistic) for column in self.columns)
        if moment(first) == moment(second):  # in whatever words
            first, second = timeless(first), timeless(second)
        return first - second, second - first

    @property
    def shared(self) -> Words:
        return self.columns[0].rest(self.statistic) - self.sides[0]


def two_groups(columns: Sequence[Column], is_blind: bool) -> Iterator[Candidate]:
    """With `is_blind`, columns whose headers say nothing are tried as SDs and sizes too."""
    for statistic in ["sd", "n"] if is_blind else [*SPREADS, *_COUNTS]:
        for anchor in _anchors(holding(columns, statistic, least=not is_blind), statistic):
            yield from _of_means(anchor) if statistic in SPREADS else _of_counts(anchor)
    for form, roles in {} if is_blind else LIMITS.items():
        for anchor in _anchors(holding(columns, form[1]), form[1]):
            yield from _of_limits(anchor, form, roles)
    for anchor in [] if is_blind else _anchors(holding(columns, "mean", least=2), "mean"):
        yield from _with_pooled_spread(anchor)


def _anchors(columns: list[Column], statistic: str) -> list[Pair]:
    """Each column with its likeliest twins."""
    found: dict[tuple[Column, Column], Pair] = {}
    closest: dict[Column, Pair] = {}
    for column in columns:
        others = [one for one in column.neighbours(statistic) if one in columns]
        pairs = [
            _twins(statistic, *sorted([column, one], key=lambda own: own.at)) for one in others
        ]
        best = sorted(pairs, key=lambda pair: -pair.points)[:3]
        if best:
            closest[column] = best[0]
        found |= {pair.columns: pair for pair in best if pair.points > max(best[0].points - 1.3, 0)}

    def is_outdone(pair: Pair, other: Pair) -> bool:
        """BMI_control goes with BMI_treated, and not with a lone column that has no better twin."""
        is_closer = pair.shared < other.shared and any(map(side, other.sides))
        return other.points - pair.points > (0 if is_closer else 2)

    return [
        pair
        for pair in found.values()
        if not any(is_outdone(pair, closest.get(one, pair)) for one in pair.columns)
    ]


def _twins(statistic: str, first: Column, second: Column) -> Pair:
    pair = Pair(statistic, (first, second), min(first.fit(statistic), second.fit(statistic)))
    pair.points += first.likeness(second) / 2 - min(second.at - first.at, 25) / 50
    sides = one, other = pair.sides
    if _are_times(sides):
        pair.points += 1.5
    elif moment(one) != moment(other) or side(one) == side(other) != 0:
        pair.points -= 4
    elif _order(sides):
        pair.points += 1.5 if all(sides) or among(one | other, NEGATIONS) else 0.5
    elif any(sides) and not all(sides) and not among(one | other, r"\d"):
        pair.points -= 1.5  # a whole and its part
    elif not any(sides) and first.name[:2] != second.name[:2]:
        pair.points -= 2  # two names for one thing, and not one name for two groups
    if not among(one | other, KINDS_OF_PEOPLE):  # age is no group
        pair.points -= 3 * (bool(among(one, DESCRIPTIVE)) != bool(among(other, DESCRIPTIVE)))
    for words in sides:  # in con_long and exp_fecund the outcomes differ too
        unknown = [word for word in timeless(words) if not side(frozenset([word]))]
        pair.points -= 0.8 * len(unknown[0 if side(words) else 1 :][:3])
    return pair


def _are_times(sides: Sides) -> bool:
    times, others = {*map(moment, sides)}, timeless(sides[0] | sides[1])
    is_only_time = all(sides) and len(among(others, OF_A_TIME)) == len(others)
    return "before" in times and len(times) == 2 and "change" not in times and is_only_time


def _order(sides: Sides) -> int:
    """1 where the headers put the treated group first, -1 where second, and else 0."""
    if _are_times(sides):
        return 1 if moment(sides[1]) == "before" else -1
    labels = tuple(" ".join(words) for words in sides)
    numbered = (labels in _NUMBERED) - (labels[::-1] in _NUMBERED)
    return int(np.sign(side(sides[0]) - side(sides[1]))) or numbered


def _pairs(anchor: Pair, statistic: str, taken: Sequence[Column] = ()) -> list[Pair]:
    """The pairs for a further statistic of the same two groups, the likeliest first."""
    options = [column.companions(anchor.statistic, statistic) for column in anchor.columns]
    options = [[one for one in own if one[1] not in (*anchor.columns, *taken)] for own in options]
    step = anchor.columns[1].at - anchor.columns[0].at
    found = []
    for (own, first), (other, second) in product(options[0][:6], options[1][:6]):
        points = (own + other) / 2 - abs(own - other) / 4 + (second.at - first.at == step)
        points -= abs(first.named[statistic] - second.named[statistic]) / 2
        if first is second:  # only a sample size can serve both
            points -= 20 * (statistic != "n" or side(first.rest("n")) != 0)
        elif statistic == "mean":
            points += first.likeness(second) - 6 * is_near(first.values / second.values, 1, 0)
        else:
            points += max(first.likeness(second), -1) / 2
        if (anchor.statistic, statistic) == ("n", "events"):
            points += min(
                first.lies_within(anchor.columns[0]), second.lies_within(anchor.columns[1])
            )
        pair = Pair(statistic, (first, second), points)
        if all(pair.sides) and all(anchor.sides):  # the same two groups, or others
            extra = [unmatched(*both) for both in zip(pair.sides, anchor.sides, strict=True)]
            is_named = first.named[statistic] > 0 and anchor.columns[0].named[anchor.statistic] > 0
            pair.points += 1.5 * (pair.sides == anchor.sides) - is_named * sum(map(bool, extra)) / 2
        found.append(pair)
    return sorted(found, key=lambda pair: -pair.points)


def _of_means(spreads: Pair) -> Iterator[Candidate]:
    means = _pairs(spreads, "mean")
    if not means or not (sizes := _pairs(spreads, "n", means[0].columns)):
        return
    kind = "se" if spreads.statistic == "se" else "sd"
    parts = {"m1i m2i": means[0], f"{kind}1i {kind}2i": spreads, "n1i n2i": sizes[0]}
    found = _candidate("SMD", parts, spreads, SPREADS[spreads.statistic])
    roles = found.roles
    mean, spread, size = roles["m1i"], roles[f"{kind}1i"], roles["n1i"]
    is_smaller = share(spread.values < abs(mean.values), mean.values, spread.values) > 0.7
    found.belief *= 1 if spread.named[spreads.statistic] > 0 or is_smaller else 0.3
    is_field_work = mean.is_of_field_work
    if _are_times(spreads.sides):
        yield from before_and_after(found, kind)
        if not is_field_work:
            return
        found.weight *= 0.65  # plots before and after are mostly taken as two groups
    elif size is roles["n2i"]:  # each group's replicates, the same people, or both groups together
        found.belief *= 0.9
        if not is_field_work and not size.says("rep.*|per"):
            found = measured_twice(found) or _with_one_size(found)
    if is_field_work and all(column.cells.min() > 0 for column in means[0].columns):
        found.measure = "ROM"
    yield found
    if moment(spreads.shared) == "before" and kind == "sd" and "ni" not in found.roles:
        yield from with_posttest(found)


def _with_one_size(found: Candidate) -> Candidate:
    size = found.roles["n1i"]
    if size.says("total|tot|all"):
        found.roles["ni"], _ = found.roles.pop("n1i"), found.roles.pop("n2i")
        found.doubts.append(f"is '{size.name}' of both groups? If of each, name it n1i and n2i")
    elif np.median(size.cells) > 8:
        found.doubts.append(
            f"is '{size.name}' of each group? If of both, name it ni. "
            "If the same people were measured twice, name it pairs, and add `ri: 0.5`"
        )
    return found


def _with_pooled_spread(means: Pair) -> Iterator[Candidate]:
    """Feeding trials print one SEM for all their groups."""
    if side(means.sides[0]) == side(means.sides[1]) or not (sizes := _pairs(means, "n")):
        return
    for kind in ("sd", "se"):
        for points, spread in means.columns[0].companions("mean", kind)[:1]:
            words = spread.rest(kind) - {*among(spread.words, r"pool\w*")}
            if spread.named[kind] > 2 and words <= means.shared:
                spreads = Pair(kind, (spread, spread), points)
                parts = {"m1i m2i": means, f"{kind}1i {kind}2i": spreads, "n1i n2i": sizes[0]}
                found = _candidate("SMD", parts, means, 0.65)
                found.guess = f"is '{spread.name}' of each group, and not of their difference?"
                yield found


def _of_limits(lows: Pair, form: tuple[str, ...], roles: tuple[str, ...]) -> Iterator[Candidate]:
    """Means with their intervals, or medians with their quartiles or ranges."""
    options = [_pairs(lows, statistic) for statistic in (form[0], form[2], "n")]
    if not all(options):
        return
    centres, highs, sizes = (own[0] for own in options)
    for low, centre, high in zip(lows.columns, centres.columns, highs.columns, strict=True):
        is_named = high.fit(form[2]) > 0 and centre.fit(form[0]) > (-1 if form[0] == "mean" else 0)
        if not is_named or not centre.lies_between(low, high):
            return
    names = [f"{role.format(1)} {role.format(2)}" for role in roles]
    parts = dict(zip([*names, "n1i n2i"], [centres, lows, highs, sizes], strict=True))
    if not _are_times(lows.sides):
        yield _candidate("SMD", parts, lows, 0.9 if _order(lows.sides) else 0.5)


def _of_counts(totals: Pair) -> Iterator[Candidate]:
    measure, counted, total, weight = _COUNTS[totals.statistic]
    taken: set[Column] = set()
    for events in _pairs(totals, "events"):
        if taken.isdisjoint(events.columns):
            taken.update(events.columns)
            naming = events if all(events.sides) and not all(totals.sides) else totals
            found = _candidate(measure, {counted: events, total: totals}, naming, weight)
            found.outcome = timeless(events.shared)
            found.weight *= 0.7 if _are_times(naming.sides) or among(events.shared, "non.*") else 1
            if min(column.named["events"] for column in events.columns) <= 0:
                found.weight *= 0.78
                found.guess = f"is '{found.lead.name}' the number of events?"
            yield found
    for shares in _pairs(totals, "percent")[:2] if totals.statistic == "n" else []:
        is_theirs = not any(map(unmatched, shares.sides, totals.sides))
        if is_theirs and all(
            one.named["percent"] > 0 and one.cells.max() <= 100 for one in shares.columns
        ):
            role = "percent" if shares.columns[0].cells.max() > 1 else "proportion"
            yield _candidate(measure, {f"{role}1 {role}2": shares, total: totals}, totals, 0.6)


def _candidate(measure: str, parts: dict[str, Pair], naming: Pair, weight: float) -> Candidate:
    """With the treated group first, as far as the headers and the repeats of a control tell."""
    results, sides = next(iter(parts.values())), naming.sides
    if _order(results.sides) and not any(map(side, sides)):
        sides = results.sides
    roles = {names.split()[at]: pair.columns[at] for at in (0, 1) for names, pair in parts.items()}
    is_named, repeats = _are_times(sides) or side(sides[0]) != side(sides[1]), _repeats(parts)
    are_sexes = all(among(words, DESCRIPTIVE) for words in sides)
    weight *= relevance(naming.shared | results.shared)
    weight *= 0.95 if is_named else 0.45 if are_sexes else 0.9
    sure = belief(*(pair.points for pair in parts.values()))
    found = Candidate(measure, roles, sure, weight, timeless(naming.shared), sides)
    found.may_be_swapped = not is_named and repeats * _order(sides) <= 0
    if (_order(sides) if is_named else repeats or _order(sides)) < 0:
        found.swap_groups()
    return found


def _repeats(parts: dict[str, Pair]) -> int:
    """A control that several treatments share repeats its numbers: 1 if the second group does."""
    cells = np.array([[column.values for column in pair.columns] for pair in parts.values()]).T
    cells = cells[np.isfinite(cells).all(axis=(1, 2))]
    first, second = (len({*map(bytes, cells[:, at].copy())}) for at in (0, 1))
    is_clear = abs(first - second) >= max(FEWEST_ROWS, 0.05 * len(cells))
    return int(np.sign(first - second)) * is_clear
