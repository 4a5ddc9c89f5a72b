"""The `effect:` section: a target measure, and the routes from a row's cells to it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    Field,
    TypeAdapter,
    create_model,
    field_validator,
    model_serializer,
    model_validator,
)

from metagrove.errors import did_you_mean
from metagrove.measures import MEASURES
from metagrove.plan.base import Section, Text, Texts, as_list
from metagrove.plan.conditions import ColumnSetting, Conditions
from metagrove.plan.forms import (
    BORROWED,
    CLUSTERED,
    CLUSTERING,
    CONVERTED,
    FORMS,
    ROLES,
    SIZES,
    STATISTICS,
    UNSIGNED,
    Form,
)
from metagrove.plan.spread import Spread
from metagrove.plan.tree import DEFAULT_RHO
from metagrove.plan.ways import NUMBER, Way, forms_of, open_forms


class Direction(ColumnSetting):
    """The column that gives a reported statistic its sign."""

    column: Text
    positive: Texts = Field(default=["positive", "pos", "+", "1"])
    negative: Texts = Field(default=["negative", "neg", "-", "-1"])
    always: bool = False  # true: also for means, counts and computed effects


class Flip(ColumnSetting):
    """The column that says which effects to reverse, such as those where lower is better."""

    column: Text
    reverse: Texts = Field(default=["-1"], min_length=1)
    keep: Texts | None = None  # None: the column's one other value


class Borrowing(Section):
    """Missing SDs come from the rows that agree in these columns, such as the scale's name."""

    within: Texts = Field(default=[])


class Aggregate(Section):
    """One effect for the rows of a study that agree in these columns."""

    within: Texts = Field(default=[])
    rho: float = Field(default=DEFAULT_RHO, ge=0, le=1)
    weighted: bool = True  # false: their plain mean

    @model_validator(mode="after")
    def _weights_exist(self) -> Self:
        if self.weighted and self.rho == 1:
            raise ValueError("`rho: 1` leaves no weights to find; add `weighted: false`")
        return self


class _Roles(Section):
    def columns(self) -> dict[str, str]:
        values = self.__dict__
        return {role: values[role] for role in ROLES if values[role] is not None}

    @model_serializer(mode="wrap")
    def _without_unused_roles(self, dump: Any) -> Any:
        unused = set(ROLES) - self.columns().keys()
        return {key: value for key, value in dump(self).items() if key not in unused}


# A setting for each role, which names its column.
if TYPE_CHECKING:
    Roles = _Roles
else:
    Roles = create_model("Roles", __base__=_Roles, **dict.fromkeys(ROLES, (Text | None, None)))


class Route(Roles):
    name: Text | None = None
    when: Conditions = Field(default={})
    flip: bool = False  # reverses every effect of this route


_ANY_ROUTE = Route.model_construct()


