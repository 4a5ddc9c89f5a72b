"""What simulated studies look like: their sizes, moderators and true effects."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from metagrove.errors import did_you_mean
from metagrove.measures import MEASURES, Measure
from metagrove.plan.base import MAX_LEVELS, Section
from metagrove.plan.tree import DEFAULT_RHO, Rho

MAX_STUDIES = 200_000
MAX_ROWS = 2_000_000
MAX_EFFECTS_PER_STUDY = 1_000
# The columns of simulated data, which a moderator may not be named after.
COLUMNS = (
    *("study", "yi", "vi", "n1", "n2", "true_mean", "true_effect"),
    *("m1i", "sd1i", "m2i", "sd2i", "ai", "bi", "ci", "di", "ri"),
)


def any_sequence(value: Any) -> Any:
    """One value, or any sequence of them (a range, an array), as a list."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _is_a_meta_analysis(k: int) -> int:
    if k < 2:
        raise ValueError("a meta-analysis needs at least 2 studies")
    return k


Count = Annotated[int, Field(ge=1, le=1_000_000_000)]
Studies = Annotated[int, Field(le=MAX_STUDIES), AfterValidator(_is_a_meta_analysis)]
Effect = Annotated[float, Field(ge=-100, le=100)]
Variance = Annotated[float, Field(ge=0, le=100)]


class Size(Section):
    """Whole numbers, one a study: `values` in turn, or draws from a distribution."""

    values: list[Count] | None = Field(default=None, min_length=1)
    distribution: Literal["normal", "lognormal", "poisson", "uniform"] | None = None
    mean: float | None = Field(default=None, gt=0, le=1e9)
    sd: float | None = Field(default=None, ge=0, le=1e9)
    min: Count | None = None
    max: Count | None = None

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, size: Any) -> Any:
        if isinstance(size, Size):
            return size
        if not isinstance(size, dict):
            return {"values": any_sequence(size)}
        if size.get("values") is None and size.get("distribution") is None:
            return {**size, "distribution": "uniform" if size.get("mean") is None else "normal"}
        return size

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        given = {name for name, value in self if value is not None} - {"distribution"}
        needs = {None: ["values"], "uniform": ["min", "max"], "poisson": ["mean"]}
        needed = needs.get(self.distribution, ["mean", "sd"])
        limits = {"min", "max"} if self.distribution else set()
        if not set(needed) <= given <= {*needed, *limits}:
            raise ValueError(f"{self.distribution or 'listed'} sizes take {' and '.join(needed)}")
        if self.max is not None and (self.min or 1) > self.max:
            raise ValueError("min is above max")
        return self

    def label(self) -> int | str:
        """The size itself where it is fixed, or else a few words."""
        if self.values is not None:
            low, high = min(self.values), max(self.values)
            return low if low == high else f"{low} to {high} (listed)"
        if self.distribution == "uniform":
            return f"{self.min} to {self.max} (uniform)"
        spread = "" if self.sd is None else f", SD {self.sd:g}"
        return f"mean {self.mean:g}{spread} ({self.distribution})"

    def stated(self) -> list[float]:
        """The sizes and limits that the user wrote."""
        return [*(self.values or []), *filter(None, [self.mean, self.min, self.max])]


class SimulatedModerator(Section):
    """`effect` is a slope (binary, numeric), or one shift for each level."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: Literal["binary", "nominal", "ordinal", "numeric"]
    levels: list[str] = Field(default=[], max_length=MAX_LEVELS)
    shares: list[Annotated[float, Field(gt=0)]] | None = None
    distribution: Literal["normal", "uniform"] = "normal"
    per: Literal["study", "effect"] = "study"
    effect: Annotated[list[Effect], BeforeValidator(any_sequence)] = Field(default=[])
    missing: float = Field(default=0, ge=0, lt=1)

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, values: Any) -> Any:
        values = {"type": values} if isinstance(values, str) else values
        if isinstance(values, dict) and values.get("type") in ("nominal", "ordinal"):
            count = values.get("levels", 3)
            if str(count).isdecimal():
                numbers = range(1, min(int(count), MAX_LEVELS + 1) + 1)
                return {**values, "levels": [f"L{n:0{len(str(count))}}" for n in numbers]}
        return values

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        named = self.type in ("nominal", "ordinal")
        if named and len(set(self.levels)) < max(2, len(self.levels)):
            raise ValueError("give 2 or more levels, all different")
        if self.levels and not named:
            raise ValueError("only nominal and ordinal moderators have levels; binary is 0 or 1")
        if self.effect and len(self.effect) != (len(self.levels) or 1):
            raise ValueError("effect is " + ("one number for each level" if named else "a slope"))
        if self.shares is not None and len(self.shares) != len(self.choices):
            raise ValueError(f"shares needs one number for each of {len(self.choices)} levels")
        return self

    @property
    def choices(self) -> list[str]:
        return ["0", "1"] if self.type == "binary" else self.levels

    def terms(self, name: str) -> list[str]:
        """Its coefficients in a regression."""
        return [f"{name}[{level}]" for level in self.levels[1:]] or [name]


class Condition(Section):
    """Some levels, or the numbers from `min` up to but not including `max`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    levels: list[str] = Field(default=[])
    min: float | None = None
    max: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, values: Any) -> Any:
        return values if isinstance(values, dict | Condition) else {"levels": any_sequence(values)}


