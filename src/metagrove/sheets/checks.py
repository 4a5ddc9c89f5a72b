"""Coding checks on the sheet: what a second coder would query. No value is changed."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from metagrove.plan.reading import SET
from metagrove.plan.sheet import SheetPlan
from metagrove.sheets.cells import Cells, own_name
from metagrove.sheets.clusters import likely_cluster
from metagrove.sheets.levels import SUFFIX
from metagrove.sheets.results import effect_columns
from metagrove.sheets.schema import MODERATOR
from metagrove.sheets.sheet import Check, Mask, coding_check
from metagrove.table import Floats, Integers
from metagrove.text import fold, header_key

_NUMBER_CODES = (-9999, -999, -99, -88, -77, -9, 99, 777, 888, 999, 9999, 99999)
_TEXT_CODES = re.compile(
    r"[-.?*/—]+|-?9{2,}|#.*[!?]|n\.[adr]\.?|null|missing|unknown|unclear|"
    r"not (reported|stated|specified|available|applicable|given)"
)
_UP_TO_THE_YEAR = re.compile(r".*?[^\W\d_].*?(?<![0-9])(19|20)[0-9]{2}[a-z]?(?![0-9])")
_YEAR = re.compile(r"(?<![0-9])(?:19|20)[0-9]{2}(?![0-9])")
_LISTED = 10
_MOST_COLUMNS = 100  # that are tried as clusters

YEAR_HEADER = re.compile(
    r"((pub|publ|publication|published|source|study) ?)?(year|yr)( (of )?(pub\w*|study))?"
)


def check_coding(studies: pd.DataFrame, plan: SheetPlan, cells: Cells, rows: Mask) -> list[Check]:
    """`studies` are these `rows` of the `cells`."""
    checks = [
        *_check_ids(studies, plan),
        *_check_years(studies, plan, cells, rows),
        *_check_clusters(studies, plan, cells, rows),
        *_check_results(studies, plan),
    ]
    for name, moderator in plan.moderators.items():
        checks += _check_moderator(studies, studies[MODERATOR + name], moderator.column or name)
    return checks


def _check_ids(studies: pd.DataFrame, plan: SheetPlan) -> Iterable[Check]:
    label = plan.label[0] if plan.label else None
    ids, column = (studies.study, plan.study.column[0]) if plan.study else (studies.label, label)
    groups = _sharing_a_key((_paper(text), text) for text in ids.unique().tolist())
    if groups:
        remedy = "If so, give them one id in `study`, for example with `drop_suffix` or `before`."
        message = f"These may each be one paper, but count as separate studies: {_list(groups)}."
        rows = studies.row[ids.isin([text for group in groups for text in group])]
        yield coding_check("one paper", column, rows, f"{message} {remedy}")
    if plan.study is None and ids.duplicated().any():
        message = "Rows share a label, but `study: null` declares them independent."
        yield coding_check("one paper", column, studies.row[ids.duplicated(keep=False)], message)


def _check_years(
    studies: pd.DataFrame, plan: SheetPlan, cells: Cells, rows: Mask
) -> Iterable[Check]:
    """An id such as the first author's name may join several papers."""
    if plan.study is None or studies.study.is_unique:
        return
    dated = [name for name in cells.sheet.names if YEAR_HEADER.fullmatch(header_key(name))]
    for name in [*dated[:1], *plan.study.column]:
        codes, distinct = cells.column(name).coded
        found = [_YEAR.search(text[:200]) for text in distinct]
        years = pd.Series(np.array([int(one[0]) if one else np.nan for one in found])[codes[rows]])
        joined = years.groupby(studies.study).transform("nunique") > 1
        if joined.any():
            listed = _list([study] for study in studies.study[joined].unique())
            remedy = f"add '{name}' to `study`" if name in dated else "keep the year in `study`"
            message = (
                f"These count as one study each, but their rows differ in year: {listed}. "
                f"If they are separate papers, {remedy}."
            )
            yield coding_check("several years", name, studies.row[joined], message)
            return


def _check_clusters(
    studies: pd.DataFrame, plan: SheetPlan, cells: Cells, rows: Mask
) -> Iterable[Check]:
    if plan.cluster:
        return
    moderators = {
        one.column or name: studies[MODERATOR + name].factorize()[0]
        for name, one in plan.moderators.items()
    }
    results = [cells.column(own_name(name)) for name in {*effect_columns(plan.effect)}]

    def columns() -> Iterable[tuple[str, Integers]]:
        for name in cells.sheet.names[:_MOST_COLUMNS]:
            if cells.column(name) not in results:
                known = (own for own in moderators if cells.column(own) is cells.column(name))
                codes = np.where(cells.missing(name), -1, cells.column(name).coded[0])
                yield next(known, name), codes[rows]

    if found := likely_cluster(studies.study.factorize()[0], columns(), moderators):
        message = (
            f"{found.words()}. If its studies are dependent, as those of one lab or species are, "
            "name it in `cluster`; otherwise their likeness can pass for a moderator's effect."
        )
        yield coding_check("likely cluster", found.column, [], message)