class Effect(Roles):
    measure: str = Field(description=f"Choose one of {', '.join(MEASURES)}.")
    routes: list[Route] = Field(default=[], max_length=100)
    direct_first: bool = True  # within a route, what needs no conversion goes before what does
    spread: Spread | None = None
    direction: Direction | None = None
    flip: Flip | None = None
    shared_control: Text | Annotated[list[Text], Field(min_length=1)] | None = None
    split_control: bool = False  # in place of the covariance that a shared control implies
    add: float = Field(default=0.5, ge=0)
    to: Literal["only0", "all", "if0all", "none"] | None = None  # None: as suits the measure
    drop00: bool = False
    level: float = Field(default=95, ge=50, lt=100)
    variance: Literal["own", "pooled"] | None = None  # None: as suits the data
    pre_post: Literal["morris", "becker", "change"] = "morris"
    borrow_sd: Borrowing | None = None
    leave_out: Texts = Field(default=[])  # routes, by name
    strict: bool = True  # false lets pass the faults that are told from a pattern or a range

    @field_validator("borrow_sd", mode="before")
    @classmethod
    def _yes_or_no(cls, given: Any) -> Any:
        if isinstance(given, bool | str):  # a plan's file has text
            return {} if TypeAdapter(bool).validate_python(given) else None
        return given

    @field_validator("pre_post", mode="before")
    @classmethod
    def _any_case(cls, given: Any) -> Any:
        return given.lower() if isinstance(given, str) else given

    @field_validator("measure")
    @classmethod
    def _known_measure(cls, given: str) -> str:
        measure = given.strip().upper()
        if measure not in MEASURES:
            hint = did_you_mean(measure, MEASURES)
            raise ValueError(f"'{given}' is not one of {', '.join(MEASURES)}. {hint}".strip())
        return measure

    def control_columns(self) -> list[str]:
        return list(as_list(self.shared_control) or [])

    def _takes(self, form: Form) -> bool:
        """An SMD's change is over the pretest's SD or over its own, as `pre_post` says."""
        unwanted = "pretest SD" if self.pre_post == "change" else "pre-post"
        return form.source != unwanted or not MEASURES[self.measure].formula("pretest SD")

    def ways(self) -> list[Way]:
        ways, last_resorts, inherited = [], [], self.columns()
        for route in self.routes or [_ANY_ROUTE]:
            own = route.columns()
            columns = inherited | own
            forms = open_forms(self.measure, frozenset(columns), frozenset(own))
            forms = [pair for pair in forms if self._takes(pair[0])]
            if self.direct_first:
                forms = sorted(forms, key=lambda pair: pair[0].converted or pair[1].converted)
            for form, formula in forms:
                roles = (*form.roles, *SIZES, *CLUSTERING)
                used = {role: columns[role] for role in roles if role in columns}
                way = Way(route.name or form.name, form, formula, used, route.when, route.flip)
                if self.spread and form.deviations:
                    ways += [way.with_spread(k, route.name) for k in self.spread.kinds(self.level)]
                else:
                    ways.append(way)
                if self.borrow_sd and way.lends:
                    last_resorts.append(way.borrowing(route.name))
        return ways + last_resorts

    @model_validator(mode="after")
    def _routes_lead_to_the_measure(self) -> Self:
        ways = self.ways()
        kinds = {way.form.kind for way in ways}
        used = {pair for way in ways for pair in way.columns.items()}
        faults = []
        parts: list[Roles] = [self, *self.routes]
        for number, part in enumerate(parts):
            idle = [role for role, column in part.columns().items() if (role, column) not in used]
            idle = [role for role in idle if role not in (*SIZES, *CLUSTERING)]
            if idle or (not ways and not self.routes):
                lead = f"route {number}: " if number else ""
                beside: list[Roles] = [self, part] if number else parts
                named = {role for one in beside for role in one.columns()}
                faults.append(lead + self._advice(idle, named))
        if not faults and not ways:
            faults.append(self._advice([], set()))
        if self.direction is None and (unsigned := sorted(kinds & set(UNSIGNED))):
            faults.append(f"{', '.join(unsigned)} has no sign, so name a column in `direction`")
        always = bool(self.direction and self.direction.always)
        if self.direction and not always and ways and not kinds & set(STATISTICS):
            faults.append(
                "`direction` gives reported statistics (t, F, p, ...) their sign, and no route "
                "has one; to reverse some effects, use `flip`"
            )
        if (always or self.flip or any(way.flip for way in ways)) and not MEASURES[
            self.measure
        ].signed:
            faults.append(f"{self.measure} has no sign to flip")
        if ways:
            faults += self._design_faults(ways)
        if faults:
            raise ValueError("; ".join(faults))
        return self

    def _design_faults(self, ways: list[Way]) -> Iterator[str]:
        if self.shared_control and not any(way.form.splits_control for way in ways):
            if self.split_control:
                yield "`split_control` needs a route from the two groups' sizes or counts"
            elif MEASURES[self.measure].groups == 1:
                yield "`shared_control` needs a route from the two groups' sizes or counts"
        if any(way.form.kind == "r" and NUMBER.fullmatch(way.columns["ri"]) for way in ways):
            yield "a number as `ri` is the correlation of two occasions; name `pairs` or a pretest"
        if self.spread and not any(way.form.deviations for way in ways):
            yield "`spread` says what `sd1i` and the other SD roles hold, and no route has one"
        if self.borrow_sd and not any(way.borrows for way in ways):
            yield "`borrow_sd` needs a route from means, their SDs and the sample sizes"
        if any(("icc" in way.columns) != ("cluster_size" in way.columns) for way in ways):
            yield "a cluster trial needs both `cluster_size` and `icc`, or else `design_effect`"
        if self.leave_out:
            # Any form's name will do, since one variant serves outcomes with different routes.
            known = {name for way in ways for name in way.names(clustered=True)}
            known |= {name for form in FORMS for name in form.names}
            known |= {BORROWED.casefold(), CLUSTERED, CONVERTED}
            for name in self.leave_out:
                if name.casefold() not in known:
                    routes = ", ".join(dict.fromkeys(f"'{way.name}'" for way in ways))
                    hint = did_you_mean(name, sorted(known)) or f"Here: {routes}, {CONVERTED}."
                    yield f"leave_out: '{name}' is not a route. {hint}"

    def _advice(self, idle: list[str], named: set[str]) -> str:
        forms = [pair for pair in forms_of(self.measure) if self._takes(pair[0])]
        shared = max(len(set(form.roles) & set(idle)) for form, _ in forms)
        if shared:
            nearest = [form for form, _ in forms if len(set(form.roles) & set(idle)) == shared]
            lacking = sorted((set(form.roles) - named for form in nearest), key=len)
            if not lacking[0]:
                return f"no route uses {', '.join(idle)}; give them an entry under `routes`"
            least = [roles for roles in lacking if not any(other < roles for other in lacking)]
            worded = [", ".join(role for role in ROLES if role in roles) for roles in least]
            options = ", or else ".join(list(dict.fromkeys(worded))[:3])
            return f"{self.measure} from {', '.join(idle)} also needs {options}"
        usual: dict[str, str] = {}
        for form, formula in forms:
            if not (form.converted or formula.converted):
                usual.setdefault(form.kind, " ".join(form.roles))
        lead = f"{self.measure} has no use for {', '.join(idle)}; " if idle else ""
        return f"{lead}name the columns for a route, such as: {' | '.join(usual.values())}"
