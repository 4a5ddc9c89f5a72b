"""The columns that could be moderators, and why some are not proposed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from metagrove.sheets.proposal.candidate import Candidate
from metagrove.sheets.proposal.columns import rank_correlation
from metagrove.sheets.proposal.evidence import rough_effects
from metagrove.sheets.proposal.headers import is_id
from metagrove.sheets.proposal.spelling import among, header_words
from metagrove.sheets.proposal.table import Table
from metagrove.sheets.proposal.vocabulary import NOTE
from metagrove.table import level_name

_MOST_LEVELS = 12
_MOST_MODERATORS = 15
_BOOKKEEPING = r"shared .*|(.* )?(units?|direction|revers\w*|(error|es|variance) type)"
_RESULTS = ("other", "t", "sd", "se", "var", "lower", "upper", "q1", "q3", "effect")
_BARE = r"[ndgrtfpzvmw12]|total|df|ci|chi|zi|weight|percent|pct|events?|mean|median|log"
_OF_THE_EFFECT = {"yi", "vi", "sei", "estimate", "ri", "di", "percent", "proportion"}
# Proportions, rates and weighted effects.
_QUOTIENTS = [("xi", "ni"), ("xi", "mi"), ("xi", "ti"), ("yi", "sei"), ("yi", "vi")]
_FEWEST_VALUES = 7  # fewer fall in the effect's order by chance


class Moderator(NamedTuple):
    name: str
    kind: str
    is_proposed: bool
    remark: str


def result_columns(table: Table, found: list[Candidate]) -> set[str]:
    """Those that give an effect in any way, and whatever is named as a statistic."""
    likely = [one for one in found if one.belief > 0.7 and one.weight > 0.4]
    names = {name for one in [*found[:1], *likely] for name in one.names}
    sides = [words for one in found[:1] for words in one.sides if words]
    for column in table.columns:
        is_named = max(column.named[one] for one in _RESULTS) > 2
        is_bare = column.words and among(column.words, _BARE) == column.words
        is_of_group = any(words <= {*column.words} for words in sides)
        is_statistic = max(column.named[one] for one in ("mean", "n", "events")) > 0
        is_alike = found and found[0].measure == "PLO" and column.says(r"\w*prevalence|prev")
        if is_named or is_bare or is_alike or (is_of_group and is_statistic):
            names.add(column.name)
    return names | (_mirrors(found[0]) if found else set())


@np.errstate(all="ignore")
def _mirrors(effect: Candidate) -> set[str]:
    """Whatever their headers, columns that rise or fall with the effect or its variance."""
    cells = {role: column.values for role, column in effect.roles.items()}
    own = [*rough_effects(effect).values()]
    own += [cells[role] for role in cells.keys() & _OF_THE_EFFECT]
    own += [cells[top] / cells[under] for top, under in _QUOTIENTS if {top, under} <= cells.keys()]
    return {
        column.name
        for column in effect.lead.sheet
        if len(np.unique(column.cells)) >= _FEWEST_VALUES
        and any(abs(rank_correlation(column.values, one)) > 0.95 for one in own)
    }


def moderators(table: Table, used: set[str], results: set[str]) -> Iterator[Moderator]:
    """Every column that could be one, with a doubt unless it is proposed."""
    proposed = 0
    for name, column in table.frame.items():
        if name in used or name not in table.typed or column.isna().all():
            continue
        values = column.dropna()
        kind = "numeric" if name in table.numbers and values.nunique() > 2 else "nominal"
        if isinstance(values.dtype, pd.CategoricalDtype):
            kind = "ordinal"
        elif table.cells.column(str(name)).is_factor:
            kind = "nominal"
        doubt = _doubt(table, str(name), kind, name in results)
        if not doubt and proposed == _MOST_MODERATORS:
            doubt = f"beyond the first {_MOST_MODERATORS}"
        proposed += not doubt
        yield Moderator(str(name), kind, not doubt, doubt or _summary(values, kind))


def _doubt(table: Table, name: str, kind: str, is_result: bool) -> str:
    """Why a column is not proposed as a moderator."""
    values = table.frame[name].dropna()
    distinct = values.nunique()
    if distinct < 2:
        return "does not vary"
    if is_id(name):
        return "looks like an id"
    if among(header_words(name), NOTE):
        return "looks like a title or note"
    if is_result or table.named(_BOOKKEEPING, [name]):
        return "may be part of the effect size"
    if _numbers_the_rows(table, name):
        return "looks like a row number"
    if kind == "nominal" and distinct > min(_MOST_LEVELS, len(values) / 2):
        return f"{distinct} levels"
    if len(values) < len(table.frame) / 2:
        return "mostly missing"
    if kind == "numeric":
        unread = ~table.cells.missing(name) & np.isnan(table.cells.numbers(name))
        if unread.any():
            first = table.cells.column(name).cell(int(np.argmax(unread)))
            return f"needs `corrections` or `missing` for {unread.sum()} cells, such as '{first}'"
    return ""


def _numbers_the_rows(table: Table, name: str) -> bool:
    values = table.numbers.get(name)
    if values is None or (values % 1 > 0).any():
        return False
    named = r"(unique )?(row|seq\w*|index|no|nr|obs ?(no)?|order|x|column \w)|\w+ (code|numb\w*|no)"
    is_run = len(np.unique(values)) == len(values) > 4 and np.ptp(values) == len(values) - 1
    return (
        not table.headers[name].strip()
        or bool(table.named(named, [name]))
        or (is_run and values.min() <= 2)
    )


def _summary(values: pd.Series, kind: str) -> str:
    if kind == "numeric" and values.dtype.kind in "fi":
        are_codes = values.max() < 10 and values.min() >= 0 and not (values % 1).any()
        advice = "; if these are codes, write nominal" if are_codes else ""
        return f"{values.min():g} to {values.max():g}{advice}"
    levels = sorted(level_name(level)[:40] for level in values.unique().tolist())
    return ", ".join(levels[:5]) + (", ..." if len(levels) > 5 else "")
