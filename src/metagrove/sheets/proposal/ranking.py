"""The effects that a sheet could give, the likeliest first, and marked where it is unsure."""

import numpy as np

from metagrove.sheets.proposal.candidate import Candidate
from metagrove.sheets.proposal.evidence import FEWEST_ROWS, weigh_groups
from metagrove.sheets.proposal.given import given_results
from metagrove.sheets.proposal.groups import find_groups
from metagrove.sheets.proposal.raw import raw_results
from metagrove.sheets.proposal.table import Table
from metagrove.sheets.proposal.twins import twin_results

_MOST_WEIGHED = 30
_SURE = 0.7


def ranked_effects(table: Table) -> list[Candidate]:
    groups = find_groups(table)
    # Any column is tried in any role, so logarithms and quotients may not exist.
    with np.errstate(all="ignore"):
        found = [*raw_results(table, groups), *given_results(table, groups)]
        if table.is_revman_5:  # its estimates are ratios or differences, and do not say which
            found = [one for one in found if one.sides]
        named = {name for one in found if one.merit >= _SURE for name in one.roles.values()}
        found += [one for one in twin_results(table) if not named & {*one.roles.values()}]
        found = sorted((one for one in found if one.rows.any()), key=_score, reverse=True)
        for one in [one for one in found if one.sides][:_MOST_WEIGHED]:
            weigh_groups(table, one)
        found.sort(key=_score, reverse=True)
        if found:
            found[0].doubt = " Also, ".join(_doubts(table, found))
    return found


def _score(found: Candidate) -> float:
    return float(found.merit * found.rows.mean() ** 0.5)


def _doubts(table: Table, found: list[Candidate]) -> list[str]:
    best = found[0]
    doubts = [best.doubt] if best.doubt else []
    if best.may_be_swapped:
        control = next(best.roles[role] for role in ("m2i", "ci", "x2i") if role in best.roles)
        doubts.append(f"is '{control}' the control's? If not, swap the groups")
    if best.merit < _SURE and not best.doubt and not (best.is_plain and _is_alone(found)):
        doubts.append("the headers leave this effect unsure: is each column in its right role?")
    rival = next((one for one in found[1:] if _is_rival(table, best, one)), None)
    if rival and not doubts:
        columns = ", ".join(f"'{name}'" for name in rival.roles.values())
        doubts.append(f"is this the effect, and not that of {columns}?")
    covered = np.logical_or.reduce([one.rows for one in found if one.sides == best.sides])
    if (covered if best.sides else best.rows).mean() < 0.5 and not table.is_revman_5:
        doubts.append(f"only {best.rows.sum()} rows have these cells: do the others need `routes`?")
    return [doubt if doubt.endswith("?") else f"{doubt}." for doubt in doubts]


def _is_alone(found: list[Candidate]) -> bool:
    return not any(one.sides and one.merit > 0.2 for one in found)


def _is_rival(table: Table, best: Candidate, other: Candidate) -> bool:
    """As likely a reading, which is neither another outcome nor the same effect in another form."""
    if _score(other) < 0.95 * _score(best) or bool(best.sides) != bool(other.sides):
        return False
    if best.sides:
        return {*best.sides} != {*other.sides} and best.roles != other.roles
    first, second = (table.numbers[next(iter(one.roles.values()))] for one in (best, other))
    both = best.rows & other.rows
    return bool(both.sum() >= FEWEST_ROWS and np.corrcoef(first[both], second[both])[0, 1] < 0.8)
