"""The settings of a power simulation, and of the detectable effect beside a review's trees."""

from itertools import product
from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from metagrove.errors import did_you_mean
from metagrove.plan.base import Section
from metagrove.plan.baseline import (
    DEFAULT_TEST,
    DEPENDENT_METHODS,
    BaselineSettings,
    DoubleZero,
    Method,
    Robust,
    Test,
    with_usual_test,
)
from metagrove.plan.population import (
    Design,
    Effect,
    Population,
    Size,
    Studies,
    Variance,
    any_sequence,
)
from metagrove.plan.tree import Seed, TreeSettings

DEFAULT_POWER = 0.8
DEFAULT_SIMULATIONS = 10_000
DEFAULT_TREE_SIMULATIONS = 200
MAX_CELLS = 10_000
GRID = ("n", "effect", "tau2", "strength", "k")

Power = Annotated[float, Field(gt=0, lt=1)]
_Grid = (BeforeValidator(any_sequence), Field(min_length=1))


class Simulation(Population):
    """A population, a grid over it, and the analysis whose power is wanted."""

    title: str | None = None
    k: Annotated[list[Studies], *_Grid]
    n: Annotated[list[Size], *_Grid]
    effect: Annotated[list[Effect], *_Grid] = Field(default=[0.0])
    tau2: Annotated[list[Variance], *_Grid] = Field(default=[0.0])
    strength: Annotated[list[Effect], *_Grid] = Field(default=[1.0])
    method: Method | None = None  # None: the baseline's rule
    test: Test = DEFAULT_TEST
    robust: Robust = "guarded"
    variance: Literal["own", "pooled"] | None = None
    double_zero: DoubleZero = "weightless"
    alpha: float = Field(default=0.05, gt=0, lt=1)
    coefficient: str | None = None
    tree: TreeSettings | None = None
    simulations: int = Field(default=DEFAULT_SIMULATIONS, ge=1, le=1_000_000_000)
    target_power: Power | None = DEFAULT_POWER
    max_k: Studies = 500
    seed: Seed | None = None

    @property
    def target(self) -> Literal["pooled", "coefficient", "tree"]:
        if self.tree is not None:
            return "tree"
        return "pooled" if self.coefficient is None else "coefficient"

    @property
    def baseline(self) -> BaselineSettings:
        """How each simulated review is analysed."""
        names = ("method", "test", "robust", "rho", "double_zero")
        return BaselineSettings(**{name: getattr(self, name) for name in names})

    def cells(self) -> list[dict[str, Any]]:
        """Each combination of the grid's values, with `k` changing fastest."""
        values = product(*(getattr(self, name) for name in GRID))
        return [dict(zip(GRID, cell, strict=True)) for cell in values]

    def design(self, cell: dict[str, Any]) -> Design:
        population = {name: getattr(self, name) for name in Population.model_fields}
        return Design.model_construct(**population, **cell)

    def coefficient_names(self) -> list[str]:
        """The terms of the main-effects regression on all moderators, after the intercept."""
        return [term for name, one in self.moderators.items() for term in one.terms(name)]

    @model_validator(mode="before")
    @classmethod
    def _defaults_suit_the_analysis(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("tree") is not None:
            values = {"simulations": DEFAULT_TREE_SIMULATIONS, "target_power": None, **values}
        return with_usual_test(values)

    @model_validator(mode="after")
    def _analysis_is_possible(self) -> Self:
        faults = [fault for size in self.n for fault in self.size_faults(size, max(self.k))]
        if (cells := prod(len(getattr(self, name)) for name in GRID)) > MAX_CELLS:
            faults.append(f"the grid has {cells} cells; use at most {MAX_CELLS}")
        if self.tree is not None:
            if self.coefficient is not None:
                faults.append("give either tree or coefficient, not both")
            if not self.moderators:
                faults.append("a tree needs moderators; declare some")
            if self.tree.permutations == 0:
                faults.append("a tree is supported by its permutation test; raise permutations")
        elif self.dependent and self.method not in (None, *DEPENDENT_METHODS):
            faults.append(f"{self.method} needs one effect per study; use REML, ML or FE")
        if self.method in ("MH", "GLMM") and not self.record.counts:
            faults.append(f"{self.method} pools counts; use the measure OR, or another method")
        if self.coefficient is not None:
            if self.method == "MH":
                faults.append("MH takes no moderators; leave out method or coefficient")
            terms = self.coefficient_names()
            if self.coefficient not in terms:
                faults.append(
                    f"coefficient '{self.coefficient}' is not among the moderators' terms "
                    f"({', '.join(terms) or 'none'}). {did_you_mean(self.coefficient, terms)}"
                )
            elif min(self.k) < len(terms) + 2:
                faults.append(f"{len(terms) + 1} coefficients need k of {len(terms) + 2} or more")
        if faults:
            raise ValueError("; ".join(fault.strip() for fault in dict.fromkeys(faults)))
        return self


class DetectableSettings(Section):
    """The smallest planted effect that a review's tree would have found."""

    power: Power = DEFAULT_POWER
    # None: by the review's size; 0: skip
    simulations: int | None = Field(default=None, ge=0, le=100_000)
