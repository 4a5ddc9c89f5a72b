"""Levels and study ids: one spelling for each, whatever the order of the rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metagrove.plan.base import MAX_LEVELS
from metagrove.plan.sheet import Moderator, Study
from metagrove.sheets.cells import Cells
from metagrove.sheets.joining import whole_number
from metagrove.sheets.selection import check_values_occur
from metagrove.sheets.sheet import Mask
from metagrove.table import Integers
from metagrove.text import fold, plain_number, tidy

# Up to three digits, so that the year in "Study (1994)" stays.
SUFFIX = re.compile(r" ?[(\[](?:[0-9]{1,3}[a-z]?|[a-z])[)\]]$", re.IGNORECASE)


def unify(
    codes: Integers, texts: Sequence[str], present: Mask, fixed: Mapping[str, str] | None = None
) -> tuple[pd.Categorical, list[list[str]]]:
    """The cells as sorted levels, and the groups of spellings that became one level.

    A level takes its commonest spelling, or the name that `fixed` gives to that spelling.
    """
    counts: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(codes[present], minlength=len(texts)), strict=True):
        if count and text:
            counts[text] += int(count)
    names = {text: fixed[text] for text in counts if fixed and text in fixed}
    variants = defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], text.isupper(), text)):
        variants[names.get(text) or fold(text)].append(text)
    for group in variants.values():
        names |= {text: names.get(text, group[0]) for text in group}
    levels = sorted(set(names.values()))
    position = {level: index for index, level in enumerate(levels)}
    lookup = np.array([position[names[text]] if text in names else -1 for text in texts], int)
    merged = [group for group in variants.values() if len({*map(fold, group)}) < len(group)]
    categories: Any = pd.Index(levels, dtype=str)
    unified = pd.Categorical.from_codes(np.where(present, lookup[codes], -1), categories)
    return unified, sorted(merged)


def read_levels(cells: Cells, name: str, moderator: Moderator, needed: Mask) -> pd.Categorical:
    """A nominal or ordinal column, recoded and ordered as the plan says."""
    declared = [tidy(level) for level in moderator.levels or []]
    recoded = {tidy(old): tidy(new) for old, new in moderator.recodings()}
    check_values_occur(cells, name, list(recoded))
    respell = _matcher([*declared, *([] if declared else recoded.values())])
    recode = _matcher(list(recoded))
    (codes, distinct), texts = cells.column(name).coded, cells.levels(name)
    fixed = {}
    for written, text in zip(distinct, texts, strict=True) if declared or recoded else ():
        new = recoded.get(recode(written) or recode(text))
        if level := (respell(new) or new) if new else (respell(written) or respell(text)):
            fixed[text] = level
    present = needed & ~cells.missing(name, [*declared, *recoded])
    levels, merged = unify(codes, texts, present, fixed)
    _query_spellings(cells, name, merged, codes, texts, present)
    if len(levels.categories) > MAX_LEVELS:
        message = f"has {len(levels.categories):,} levels, more than the limit of {MAX_LEVELS:,}."
        cells.refuse_column(name, message, "Merge levels, or make it numeric.")
    if declared:
        message = f"is not one of the levels ({', '.join(declared[:20])})."
        remedy = "Correct it, or add it to `levels`, `merge` or `missing`."
        undeclared = np.array([*(level not in declared for level in levels.categories), False])
        cells.refuse(name, undeclared[levels.codes], (message, remedy))
    if moderator.type == "nominal":
        return levels
    order = declared or _own_order(cells, name, levels)
    known = [level for level in order if level in levels.categories]
    return levels.reorder_categories([*dict.fromkeys([*known, *levels.categories])], ordered=True)


def _matcher(names: Sequence[str]) -> Callable[[str], str]:
    """Finds the name that a cell means: by its exact spelling, or else by a variant."""
    variants = defaultdict(set)
    for name in names:
        variants[fold(plain_number(name))].add(name)

    def match(text: str) -> str:
        found = variants.get(fold(plain_number(text)), set()) if variants else set()
        return text if text in found else min(found) if len(found) == 1 else ""

    return match


def _own_order(cells: Cells, name: str, levels: pd.Categorical) -> Sequence[str]:
    """The order of an ordered factor, or of levels that are numbers."""
    order = cells.column(name).order
    if order and set(order) >= set(levels.categories):
        return order
    values = pd.Series(cells.numbers(name)).groupby(pd.Series(levels), observed=True).min()
    if values.isna().any():
        listed = ", ".join(levels.categories[:10])
        remedy = f"List them from lowest to highest: {{type: ordinal, levels: [{listed}]}}."
        cells.refuse_column(name, "is ordinal, but the order of its levels is not given.", remedy)
    return list(values.sort_values(kind="stable").index)


@dataclass(frozen=True)
class Ids:
    """A sheet's study or cluster ids. They are missing where any of their parts is."""

    codes: Integers  # positions in `texts`
    texts: list[str]
    keys: Integers  # equal for spellings of one id, and -1 where it is missing
    has_variants: bool

    def named(self, cells: Cells, name: str, needed: Mask) -> NDArray[np.object_]:
        """Each `needed` row's id in its commonest spelling among them."""
        present = needed & (self.keys >= 0)
        if not self.has_variants:
            return np.where(present, np.array(self.texts, dtype=object)[self.codes], "")
        ids, merged = unify(self.codes, self.texts, present)
        _query_spellings(cells, name, merged, self.codes, self.texts, present)
        return np.array([*ids.categories, ""], dtype=object)[ids.codes]


def read_ids(cells: Cells, study: Study) -> Ids:
    missing = np.logical_or.reduce([cells.missing(name) for name in study.column])

    def read() -> Ids:
        present, joined = ~missing, np.full(cells.size, "", dtype=object)
        for number, name in enumerate(study.column):
            codes, distinct = cells.column(name).coded
            part = np.array([_id_part(text, study) for text in distinct], dtype=object)[codes]
            present &= part != ""
            joined = joined + " " + part if number else part
        codes, texts = pd.factorize(joined)
        keys, folded = pd.factorize(np.array([*map(fold, texts)], dtype=object))
        keys = np.where(present, keys[codes], -1)
        return Ids(codes, texts.tolist(), keys, len(folded) < len(texts))

    return cells.sheet.remember((study.model_dump_json(), missing.tobytes()), read)


def _id_part(text: str, study: Study) -> str:
    if study.after:
        text = re.split(re.escape(study.after), text, maxsplit=1, flags=re.IGNORECASE)[-1]
    if study.before:
        text = re.split(re.escape(study.before), text, maxsplit=1, flags=re.IGNORECASE)[0]
    return whole_number(SUFFIX.sub("", text.strip()) if study.drop_suffix else text.strip())


def _query_spellings(
    cells: Cells,
    name: str,
    merged: list[list[str]],
    codes: Integers,
    texts: Sequence[str],
    present: Mask,
) -> None:
    if merged:
        rare = {text for group in merged for text in group[1:]}
        listed = "; ".join(" = ".join(f"'{text}'" for text in group) for group in merged[:10])
        rows = present & np.array([text in rare for text in texts])[codes]
        cells.query("spellings joined", name, rows, f"Taken as the same: {listed}.")
