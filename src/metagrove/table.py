"""A caller's DataFrame as checked, coded arrays: the input of every model and tree."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_list_like

from metagrove.errors import InputError, Problem, did_you_mean
from metagrove.text import fold, tidy

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

Columns = str | Sequence[str]

# Columns of a review's effects. Their prefixes keep them apart from the moderators' names.
CLUSTER, CONTROL, OUTCOME = "id: cluster", "id: control", "id: outcome"
COUNTS = ("count: events1", "count: total1", "count: events2", "count: total2")
REVERSED, LOADING, GROWTH = "count: reversed", "shared: loading", "variance: growth"
FROM, SHEET = "from: ", "sheet: "  # before a role, and before a column that the report shows

LARGEST = 1e30  # the models take high powers of effects and weights
ROWS_NAMED = 25
_DATE = re.compile(r"\d{4}-\d\d-\d\d( |T|$)")
_MOST_CODES = 10
_LEAST_VARIANCE = 1e-12  # of the median; below it, one weight leaves no digits for the others


@dataclass(frozen=True)
class Moderator:
    """Numbers, or positions in `levels`. NaN is missing in both cases."""

    name: str
    kind: Literal["numeric", "ordinal", "nominal"]
    values: Floats
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Counts:
    """As in the sheet: no correction, and no control group split. NaN where a row has none.

    A total is persons or time. A measure of one group has only the first two.
    """

    events1: Floats
    total1: Floats
    events2: Floats
    total2: Floats
    reversed: NDArray[np.bool_]  # the row's effect is that of group 2 against group 1

    def take(self, rows: Integers) -> "Counts":
        return Counts(*(getattr(self, field.name)[rows] for field in fields(self)))


@dataclass(frozen=True)
class EffectTable:
    """Rows in the caller's order. `study` holds positions in `study_names`."""

    y: Floats
    v: Floats
    study: Integers
    study_names: Sequence[Any]
    moderators: tuple[Moderator, ...]
    cluster: Integers | None = None  # each study lies in one
    # Known in a review, and not from `yi` and `vi` alone
    measure: str | None = None
    n1: Floats | None = None
    n2: Floats | None = None
    counts: Counts | None = None
    control: Integers | None = None  # equal in the rows that share a control group; else -1
    loading: Floats | None = None  # two such rows covary by the product of their loadings
    growth: Floats | None = None  # the factor of y² in v where the sizes do not tell it; else NaN

    @property
    def dependent(self) -> bool:
        return len(self.study_names) < len(self.y)

    def take(self, rows: Integers) -> "EffectTable":
        """These rows, with studies and clusters numbered again in order of appearance."""
        study, kept = pd.factorize(self.study[rows])
        known = {name: getattr(self, name) for name in ("n1", "n2", "control", "loading", "growth")}
        return replace(
            self,
            y=self.y[rows],
            v=self.v[rows],
            study=study,
            study_names=np.asarray(self.study_names)[kept].tolist(),
            moderators=tuple(replace(m, values=m.values[rows]) for m in self.moderators),
            cluster=None if self.cluster is None else pd.factorize(self.cluster[rows])[0],
            counts=self.counts and self.counts.take(rows),
            **{name: values[rows] for name, values in known.items() if values is not None},
        )

    def canonical_order(self) -> Integers:
        """An order of the rows that sorting the sheet or renaming its studies cannot change.

        The rows of a study stand together, as do the studies of a cluster. Both are ordered by
        their content.
        """
        keys = [self.v, self.y, *(moderator.values for moderator in self.moderators)]
        order = np.argsort(self.v, kind="stable")
        if (self.v[order[1:]] == self.v[order[:-1]]).any():
            order = np.lexsort(keys[::-1])
        if not self.dependent and self.cluster is None:
            return order
        content = np.column_stack(keys)[order]
        differs = (content[1:] != content[:-1]) & ~(np.isnan(content[1:]) & np.isnan(content[:-1]))
        ranks = np.empty(len(order), np.int64)
        ranks[order] = np.concatenate([[0], np.cumsum(differs.any(axis=1))])
        for group in (self.study, self.cluster):
            if group is not None:
                order = _together(order, group, ranks)
        return order


def _together(order: Integers, group: Integers, ranks: Integers) -> Integers:
    """`order` with each group's rows side by side, and the groups sorted by their rows' ranks."""
    rows_of: list[list[int]] = [[] for _ in range(group.max() + 1)]
    for member, rank in zip(group[order].tolist(), ranks[order].tolist(), strict=True):
        rows_of[member].append(rank)
    place = np.argsort(sorted(range(len(rows_of)), key=rows_of.__getitem__))
    return order[np.argsort(place[group[order]], kind="stable")]


