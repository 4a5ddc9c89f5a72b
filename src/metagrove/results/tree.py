"""A fitted tree, as results.json holds it."""

from typing import Any, Literal

from pydantic import field_validator

from metagrove.plan.tree import TreeSettings
from metagrove.results.base import Number, Result

TreeVerdict = Literal["supported", "unsupported", "untested", "no split"]


class UsedSettings(TreeSettings):
    """With the values that depend on the data filled in."""

    @field_validator("folds", mode="before")
    @classmethod
    def _folds_are_usable(cls, folds: Any) -> Any:
        return folds  # a review of one study has one fold


class Subgroup(Result):
    rule: str
    k: int
    studies: int
    estimate: Number
    se: Number
    df: Number
    z: Number
    naive_low: Number
    naive_high: Number
    adjusted_low: Number
    adjusted_high: Number
    q_within: Number


class Node(Result):
    node: int
    parent: int | None
    condition: str | None
    branch: str | None
    moderator: str | None
    k: int
    studies: int
    estimate: Number
    subgroup: int | None
    # Rule trees only
    p: Number = None  # of the split that divides this node
    answer: bool | None = None  # to the parent's question
    lines: list[str] = []  # the condition, one part to a line; none for "all others"


class Split(Result):
    """One question of a rule tree. Differences are "yes" minus "no"."""

    node: int  # the one that it divides
    within: str
    question: str
    form: Literal["all", "both or neither"]
    conditions: list[str]
    shares: dict[str, float]  # by moderator, in the order of `conditions`
    p: float
    difference: Number
    se: Number
    df: Number
    shrunken: Number
    naive_low: Number
    naive_high: Number
    adjusted_low: Number
    adjusted_high: Number
    # Plainer explanations
    interaction: bool | None  # whether effects that add up fit worse; None with one moderator
    straight_line: list[str]  # the moderators for which a line fits as well as the step
    study_size: bool
    runner_up: str | None
    runner_up_share: Number
    agreement: Number
    notes: list[str]  # all of that in sentences


class CochranQ(Result):
    q: Number
    df: int
    p: Number


class PathStep(Result):
    leaves: int
    q_between: Number
    tau2: Number
    cp: Number
    split: str


class Validation(Result):
    leaves: int
    error: Number
    se: Number
    votes: int


class Vote(Result):
    c: float
    leaves: int
    votes: int
    chosen: bool


class RunnerUp(Result):
    within: str
    split: str
    q_between: Number
    runner_up: str | None
    runner_up_q_between: Number
    agreement: Number


class Replay(Result):
    r_seed: int
    r_sampler: str
    leaves: int
    usual_leaves: int
    share: float


class ModeratorShare(Result):
    moderator: str
    share: Number


class PairShare(Result):
    first: str
    second: str
    share: Number


class StudyLeftOut(Result):
    study: str
    changed: bool
    moved: Number
    moderators: str


class StabilityResult(Result):
    resamples: int
    leaves: int
    same_tree: Number
    moderators: list[ModeratorShare]
    pairs: list[PairShare]
    left_out: list[StudyLeftOut]


class Planted(Result):
    kind: str
    low: Number
    effect: Number
    high: Number
    largest: float
    simulations: int


class Detectable(Result):
    power: float
    simulations: int
    tau2: Number
    message: str | None
    method: str | None
    planted: list[Planted]
    summary: str


class TreeResult(Result):
    settings: UsedSettings
    k: int
    studies: int
    dependent: bool
    leaves: int
    q_between: Number = None
    tau2: Number
    p_naive: Number = None
    p_permutation: Number
    supported: bool | None
    verdict: TreeVerdict
    reached_max_splits: bool
    heterogeneity: CochranQ
    moderators: list[str]
    subgroups: list[Subgroup]
    membership: list[int]
    path: list[PathStep] = []
    cv: list[Validation] = []
    c_grid: list[Vote] = []
    runners_up: list[RunnerUp] = []
    replay: Replay | None = None
    df: int
    dropped: list[int]
    nodes: list[Node]
    stability: StabilityResult | None
    detectable: Detectable | None = None
    clusters: int | None = None
    weightless: int = 0  # rows that say nothing about a ratio; their membership is -1
    # Rule trees only, which leave `path`, `cv`, `c_grid` and `runners_up` empty
    splits: list[Split] = []
    interaction: bool | None = None  # whether any split is one
    model: str | None = None  # that of the subgroups' estimates, in words
