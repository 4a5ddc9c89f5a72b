"""What a sheet suggests about its rows: their studies, outcomes and arms."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from metagrove.plan.document import FILL_IN
from metagrove.plan.reading import PRETEST_ROW
from metagrove.plan.review import MAX_OUTCOMES
from metagrove.sheets.proposal.candidate import PAIRED, Arms, Candidate
from metagrove.sheets.proposal.headers import is_control
from metagrove.sheets.proposal.ranking import other_outcomes
from metagrove.sheets.proposal.spelling import header_words, is_word
from metagrove.sheets.proposal.studies import StudyId
from metagrove.sheets.proposal.table import Table
from metagrove.sheets.proposal.times import ASK_CHANGE
from metagrove.sheets.sheet import Mask
from metagrove.table import Integers, level_name

_OUTCOME = r"outcomes?( name| measure| variable)?|endpoint|analysis name|response variable"
_TIME = r"time( ?points?)?|followup|visit|weeks?|months?|subgroup( within study)?|comparison"
_BASELINE = r"pre|baseline|before"
_MOST_OUTCOMES = 30


@dataclass
class Layout:
    """The settings that choose rows, each with a comment."""

    settings: dict[str, tuple[Any, str]] = field(default_factory=dict)
    columns: set[str] = field(default_factory=set)  # which are then no moderators
    may_be_outcome: str | None = None
    outcomes: dict[str, tuple[dict[str, str], Candidate]] = field(
        default_factory=dict
    )  # rows, effect


def row_layout(table: Table, found: list[Candidate], study: StudyId | None) -> Layout:
    layout, frame = Layout(), table.frame
    kept = np.ones(len(frame), dtype=bool)
    by = [
        name
        for name in table.named(_OUTCOME, table.texts)
        if 1 < len(table.levels(name)) <= _MOST_OUTCOMES and _is_shared(table, name, study)
    ][:1]
    if table.is_revman_5:
        (order,) = table.named("user defined order")
        kept = ~np.isnan(table.numbers[order])
        layout.settings["include"] = {order: {"min": 0}}, "RevMan's other rows are summaries"
        by = table.named(r"(comparison|outcome) number")
        layout.columns |= {order, *table.named(r"subgroup number|effect estimate|[qz]|[iq] ?\w*")}
    elif numbers := table.named(r"analysis (group|number)"):
        by = table.named("analysis name", table.texts)
        if not by or frame.groupby(numbers).ngroups > frame[by[0]].nunique():
            by = [*numbers, *by]
        layout.columns |= {*numbers, *table.named(r"subgroup number|mean|o e")}
    elif one_way := _one_direction(table):
        layout.settings["include"] = one_way, "each comparison is listed in both directions"
        layout.columns |= {*one_way}
    elif marked := _marked_for_inclusion(table):
        layout.settings["include"] = marked, "the sheet marks the rows to use"
        layout.columns |= {*marked}
        kept = table.cells.among(*next(iter(marked.items())))
    if not by and study and not (found and found[0].arms):
        layout.may_be_outcome = _repeated_in_each_study(table, study)
    left_out: list[dict[str, str]] = []
    for name in table.named("applicability", table.texts):
        if (again := (frame[name] == "SUBGROUP_ONLY").to_numpy()).any():
            left_out.append({name: "SUBGROUP_ONLY"})
            kept &= ~again
            layout.columns.add(name)
    baselines = _baseline_rows(table) if found and (found[0].sides or found[0].arms) else None
    has_pretest = baselines and study and _takes_pretest(found[0])
    if baselines and not has_pretest:
        left_out += [{baselines[0]: level} for level in baselines[1]]
    by_column = other_outcomes(found)[:_MOST_OUTCOMES] if found else []
    by = [] if by_column else by
    by_row = _outcomes_in_rows(table, by, kept, found) if by and found else []
    left_out += [rows for rows, effect in by_row if effect is None]
    if left_out:
        layout.settings["exclude"] = left_out, "repeats, baselines, or outcomes without an effect"
    if any(effect not in (None, found[0]) for _, effect in by_row):
        named = {_outcome_name(rows): (rows, own) for rows, own in by_row if own}
        layout.outcomes = dict([*named.items()][:MAX_OUTCOMES])
    elif by:
        count = frame[kept].groupby(by, observed=True).ngroups
        comment = f"{count} outcomes, each analysed apart; delete this line to pool them"
        comment += f", or `include` at most {MAX_OUTCOMES}" if count > MAX_OUTCOMES else ""
        layout.settings["by"] = by[0] if len(by) == 1 else by, comment
    for effect in by_column:
        pieces = re.findall(r"[^\W_]+", effect.lead.name)
        own = {part for word in effect.outcome for part in header_words(word)}
        name = " ".join(one for one in pieces if own >= {*header_words(one)} > set())
        layout.outcomes[name or " ".join(sorted(effect.outcome))] = {}, effect
    layout.columns |= {*by}
    if found and found[0].arms:
        _add_arms(layout, table, found[0].arms, study, [*by, baselines[0]] if baselines else by)
    if baselines and study and has_pretest:
        _add_pretest(layout, table, found[0], baselines, study, by)
    return layout


def _baseline_rows(table: Table) -> tuple[str, list[str]] | None:
    """A column of times, and its values that mark a baseline."""
    for name in table.named(rf"(.* )?({_TIME}|occasion|phase)( .*)?", [*table.frame])[:6]:
        levels = table.levels(name)
        first = [one for one in levels if is_word(" ".join(header_words(one)), _BASELINE)]
        if "0" in levels and table.named(r"time( ?points?)?|weeks?|months?|visit", [name]):
            first.append("0")
        if 0.1 < sum(levels[one] for one in first) / table.cells.size < 0.6:
            return name, first
    return None


def _is_shared(table: Table, name: str, study: StudyId | None) -> bool:
    """Outcomes that most often have one study each leave nothing to pool."""
    studies = study.codes if study else np.arange(table.cells.size)
    return bool(pd.Series(studies).groupby(table.cells.groups([name])).nunique().median() >= 2)


def _outcome_name(values: dict[str, str]) -> str:
    """As RevMan numbers them: 1.2 Deaths."""
    return re.sub(r"^(\d+) (?=\d)", r"\1.", " ".join(values.values()))[:200]


def _marked_for_inclusion(table: Table) -> dict[str, list[str]]:
    pattern = r"(meta )?(included?|inclusion|eligible|keep|use)( (in|for|the|meta|analysis|ma))*"
    for name in table.named(pattern, list(table.frame.columns)):
        values = {level_name(value) for value in table.frame[name].dropna().unique()}
        yes = sorted(value for value in values if value.lower() in ("yes", "y", "1", "true"))
        if yes and len(yes) < len(values) <= 4:
            return {name: yes}
    return {}


def _repeated_in_each_study(table: Table, study: StudyId) -> str | None:
    """A column whose levels recur across studies, and once in each, may name outcomes."""
    cells = table.cells
    for name in table.texts[:100] if cells.size >= 2 * study.studies else []:
        is_once = cells.groups([name], study.codes).max() + 1 >= 0.9 * cells.size
        if is_once and 1 < table.frame[name].nunique() <= cells.size / 3:
            return name
    return None


def _one_direction(table: Table) -> dict[str, list[str]]:
    """Metapsy lists each pair of arms twice. The rows with a control second are kept."""
    arms = table.named(r"(condition )?arm [12]", table.texts)
    if len(arms) != 2:
        return {}
    pairs = {*table.frame[arms].dropna().astype(str).itertuples(index=False, name=None)}
    if pairs != {pair[::-1] for pair in pairs}:
        return {}
    controls = sorted({second for _, second in pairs if is_control(second)})
    return {arms[1]: controls} if controls else {}


def _outcomes_in_rows(
    table: Table, by: list[str], kept: Mask, found: list[Candidate]
) -> list[tuple[dict[str, str], Candidate | None]]:
    """Each outcome's values, and the first effect that its rows can give."""
    usable = [
        one
        for one in found
        if one is found[0] or (one.belief * one.weight > 0.7 and one.arms == found[0].arms)
    ]
    kept = kept & table.frame[by].notna().all(axis=1).to_numpy()
    outcomes = []
    for at in table.frame[kept].groupby(by, observed=True, sort=False).indices.values():
        rows = np.flatnonzero(kept)[at]
        values = dict(zip(by, map(level_name, table.frame[by].iloc[rows[0]]), strict=True))
        outcomes.append(
            (rows[0], values, next((one for one in usable if _gives(table, one, rows)), None))
        )
    return [(values, effect) for _, values, effect in sorted(outcomes, key=lambda one: one[0])]


