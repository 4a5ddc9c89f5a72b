"""A simulation's design and analysis in sentences, for a protocol."""

from collections.abc import Iterable

from metagrove.models.inference import choose_test
from metagrove.plan.baseline import DEFAULT_METHOD
from metagrove.plan.pooling_rule import glmm_name, pooled_words
from metagrove.plan.population import Condition, SimulatedModerator, Subgroup
from metagrove.plan.simulation import Simulation

_TESTS = {
    "z": "z test",
    "knha": "Knapp-Hartung test",
    "adhoc": "Knapp-Hartung test that never lowers the standard error",
    "CR2": "cluster-robust (CR2) test",
}


def describe(settings: Simulation) -> str:
    sentences = [*_studies(settings), *_moderators(settings), _analysis(settings)]
    return " ".join(sentences)


def _joined(values: Iterable[object], last: str = "or") -> str:
    *others, final = (f"{value:g}" if isinstance(value, float) else str(value) for value in values)
    return f"{', '.join(others)} {last} {final}" if others else final


def _studies(settings: Simulation) -> Iterable[str]:
    sizes = _joined(size.label() for size in settings.n)
    groups = f"group sizes of {sizes}"
    if settings.record.groups == 1:
        groups = f"sample sizes of {sizes}"
    elif settings.n2 is not None:
        groups = f"treatment {groups} and control group sizes of {settings.n2.label()}"
    elif settings.ratio != 1:
        groups = f"treatment {groups} and control groups {settings.ratio:g} times as large"
    yield (
        f"For each design, {settings.simulations:,} meta-analyses of {_joined(settings.k)} studies "
        f"were simulated, with {groups}."
    )
    shape = "normal" if settings.heterogeneity == "normal" else "skewed (exponential)"
    effect = settings.record.coded_words or settings.record.words
    moderated = " before moderators" if settings.moderators else ""
    yield (
        f"The true {effect} was {_joined(settings.effect)}"
        f"{moderated}, with {shape} variation between studies of τ² = {_joined(settings.tau2)}."
    )
    if settings.record.counts:
        yield f"The risk in control groups was {settings.control_risk:g}."
    if settings.dependent:
        yield (
            f"The number of effects in a study was {settings.effects_per_study.label()}, from "
            f"outcomes that correlated by {settings.rho:g}."
        )
    if settings.tau2_within:
        yield f"True effects had a further variance of {settings.tau2_within:g} within studies."


def _moderators(settings: Simulation) -> Iterable[str]:
    if not settings.moderators:
        return
    listed = (_moderator(name, moderator) for name, moderator in settings.moderators.items())
    yield f"Moderators were drawn independently: {_joined(listed, 'and')}."
    yield from map(_subgroup, settings.subgroups)
    if settings.strength != [1]:
        yield f"The moderators' effects were multiplied by {_joined(settings.strength)}."


def _moderator(name: str, moderator: SimulatedModerator) -> str:
    facts: list[str] = [moderator.type]
    if moderator.levels:
        facts.append(f"{len(moderator.levels)} levels")
    elif moderator.type == "numeric":
        facts.append("standard normal" if moderator.distribution == "normal" else "uniform, 0 to 1")
    if moderator.shares:
        facts.append("in the ratio " + ":".join(f"{share:g}" for share in moderator.shares))
    if moderator.per == "effect":
        facts.append("varying within studies")
    if moderator.effect:
        facts.append(
            f"{'effects' if moderator.levels else 'slope'} {_joined(moderator.effect, 'and')}"
        )
    if moderator.missing:
        facts.append(f"{moderator.missing:.0%} missing")
    return f"{name} ({', '.join(facts)})"


def _subgroup(subgroup: Subgroup) -> str:
    where = " and ".join(_condition(*named) for named in subgroup.when.items())
    own = {"the true effect": subgroup.effect, "τ²": subgroup.tau2}
    facts = [f"{name} was {value:g}" for name, value in own.items() if value is not None]
    return f"Where {where}, {' and '.join(facts)}."


def _condition(name: str, condition: Condition) -> str:
    if condition.levels:
        return f"{name} was {_joined(condition.levels)}"
    limits = {"at least": condition.min, "below": condition.max}
    facts = [f"{words} {limit:g}" for words, limit in limits.items() if limit is not None]
    return f"{name} was {' and '.join(facts)}"


def _analysis(settings: Simulation) -> str:
    if (tree := settings.tree) is not None:
        if tree.search == "rules":
            return (
                "Each was analysed by a rule tree, which counted as supported when a split passed "
                f"its test ({tree.permutations} rearrangements, α = {tree.alpha:g})."
            )
        model = "random-effects" if tree.model == "random" else "fixed-effect"
        return (
            f"Each was analysed by a {model} meta-CART tree{' with look-ahead' * tree.lookahead}, "
            f"which counted as supported when it survived pruning ({tree.replicates} replicates "
            f"of cross-validation) and a permutation test ({tree.permutations} permutations, "
            f"α = {tree.alpha:g})."
        )
    method, measure = settings.method or DEFAULT_METHOD, settings.record
    model = f"{'three-level' if settings.dependent else 'random-effects'} model ({method})"
    others = {"FE": "fixed-effect", "MH": "Mantel-Haenszel", "GLMM": glmm_name(measure)}
    model = f"{others[method]} model" if method in others else model
    target = "the pooled effect"
    if settings.coefficient is not None:
        target = f"the coefficient of {settings.coefficient}, adjusted for any other moderators"
    test = _TESTS[choose_test(method, settings.test, settings.dependent)]
    rule = ""
    if settings.method is None and measure.counts:
        rule = f" Sparse counts were pooled in a {glmm_name(measure)} model, as in a real review."
    elif settings.method is None and settings.variance is None and measure.weights_can_mislead:
        rule = (
            f" Where small samples would bias it, {pooled_words(measure, 'was')}, as in a review."
        )
    if settings.variance == "pooled" and method not in ("MH", "GLMM"):
        rule += f" Throughout, {pooled_words(measure, 'was')}."
    return (
        f"Each was analysed by a {model}, with a two-sided {test} (α = {settings.alpha:g}) "
        f"of {target}.{rule}"
    )
