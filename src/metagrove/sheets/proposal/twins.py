"""Two groups whose headers share no words, found by the order and the values of their columns.

Whether a sheet has mean, SD, n, mean, SD, n or mean, mean, SD, SD, n, n, each column's twin stands
the same number of columns further on, and holds similar numbers.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from metagrove.sheets.proposal.candidate import Candidate, candidate
from metagrove.sheets.proposal.evidence import are_alike, usually
from metagrove.sheets.proposal.headers import (
    describes_the_sample,
    is_id,
    moment,
    names_a_statistic,
    plain_words,
    side,
)
from metagrove.sheets.proposal.table import Table
from metagrove.table import Floats

_FURTHEST = 10
_MOST_COLUMNS = 200

Twins = tuple[str, str]


def twin_results(table: Table) -> Iterator[Candidate]:
    names = [
        name
        for name in table.numbers
        if not is_id(name) and not describes_the_sample(table.headers[name])
    ][:_MOST_COLUMNS]
    said = {(sense.column, sense.statistic) for sense in table.senses}

    def says(twins: Twins, statistic: str) -> bool:
        return all((name, statistic) in said for name in twins)

    steps = [[*zip(names, names[step:], strict=False)] for step in range(1, _FURTHEST)]
    whole = {name for name in names if _may_be_sizes(table.numbers[name])}
    sizes = [
        twins
        for row in steps
        for twins in row
        if {*twins} <= whole and are_alike(table.numbers[twins[0]], table.numbers[twins[1]], 5)
    ]
    named_sizes, known_sizes = [twins for twins in sizes if says(twins, "n")], {*sizes}
    for row in steps:
        for at, twins in enumerate(row):
            if not any(names_a_statistic(table.headers[name]) for name in twins):
                for size in _beside(row, at, [1, -1, 2, -2]):
                    if size in known_sizes and _are_events(table, twins, size):
                        merit = 0.5 if says(size, "n") else 0.3
                        yield _found(table, "OR", {"ai ci": twins, "n1i n2i": size}, merit)
            if not _are_spreads(table, twins):
                continue
            means = next(
                (one for one in _beside(row, at, [-1, -2]) if _are_means(table, one)), None
            )
            spread = next((one for one in ("sd", "se") if says(twins, one)), None)
            own_sizes = [one for one in _beside(row, at, [1, 2, -2, -4]) if one in known_sizes]
            if spread:
                own_sizes[:0] = sorted(named_sizes, key=partial(_distance, table, twins))
            for size in own_sizes:
                if means and len({*means, *twins, *size}) == 6:
                    kind = spread or "sd"
                    roles = {"m1i m2i": means, f"{kind}1i {kind}2i": twins, "n1i n2i": size}
                    yield _found(table, "SMD", roles, 0.65 if spread else 0.38)
                    break


def _beside(row: list[Twins], at: int, moves: list[int]) -> list[Twins]:
    others = [row[at + move] for move in moves if 0 <= at + move < len(row)]
    return [other for other in others if not {*other} & {*row[at]}]


def _distance(table: Table, twins: Twins, others: Twins) -> int:
    return sum(map(table.distance, twins, others))


def _may_be_sizes(values: Floats) -> bool:
    are_years = usually(abs(values - 2000) < 60, values)
    return usually((values % 1 == 0) & (values >= 2), values) and not are_years


def _are_events(table: Table, twins: Twins, sizes: Twins) -> bool:
    """Counts are never above their totals, which are not small codes."""
    pairs = [(table.numbers[a], table.numbers[b]) for a, b in zip(twins, sizes, strict=True)]
    return all(
        usually((counts % 1 == 0) & (counts >= 0) & (counts < totals), counts, totals)
        and (counts > totals).mean() < 0.02
        and np.nanmedian(totals) >= 10
        and len(np.unique(counts[counts > 0])) > 2
        for counts, totals in pairs
    )


def _are_means(table: Table, twins: Twins) -> bool:
    first, second = (table.numbers[name] for name in twins)
    is_named_otherwise = any(names_a_statistic(table.headers[name]) for name in twins)
    return not is_named_otherwise and are_alike(first, second) and bool((first % 1 > 0).any())


def _are_spreads(table: Table, twins: Twins) -> bool:
    first, second = (table.numbers[name] for name in twins)
    is_positive = all(usually(own > 0, own) and (own % 1 > 0).any() for own in (first, second))
    return is_positive and are_alike(first, second) and not usually(first == second, first, second)


def _found(table: Table, measure: str, twins: dict[str, Twins], merit: float) -> Candidate:
    words = [
        frozenset().union(*(plain_words(table.headers[name]) for name in group))
        for group in zip(*twins.values(), strict=True)
    ]
    sides = [words[0] - words[1], words[1] - words[0]]
    order = [1, 0] if side(sides[0]) < side(sides[1]) else [0, 1]
    roles = {
        pair.split()[number]: names[at]
        for number, at in enumerate(order)
        for pair, names in twins.items()
    }
    # Two times are not two groups, and pretests are no result.
    is_timed = any(map(moment, sides)) or moment(words[0]) == "before"
    found = candidate(table, measure, roles, merit * (0.2 if is_timed else 1))
    found.sides = tuple(sides[at] for at in order)
    found.may_be_swapped = side(sides[0]) == side(sides[1])
    return found
