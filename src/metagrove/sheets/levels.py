"""Levels and study ids: one spelling for each, whatever the order of the rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from metagrove.plan.base import MAX_LEVELS
from metagrove.plan.sheet import Moderator, Study
from metagrove.sheets.cells import Cells
from metagrove.sheets.selection import check_values_occur
from metagrove.sheets.sheet import Mask
from metagrove.sheets.text import fold, plain_number, tidy
from metagrove.table import Integers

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
    return pd.Categorical.from_codes(np.where(present, lookup[codes], -1), categories), sorted(
        merged
    )


def read_levels(cells: Cells, name: str, moderator: Moderator, needed: Mask) -> pd.Categorical:
    """A nominal or ordinal column, recoded and ordered as the plan says."""
    declared = [tidy(level) for level in moderator.levels or []]
    recoded = {tidy(old): tidy(new) for old, new in moderator.recodings()}
    check_values_occur(cells, name, list(recoded))
    respell = _matcher([*declared, *([] if declared else recoded.values())])
    recode = _matcher(list(recoded))
    codes, distinct = cells.column(name).coded
    texts = [cells.spelling(text) for text in distinct]
    fixed = {}
    for written, text in zip(distinct, texts, strict=True):
        new = recoded.get(recode(written) or recode(text))
        if level := (respell(new) or new) if new else (respell(written) or respell(text)):
            fixed[text] = level
    present = needed & ~cells.missing(name, [*declared, *recoded])
    levels, merged = unify(codes, texts, present, fixed)
    _query_spellings(cells, name, merged, codes, texts, present)
    if len(levels.categories) > MAX_LEVELS:
        message = f"has {len(levels.categories):,} levels, more than the limit of {MAX_LEVELS:,}."
        cells.refuse_column(name, message, "Merge levels, or make it numeric.")
    if moderator.type == "nominal":
        return levels
    order = declared or _own_order(cells, name, levels)
    known = [level for level in order if level in levels.categories]
    # Undeclared levels stay, for the schema to refuse by row.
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


def read_study(cells: Cells, study: Study, needed: Mask) -> pd.Categorical:
    """The id of each row's study. It is missing where any of its parts is."""
    present = needed.copy()
    joined = np.full(cells.size, "", dtype=object)
    for name in study.column:
        codes, distinct = cells.column(name).coded
        part = np.array([_id_part(text, study) for text in distinct], dtype=object)[codes]
        present &= ~cells.missing(name) & (part != "")
        joined = part if name == study.column[0] else joined + " " + part
    codes, texts = pd.factorize(joined)
    ids, merged = unify(codes, texts.tolist(), present)
    _query_spellings(cells, study.column[0], merged, codes, texts.tolist(), present)
    return ids


def _id_part(text: str, study: Study) -> str:
    if study.after:
        text = re.split(re.escape(study.after), text, maxsplit=1, flags=re.IGNORECASE)[-1]
    if study.before:
        text = re.split(re.escape(study.before), text, maxsplit=1, flags=re.IGNORECASE)[0]
    text = SUFFIX.sub("", text.strip()) if study.drop_suffix else text.strip()
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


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
