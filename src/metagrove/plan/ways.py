"""The ways from a row's cells to a measure that a route's columns open."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from metagrove.measures import MEASURES, Formula
from metagrove.plan.conditions import Conditions
from metagrove.plan.forms import (
    BORROWED,
    CLUSTERED,
    CLUSTERING,
    CONVERTED,
    FORMS,
    SIZES,
    SPREADS,
    Form,
)

NUMBER = re.compile(r"-?[0-9]*\.?[0-9]+")
_COUNTS = ("ai", "bi", "ci", "di", "xi", "mi", "x1i", "x2i")


@dataclass(frozen=True)
class Way:
    """One form of one route. A row takes the first way that it has the cells for."""

    name: str
    form: Form
    formula: Formula
    columns: dict[str, str]  # by role: those of the form, and any sample sizes or clustering
    when: Conditions
    flip: bool = False
    borrows: bool = False  # it takes rows that lack a spread

    @property
    def converted(self) -> bool:
        return self.form.converted or self.formula.converted or self.borrows

    @property
    def spreads(self) -> list[str]:
        """The roles of the groups' SDs or standard errors."""
        return [
            role for role in self.form.roles if role in SPREADS and self.form.source != "effect"
        ]

    @property
    def numbers(self) -> list[str]:
        """The roles that its rows have a number for, once limits have given their SDs."""
        return [*self.columns, *["sd1i", "sd2i"] * self.form.has_limits]

    @property
    def needed(self) -> list[str]:
        """The roles whose cells a row must have."""
        return [role for role in self.form.roles if not (self.borrows and role in SPREADS)]

    @property
    def lends(self) -> bool:
        """Whether its rows have SDs that others can borrow."""
        reports = self.form.kind in ("means", "mean") and bool(self.spreads)
        return reports and not (self.borrows or self.form.halves)

    def is_constant(self, role: str) -> bool:
        """A sample size, or what a reviewer assumes, may be one number for all rows."""
        assumed = role == "ri" and self.form.correlates
        may_be = assumed or role in ("mu", "pairs") or role in SIZES or role in CLUSTERING
        return may_be and NUMBER.fullmatch(self.columns[role]) is not None

    def is_count(self, role: str) -> bool:
        return role in (*SIZES, "pairs") or (self.form.counted and role in _COUNTS)

    def route(self, clustered: bool) -> str:
        return f"{self.name}, {CLUSTERED}" if clustered else self.name

    def names(self, clustered: bool) -> set[str]:
        """All by which `leave_out` can mean this way."""
        route = self.route(clustered)
        names = {self.name, route, *route.split(", "), *[CONVERTED] * self.converted}
        return {name.casefold() for name in names} | (set() if self.borrows else self.form.names)

    def with_spread(self, kind: str, name: str | None) -> "Way":
        """For the rows whose SD cells hold this kind of spread."""
        own = self.form.name
        worded = own.replace("SD", kind) if "SD" in own or kind == "SD" else f"{own}, from {kind}"
        return replace(self, name=name or worded, form=replace(self.form, name=worded))

    def borrowing(self, name: str | None) -> "Way":
        stem = name or self.form.kind
        return replace(self, name=f"{stem}, {BORROWED}", borrows=True)


def forms_of(measure: str) -> Iterator[tuple[Form, Formula]]:
    record = MEASURES[measure]
    # The standard error printed beside an r or a proportion is not that of its transform.
    takes_se = not record.back_words or record.scale.log_axis
    for form in FORMS:
        formula = record.formula(form.source)
        if formula and (takes_se or form.roles != ("estimate", "sei")):
            yield form, formula


@lru_cache(maxsize=1000)
def open_forms(
    measure: str, named: frozenset[str], own: frozenset[str]
) -> list[tuple[Form, Formula]]:
    """The forms that these roles complete. A route's `own` roles, if any, say which it means."""
    own = own.difference(SIZES, CLUSTERING)
    unmeant = _unmeant(named)
    found = []
    for form, formula in forms_of(measure):
        if form.source == "mean" and "mu" in named:
            form = replace(form, roles=(*form.roles, "mu"))
        meant = form.kind not in unmeant and (not own or own & set(form.roles))
        if meant and named >= set(form.roles):
            found.append((form, formula))
    return found


def _unmeant(named: Collection[str]) -> set[str]:
    """Beside other counts, `di` is a cell and not Cohen's d. Beside a variance, group sizes
    describe the study, and do not replace one that is missing. Beside a pretest or pairs, `ri` is
    the correlation of the two occasions."""
    signs = {"d": ("ai", "bi", "ci"), "g": ("vi", "sei", "ci_low"), "r": ("pre_m1i", "pairs")}
    return {kind for kind, roles in signs.items() if any(role in named for role in roles)}