def effect_table(
    data: pd.DataFrame,
    moderators: Sequence[str] | str,
    yi: str,
    vi: str,
    study: Columns | None,
    cluster: Columns | None = None,
    for_trees: bool = False,
) -> EffectTable:
    """Check and code the named columns. One InputError lists all that is wrong."""
    names, of_study, of_cluster = _listed(moderators), _listed(study), _listed(cluster)
    require_columns(data, [yi, vi, *names, *of_study, *of_cluster])
    if len(data) == 0:
        raise InputError("The data have no rows.")
    problems = [
        Problem("is listed twice as a moderator.", "List it once.", column=name)
        for name in dict.fromkeys(names)
        if names.count(name) > 1
    ]

    def refuse(bad: NDArray[np.bool_], column: str, message: str, remedy: str) -> None:
        if bad.any():
            problems.append(Problem(message, remedy, row=name_rows(data.index[bad]), column=column))

    y, v = as_numbers(data[yi]), as_numbers(data[vi])
    fix = "Correct or remove these rows."
    refuse(~np.isfinite(y), yi, "the effect is not a finite number.", fix)
    refuse(~(np.isfinite(v) & (v > 0)), vi, "the variance is not finite and positive.", fix)
    if not problems:
        refuse(np.abs(y) > LARGEST, yi, f"the effect is beyond ±{LARGEST:g}.", "Use other units.")
        extreme = ((v > LARGEST) | (v < 1 / LARGEST)) & for_trees
        outside = f"the variance is outside {1 / LARGEST:g} to {LARGEST:g}."
        refuse(extreme, vi, outside, "Use other units.")
        refuse(
            v < _LEAST_VARIANCE * np.partition(v, len(v) // 2)[len(v) // 2],
            vi,
            f"the variance is less than {_LEAST_VARIANCE:g} of the median variance.",
            "Look for a standard deviation that stands in for 0.",
        )
    coded = tuple(_moderator(name, data[name], refuse) for name in names)
    for moderator in coded:
        if moderator.kind == "numeric":
            refuse(np.isinf(moderator.values), moderator.name, "the value is infinite.", fix)

    study_names: Any = data.index
    studies, clusters = np.arange(len(data), dtype=np.int64), None
    if of_study:
        studies, study_names = _ids(data, of_study)
        refuse(studies < 0, of_study[0], "the study id is missing.", "Give each row an id.")
    if of_cluster:
        clusters = _ids(data, of_cluster)[0]
        refuse(clusters < 0, of_cluster[0], "the cluster is missing.", "Give each row one.")
    if clusters is not None and not problems:
        first = np.unique(studies, return_index=True)[1]
        refuse(
            clusters != clusters[first][studies],
            of_cluster[0],
            "the cluster differs from that of the study's first row.",
            "A study must lie in one cluster: choose a column that is constant within studies.",
        )
    if problems:
        raise InputError(problems)
    return EffectTable(y, v, studies, study_names, coded, clusters)


def review_table(effects: pd.DataFrame, moderators: Sequence[str], measure: str) -> EffectTable:
    """A review's table of effects, with all that it knows of their origin."""
    # Coded here, since the plan has already settled which ids are the same.
    study, names = effects["study"].array.factorize()
    data = effects.assign(study=study).set_axis(effects["row"])
    cluster = CLUSTER if CLUSTER in effects else None
    table = effect_table(data, moderators, "yi", "vi", "study", cluster, for_trees=bool(moderators))
    counts = control = loading = None
    if COUNTS[0] in effects and effects[COUNTS[0]].notna().any():
        events1, total1, events2, total2 = (as_numbers(effects[name]) for name in COUNTS)
        counts = Counts(events1, total1, events2, total2, effects[REVERSED].to_numpy(bool))
    if CONTROL in effects:
        control = effects[CONTROL].factorize()[0]
    if LOADING in effects and effects[LOADING].any():
        loading = as_numbers(effects[LOADING])
    n1, n2 = as_numbers(effects["n1"]), as_numbers(effects["n2"])
    table = replace(table, study_names=names.tolist(), measure=measure, n1=n1, n2=n2)
    growth = as_numbers(effects[GROWTH]) if GROWTH in effects else None
    return replace(table, counts=counts, control=control, loading=loading, growth=growth)


def _listed(names: Columns | None) -> list[Any]:
    if names is None:
        return []
    return list(names) if is_list_like(names) else [names]


def _ids(data: pd.DataFrame, columns: Sequence[str]) -> tuple[Integers, Any]:
    """Each row's code, -1 where an id is empty, and the names. Case and spacing do not count."""
    if len(columns) > 1:
        parts = [_ids(data, [column]) for column in columns]
        words = [np.array([*map(level_name, names), ""])[codes] for codes, names in parts]
        keys = pd.MultiIndex.from_arrays([codes for codes, _ in parts]).factorize()[0]
        first = np.unique(keys, return_index=True)[1]
        empty = np.any([codes < 0 for codes, _ in parts], axis=0)
        return np.where(empty, -1, keys), [" ".join(part[at] for part in words) for at in first]
    codes, found = _distinct(data[columns[0]])
    if found.dtype.kind in "fiub":
        return codes.astype(np.int64), found.tolist()
    names: list[Any] = []
    position = {"": -1}
    lookup = []
    for name in found.tolist():
        lookup.append(position.setdefault(fold(level_name(name)), len(names)))
        if lookup[-1] == len(names):
            names.append(tidy(name) if isinstance(name, str) else name)
    return np.array([*lookup, -1], np.int64)[codes], names


def _distinct(column: pd.Series) -> tuple[Any, Any]:
    try:
        return column.array.factorize()
    except TypeError:
        message, remedy = "a cell holds several values, such as a list.", "Give each cell one."
        raise InputError(Problem(message, remedy, column=str(column.name))) from None


def require_columns(data: pd.DataFrame, names: Sequence[str]) -> None:
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"The data are a {type(data).__name__}. Pass a pandas DataFrame.")
    if odd := [name for name in names if not isinstance(name, Hashable)]:
        raise InputError(f"A {type(odd[0]).__name__} stands where one column's name is due.")
    present = data.columns.tolist()
    problems = []
    for name in dict.fromkeys(names):
        if name not in present:
            problems.append(Problem("no such column.", did_you_mean(name, present), column=name))
        elif present.count(name) > 1:
            problems.append(Problem("several columns have this name.", "Rename one.", column=name))
    if problems:
        raise InputError(problems)


