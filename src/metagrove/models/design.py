"""The design matrix of a meta-regression, or the reason that there is none."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from metagrove.errors import Problem, did_you_mean
from metagrove.models.estimators import orthonormal_basis
from metagrove.models.fit import NotFitted, Rows
from metagrove.plan.baseline import DEPENDENT_METHODS, BaselineSettings
from metagrove.table import EffectTable, Floats, Moderator

# A main effect is one moderator, an interaction several.
Term = tuple[Moderator, ...]

MAX_COEFFICIENTS = 250
MAX_ENTRIES = 10_000_000  # rows times coefficients
_MAX_ROBUST_ENTRIES = 15_000_000  # studies times coefficients squared
_NAMED = 8


@dataclass(frozen=True)
class Design:
    """The complete rows, one row of `x` for each coefficient, and each term's coefficients."""

    rows: Rows
    x: Floats
    names: list[str]
    terms: dict[str, slice]
    reference: dict[str, str]


def term_name(term: Term) -> str:
    return ":".join(str(moderator.name) for moderator in term)


def model_terms(table: EffectTable, settings: BaselineSettings) -> list[Term]:
    """The main effects, which include every moderator of an interaction, then the interactions."""
    by_name = {moderator.name: moderator for moderator in table.moderators}
    main = list(by_name) if settings.moderators is None else settings.moderators
    main = [*main, *(name for names in settings.interactions for name in names)]
    interactions = {tuple(sorted(names)): names for names in settings.interactions}
    listed = [*([name] for name in dict.fromkeys(main)), *interactions.values()]
    return [tuple(by_name[name] for name in names) for names in listed]


def setting_problems(table: EffectTable, settings: BaselineSettings) -> list[Problem]:
    """Where the settings do not suit the data."""
    by_name = {moderator.name: moderator for moderator in table.moderators}
    problems = [
        Problem(f"The baseline names '{name}', which is no moderator.", did_you_mean(name, by_name))
        for name in settings.named_moderators()
        if name not in by_name
    ]
    for name, level in settings.reference.items():
        if name not in by_name or _position(by_name[name], level) is not None:
            continue
        levels = by_name[name].levels
        remedy = did_you_mean(level, levels) or f"Its levels are {listing(levels)}."
        if by_name[name].kind == "numeric":
            remedy = "It is numeric; make it nominal, or give no reference."
        problems.append(
            Problem(f"has no level '{level}' to be the reference.", remedy, column=name)
        )
    if table.dependent and settings.method not in DEPENDENT_METHODS:
        message = f"The method {settings.method} needs one effect per study, but study ids repeat."
        problems.append(Problem(message, "Use REML, ML or FE."))
    return problems


def _position(moderator: Moderator, level: str) -> int | None:
    if level in moderator.levels:
        return moderator.levels.index(level)
    folded = [known.casefold() for known in moderator.levels]
    return folded.index(level.casefold()) if level.casefold() in folded else None