def _paper(study: str) -> str:
    text = fold(study[:200])
    match = _UP_TO_THE_YEAR.match(text)
    text = match[0] if match else SUFFIX.sub("", text)
    return re.sub(r"\bet al\b|\band\b|(?<![0-9])[\W_]+|[\W_]+(?![0-9])", "", text) or study


def _check_results(studies: pd.DataFrame, plan: SheetPlan) -> Iterable[Check]:
    coding = [name for name in studies.columns if name.startswith((MODERATOR, SET))]
    coding.append("study" if plan.study else "label")
    repeated, taken = np.zeros(len(studies), dtype=bool), studies["way"].to_numpy()
    coded: dict[str, Floats] = defaultdict(lambda: np.full(len(studies), np.nan))
    for number, way in enumerate(plan.effect.ways()):
        if not (rows := taken == number).any():
            continue
        # Two or three numbers agree by chance, as do small counts; six measurements do not.
        alike = [*way.columns, *([] if way.form.kind in ("means", "change") else coding)]
        repeated |= rows & studies.duplicated(["way", *alike], keep=False).to_numpy()
        for role, name in way.columns.items():
            if not way.is_constant(role):
                coded[name][rows] = studies[role].to_numpy()[rows]
    if repeated.any():
        message = "These rows repeat one another's results. Was a result entered twice?"
        yield coding_check("duplicate rows", None, studies.row[repeated], message)
    for name, values in coded.items():
        yield from _check_number_codes(studies, values, name)


def _check_number_codes(studies: pd.DataFrame, values: Floats, name: str) -> Iterable[Check]:
    """A usual code is queried where it lies far outside the column's other values."""
    is_code = np.isin(values, _NUMBER_CODES)
    others = values[~is_code & ~np.isnan(values)]
    if is_code.any() and len(others):
        low, high = np.quantile(others, [0, 0.99])
        far = (values > high + (high - low) / 3) | (values < min(low - (high - low) / 3, 0))
        if (found := is_code & (far | ((values < 0) & (low >= 0)))).any():
            codes = ", ".join(f"{code:g}" for code in np.unique(values[found]))
            message = f"{codes} may be a code for missing. If so, list it under `missing`."
            yield coding_check("missing code", name, studies.row[found], message)


def _check_moderator(studies: pd.DataFrame, values: pd.Series, name: str) -> Iterable[Check]:
    distinct, observed = values.nunique(), values.count()
    if distinct <= 1:
        state = "is missing in every row" if distinct == 0 else "has one value throughout"
        yield coding_check("constant", name, [], f"This moderator {state}.")
    if values.dtype == float:
        yield from _check_number_codes(studies, values.to_numpy(), name)
        counts_rows = distinct == observed == np.ptp(values.dropna()) + 1 if observed else False
        if observed >= 10 and counts_rows and (values.dropna() % 1 == 0).all():
            yield coding_check("id-like", name, [], "This moderator numbers the rows, like an id.")
        return
    levels = values.cat.categories.tolist()
    per_study = values.groupby(studies.study, observed=True).nunique().max() == 1
    if distinct >= 6 and (
        distinct > observed / 2 or (per_study and distinct > 0.8 * studies.study.nunique())
    ):
        message = f"{distinct} levels in {observed} rows: more like an id than a moderator."
        yield coding_check("id-like", name, [], message)
    if codes := [level for level in levels if _TEXT_CODES.fullmatch(fold(level))]:
        message = (
            f"{_list([codes])} counts as a level. If it means missing, list it under `missing`."
        )
        yield coding_check("missing code", name, studies.row[values.isin(codes)], message)
    counts = values.value_counts()
    similar = _sharing_a_key((key, level) for level in levels for key in _slips(level))
    for group in similar[:_LISTED]:
        rare = sorted(group, key=lambda level: -counts[level])[1:]
        message = f"{_list([group])} may be one level. If so, join them with `merge`."
        yield coding_check("similar levels", name, studies.row[values.isin(rare)], message)


def _slips(level: str) -> set[str]:
    """The level without punctuation, and with each letter of its longer words left out in turn."""
    words = re.findall(r"[^\W_]+|[<>=≤≥+]|(?<![^\W\d_])[-.](?=[0-9])|-$", fold(level))
    keys = {"".join(words) or level}
    for at, word in enumerate(words if len(level) <= 100 else []):
        if len(word) >= 6 and word.isalpha():
            shortened = (word[:cut] + word[cut + 1 :] for cut in range(1, len(word)))
            keys |= {"".join([*words[:at], short, *words[at + 1 :]]) for short in shortened}
    return keys


def _sharing_a_key(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, ...]]:
    groups = defaultdict(set)
    for key, text in pairs:
        groups[key].add(text)
    return sorted({tuple(sorted(group)) for group in groups.values() if len(group) > 1})


def _list(groups: Iterable[Iterable[str]]) -> str:
    worded = [" / ".join(f"'{text[:60]}'" for text in [*group][:3]) for group in groups]
    return "; ".join(worded[:3]) + (f"; and {len(worded) - 3} more" if len(worded) > 3 else "")
