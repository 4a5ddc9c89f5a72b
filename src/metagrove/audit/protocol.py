"""The frozen plan in words, as Markdown to attach to a registration.

The text has a part for the frozen plan and one for each amendment. Each part's digest is recorded
beside its plan, so the deposited digest also covers the words that people read.
"""

import hashlib
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from metagrove import layout
from metagrove.audit.deviations import Change
from metagrove.audit.registration import Registration
from metagrove.audit.sentences import change_sentence
from metagrove.measures import MEASURES
from metagrove.plan.review import Plan, Review
from metagrove.plan.simulation import Simulation
from metagrove.plan.tree import TreeSettings
from metagrove.records import Record
from metagrove.report.words import printable

_DIGEST_LINE = "SHA-256 of the frozen plan: `{}`"
# An underscore within a word marks nothing up.
_MARKUP = re.compile(r"[\\`*\[\]<#|~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")


def whole(frozen: Registration) -> str:
    parts = [frozen_part(frozen.plan, frozen.digest)]
    for number, (amendment, made) in enumerate(frozen.steps(), start=1):
        parts.append(amendment_part(number, amendment.date, amendment.reason, made))
    return "\n".join(parts)


def frozen_part(run: Record, digest: str = "") -> str:
    """Its own digest is taken with the plan's left blank, since the plan's covers it."""
    plan = Plan.checked(run)
    blocks = [
        "# Analysis plan",
        _DIGEST_LINE.format(digest),
        f"The analyses will be run with metagrove, under the seed {plan.seed}.",
    ]
    for name, review in plan.reviews.items():
        blocks += [f"## Review: {escaped(review.title)}", *map(escaped, _review(name, review))]
    for name, design in plan.simulations.items():
        blocks += [f"## Simulation: {escaped(design.title or name)}", escaped(_simulation(design))]
    blocks += ["## The settings, as frozen", "Those that are not set are left out.", _settings(run)]
    return "\n\n".join(blocks) + "\n"


def amendment_part(number: int, date: str, reason: str, made: list[Change]) -> str:
    blocks = [f"## Amendment {number}, {escaped(date)}", f"Reason: {escaped(reason)}"]
    blocks.append("\n".join(f"- {escaped(change_sentence(c, named=True))}" for c in made))
    if added := {c.setting: c.after for c in made if isinstance(c.after, dict | list) and c.after}:
        blocks += ["The new settings in full:", _settings(added)]
    return "\n\n".join(blocks) + "\n"


def escaped(text: object) -> str:
    """As text on one line, whatever marks it holds. It must not start the line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))


def part_digest(part: str) -> str:
    return hashlib.sha256(part.strip().encode()).hexdigest()


def read(folder: Path) -> str | None:
    path = folder / layout.PROTOCOL
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else None


def fault(text: str, frozen: Registration) -> str | None:
    """Which part was edited. Those of release 0.1.0 have no digest to be held against."""
    for number, amendment in reversed(list(enumerate(frozen.amendments, start=1))):
        if any(version.protocol for version in frozen.versions[: number + 1]):
            text, heading, part = text.rpartition(f"\n## Amendment {number}, ")
            if part_digest(heading + part) != amendment.protocol:
                return f"the text of amendment {number} was edited"
            if f"{amendment.date}\n\nReason: {escaped(amendment.reason)}\n" not in part:
                return f"{layout.AMENDMENTS} has another date or reason for amendment {number}"
    before, line, after = text.partition(_DIGEST_LINE.format(frozen.digest))
    blank = before + _DIGEST_LINE.format("") * bool(line) + after
    recorded = frozen.versions[0].protocol
    if recorded and not (line and part_digest(blank) == recorded):
        return "the text of the frozen plan was edited"
    return None


def _settings(settings: Record) -> str:
    text = yaml.safe_dump(
        _without_unset(settings), sort_keys=False, allow_unicode=True, default_flow_style=None
    )
    return textwrap.indent(text, "    ").rstrip()


def _without_unset(settings: Any) -> Any:
    if isinstance(settings, list):
        return [_without_unset(item) for item in settings]
    if isinstance(settings, dict):
        return {k: _without_unset(v) for k, v in settings.items() if v not in (None, [], {})}
    return settings


def _review(name: str, review: Review) -> list[str]:
    rows = [f"The data of “{name}” will be read from “{review.data}”."]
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
    moderators = [f"“{name}” ({moderator.type})" for name, moderator in review.moderators.items()]
    regressed = (
        review.moderators if review.baseline.moderators is None else review.baseline.moderators
    )
    terms = [*regressed, *map(":".join, review.baseline.interactions)]
    regression = f", with a meta-regression on {_names(terms)}" if terms else ""
    return [
        f"Data. {' '.join(rows)}",
        f"Effect size. The {MEASURES[review.measure].words}.",
        f"Dependence. {dependence}",
        f"Moderators. {', '.join(moderators) or 'None'}.",
        f"Baseline. Effects are pooled under {model} and {test} tests{regression}.",
        *(f"Tree “{name}”. {_tree(settings)}" for name, settings in review.trees.items()),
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


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"“{name}”" for name in names)