def listing(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def build_design(rows: Rows, terms: Sequence[Term], settings: BaselineSettings) -> Design:
    """Raises NotFitted, naming the terms, where they cannot all be estimated."""
    moderators = {moderator.name: moderator for term in terms for moderator in term}
    values = {name: moderator.values[rows.index] for name, moderator in moderators.items()}
    missing = {name: np.isnan(column) for name, column in values.items()}
    gaps = {name: count for name, gap in missing.items() if (count := np.count_nonzero(gap))}
    left_out = ""
    if gaps:
        complete = ~np.logical_or.reduce(list(missing.values()))
        rows, values = rows.where(complete), {name: x[complete] for name, x in values.items()}
        worst = sorted(gaps, key=lambda name: -gaps[name])
        left_out = (
            f" {len(rows.y)} of {len(complete)} rows are complete; values are missing in "
            f"{listing(f'{name} ({gaps[name]})' for name in worst)}."
        )
    if len(rows.y) == 0:
        raise NotFitted(f"The regression has no rows to use.{left_out}")
    if constant := [str(name) for name, x in values.items() if (x == x[0]).all()]:
        raise NotFitted(
            f"The regression cannot use {listing(constant)}: all its rows have the same value."
            f"{left_out}"
        )
    levels = {
        name: _levels(moderator, values[name], settings.reference.get(name), left_out)
        for name, moderator in moderators.items()
        if moderator.kind != "numeric"
    }
    widths = {
        term_name(term): prod(len(levels[m.name]) - 1 for m in term if m.name in levels)
        for term in terms
    }
    _check_size(rows, widths, left_out)

    def columns(moderator: Moderator) -> list[tuple[str, Floats]]:
        name = moderator.name
        if name not in levels:
            return [(str(name), values[name])]
        return [(f"{name}[{moderator.levels[at]}]", values[name] == at) for at in levels[name][1:]]

    x = np.ones((1 + sum(widths.values()), len(rows.y)))
    names, places = ["intercept"], {}
    for term in terms:
        places[term_name(term)] = slice(len(names), len(names) + widths[term_name(term)])
        for parts in product(*map(columns, term)):
            for _, column in parts:
                x[len(names)] *= column
            names.append(":".join(label for label, _ in parts))
    _check_rank(x, names, left_out)
    reference = {name: moderators[name].levels[order[0]] for name, order in levels.items()}
    return Design(rows, x, names, places, reference)


def _levels(moderator: Moderator, values: Floats, reference: str | None, note: str) -> list[int]:
    """The positions of the levels that occur, the reference first."""
    present = np.bincount(values.astype(np.int64)).nonzero()[0].tolist()
    first = present[0] if reference is None else _position(moderator, reference)
    if first not in present:
        raise NotFitted(
            f"No row of the regression has '{reference}', the reference level of "
            f"{moderator.name}. Choose another.{note}"
        )
    return [first, *(level for level in present if level != first)]


def _check_size(rows: Rows, widths: dict[str, int], note: str) -> None:
    p = 1 + sum(widths.values())
    limit = min(MAX_COEFFICIENTS, MAX_ENTRIES // len(rows.y))
    if rows.dependent:
        limit = min(
            limit, MAX_ENTRIES // 2 // len(rows.y), int((_MAX_ROBUST_ENTRIES / rows.studies) ** 0.5)
        )
    if p == 1 or p <= min(rows.studies - 1, limit):
        return
    widest = sorted(widths, key=lambda name: -widths[name])
    cause = f"need at least {p + 1} studies, and there are {rows.studies}"
    if p < rows.studies:
        cause = f"are more than the limit of {limit} for data of this size"
    raise NotFitted(
        f"The regression's {p} coefficients {cause}. They are the intercept and "
        f"{listing(f'{name} ({widths[name]})' for name in widest)}.{note} "
        "Merge levels or use fewer moderators."
    )


def _check_rank(x: Floats, names: list[str], note: str) -> None:
    _, factor = orthonormal_basis(x)
    lengths = np.sqrt((factor**2).sum(axis=0))
    independent = factor.diagonal() > 1e-9 * lengths
    if independent.all():
        return
    kept, faults = np.flatnonzero(independent), []
    for at in np.flatnonzero(~independent):
        shares = np.linalg.solve(factor[np.ix_(kept, kept)], factor[kept, at]) * lengths[kept]
        partners = [names[other] for other in kept[np.abs(shares) > 1e-7 * lengths[at]]]
        fault = f"follows from {listing(partners)}" if partners else "has no rows"
        faults.append(f"{names[at]} {fault}")
    more = f"; and {len(faults) - _NAMED} more" if len(faults) > _NAMED else ""
    raise NotFitted(
        f"The regression's terms are collinear: {'; '.join(faults[:_NAMED])}{more}.{note} "
        "Merge levels or leave one of them out."
    )
