"""A fitted tree, as results.json holds it."""

from typing import Literal

from metagrove.plan.tree import TreeSettings
from metagrove.results.base import Number, Result

TreeVerdict = Literal["supported", "unsupported", "untested", "no split"]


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
    settings: TreeSettings
    k: int
    studies: int
    dependent: bool
    leaves: int
    q_between: Number
    tau2: Number
    p_naive: Number
    p_permutation: Number
    supported: bool | None
    verdict: TreeVerdict
    reached_max_splits: bool
    heterogeneity: CochranQ
    moderators: list[str]
    subgroups: list[Subgroup]
    membership: list[int]
    path: list[PathStep]
    cv: list[Validation]
    c_grid: list[Vote]
    runners_up: list[RunnerUp]
    replay: Replay | None
    df: int
    dropped: list[int]
    nodes: list[Node]
    stability: StabilityResult | None
    detectable: Detectable | None = None
