"""A caller's DataFrame as checked, coded arrays: the input of every model and tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metagrove.errors import InputError, Problem, did_you_mean

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

_ROWS_NAMED = 10
_LEAST_VARIANCE = 1e-12  # of the median; below it, one weight leaves no digits for the others


@dataclass(frozen=True)
class Moderator:
    """Numbers, or positions in `levels`. NaN is missing in both cases."""

    name: str
    kind: Literal["numeric", "ordinal", "nominal"]
    values: Floats
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class EffectTable:
    """Rows in the caller's order. `study` holds positions in `study_names`."""

    y: Floats
    v: Floats
    study: Integers
    study_names: Sequence[Any]
    moderators: tuple[Moderator, ...]

    @property
    def dependent(self) -> bool:
        return len(self.study_names) < len(self.y)

    def take(self, rows: Integers) -> "EffectTable":
        """These rows, with the studies numbered again in order of appearance."""
        study, kept = pd.factorize(self.study[rows])
        return EffectTable(
            self.y[rows],
            self.v[rows],
            study,
            np.asarray(self.study_names)[kept].tolist(),
            tuple(Moderator(m.name, m.kind, m.values[rows], m.levels) for m in self.moderators),
        )

    def canonical_order(self) -> Integers:
        """An order of the rows that sorting the sheet or renaming its studies cannot change.

        The rows of a study stand together, and studies are ordered by their content.
        """
        keys = [self.v, self.y, *(moderator.values for moderator in self.moderators)]
        order = np.argsort(self.v, kind="stable")
        if (self.v[order[1:]] == self.v[order[:-1]]).any():
            order = np.lexsort(keys[::-1])
        if not self.dependent:
            return order
        content = np.column_stack(keys)[order]
        differs = (content[1:] != content[:-1]) & ~(np.isnan(content[1:]) & np.isnan(content[:-1]))
        ranks = np.concatenate([[0], np.cumsum(differs.any(axis=1))])
        rows_of: list[list[int]] = [[] for _ in self.study_names]
        for study, rank in zip(self.study[order].tolist(), ranks.tolist(), strict=True):
            rows_of[study].append(rank)
        place = np.argsort(sorted(range(len(rows_of)), key=rows_of.__getitem__))
        return order[np.argsort(place[self.study[order]], kind="stable")]


def effect_table(
    data: pd.DataFrame, moderators: Sequence[str] | str, yi: str, vi: str, study: str | None
) -> EffectTable:
    """Check and code the named columns. One InputError lists all that is wrong."""
    names = [moderators] if isinstance(moderators, str) else list(moderators)
    require_columns(data, [yi, vi, *names, *([] if study is None else [study])])
    if len(data) == 0:
        raise InputError("The data have no rows.")
    problems = [
        Problem("is listed twice as a moderator.", "List it once.", column=name)
        for name in dict.fromkeys(names)
        if names.count(name) > 1
    ]

    def refuse(bad: NDArray[np.bool_], column: str, message: str, remedy: str) -> None:
        if bad.any():
            problems.append(Problem(message, remedy, row=name_rows(data, bad), column=column))

    y, v = as_numbers(data[yi]), as_numbers(data[vi])
    fix = "Correct or remove these rows."
    refuse(~np.isfinite(y), yi, "the effect is not a finite number.", fix)
    refuse(~(np.isfinite(v) & (v > 0)), vi, "the variance is not finite and positive.", fix)
    if not problems:
        refuse(
            v < _LEAST_VARIANCE * np.partition(v, len(v) // 2)[len(v) // 2],
            vi,
            f"the variance is less than {_LEAST_VARIANCE:g} of the median variance.",
            "Look for a standard deviation that stands in for 0.",
        )
    coded = tuple(_moderator(name, data[name]) for name in names)
    for moderator in coded:
        if moderator.kind == "numeric":
            refuse(np.isinf(moderator.values), moderator.name, "the value is infinite.", fix)
    study_names: Any = data.index
    studies = np.arange(len(data), dtype=np.int64)
    if study is not None:
        studies, study_names = data[study].factorize()
        refuse(studies < 0, study, "the study id is missing.", "Give each row an id.")
    if problems:
        raise InputError(problems)
    return EffectTable(y, v, studies.astype(np.int64), study_names, coded)


def require_columns(data: pd.DataFrame, names: Sequence[str]) -> None:
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"The data are a {type(data).__name__}. Pass a pandas DataFrame.")
    present = data.columns.tolist()
    problems = []
    for name in dict.fromkeys(names):
        if name not in present:
            problems.append(Problem("no such column.", did_you_mean(name, present), column=name))
        elif present.count(name) > 1:
            problems.append(Problem("several columns have this name.", "Rename one.", column=name))
    if problems:
        raise InputError(problems)


def name_rows(data: pd.DataFrame, chosen: NDArray[np.bool_]) -> str:
    """The index labels of the chosen rows, for a message."""
    labels = data.index[chosen]
    more = f" and {len(labels) - _ROWS_NAMED} more" if len(labels) > _ROWS_NAMED else ""
    return ", ".join(map(str, labels[:_ROWS_NAMED])) + more


def as_numbers(column: pd.Series) -> Floats:
    """The column as floats, with NaN for what is missing or not a number."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu":
        return np.asarray(column.array, dtype=np.float64)
    return pd.to_numeric(column, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)


def level_name(value: object) -> str:
    """A level as text. 1 and 1.0 are one level, since a missing cell turns integers into floats."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def _moderator(name: str, column: pd.Series) -> Moderator:
    dtype = column.dtype
    if dtype.kind in "fiu":
        return Moderator(name, "numeric", as_numbers(column))
    if isinstance(dtype, pd.CategoricalDtype):
        kind: Literal["ordinal", "nominal"] = "ordinal" if dtype.ordered else "nominal"
        codes = np.asarray(column.array.codes)
        found = [level_name(level) for level in dtype.categories.tolist()]
        levels = list(dict.fromkeys(found))
    else:
        kind = "nominal"
        codes, uniques = column.array.factorize()
        found = [level_name(level) for level in uniques.tolist()]
        levels = sorted(set(found))
    position = {level: index for index, level in enumerate(levels)}
    lookup = np.array([*(position[level] for level in found), np.nan], dtype=np.float64)
    return Moderator(name, kind, lookup[codes], tuple(levels))
