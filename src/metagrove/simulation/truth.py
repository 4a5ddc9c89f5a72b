"""What a design's analyses should find, worked out exactly."""

from dataclasses import dataclass
from math import prod

import numpy as np
from scipy.special import ndtr

from metagrove.errors import InputError
from metagrove.plan.population import Design
from metagrove.simulation.draws import by_subgroup, level_shares, main_effect
from metagrove.table import Floats

_MAX_COMBINATIONS = 1_000_000
_NOTHING = 1e-12


@dataclass(frozen=True)
class Truth:
    pooled: float
    coefficients: dict[str, float]  # of the population's main-effects regression
    moderators: frozenset[str]  # those that the true mean depends on


def truth_of(design: Design) -> Truth:
    """Moderators are independent, so each one's coefficients are its marginal effects."""
    support = {name: _support(design, name) for name in design.moderators}
    axes = list(dict.fromkeys(name for subgroup in design.subgroups for name in subgroup.when))
    shape = [len(support[name][0]) for name in axes]
    if prod(shape) > _MAX_COMBINATIONS:
        raise InputError(
            "The subgroups have too many combinations of levels. Use fewer moderators."
        )
    grid = dict(zip(axes, np.ix_(*(support[name][0] for name in axes)), strict=True))
    shares = prod(np.ix_(*(support[name][1] for name in axes)), start=np.array(1.0))
    departure = np.broadcast_to(by_subgroup(design, grid, "effect") - design.effect, shape)

    pooled, relevant = float((shares * departure).sum()), set()
    coefficients: dict[str, float] = {}
    for name, moderator in design.moderators.items():
        values, share = support[name]
        own = main_effect(moderator, values)
        pooled += float(share @ own)
        stepped, varies = np.zeros(len(values)), np.ptp(own) > _NOTHING
        if name in axes:
            axis = axes.index(name)
            others = tuple(other for other in range(len(axes)) if other != axis)
            stepped = (shares * departure).sum(axis=others) / share
            varies = np.ptp(np.moveaxis(departure, axis, -1) + own, axis=-1).max() > _NOTHING
        if moderator.choices:
            means = own + stepped
            coefficients |= dict(zip(moderator.terms(name), means[1:] - means[0], strict=True))
        else:
            slope = moderator.effect[0] if moderator.effect else 0.0
            variance = 1 / 12 if moderator.distribution == "uniform" else 1.0
            covariance = float(share @ ((values - share @ values) * stepped))
            coefficients[name] = slope + covariance / variance
            varies |= slope != 0
        if varies and design.strength:
            relevant.add(name)
    return Truth(
        _tidy(design.effect + design.strength * pooled),
        {name: _tidy(design.strength * value) for name, value in coefficients.items()},
        frozenset(relevant),
    )


def _tidy(value: float) -> float:
    return round(float(value), 12) + 0.0


def _support(design: Design, name: str) -> tuple[Floats, Floats]:
    """Levels, or the means of the stretches between the subgroups' cuts, and their shares."""
    moderator = design.moderators[name]
    if moderator.choices:
        return np.arange(float(len(moderator.choices))), level_shares(moderator)
    conditions = [subgroup.when[name] for subgroup in design.subgroups if name in subgroup.when]
    cuts = [cut for at in conditions for cut in (at.min, at.max) if cut is not None]
    if moderator.distribution == "uniform":
        edges = np.unique(np.clip([0.0, *cuts, 1.0], 0, 1))
        return (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    edges = np.unique([-np.inf, *(cut for cut in cuts if abs(cut) < 7), np.inf])
    shares = np.diff(ndtr(edges))
    return -np.diff(np.exp(-(edges**2) / 2)) / np.sqrt(2 * np.pi) / shares, shares
