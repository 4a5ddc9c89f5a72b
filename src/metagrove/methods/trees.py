"""The trees: how each is grown and tested, and which one decides."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from metagrove.methods.settings import ALL
from metagrove.methods.voice import Told, merged
from metagrove.plan.tree import TreeSettings
from metagrove.report.words import count, listing, plain
from metagrove.text import quoted

if TYPE_CHECKING:
    from metagrove.results.tree import TreeResult


def kind(tree: TreeSettings) -> str:
    if tree.search == "rules":
        return "rule tree"
    model = "random-effects" if tree.model == "random" else "fixed-effect"
    return f"{model} meta-CART tree{' with look-ahead' * tree.lookahead}"


def rule_trees(t: Told) -> Iterator[str]:
    trees = t.plan.trees
    if not trees:
        return
    grown = listing((f"a {_title(t, name)}" for name in trees), ALL)
    yield f"Subgroups {t.were} explored with {grown}, over {t.moderators(t.plan.moderators)}."
    if len(trees) > 1:
        yield (
            f"The {_title(t, t.plan.primary_tree or '')} {t.was} the primary one, on which alone "
            f"the conclusion about subgroups {t('will rest', 'rested')}."
        )
    own = {n: _rule_tree(t, *_used(t, n)) for n in trees if trees[n].search == "rules"}
    yield from merged({f"the {_title(t, name)}": text for name, text in own.items()}, "tree")


def cart_trees(t: Told) -> Iterator[str]:
    own = [name for name, tree in t.plan.trees.items() if tree.search == "cart"]
    if own:
        yield (
            "In meta-CART (Dusseldorp et al., 2014; Li et al., 2017; Li et al., 2019; Li et al., "
            "2020), each split maximises the Q statistic between subgroups."
        )
    yield from (_growing(t, name) for name in own)
    yield from merged({f"the {_title(t, n)}": _cart_tree(t, *_used(t, n)) for n in own}, "tree")


def stability(t: Told) -> Iterator[str]:
    checks = {f"the {_title(t, name)}": list(_checks(t, *_used(t, name))) for name in t.plan.trees}
    yield from merged(checks, "tree")
    if t.plan.detectable.simulations == 0:
        return
    planted = [
        f"the {_title(t, name)}"
        for name in t.plan.planted_trees
        if t.found is None or ((one := t.found.trees[name].detectable) and one.planted)
    ]
    if planted:
        several = len(planted) > 1
        unsupported = t(
            f"If {' or '.join(planted)} is",
            f"As {listing(planted, ALL)} {'were' if several else 'was'}",
        )
        yield (
            f"{unsupported} not supported, the smallest difference between "
            f"subgroups that such a tree would find with {t.plan.detectable.power:.0%} power "
            f"{t.was} estimated by planting differences in simulated copies of the review."
        )


def _title(t: Told, name: str) -> str:
    """With its name in the plan only where another tree is of its kind."""
    kinds = [kind(tree) for tree in t.plan.trees.values()]
    own = kind(t.plan.trees[name])
    return f"{own} ({quoted(name)})" if kinds.count(own) > 1 else own


def _used(t: Told, name: str) -> "tuple[TreeSettings, TreeResult | None]":
    fitted = t.found.trees[name] if t.found else None
    return fitted.settings if fitted else t.plan.trees[name], fitted


def _rule_tree(t: Told, tree: TreeSettings, fitted: "TreeResult | None") -> Iterator[str]:
    yield (
        "Rule trees are metagrove’s own method, described in its documentation, in which one "
        "split may join up to three conditions on the moderators."
    )
    yield (
        f"At each step, the candidate splits with at least {count(tree.min_leaf, t.unit, t.units)} "
        f"on either side {t.were} scored by generalised least squares under a random-effects model "
        "of the current subgroups, and their evidence summed with equal prior weight for each "
        "moderator."
    )
    yield (
        f"The sum {t.was} compared with those from {tree.permutations:,} sign flips and as many "
        f"exchanges of the {t.units}’ residuals, and a split made if the larger p {t.is_} at most "
        f"{plain(tree.alpha)}, up to {count(tree.max_splits, 'split')}."
    )
    yield _missing(t, tree, fitted)
    if fitted is None or fitted.splits:
        adjusted = ", with 95% intervals conditioned on their selection (cf. Neufeld et al., 2022)"
        model = "the main model"
        if t.plan.baseline.method == "MH":
            model = "the default random-effects model, as Mantel–Haenszel takes no moderators"
        yield f"The subgroups {t.were} estimated by {model}{adjusted * tree.adjust}."
    if tree.adjust and (fitted is None or fitted.splits):
        yield (
            f"Differences between subgroups {t.were} shrunken too, three fifths of the way to "
            "their maximum-likelihood estimate given selection (cf. Zhong & Prentice, 2008)."
        )
    if fitted is None or fitted.interaction is not None:
        yield f"The word “interaction” {t.was} used only where additive effects fit worse."


def _growing(t: Told, name: str) -> str:
    tree = t.plan.trees[name]
    limit = f"a depth of at most {tree.max_depth}"
    if tree.model == "random":
        limit = (
            f"at most {count(tree.max_splits, 'split')}, with τ² re-estimated for each by the "
            "DerSimonian–Laird method (DerSimonian & Laird, 1986)"
        )
    if tree.cp is not None:
        share = " of the total Q" * (tree.model == "fixed")
        limit += f", each split adding at least {plain(tree.cp)}{share} to Q"
    ahead = f"; its first two splits {t.were} chosen together"
    return f"The {_title(t, name)} {t.was} grown to {limit}{ahead * tree.lookahead}."


def _cart_tree(t: Told, tree: TreeSettings, fitted: "TreeResult | None") -> Iterator[str]:
    yield (
        f"A group {t('will need', 'needed')} {count(tree.min_split, t.unit, t.units)} to be "
        f"split, and each subgroup {tree.min_leaf}."
    )
    yield _missing(t, tree, fitted)
    if fitted is not None and len(fitted.path) < 2:
        yield "No split was possible."
        return
    if t.plan.cluster or (fitted.dependent if fitted else t.may_repeat):
        where = "" if fitted or t.plan.cluster else "If a study has several effects, "
        text = (
            f"whole {t.units} {t.were} assigned to folds, a {t.unit}’s effects down-weighted for a "
            f"correlation of {plain(tree.rho)}, and subgroups given cluster-robust (CR2) errors."
        )
        yield where + text if where else text[0].upper() + text[1:]
    yield _pruning(t, tree, fitted)
    if tree.pruning == "robust":
        yield f"The cross-validated error {t.was} metagrove’s robust variant of the published one."
    if not tree.permutations:
        yield f"No permutation test {t.was} run, so that no subgroup counts as supported."
    else:
        yield (
            f"The search {t.was} repeated on {tree.permutations:,} permutations and as many sign "
            f"flips of the {t.units}’ residuals; a tree {t('will count', 'counted')} as supported "
            f"if it {t('survives', 'survived')} pruning and the larger p {t.is_} at most "
            f"{plain(tree.alpha)}."
        )
    if tree.adjust and (fitted is None or fitted.leaves > 1):
        yield (
            f"The subgroups’ 95% intervals {t.were} conditioned on their selection "
            "(cf. Neufeld et al., 2022)."
        )


def _pruning(t: Told, tree: TreeSettings, fitted: "TreeResult | None") -> str:
    c = f"c = {plain(tree.c)}" if tree.c is not None else f"c = 1, or 0.5 from 80 {t.units}"
    rule = f"the c-SE rule ({c})"
    size = fitted and (fitted.clusters or fitted.studies)
    if tree.folds == "loo" or (size and size <= tree.folds):
        return f"Pruning {t.was} by leave-one-{t.unit}-out cross-validation and {rule}."
    folds = f"{tree.folds}-fold cross-validation"
    few = t(f"; with no more than {tree.folds} {t.units}, each is left out once instead", "")
    if tree.r_seed is not None:
        return (
            f"Pruning {t.was} by {rule} and one {folds}, on the folds that R’s metacart deals "
            f"under the seed {tree.r_seed}."
        )
    if tree.replicates == 1:
        return f"Pruning {t.was} by {rule} and one {folds}{few}."
    return (
        f"Pruning {t.was} by {folds} and {rule}, taking the most frequent size over "
        f"{tree.replicates:,} repetitions{few}."
    )


def _missing(t: Told, tree: TreeSettings, fitted: "TreeResult | None") -> str:
    if t.found and not any(entry.rows for entry in t.found.accounting.missing):
        return ""
    if tree.missing == "drop":
        dropped = t.tally(len(fitted.dropped), "effect") if fitted else ""
        return f"Effects that {t('lack', 'lacked')} a moderator {t.were} left out{dropped}."
    return f"Missing moderator values {t.were} kept, and tried on either side of a split."


def _checks(t: Told, tree: TreeSettings, fitted: "TreeResult | None") -> Iterator[str]:
    resamples, left_out = tree.resamples, bool(tree.leave_out)
    if fitted is not None:
        done = fitted.stability
        resamples, left_out = (done.resamples, bool(done.left_out)) if done else (0, False)
    checks = [f"on {resamples:,} bootstrap resamples of the {t.units}"] * bool(resamples)
    checks += [f"without single {t.units}"] * left_out
    if checks:
        yield f"Stability {t.was} examined by growing the tree again {listing(checks)}."