class Subgroup(Section):
    """Rows that meet all conditions have their own effect or tau2. The first match counts."""

    when: dict[str, Condition] = Field(min_length=1)
    effect: Effect | None = None
    tau2: Variance | None = None

    @model_validator(mode="after")
    def _differs(self) -> Self:
        if self.effect is None and self.tau2 is None:
            raise ValueError("give the subgroup an effect or a tau2")
        return self


class Population(Section):
    """All but the number of studies, their size, the effect and tau2, which a grid can vary."""

    measure: Literal["SMD", "OR", "ZCOR"] = "SMD"
    n2: Size | None = None
    ratio: float = Field(default=1, ge=0.001, le=1000)
    control_risk: float = Field(default=0.3, gt=0, lt=1)
    effects_per_study: Size = Size(values=[1])
    rho: Rho = DEFAULT_RHO
    tau2_within: Variance = 0
    heterogeneity: Literal["normal", "skewed"] = "normal"
    moderators: dict[str, SimulatedModerator] = Field(default={})
    subgroups: list[Subgroup] = Field(default=[])

    @property
    def record(self) -> Measure:
        return MEASURES[self.measure]

    @property
    def smallest_group(self) -> int:
        return (self.record.too_few + 1) // (self.record.groups or 1)

    @property
    def dependent(self) -> bool:
        return self.effects_per_study.label() != 1

    @property
    def rows_per_study(self) -> float:
        """Roughly, for limits and for sizing blocks of work."""
        stated = self.effects_per_study.stated()
        return self.effects_per_study.mean or sum(stated) / len(stated)

    def size_faults(self, size: Size, k: int = 1) -> list[str]:
        faults, smallest = [], self.smallest_group
        if min(size.stated()) < smallest:
            faults.append(f"{self.measure} needs at least {smallest} participants in a group")
        elif self.ratio < 1 and round(min(size.stated()) * self.ratio) < smallest:
            faults.append(f"ratio leaves fewer than {smallest} participants in the second group")
        if k * self.rows_per_study > MAX_ROWS:
            faults.append(f"{k} studies would have more than {MAX_ROWS} effects")
        return faults

    @model_validator(mode="after")
    def _population_is_possible(self) -> Self:
        faults = [] if self.n2 is None else self.size_faults(self.n2)
        if self.n2 is not None and self.ratio != 1:
            faults.append("give either n2 or ratio, not both")
        if self.record.groups == 1 and (self.n2 is not None or self.ratio != 1):
            faults.append("a correlation has one group; leave out n2 and ratio")
        if max(self.effects_per_study.stated()) > MAX_EFFECTS_PER_STUDY:
            faults.append(f"use at most {MAX_EFFECTS_PER_STUDY} effects per study")
        faults += [f"rename the moderator '{name}'" for name in self.moderators if name in COLUMNS]
        for subgroup in self.subgroups:
            faults += filter(None, map(self._condition_fault, subgroup.when.items()))
        if faults:
            raise ValueError("; ".join(faults))
        return self

    def _condition_fault(self, named: tuple[str, Condition]) -> str | None:
        name, condition = named
        if name not in self.moderators:
            return f"'{name}' is not a moderator. {did_you_mean(name, self.moderators)}".strip()
        choices = self.moderators[name].choices
        ranged = condition.min is not None or condition.max is not None
        if not choices:
            return None if ranged and not condition.levels else f"give '{name}' a min or a max"
        if ranged or not condition.levels or not set(condition.levels) <= set(choices):
            return f"give '{name}' one or more of its levels ({', '.join(choices)})"
        return None


class Design(Population):
    """One set of studies: the keywords of `simulate_studies`."""

    k: int = Field(ge=1, le=MAX_STUDIES)
    n: Size
    effect: Effect = 0
    tau2: Variance = 0
    strength: Effect = 1  # multiplies every moderator's and subgroup's departure from `effect`

    @model_validator(mode="after")
    def _groups_are_possible(self) -> Self:
        if faults := self.size_faults(self.n, self.k):
            raise ValueError("; ".join(faults))
        return self
