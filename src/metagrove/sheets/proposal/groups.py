"""Columns that describe one group, found by the words that their headers share."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from metagrove.sheets.proposal.headers import (
    Sense,
    Words,
    moment,
    names_a_statistic,
    plain_words,
    side,
    sideless,
    timeless,
)
from metagrove.sheets.proposal.table import Table

_MOST_GROUPS = 100
_NUMBERED = [("1", "2"), ("1", "0"), ("a", "b")]  # group 1, and the one that it is compared with


@dataclass(frozen=True)
class Group:
    words: Words
    columns: dict[str, str]  # by statistic
    merit: float = 1

    @property
    def name(self) -> str:
        return next(iter(self.columns.values()))


def find_groups(table: Table, sizes_only: bool = False) -> list[Group]:
    return table.remember(("groups", sizes_only), lambda: _groups(table, sizes_only))


def _groups(table: Table, sizes_only: bool) -> list[Group]:
    by_words: dict[Words, dict[str, str]] = defaultdict(dict)
    for sense in table.senses:
        if _is_possible(table, sense):
            by_words[sense.words].setdefault(sense.statistic, sense.column)
    # A total that has an SD was measured, and is no group's size.
    measured = {words for words, own in by_words.items() if "sd" in own}
    sizes = {
        words: own["n"]
        for words, own in by_words.items()
        if "n" in own and plain_words(table.headers[own["n"]]) not in measured
    }
    if sizes_only:
        return [Group(words, {"n": name}) for words, name in sizes.items()][:_MOST_GROUPS]
    groups = []
    for words, own in by_words.items():
        size, merit = _size_of(table, words, sizes, next(iter(own.values())))
        spreads: dict[str, str] = {name: own[name] for name in ("sd", "se") if name in own}
        mean = own.get("m") or (own.get("") if spreads else None)
        if words and not spreads and (unclear := own.get("spread") or own.get("var")):
            spreads, merit = {"sd": unclear}, 0.8 * merit
        if spreads and not mean and size and size["n"] == sizes.get(words):
            mean, merit = _measurement(table, words, next(iter(spreads.values()))), 0.9 * merit
        if spreads and size and mean:
            groups.append(Group(words, {"m": mean, **spreads, **size}, merit))
        if events := own.get("events") or (own.get("") if side(words) and not spreads else None):
            others: dict[str, str] = {
                name: own[name] for name in ("py", "nonevents") if name in own
            }
            others = size if size and "py" not in others else dict([*others.items()][:1])
            if others and _are_events(table, events, others.get("n")):
                merit = merit if "n" in others else 1
                merit *= 0.95 if "events" in own else 0.55
                groups.append(Group(words, {"events": events, **others}, merit))
    distinct = [one for one in groups if len({*one.columns.values()}) == len(one.columns)]
    return sorted(distinct, key=lambda group: -group.merit)[:_MOST_GROUPS]


def _measurement(table: Table, words: Words, spread: str) -> str | None:
    """Beside a group's spread and size, the mean may go by what was measured: shade_yield."""
    named = [
        sense.column
        for sense in table.senses
        if words and not sense.statistic and words < sense.words and _is_possible(table, sense)
    ]
    near = [name for name in named if table.distance(name, spread) <= 4]
    return min(near, key=lambda name: table.distance(name, spread), default=None)


def _size_of(
    table: Table, words: Words, sizes: dict[Words, str], beside: str
) -> tuple[dict[str, str], float]:
    """A size may serve several outcomes and times, and so lack their words."""
    fitting = [key for key in sizes if key and (key <= words or timeless(key) == timeless(words))]
    same_side = [key for key in sizes if side(key) == side(words) != 0]
    synonyms = [key for key in same_side if sideless(key) <= words]
    overall = [key for key in sizes if not key]
    near = [key for key in sizes if not side(key) and table.distance(sizes[key], beside) <= 4]
    for keys, merit in [
        (fitting, 1),
        (synonyms, 1),
        (same_side, 0.9),
        (overall, 0.9 if words else 1),
        (near, 0.8),
    ]:
        if keys:
            ranks = {key: (-len(key & words), table.distance(sizes[key], beside)) for key in keys}
            return {"n": sizes[min(keys, key=ranks.__getitem__)]}, merit
    return {}, 0


def _is_possible(table: Table, sense: Sense) -> bool:
    values = table.numbers[sense.column]
    values = values[~np.isnan(values)]
    if sense.statistic == "":
        return not names_a_statistic(table.headers[sense.column])
    if sense.statistic == "n":
        distinct = np.unique(values)
        is_counter = len(distinct) > 4 and distinct[0] == 1 and distinct[-1] == len(distinct)
        are_whole = (values >= 2).mean() > 0.5 and (values % 1 == 0).mean() > 0.5
        return bool(are_whole and not is_counter)
    return sense.statistic == "m" or bool((values >= 0).mean() > 0.5)


def _are_events(table: Table, events: str, size: str | None) -> bool:
    counts = table.numbers[events]
    sizes = table.numbers[size] if size else np.inf
    known = ~np.isnan(counts + sizes)
    fits = (counts >= 0) & (counts % 1 == 0) & (counts <= sizes)
    return bool(known.any() and fits[known].mean() > 0.8)


def compared(groups: Sequence[Group]) -> Iterator[tuple[Group, Group, float]]:
    """Pairs that differ only in naming the group: the treated, the control, and how surely so."""
    for pair in combinations(groups, 2):
        first, second = pair
        own = [first.words - second.words, second.words - first.words]
        shared = {*first.columns.values()} & {*second.columns.values()}
        is_alike = next(iter(first.columns)) == next(iter(second.columns))
        is_alike &= not shared or "m" in first.columns
        if not is_alike or shared - {first.columns.get("n")} or first.name == second.name:
            continue
        if not any(own) or max(map(len, own)) > 3:
            continue
        times = [moment(words) for words in own]
        if any(times):
            if {*times} == {"before", "after"} and not any(map(timeless, own)):
                yield (*(pair if times[0] == "after" else pair[::-1]), 1)
            continue
        # In con_long and exp_fecund the outcomes differ too.
        is_plain = all(len(words) <= 1 or not sideless(words) for words in own)
        labels = tuple(" ".join(words) for words in own)
        lead = side(own[0]) - side(own[1])
        if lead:
            is_sure = -1 in map(side, own) or not shared
            sureness = (1 if is_plain else 0.9) if is_sure else 0.5
            if is_plain or not _has_plain_partner(groups, pair):
                yield (*(pair if lead > 0 else pair[::-1]), sureness)
        elif labels in _NUMBERED or labels[::-1] in _NUMBERED:
            yield (*(pair if labels in _NUMBERED else pair[::-1]), 0.95)
        elif (all(own) and not shared and (is_plain or not _has_plain_partner(groups, pair))) or {
            *labels
        } <= {"", "0", "1", "2"}:
            yield (*pair, 0.8)


def _has_plain_partner(groups: Sequence[Group], pair: tuple[Group, Group]) -> bool:
    """Whether either group has a partner that differs from it in fewer words."""
    apart = len(pair[0].words ^ pair[1].words)
    return any(
        0 < len(group.words ^ one.words) < apart and group.columns.get("n") != one.columns.get("n")
        for one in pair
        for group in groups
    )
