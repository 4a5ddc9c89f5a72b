"""The `effect:` section: a target measure, and the routes from a row's cells to it."""

import re
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_serializer, model_validator

from metagrove.errors import did_you_mean
from metagrove.measures import MEASURES, Formula
from metagrove.plan.base import Section, Text, Texts
from metagrove.plan.conditions import Conditions
from metagrove.plan.forms import FORMS, SIZES, STATISTICS, UNSIGNED, Form


class ColumnSetting(Section):
    """Settings for one column. The column's name alone takes the defaults."""

    column: Text

    @model_validator(mode="before")
    @classmethod
    def _bare_column(cls, given: Any) -> Any:
        return {"column": given} if isinstance(given, str) else given


class Direction(ColumnSetting):
    """The column that gives a reported statistic its sign."""

    positive: Texts = Field(default=["positive", "pos", "+", "1"])
    negative: Texts = Field(default=["negative", "neg", "-", "-1"])


class Flip(ColumnSetting):
    """The column that says which effects to reverse, such as those where lower is better."""

    reverse: Texts = Field(default=["-1"], min_length=1)
    keep: Texts | None = None  # None: the column's one other value


class Roles(Section):
    """The column that plays each role."""

    yi: Text | None = None
    vi: Text | None = None
    sei: Text | None = None
    estimate: Text | None = None
    ci_low: Text | None = None
    ci_high: Text | None = None
    m1i: Text | None = None
    sd1i: Text | None = None
    se1i: Text | None = None
    n1i: Text | None = None
    m2i: Text | None = None
    sd2i: Text | None = None
    se2i: Text | None = None
    n2i: Text | None = None
    ai: Text | None = None
    bi: Text | None = None
    ci: Text | None = None
    di: Text | None = None
    x1i: Text | None = None
    t1i: Text | None = None
    x2i: Text | None = None
    t2i: Text | None = None
    xi: Text | None = None
    mi: Text | None = None
    ni: Text | None = None
    ri: Text | None = None
    ti: Text | None = None
    fi: Text | None = None
    zi: Text | None = None
    chi2i: Text | None = None
    pi: Text | None = None
    dfi: Text | None = None

    def columns(self) -> dict[str, str]:
        named = {role: getattr(self, role) for role in Roles.model_fields}
        return {role: column for role, column in named.items() if column is not None}

    @model_serializer(mode="wrap")
    def _without_unused_roles(self, dump: Any) -> Any:
        unused = Roles.model_fields.keys() - self.columns().keys()
        return {key: value for key, value in dump(self).items() if key not in unused}


class Route(Roles):
    name: Text | None = None
    when: Conditions = Field(default={})


@dataclass(frozen=True)
class Way:
    """One form of one route. A row takes the first way that it has the cells for."""

    name: str
    form: Form
    formula: Formula
    columns: dict[str, str]  # by role: those of the form, and any sample sizes
    when: Conditions

    def is_constant(self, role: str) -> bool:
        """A sample size or a pre-post correlation may be one number for all rows."""
        may_be = role in SIZES or (role == "ri" and self.form.kind == "change")
        return may_be and re.fullmatch(r"-?[0-9]*\.?[0-9]+", self.columns[role]) is not None


class Effect(Roles):
    measure: str = Field(description=f"Choose one of {', '.join(MEASURES)}.")
    routes: list[Route] = Field(default=[], max_length=100)
    direction: Direction | None = None
    flip: Flip | None = None
    shared_control: Text | None = None
    add: float = Field(default=0.5, ge=0)
    to: Literal["only0", "all", "if0all", "none"] = "only0"
    drop00: bool = False
    level: float = Field(default=95, ge=50, lt=100)

    @field_validator("measure")
    @classmethod
    def _known_measure(cls, given: str) -> str:
        measure = given.strip().upper()
        if measure not in MEASURES:
            hint = did_you_mean(measure, MEASURES)
            raise ValueError(f"'{given}' is not one of {', '.join(MEASURES)}. {hint}".strip())
        return measure

    def ways(self) -> list[Way]:
        ways = []
        for route in self.routes or [Route()]:
            columns = self.columns() | route.columns()
            own = route.columns().keys() - SIZES
            # Beside other counts, `di` is a cell and not Cohen's d. Beside a variance, group sizes
            # describe the study, and do not replace a variance that is missing.
            unmeant = {"d"} if columns.keys() & {"ai", "bi", "ci"} else set()
            unmeant |= {"g"} if columns.keys() & {"vi", "sei", "ci_low"} else set()
            for form in FORMS:
                formula = MEASURES[self.measure].formula(form.source)
                usable = form.kind not in unmeant and columns.keys() >= set(form.roles)
                if formula and usable and (not own or own & set(form.roles)):
                    roles = [role for role in (*form.roles, *SIZES) if role in columns]
                    used = {role: columns[role] for role in roles}
                    ways.append(Way(route.name or form.name, form, formula, used, route.when))
        return ways

    @model_validator(mode="after")
    def _routes_lead_to_the_measure(self) -> Self:
        ways = self.ways()
        kinds = {way.form.kind for way in ways}
        used = {pair for way in ways for pair in way.columns.items()}
        faults = []
        parts: list[Roles] = [self, *self.routes]
        for number, part in enumerate(parts):
            idle = [role for role, column in part.columns().items() if (role, column) not in used]
            idle = [role for role in idle if role not in SIZES]
            if idle or (not ways and not self.routes):
                lead = f"route {number}: " if number else ""
                faults.append(lead + self._advice(idle, {*self.columns(), *part.columns()}))
        if not faults and not ways:
            faults.append(self._advice([], set()))
        if self.direction is None and (unsigned := sorted(kinds & set(UNSIGNED))):
            faults.append(f"{', '.join(unsigned)} has no sign, so name a column in `direction`")
        if self.direction and ways and not kinds & set(STATISTICS):
            faults.append(
                "`direction` gives reported statistics (t, F, p, ...) their sign, and no route "
                "has one; to reverse some effects, use `flip`"
            )
        if self.flip and not MEASURES[self.measure].signed:
            faults.append(f"{self.measure} has no sign to flip")
        if self.shared_control and ways and not any(way.form.splits_control for way in ways):
            faults.append("`shared_control` needs a route from the two groups' sizes or counts")
        if faults:
            raise ValueError("; ".join(faults))
        return self

    def _advice(self, idle: list[str], named: set[str]) -> str:
        forms = [form.roles for form in FORMS if MEASURES[self.measure].formula(form.source)]
        fitting = [set(roles) for roles in forms if set(roles) & set(idle)]
        if fitting:
            nearest = min(fitting, key=lambda roles: (-len(roles & set(idle)), len(roles - named)))
            lacking = ", ".join(role for role in Roles.model_fields if role in nearest - named)
            if not lacking:
                return f"no route uses {', '.join(idle)}; give them an entry under `routes`"
            return f"{self.measure} from {', '.join(idle)} also needs {lacking}"
        usual = dict.fromkeys(map(" ".join, forms))
        lead = f"{self.measure} has no use for {', '.join(idle)}; " if idle else ""
        return f"{lead}name the columns for one of: {' | '.join(usual)}"
