"""The model matrix of a meta-regression: what the rows can estimate, and notes on the rest."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metagrove.models.estimators import orthonormal_basis
from metagrove.models.model import NotFitted
from metagrove.models.rows import Rows
from metagrove.plan.baseline import RegressionSettings
from metagrove.table import EffectTable, Floats, Moderator
from metagrove.text import quoted

# A main effect is one moderator, an interaction several.
Term = tuple[Moderator, ...]

MAX_COEFFICIENTS = 250
MAX_ENTRIES = 10_000_000  # rows times coefficients
_MAX_ROBUST_ENTRIES = 15_000_000  # studies times coefficients squared
_NAMED = 8


@dataclass(frozen=True)
class Coding:
    """How moderators become columns. `levels` holds positions, the reference's first."""

    terms: Sequence[Term]
    levels: Mapping[str, Sequence[int]]
    quadratic: Collection[str] = ()

    def width(self, term: Term) -> int:
        width = 1
        for moderator in term:
            width *= len(self.levels[moderator.name]) - 1 if moderator.name in self.levels else 1
        return width + (len(term) == 1 and term[0].name in self.quadratic)

    def columns(self, values: Mapping[str, Floats], count: int) -> tuple[Floats, list[str]]:
        """One row for each coefficient, the intercept first, and their names."""
        blocks, names = [np.ones((1, count))], ["intercept"]
        for first, *others in self.terms:
            block, labels = self._factors(first, values[first.name])
            if first.name in self.quadratic and not others:
                block, labels = np.vstack([block, block**2]), [*labels, f"{first.name}^2"]
            for moderator in others:
                factors, more = self._factors(moderator, values[moderator.name])
                labels = [f"{label}:{other}" for label in labels for other in more]
                block = (block[:, None] * factors).reshape(len(labels), count)
            blocks.append(block)
            names += labels
        return np.concatenate(blocks), names

    def _factors(self, moderator: Moderator, values: Floats) -> tuple[NDArray[Any], list[str]]:
        if (name := moderator.name) not in self.levels:
            return values[None], [str(name)]
        compared = self.levels[name][1:]
        labels = [f"{name}[{moderator.levels[at]}]" for at in compared]
        return values == np.array(compared, float)[:, None], labels


@dataclass(frozen=True)
class ModelMatrix:
    """The complete rows, and in `x` the columns that are `kept` of those in `names`."""

    rows: Rows
    x: Floats
    coding: Coding
    names: list[str]
    owners: list[str | None]  # each column's term
    kept: NDArray[np.bool_]
    aliases: Floats  # each other column, as multiples of the kept ones
    faults: dict[str, str]  # by column: why it is not kept
    left_out: dict[str, str]  # by term: why it has no columns
    notes: list[str]

    @property
    def reference(self) -> dict[str, str]:
        known = {moderator.name: moderator for term in self.coding.terms for moderator in term}
        return {name: known[name].levels[order[0]] for name, order in self.coding.levels.items()}

    def owned(self, term: str) -> NDArray[np.bool_]:
        return np.array([owner == term for owner in self.owners])

    def contrasts(self, term: str) -> Floats:
        """What the term adds to all the others, those that were not kept included."""
        own = self.owned(term)
        contrasts = np.eye(len(self.x))[own[self.kept]]
        rivals = contrasts @ self.aliases[:, ~own[~self.kept]]
        if not rivals.any():
            return contrasts
        return np.linalg.svd(rivals)[0][:, np.linalg.matrix_rank(rivals) :].T @ contrasts

    def contrasts_at(self, values: Mapping[str, Floats], count: int) -> Floats:
        """For the mean at each of `count` new values; NaN where the rows say nothing of it."""
        x = self.coding.columns(values, count)[0].T
        kept = x[:, self.kept]
        gaps = np.abs(kept @ self.aliases - x[:, ~self.kept])
        unknown = (gaps > 1e-6 * (np.abs(kept) @ np.abs(self.aliases))).any(axis=1)
        for name, levels in self.coding.levels.items():
            unknown |= ~np.isin(values[name], levels)
        kept[unknown] = np.nan
        return kept


def term_name(term: Term) -> str:
    return ":".join([str(moderator.name) for moderator in term])


def model_terms(table: EffectTable, settings: RegressionSettings) -> list[Term]:
    """The main effects, which include all that are multiplied or squared, then the interactions."""
    by_name = {moderator.name: moderator for moderator in table.moderators}
    main = list(by_name) if settings.moderators is None else settings.moderators
    main = [*main, *settings.quadratic, *(name for term in settings.interactions for name in term)]
    interactions = {tuple(sorted(names)): names for names in settings.interactions}
    listed = [*([name] for name in dict.fromkeys(main)), *interactions.values()]
    return [tuple(by_name[name] for name in names) for names in listed]


def level_position(levels: Sequence[str], level: str) -> int | None:
    if level in levels:
        return levels.index(level)
    folded = [known.casefold() for known in levels]
    return folded.index(level.casefold()) if level.casefold() in folded else None


