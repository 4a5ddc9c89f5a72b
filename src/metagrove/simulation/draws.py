"""Drawing studies before they observe anything: their sizes, moderators and true effects."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from metagrove.plan.population import (
    MAX_EFFECTS_PER_STUDY,
    Design,
    SimulatedModerator,
    Size,
    Subgroup,
)
from metagrove.table import Floats, Integers

# One value for each study or row, or a single one that they share.
Values = NDArray[Any]


@dataclass(frozen=True)
class Layout:
    """The rows of many studies, one after another."""

    studies: int
    sizes: Integers | None  # None: one row each

    @property
    def rows(self) -> int:
        return self.studies if self.sizes is None else int(self.sizes.sum())

    @property
    def starts(self) -> Integers:
        if self.sizes is None:
            return np.arange(self.studies + 1)
        return np.concatenate([[0], np.cumsum(self.sizes)])

    def spread(self, by_study: Values) -> Values:
        """Each study's value in all its rows."""
        if self.sizes is None or np.ndim(by_study) == 0:
            return by_study
        return np.repeat(by_study, self.sizes)


@dataclass(frozen=True)
class Studies:
    """Group sizes are by study and the rest by row. A level is its position; NaN is missing."""

    layout: Layout
    n1: Values
    n2: Values
    moderators: dict[str, Floats]
    true_mean: Values
    true_effect: Floats


def draw_studies(design: Design, random: Generator, sets: int = 1) -> Studies:
    """`sets` independent meta-analyses of `design.k` studies each."""
    count, smallest = design.k * sets, design.smallest_group
    layout = Layout(count, None)
    if design.dependent:
        sizes = _draw_sizes(design.effects_per_study, design.k, sets, 1, random)
        layout = Layout(count, np.minimum(sizes, np.full(count, MAX_EFFECTS_PER_STUDY)))
    n1 = _draw_sizes(design.n, design.k, sets, smallest, random)
    n2 = np.maximum(np.rint(n1 * design.ratio), smallest).astype(np.int64)
    if design.n2 is not None:
        n2 = _draw_sizes(design.n2, design.k, sets, smallest, random)
    moderators = {
        name: _draw_moderator(moderator, layout, random)
        for name, moderator in design.moderators.items()
    }
    mean = true_mean(design, moderators)
    skewed = design.heterogeneity == "skewed"
    deviations = random.standard_exponential(count) - 1 if skewed else random.standard_normal(count)
    tau2 = by_subgroup(design, moderators, "tau2")
    effect = mean + np.sqrt(tau2) * layout.spread(deviations)
    if design.tau2_within:
        effect += random.normal(0, np.sqrt(design.tau2_within), layout.rows)
    for name, moderator in design.moderators.items():
        if moderator.missing:
            per_study = moderator.per == "study"
            lost = random.random(count if per_study else layout.rows) < moderator.missing
            moderators[name][layout.spread(lost) if per_study else lost] = np.nan
    return Studies(layout, n1, n2, moderators, mean, effect)


def _draw_sizes(size: Size, k: int, sets: int, smallest: int, random: Generator) -> Values:
    if size.values is not None:
        same = len(set(size.values)) == 1
        return np.array(size.values[0]) if same else np.tile(np.resize(size.values, k), sets)
    mean, sd, low = size.mean or 0.0, size.sd or 0.0, max(size.min or 1, smallest)
    drawn: Values
    if size.distribution == "uniform":
        drawn = random.integers(low, size.max, k * sets, endpoint=True)
    elif size.distribution == "poisson":
        drawn = random.poisson(mean, k * sets)
    elif size.distribution == "normal":
        drawn = random.normal(mean, sd, k * sets)
    else:
        variance = np.log1p((sd / mean) ** 2)
        drawn = random.lognormal(np.log(mean) - variance / 2, np.sqrt(variance), k * sets)
    return np.clip(np.rint(drawn), low, size.max).astype(np.int64)


def level_shares(moderator: SimulatedModerator) -> Floats:
    shares = np.array(moderator.shares or [1.0] * len(moderator.choices))
    return shares / shares.sum()


def _draw_moderator(moderator: SimulatedModerator, layout: Layout, random: Generator) -> Floats:
    count = layout.studies if moderator.per == "study" else layout.rows
    if moderator.choices:
        edges = np.cumsum(level_shares(moderator))[:-1]
        values = np.searchsorted(edges, random.random(count), side="right").astype(np.float64)
    else:
        uniform = moderator.distribution == "uniform"
        values = random.random(count) if uniform else random.standard_normal(count)
    return layout.spread(values) if moderator.per == "study" else values


def true_mean(design: Design, moderators: Mapping[str, Floats]) -> Values:
    """The effect of a row's subgroup, plus the main effects."""
    departure = by_subgroup(design, moderators, "effect") - design.effect
    for name, moderator in design.moderators.items():
        if moderator.effect:
            departure = departure + main_effect(moderator, moderators[name])
    return design.effect + design.strength * departure


def main_effect(moderator: SimulatedModerator, values: Floats) -> Floats:
    effect = np.array(moderator.effect or [0.0] * (len(moderator.levels) or 1))
    return effect[values.astype(np.int64)] if moderator.levels else effect[0] * values


def by_subgroup(design: Design, moderators: Mapping[str, Floats], setting: str) -> Values:
    """Each row's value from the first subgroup that holds it and has one, or else the design's."""
    values = np.array(float(getattr(design, setting)))
    for subgroup in reversed(design.subgroups):
        if (own := getattr(subgroup, setting)) is not None:
            values = np.where(_holds(subgroup, design, moderators), own, values)
    return values


def _holds(subgroup: Subgroup, design: Design, moderators: Mapping[str, Floats]) -> Values:
    inside = np.array(True)
    for name, condition in subgroup.when.items():
        values, choices = moderators[name], design.moderators[name].choices
        if condition.levels:
            inside = inside & np.isin(values, [choices.index(at) for at in condition.levels])
        if condition.min is not None:
            inside = inside & (values >= condition.min)
        if condition.max is not None:
            inside = inside & (values < condition.max)
    return inside