def name_rows(rows: Sequence[Any] | NDArray[Any] | pd.Index) -> str:
    """Row numbers or index labels, for a message."""
    more = f" and {len(rows) - ROWS_NAMED:,} more" if len(rows) > ROWS_NAMED else ""
    return ", ".join(map(str, rows[:ROWS_NAMED])) + more


def as_numbers(column: pd.Series) -> Floats:
    """A copy of the column as floats, with NaN for what is missing or not a number."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu":
        return np.array(column.array, dtype=np.float64)
    if column.dtype.kind in "Mm":  # pandas would count the microseconds
        return np.full(len(column), np.nan)
    return pd.to_numeric(column, errors="coerce").to_numpy(np.float64, copy=True, na_value=np.nan)


def level_name(value: object) -> str:
    """A level as text. 1 and 1.0 are one level, since a missing cell turns integers into floats."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def _is_number(value: object) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def _is_time(value: object) -> bool:
    if isinstance(value, str):
        return bool(_DATE.match(value))  # as `read_sheet` writes them
    return isinstance(value, date | time | timedelta | pd.Period)


def _no_levels(values: list[Any]) -> tuple[NDArray[np.bool_], str]:
    """Which of a column's distinct values show that it holds measurements, and what they are."""
    if any(times := [*map(_is_time, values)]):
        return np.array(times), "a date or a time, which has no unit"
    # A few whole numbers beside text are codes. Others are measurements with a stray word.
    numbers = np.array([*map(_is_number, values)], bool)
    if numbers.sum() >= _MOST_CODES or any(values[at] % 1 for at in np.flatnonzero(numbers)):
        return ~numbers, "text, among numbers"
    # One such word makes pandas read a whole column as text.
    if len(values) > _MOST_CODES:
        written = as_numbers(pd.Series([*map(str, values)], dtype=object))
        if (numerals := np.isfinite(written)).all():
            return written % 1 > 0, "a number that is stored as text"
        if numerals.sum() > _MOST_CODES:
            return ~numerals, "text, among numbers"
    return np.zeros(len(values), bool), ""


def _moderator(name: str, column: pd.Series, refuse: Callable[..., None]) -> Moderator:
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
        codes, uniques = _distinct(column)
        values = uniques.tolist()
        if values and all(map(_is_number, values)):
            return Moderator(name, "numeric", as_numbers(column))
        odd, fault = _no_levels(values)
        remedy = 'Make the column numeric, or categorical with .astype("category").'
        refuse(np.append(odd, False)[codes], name, f"the value is {fault}.", remedy)
        found = [level_name(level) for level in values]
        levels = sorted(set(found))
    position = {level: index for index, level in enumerate(levels)}
    lookup = np.array([*(position[level] for level in found), np.nan], dtype=np.float64)
    return Moderator(name, kind, lookup[codes], tuple(levels))
