"""The frozen plan in words, as Markdown to attach to a registration."""

import textwrap
from collections.abc import Iterable
from typing import Any

import yaml

from metagrove.audit.registration import Registration
from metagrove.measures import MEASURES
from metagrove.plan.review import Plan, Review
from metagrove.plan.simulation import Simulation
from metagrove.plan.tree import TreeSettings


def protocol(frozen: Registration) -> str:
    plan = Plan.checked(frozen.plan)
    blocks = [
        "# Analysis plan",
        f"SHA-256 of the frozen plan: `{frozen.digest}`",
        f"The analyses will be run with metagrove, under the seed {plan.seed}.",
    ]
    for name, review in plan.reviews.items():
        blocks += [f"## {review.title}", _bullets(_review(name, review))]
    for name, design in plan.simulations.items():
        blocks += [f"## Simulation: {design.title or name}", _bullets([_simulation(design)])]
    settings = yaml.safe_dump(
        _without_unset(frozen.plan), sort_keys=False, allow_unicode=True, default_flow_style=None
    )
    blocks += ["## The settings, as frozen", "Those that are not set are left out."]
    blocks += [textwrap.indent(settings, "    ").rstrip()]
    for number, (amendment, made) in enumerate(frozen.steps(), start=1):
        blocks += [f"## Amendment {number}, {amendment.date}", amendment.reason]
        blocks.append(_bullets([f"{change}." for change in made]))
    return "\n\n".join(blocks) + "\n"


def _review(name: str, review: Review) -> list[str]:
    rows = [f"The data of `{name}` will be read from `{review.data}`."]
    if review.include:
        rows.append(f"Rows are included by {_names(review.include)}, as listed below.")
    if review.exclude:
        columns = dict.fromkeys(column for entry in review.exclude for column in entry)
        rows.append(f"Rows are excluded by {_names(columns)}, as listed below.")
    dependence = "Every row counts as an independent study."
    if review.study:
        dependence = (
            f"Studies are identified by {_names(review.study.column)}. Where a study has several "
            "effects, the model has three levels, with cluster-robust (CR2) tests and an assumed "
            f"correlation of {review.baseline.rho} between sampling errors."
        )
    model = f"a random-effects model ({review.baseline.method})"
    if review.baseline.method == "FE":
        model = "the fixed-effect model"
    test = (
        "Knapp-Hartung"
        if review.baseline.test == "knha" and review.baseline.method != "FE"
        else "z"
    )
    moderators = [f"`{name}` ({moderator.type})" for name, moderator in review.moderators.items()]
    regressed = (
        review.moderators if review.baseline.moderators is None else review.baseline.moderators
    )
    terms = [*regressed, *map(":".join, review.baseline.interactions)]
    regression = f", with a meta-regression on {_names(terms)}" if terms else ""
    return [
        f"**Data.** {' '.join(rows)}",
        f"**Effect size.** The {MEASURES[review.measure].words}.",
        f"**Dependence.** {dependence}",
        f"**Moderators.** {', '.join(moderators) or 'None'}.",
        f"**Baseline.** Effects are pooled under {model} and {test} tests{regression}.",
        *(f"**Tree `{name}`.** {_tree(settings)}" for name, settings in review.trees.items()),
    ]


def _tree(tree: TreeSettings) -> str:
    model = "random-effects" if tree.model == "random" else "fixed-effect"
    search = "with look-ahead" if tree.lookahead else "greedily"
    folds = "leave-one-study-out" if tree.folds == "loo" else f"{tree.folds}-fold"
    c = "set by the number of studies" if tree.c is None else f"= {tree.c}"
    pruning = f"the vote of {tree.replicates} {folds} cross-validations"
    if tree.r_seed is not None:
        pruning = f"the one cross-validation of R's metacart under set.seed({tree.r_seed})"
    test = "It is not tested."
    if tree.permutations:
        test = (
            "It counts as supported if it survives pruning and a test with "
            f"{tree.permutations} permutations gives p <= {tree.alpha}."
        )
    return (
        f"An exploratory {model} meta-CART tree, grown {search}, with at least {tree.min_leaf} "
        f"studies in a subgroup. It is pruned by {pruning}, with the c-SE rule (c {c}). {test}"
    )


def _simulation(design: Simulation) -> str:
    target = {"pooled": "the pooled effect", "tree": "a tree"}.get(design.target)
    return (
        f"The power for {target or f'the coefficient `{design.coefficient}`'} with "
        f"{', '.join(map(str, design.k))} studies, from {design.simulations:,} simulations in each "
        f"of {len(design.cells())} cells."
    )


def _without_unset(settings: Any) -> Any:
    if isinstance(settings, list):
        return [_without_unset(item) for item in settings]
    if isinstance(settings, dict):
        return {k: _without_unset(v) for k, v in settings.items() if v not in (None, [], {})}
    return settings


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _bullets(items: list[str]) -> str:
    return "\n".join(
        textwrap.fill(
            f"- {item}", 100, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
        )
        for item in items
    )
