"""What a sheet suggests about its rows: their studies, outcomes and arms."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from metagrove.plan.review import MAX_OUTCOMES
from metagrove.sheets.checks import YEAR_HEADER
from metagrove.sheets.levels import SUFFIX
from metagrove.sheets.proposal.candidate import Candidate
from metagrove.sheets.proposal.headers import header_words, is_control, is_id
from metagrove.sheets.proposal.table import Table
from metagrove.sheets.sheet import Mask
from metagrove.table import Integers, level_name

_OUTCOME = r"outcomes?( name| measure| variable)?|endpoint|analysis name|response variable"
_TIME = r"time( ?points?)?|followup|visit|weeks?|months?|subgroup( within study)?|comparison"
_MOST_OUTCOMES = 30


@dataclass(frozen=True)
class StudyId:
    setting: Any
    columns: list[str]
    codes: Integers
    remark: str = ""

    @property
    def studies(self) -> int:
        return len(np.unique(self.codes[self.codes >= 0]))


def study_ids(table: Table) -> list[StudyId]:
    """The likeliest first."""
    frame, found = table.frame, []
    years = [name for name in table.numbers if YEAR_HEADER.fullmatch(" ".join(header_words(name)))]
    names = [name for name in frame.columns if is_id(name)] or table.texts[:1]
    of_papers = table.named(r"(.* )?(study|paper|article|authors?|trial|references?)( .*)?", names)
    names.sort(key=lambda name: (frame[name].isna().mean() > 0.1, name not in of_papers))
    for name in table.named("name", table.texts) if table.is_revman_5 else names[:6]:
        ids = frame[name].map(level_name, na_action="ignore").astype(str)
        own = StudyId(name, [name], ids.factorize()[0])
        if own.studies < min(2, len(frame)):
            continue
        if years and name in table.texts and not table.named(r"(.* )?(id|doi)", [name]):
            codes = np.where(own.codes < 0, -1, table.cells.groups([name, years[0]]))
            dated = StudyId([name, years[0]], [name, years[0]], codes)
            if dated.studies > own.studies or not ids.str.contains(r"\d{4}").any():
                found.append(dated)
        found.append(own)
        codes = ids.map(lambda text: SUFFIX.sub("", text), na_action="ignore").factorize()[0]
        setting = {"column": name, "drop_suffix": True}
        papers = StudyId(setting, [name], codes, ', without suffixes like " (1)"')
        if papers.studies < own.studies:
            found.append(papers)
    return found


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
        if 1 < frame[name].nunique() <= min(_MOST_OUTCOMES, len(frame) / 2)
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
    by_column = _outcomes_in_columns(found)
    by = [] if by_column else by
    by_row = _outcomes_in_rows(table, by, kept, found) if by and found else []
    left_out += [rows for rows, effect in by_row if effect is None]
    if left_out:
        layout.settings["exclude"] = left_out, "repeated rows, and outcomes without an effect"
    if any(effect not in (None, found[0]) for _, effect in by_row):
        named = {_outcome_name(rows): (rows, own) for rows, own in by_row if own}
        layout.outcomes = dict([*named.items()][:MAX_OUTCOMES])
    elif by:
        count = frame[kept].groupby(by, observed=True).ngroups
        comment = f"{count} outcomes, each analysed apart; delete this line to pool them"
        comment += f", or `include` at most {MAX_OUTCOMES}" if count > MAX_OUTCOMES else ""
        layout.settings["by"] = by[0] if len(by) == 1 else by, comment
    for effect in by_column:
        words = header_words(table.headers[next(iter(effect.roles.values()))])
        name = " ".join(word for word in words if word in effect.outcome)
        layout.outcomes[name or " ".join(sorted(effect.outcome))] = {}, effect
    layout.columns |= {*by}
    if found and found[0].arms:
        _add_arms(layout, table, found[0].arms, study, by)
    return layout


def _outcome_name(values: dict[str, str]) -> str:
    """As RevMan numbers them: 1.2 Deaths."""
    return re.sub(r"^(\d+) (?=\d)", r"\1.", " ".join(values.values()))[:200]


def _marked_for_inclusion(table: Table) -> dict[str, list[str]]:
    pattern = r"(included?|inclusion|eligible|keep|use)( in( the)? (meta )?(analysis|ma))?"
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


def _outcomes_in_columns(found: list[Candidate]) -> list[Candidate]:
    """The effects of the same two groups, where there are several."""
    alike: dict[frozenset[str], Candidate] = {}
    for one in found if found and found[0].outcome else []:
        if one.sides == found[0].sides and one.outcome and one.merit >= 0.9 * found[0].merit:
            alike.setdefault(one.outcome, one)
    return list(alike.values())[:_MOST_OUTCOMES] if len(alike) > 1 else []


def _outcomes_in_rows(
    table: Table, by: list[str], kept: Mask, found: list[Candidate]
) -> list[tuple[dict[str, str], Candidate | None]]:
    """Each outcome's values, and the first effect that its rows can give."""
    usable = [
        one for one in found if one is found[0] or (one.merit > 0.7 and one.arms == found[0].arms)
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
        table.numbers[name][rows] for role, name in effect.roles.items() if role in ("ai", "ci")
    ]
    return bool(effect.rows[rows].any() and (not events or np.nansum(events) > 0))


def _add_arms(
    layout: Layout, table: Table, arms: tuple[str, list[str]], study: StudyId | None, by: list[str]
) -> None:
    """`within` takes the columns that leave each group with one control."""
    (column, controls), cells = arms, table.cells
    within = list(by)
    if study and controls:
        is_control = cells.among(column, controls)

        def faults(names: list[str]) -> int:
            groups = cells.groups(names, study.codes + 1)
            counts = np.bincount(groups[is_control], minlength=cells.size)[groups]
            return int((counts[~is_control] != 1).sum())

        others = [name for name in table.texts[:100] if name != column]
        others = [*table.named(rf"{_OUTCOME}|{_TIME}", list(table.frame.columns)), *others]
        while others and faults(within):
            best = min(others, key=lambda name: faults([*within, name]))
            if faults([*within, best]) >= faults(within):
                break
            within.append(best)
    setting = {"column": column, "control": controls or "FILL_IN"}
    setting |= {"within": within} if within else {}
    listed = ", ".join(map(level_name, table.frame[column].dropna().unique()[:8]))
    layout.settings = {"arms": (setting, f"one row for each arm: {listed}"), **layout.settings}
    layout.columns.add(column)