def _gives(table: Table, effect: Candidate, rows: Integers) -> bool:
    """RevMan writes 0 events beside the means of a continuous outcome."""
    events = [
        table.numbers[one.name][rows] for role, one in effect.roles.items() if role in ("ai", "ci")
    ]
    return bool(table.rows_with(effect.roles)[rows].any() and (not events or np.nansum(events) > 0))


def _add_arms(
    layout: Layout, table: Table, arms: Arms, study: StudyId | None, by: list[str]
) -> None:
    (column, controls), cells = arms, table.cells
    within, setting = by, dict[str, Any](column=column, control=controls or FILL_IN)
    if study and controls:
        within = _within(table, study.codes + 1, arms, by)
        groups = cells.groups(within, study.codes + 1)
        if np.bincount(groups[cells.among(*arms)]).max() > 1 < len(controls):
            setting["several_controls"] = "combine"
    setting |= {"within": within} if within else {}
    listed = ", ".join(map(level_name, table.frame[column].dropna().unique()[:8]))
    layout.settings = {"arms": (setting, f"one row for each arm: {listed}"), **layout.settings}
    layout.columns.add(column)


def _add_pretest(
    layout: Layout, table: Table, effect: Candidate, baselines: Arms, study: StudyId, by: list[str]
) -> None:
    samples = table.cells.groups([*effect.arms[:1]] if effect.arms else [], study.codes + 1)
    setting: dict[str, Any] = {"column": baselines[0], "values": baselines[1]}
    setting |= {"within": within} if (within := _within(table, samples, baselines, by)) else {}
    layout.settings = {"pretest": (setting, "one row for each time"), **layout.settings}
    effect.doubts.append(ASK_CHANGE)
    for one in {effect, *(own for _, own in layout.outcomes.values())}:
        roles = [role for role in one.roles if re.fullmatch(r"(m|sd)[12]i", role)]
        if _takes_pretest(one):
            one.settings |= {f"pre_{role}": one.roles[role].name + PRETEST_ROW for role in roles}
            one.settings |= PAIRED


def _takes_pretest(effect: Candidate) -> bool:
    return "sd1i" in effect.roles and effect.measure in ("SMD", "MD") and not effect.is_paired


def _within(table: Table, samples: Integers, marks: Arms, start: list[str]) -> list[str]:
    """The columns that leave each sample's rows with one marked row of a kind to compare with."""
    cells, column, is_marked = table.cells, marks[0], table.cells.among(*marks)

    def faults(names: list[str]) -> int:
        groups = cells.groups(names, samples)
        repeats = is_marked.sum() - len(np.unique(cells.groups([column], groups)[is_marked]))
        return int(repeats + (~np.isin(groups, groups[is_marked])).sum())

    within = [*start]
    others = [*table.named(rf"{_OUTCOME}|{_TIME}", [*table.frame]), *table.texts[:100]]
    others = [name for name in others if name != column]
    while others and faults(within):
        best = min(others, key=lambda name: faults([*within, name]))
        if faults([*within, best]) >= faults(within):
            break
        within.append(best)
    return within
