"""The columns that name a row's study, and its arm."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from metagrove.sheets.checks import YEAR_HEADER
from metagrove.sheets.levels import SUFFIX
from metagrove.sheets.proposal.candidate import Arms
from metagrove.sheets.proposal.headers import is_control, is_id, moment, timeless
from metagrove.sheets.proposal.spelling import among, header_words
from metagrove.sheets.proposal.table import Table
from metagrove.sheets.proposal.vocabulary import DESCRIPTIVE
from metagrove.table import Integers, level_name

_ARM = r"(study |treatment |trial )?(arms?|treat\w*|trt|tx|intervention)( (name|type|group|label))?"
_GROUP = rf"{_ARM}|(\w+ )?(groups?|condition|control|dose)( \w+)?"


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
    return table.remember("studies", lambda: _study_ids(table))


def _study_ids(table: Table) -> list[StudyId]:
    frame, found = table.frame, []
    years = [name for name in table.numbers if YEAR_HEADER.fullmatch(" ".join(header_words(name)))]
    names = [name for name in frame.columns if is_id(name)] or table.texts[:1]
    of_papers = table.named(r"(.* )?(study|paper|article|authors?|trial|references?)( .*)?", names)
    names.sort(key=lambda name: (frame[name].isna().mean() > 0.1, name not in of_papers))
    for name in table.named("name", table.texts) if table.is_revman_5 else names[:6]:
        ids = frame[name].map(level_name, na_action="ignore").astype(str)
        own = StudyId(name, [name], ids.factorize()[0])
        if frame[name].isna().mean() > 0.3 and own.codes[0] == 0:  # written only in its first row
            remark = ", if you add it to `fill_down`"
            found.append(StudyId(name, [name], ids.ffill().factorize()[0], remark))
            continue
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


def arm_column(table: Table) -> Arms | None:
    """A column whose values set controls apart from other rows within most studies."""
    named = table.named(_GROUP, list(table.frame.columns))
    for name in dict.fromkeys([*named, *table.texts[:100]]):
        levels = [*table.levels(name)][:500]
        controls = [level for level in levels if len(level) < 60 and is_control(level)]
        if name not in named:  # elsewhere these may stand for continuous, or complete
            controls = [level for level in controls if level.lower() not in ("cont", "comp")]
        if name in table.numbers:  # a dose of 0, or a flag
            code = "1" if table.named("(is )?control", [name]) else "0"
            is_coded = table.named(rf"{_ARM}|dose( \w+)?|(is )?control", [name])
            controls = [code] if is_coded and code in levels else []
        if controls and _divides_studies(table, table.cells.among(name, controls)):
            return name, controls
    # Beside means, groups are arms. Beside counts, they are as often a prevalence's subgroups.
    has_means = any(one.named["sd"] > 2 and not timeless(one.rest("sd")) for one in table.columns)
    in_turn = [name for name in table.texts[:100] if has_means and _alternates(table, name)]
    for name in [*in_turn, *named]:
        words = header_words(" ".join(table.levels(name)))
        may_be_arms = has_means or (len(table.levels(name)) == 2 and not among(words, DESCRIPTIVE))
        is_named = table.named(f"{_ARM}|group|condition" if may_be_arms else _ARM, [name])
        if (is_named or name in in_turn) and _divides_studies(table, table.cells.groups([name])):
            return name, []
    return None


def _alternates(table: Table, name: str) -> bool:
    """Two values that take turns down the rows, and are no times."""
    levels = table.levels(name)
    if len(levels) != 2 or moment(frozenset(header_words(" ".join(levels)))):
        return False
    is_even = min(levels.values()) > 0.9 * max(levels.values())
    return is_even and bool((np.diff(table.cells.groups([name])) != 0).mean() > 0.4)


def _divides_studies(table: Table, codes: np.ndarray) -> bool:
    def divides(studies: Integers) -> bool:
        pairs = np.unique(np.array([studies, codes])[:, studies >= 0], axis=1)
        return bool((np.unique(pairs[0], return_counts=True)[1] > 1).mean() >= 0.6)

    return any(divides(study.codes) for study in study_ids(table))
