"""What a tree's result means, in the same words wherever it is shown."""

from collections.abc import Callable

from metagrove.report import phrases, words
from metagrove.report.labels import Labels
from metagrove.report.scale import Scale
from metagrove.results.review import Findings
from metagrove.results.tree import Planted, Split, Subgroup, TreeResult


def shown_interval(subgroup: Subgroup | Split) -> tuple[float | None, float | None]:
    """The selection-adjusted interval, and the naive one only where that was not computed."""
    if subgroup.adjusted_low is None:
        return subgroup.naive_low, subgroup.naive_high
    return subgroup.adjusted_low, subgroup.adjusted_high


def interval_name(tree: TreeResult) -> str:
    known = [group for group in tree.subgroups if shown_interval(group)[0] is not None]
    adjusted = {group.adjusted_low is not None for group in known}
    if True in adjusted:
        return "adjusted or naive 95% CI" if False in adjusted else "adjusted 95% CI"
    return "95% CI" if tree.leaves == 1 else "naive 95% CI"


def stands(tree: TreeResult) -> bool:
    """Whether it has subgroups that no test has rejected."""
    return tree.supported is not False


def title(name: str, tree: TreeResult) -> str:
    """A tree's kind, and its name in the plan where that says more."""
    settings = tree.settings
    if settings.search == "rules":
        kind, obvious = "rule tree", "rules"
    else:
        model = "random-effects" if settings.model == "random" else "fixed-effect"
        kind = f"{model} tree{' with look-ahead' * settings.lookahead}"
        obvious = "lookahead" if settings.lookahead else settings.model
    return kind if name == obvious else f"{kind} (“{name}”)"


def finding(name: str, tree: TreeResult, label: Callable[[str], str]) -> str:
    subject, p = f"The {title(name, tree)}", tree.p_permutation
    test = "" if p is None else f" (permutation {words.p_equals(p)})"
    if tree.leaves == 1:
        if why := _undividable(tree):
            return f"{subject} could not be grown: {why}."
        if p is None or p > tree.settings.alpha or tree.settings.search == "rules":
            return f"{subject} finds no subgroups{test}."
        return (
            f"{subject} has no split. Its test does suggest that the moderators explain "
            f"something{test}, but no subgroups held up in cross-validation."
        )
    split = f"{tree.leaves} subgroups by {words.listing(map(label, tree.moderators))}"
    if tree.splits:
        tests = words.listing(words.p_equals(each.p) for each in tree.splits)
        each = "its split has" if len(tree.splits) == 1 else "its splits have"
        joined = {name for one in tree.splits if one.interaction for name in one.shares}
        which = "The" if joined == {*tree.moderators} else "Some of the"
        joint = f" {which} moderators interact: a model that only adds up their effects fits worse."
        return (
            f"{subject} is supported: it forms {split}, and {each} {tests}."
            f"{joint * bool(tree.interaction)}"
        )
    if tree.supported:
        jointly = " That test is of the tree as a whole, not of each moderator in it."
        return f"{subject} is supported{test}: it forms {split}.{jointly * (tree.leaves > 2)}"
    if tree.supported is None:
        return f"{subject} forms {split}, but is untested: no permutation test was run."
    return (
        f"{subject} is unsupported{test}: it forms {split}, but chance alone could have "
        "produced them."
    )


def _undividable(tree: TreeResult) -> str:
    if tree.settings.search == "rules" and tree.p_permutation is None:
        units = ("cluster", "clusters") if tree.clusters else ("study", "studies")
        return f"no split leaves {words.count(tree.settings.min_leaf, *units)} on either side"
    return "these studies allow no split" * (len(tree.path) == 1)


def steadiness(tree: TreeResult, label: Callable[[str], str]) -> str:
    """How a tree with splits fared in the resamples and without single studies."""
    stability = tree.stability
    if not stability or tree.leaves == 1:
        return ""
    parts = []
    if stability.resamples:
        shares = {row.moderator: row.share for row in stability.moderators}
        chosen = [
            f"{label(name)} {'in' if at else 'was chosen in'} {words.share(shares.get(name, 0))}"
            for at, name in enumerate(tree.moderators)
        ]
        parts.append(
            f"Over {words.count(stability.resamples, 'bootstrap resample')}, "
            f"{words.listing(chosen)}; the same tree came back in "
            f"{words.share(stability.same_tree)}."
        )
    if rows := stability.left_out:
        changed, units = sum(row.changed for row in rows), tree.clusters or tree.studies
        noun = "clusters" if tree.clusters else "studies"
        tried = f"{len(rows):,} {'most influential ' * (len(rows) < units)}{noun}"
        outcome = f"changed the subgroups {words.count(changed, 'time')}"
        parts.append(
            f"Leaving out each of the {tried} in turn "
            f"{outcome if changed else 'never changed the subgroups'}."
        )
    return words.sentences(*parts)


def detectable(found: Findings, tree: TreeResult) -> str:
    """What a tree that is not supported could have found."""
    if tree.detectable is None or _undividable(tree):
        return ""
    if not tree.detectable.planted:
        return tree.detectable.message or ""
    scale, power = Scale.of(found), words.share(tree.detectable.power)

    def size(row: Planted) -> str:
        kind = "one moderator defines" if row.kind == "main effect" else "two together define"
        roughly = "about" if row.effect else "more than"
        gap = phrases.gap(scale, row.effect or row.largest, found.pooled.estimate, roughly)
        return f"by {gap} if {kind} them"

    sizes = ", or ".join(map(size, tree.detectable.planted))
    return f"For the search to have {power} power, subgroups would have to differ {sizes}."


def overall(found: Findings) -> str:
    """The verdict, which rests on the primary tree alone."""
    tree = found.tree
    if tree is None:
        return ""
    if tree.supported is False:
        return (
            "No tree is supported."
            if len(found.trees) == 1
            else "The primary tree is not supported."
        )
    names = words.listing(map(Labels(found).moderator, tree.moderators))
    return f"{'Supported' if tree.supported else 'Untested'} subgroups by {names}."
