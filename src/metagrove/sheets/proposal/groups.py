"""Effects from the means or counts of two groups, or of one group at two times.

The search starts from two columns of one statistic, such as two SDs, and finds the pair of columns
that goes best with them for each further statistic.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from metagrove.sheets.proposal.candidate import PAIRED, Candidate
from metagrove.sheets.proposal.columns import FEWEST_ROWS, Column, belief, holding, is_near, share
from metagrove.sheets.proposal.headers import (
    AT_MOMENT,
    Words,
    moment,
    relevance,
    side,
    timeless,
    unmatched,
)
from metagrove.sheets.proposal.spelling import among
from metagrove.sheets.proposal.vocabulary import DESCRIPTIVE, FIELD_WORK, NEGATIONS

Sides = tuple[Words, Words]

SPREADS = {"sd": 1, "se": 0.97, "spread": 0.82, "var": 0.82}  # and their weights
_NUMBERED = [("1", "2"), ("1", "0"), ("a", "b"), ("", "0")]  # group 1, and its usual control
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
        return first - second, second - first

    @property
    def shared(self) -> Words:
        return self.columns[0].rest(self.statistic) - self.sides[0]


def two_groups(columns: Sequence[Column], is_blind: bool) -> Iterator[Candidate]:
    """With `is_blind`, columns whose headers say nothing are tried as SDs and sizes too."""
    for statistic in ["sd", "n"] if is_blind else [*SPREADS, *_COUNTS]:
        for anchor in _anchors(holding(columns, statistic, least=not is_blind), statistic):
            yield from _of_means(anchor) if statistic in SPREADS else _of_counts(anchor)


def _anchors(columns: list[Column], statistic: str) -> list[Pair]:
    """Each column with its likeliest twins."""
    found: dict[tuple[Column, Column], Pair] = {}
    for column in columns:
        others = [one for one in column.neighbours(statistic) if one in columns]
        pairs = [
            _twins(statistic, *sorted([column, one], key=lambda own: own.at)) for one in others
        ]
        best = sorted(pairs, key=lambda pair: -pair.points)[:3]
        found |= {pair.columns: pair for pair in best if pair.points > max(best[0].points - 1.3, 0)}
    return list(found.values())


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
    for words in sides:  # in con_long and exp_fecund the outcomes differ too
        unknown = [word for word in timeless(words) if not side(frozenset([word]))]
        pair.points -= 0.8 * len(unknown[0 if side(words) else 1 :][:3])
    return pair


def _are_times(sides: Sides) -> bool:
    return {*map(moment, sides)} == {"before", "after"} and not any(map(timeless, sides))


def _order(sides: Sides) -> int:
    """1 where the headers put the treated group first, -1 where second, and else 0."""
    if _are_times(sides):
        return 1 if moment(sides[0]) == "after" else -1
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
        found.append(Pair(statistic, (first, second), points))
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
    if _are_times(spreads.sides):
        yield from _before_and_after(found, kind)
        return
    if size is roles["n2i"]:  # each group's replicates, or both groups together
        found.belief *= 0.9
        if (size.says("total|tot|all") or np.median(size.cells) > 15) and not size.says(
            "rep.*|per"
        ):
            roles["ni"], _ = roles.pop("n1i"), roles.pop("n2i")
            found.doubts.append(f"is '{size.name}' of both groups? If of each, name it n1i and n2i")
    is_field_work = any(column.says(FIELD_WORK) for column in mean.sheet)
    if is_field_work and all(column.cells.min() > 0 for column in means[0].columns):
        found.measure = "ROM"
    yield found
    if moment(spreads.shared) == "before" and kind == "sd" and "ni" not in roles:
        yield from with_posttest(found)


def _before_and_after(found: Candidate, kind: str) -> Iterator[Candidate]:
    """The change over the pretest's SD, which no assumed correlation moves, or over its own."""
    roles = {role: column for role, column in found.roles.items() if role[0] != "n"}
    over_pretest = {"m1i": roles["m1i"], "m2i": roles["m2i"], f"{kind}1i": roles[f"{kind}2i"]}
    for measure, own, weight in [("SMCR", over_pretest, 0.6), ("SMCC", roles, 0.55)]:
        weight *= found.weight * (0.5 if side(found.outcome) else 1)
        yield found.but(measure, own | {"ni": found.roles["n1i"]}, weight, **PAIRED)


def with_posttest(pretest: Candidate) -> Iterator[Candidate]:
    """A sheet that codes the pretest in most rows mostly does so to compare the changes."""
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
    roles |= {f"pre_{role}": column for role, column in before.items() if role[0] != "n"}
    is_usual = len(pretest.lead.cells) > 0.4 * len(roles["m1i"].cells)
    weight = pretest.weight / AT_MOMENT["before"] * (1.04 if is_usual else 0.8)
    found = pretest.but("SMD", roles, weight, **PAIRED)
    found.guess = (
        "is the change to be compared? For the posttest alone, delete `ri` and the pre_ roles"
    )
    yield found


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
            if totals.statistic == "n" and found.lead.says("yes") and totals.columns[0].says("no"):
                continue
            if min(column.named["events"] for column in events.columns) <= 0:
                found.weight *= 0.85
                found.guess = f"is '{found.lead.name}' the number of events?"
            yield found
    for shares in _pairs(totals, "percent")[:2] if totals.statistic == "n" else []:
        if all(one.named["percent"] > 0 and one.cells.max() <= 100 for one in shares.columns):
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
