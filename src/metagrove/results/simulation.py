"""A power simulation's results."""

from functools import cached_property
from typing import Literal

from metagrove.plan.simulation import Simulation
from metagrove.records import FORMAT, Record
from metagrove.results.base import Number, Result
from metagrove.results.registration import Preregistration


class GridPoint(Result):
    n: int | str
    effect: float
    tau2: float
    strength: float


class PowerCell(GridPoint):
    k: int
    simulations: int
    failed: int
    power: Number
    mc_se: Number
    power_low: Number
    power_high: Number
    # Of a pooled effect or a coefficient
    truth: Number = None
    bias: Number = None
    bias_mc_se: Number = None
    rmse: Number = None
    coverage: Number = None
    coverage_mc_se: Number = None
    # Of a tree
    recovered: Number = None
    recovered_mc_se: Number = None
    found: Number = None
    false_claim: Number = None
    false_claim_mc_se: Number = None
    leaves: Number = None


class StudiesNeeded(GridPoint):
    k: int | None
    power: Number
    mc_se: Number
    message: str | None


class SimulationResults(Result):
    format: int = FORMAT
    title: str | None
    target: Literal["pooled", "coefficient", "tree"]
    measure: str
    seed: int
    settings: Record
    description: str
    varied: list[str]
    cells: list[PowerCell]
    target_power: Number
    needed: list[StudiesNeeded]
    name: str = ""
    versions: dict[str, str] = {}
    preregistration: Preregistration | None = None

    @cached_property
    def design(self) -> Simulation:
        """`settings`, typed."""
        return Simulation.checked(self.settings)