def listing(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def model_matrix(
    rows: Rows, terms: Sequence[Term], reference: Mapping[str, str], quadratic: Collection[str]
) -> ModelMatrix:
    """Raises NotFitted where no term can be estimated, or there are too many."""
    moderators = {moderator.name: moderator for term in terms for moderator in term}
    values = {name: moderator.values[rows.index] for name, moderator in moderators.items()}
    unusable, complete, gaps = _usable(values)
    left_out = {
        term_name(term): unusable[m.name] for term in terms for m in term if m.name in unusable
    }
    notes = list(unusable.values())
    if terms and len(left_out) == len(terms):
        raise NotFitted(" ".join(notes))
    terms = [term for term in terms if not left_out or term_name(term) not in left_out]
    values = {name: column[complete] for name, column in values.items() if name not in unusable}
    rows = rows.where(complete) if gaps else rows

    levels = {}
    for name, column in values.items():
        if moderators[name].kind != "numeric":
            known = moderators[name].levels
            present = np.bincount(column.astype(int)).nonzero()[0].tolist()
            first = level_position(known, reference.get(name, known[present[0]]))
            if first is None or first not in present:
                first = present[0]
                notes.append(
                    f"No row has '{reference[name]}', so the reference level of {quoted(name)} is "
                    f"'{known[first]}'."
                )
            levels[name] = [first, *(level for level in present if level != first)]
    coding = Coding(terms, levels, quadratic)
    widths = {term_name(term): coding.width(term) for term in terms}
    _check_size(rows, 1 + sum(widths.values()), np.inf, widths, gaps)
    x, names = coding.columns(values, len(rows.y))
    kept, aliases = independent_columns(x)
    _check_size(rows, int(kept.sum()), rows.studies, widths, gaps)

    faults = {}
    for at, shares in zip(np.flatnonzero(~kept), aliases.T, strict=True):
        partners = listing(quoted(names[other]) for other in np.flatnonzero(kept)[shares != 0])
        faults[names[at]] = f"{quoted(names[at])} " + (
            f"follows from {partners}" if partners else "has no rows"
        )
    if faults:
        more = f"; and {len(faults) - _NAMED} more" if len(faults) > _NAMED else ""
        notes.append(
            "Collinear terms have no coefficient, and those that they follow from include their "
            f"effect: {'; '.join(list(faults.values())[:_NAMED])}{more}."
        )
    if terms and kept.sum() == 1:
        raise NotFitted(" ".join(notes))
    owners = [None, *(name for name, width in widths.items() for _ in range(width))]
    x = x[kept] if faults else x
    return ModelMatrix(rows, x, coding, names, owners, kept, aliases, faults, left_out, notes)


def _usable(values: Mapping[str, Floats]) -> tuple[dict[str, str], NDArray[np.bool_] | slice, str]:
    """Why some moderators cannot be used; the rows that report the others; and what those lack."""
    gaps_of, unusable = {}, {}
    for name, column in values.items():
        if (count := np.count_nonzero(np.isnan(column))) == len(column):
            unusable[name] = _cannot_use(name, "values are missing in all rows")
        elif np.fmin.reduce(column) == np.fmax.reduce(column):
            unusable[name] = _cannot_use(name, "all its rows have the same value")
        elif count:
            gaps_of[name] = count
    while True:
        counts = {name: count for name, count in gaps_of.items() if name not in unusable}
        if not counts:
            return unusable, slice(None), ""
        complete = ~np.logical_or.reduce([np.isnan(values[name]) for name in counts])
        worst = sorted(counts, key=lambda name: -counts[name])
        gaps = (
            f" {complete.sum()} of {len(complete)} rows are complete; values are missing in "
            f"{listing(f'{quoted(name)} ({counts[name]})' for name in worst)}."
        )
        if complete.sum() < 2:
            raise NotFitted(f"The regression has too few rows to use.{gaps}")
        # One at a time, since the rows that it lacked may make another vary.
        for name in [*worst, *values]:
            if name not in unusable and not np.ptp(values[name][complete]):
                unusable[name] = _cannot_use(name, "it has one value in the complete rows")
                break
        else:
            return unusable, complete, gaps


def _cannot_use(name: str, why: str) -> str:
    return f"The regression cannot use {quoted(name)}: {why}."


def _check_size(rows: Rows, p: int, studies: float, widths: dict[str, int], gaps: str) -> None:
    limit = min(MAX_COEFFICIENTS, MAX_ENTRIES // len(rows.y))
    if rows.dependent:
        limit = min(
            limit, MAX_ENTRIES // 2 // len(rows.y), int((_MAX_ROBUST_ENTRIES / rows.studies) ** 0.5)
        )
    if p == 1 or p <= min(studies - 1, limit):
        return
    p, widest = 1 + sum(widths.values()), sorted(widths, key=lambda name: -widths[name])
    cause = f"need at least {p + 1} studies, and there are {rows.studies}"
    if p < rows.studies:
        cause = f"are more than the limit of {limit} for data of this size"
    raise NotFitted(
        f"The regression's {p} coefficients {cause}. They are the intercept and "
        f"{listing(f'{quoted(name)} ({widths[name]})' for name in widest)}.{gaps} "
        "Merge levels or use fewer moderators."
    )


def independent_columns(x: Floats) -> tuple[NDArray[np.bool_], Floats]:
    """Those that do not follow from earlier ones, and how each of the others does."""
    _, factor = orthonormal_basis(x)
    lengths = np.sqrt((factor**2).sum(axis=0))
    kept = factor.diagonal() > 1e-9 * lengths
    if kept.all():
        return kept, np.empty((len(x), 0))
    aliases = np.linalg.solve(factor[np.ix_(kept, kept)], factor[np.ix_(kept, ~kept)])
    return kept, aliases * (np.abs(aliases) * lengths[kept, None] > 1e-7 * lengths[~kept])
