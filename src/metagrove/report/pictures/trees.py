"""A tree, its cross-validation and its stability."""

from metagrove.report import verdicts, words
from metagrove.report.content import Picture
from metagrove.report.figures.resampling import MOST_BARS, pruning_plot, stability_plot
from metagrove.report.figures.tree import tree_plot
from metagrove.report.labels import Labels
from metagrove.report.scale import Scale
from metagrove.results.review import Findings
from metagrove.results.tree import Node, TreeResult


def tree(found: Findings, name: str) -> Picture | None:
    fitted, labels = found.trees[name], Labels(found)
    if fitted.leaves == 1:
        return None
    kind = verdicts.interval_name(fitted)
    note = words.sentences(
        "Shaded boxes are the subgroups. Diamonds show their estimates and 95% confidence "
        "intervals (CI).",
        "Adjusted intervals allow for the data having chosen the subgroups." * ("adjusted" in kind),
        "Naive intervals ignore that the data chose the subgroups, and are too narrow."
        * ("naive" in kind),
        "Each split’s p allows for the whole search." * bool(fitted.splits),
        f"The diamonds are hollow because the tree is {fitted.verdict}."
        * (fitted.verdict != "supported"),
    )
    nodes = [_relabelled(node, fitted, labels) for node in fitted.nodes]
    pages = tree_plot(fitted.model_copy(update={"nodes": nodes}), Scale.of(found))
    return Picture(f"tree_{name}", f"The {verdicts.title(name, fitted)}.", note, pages)


def _relabelled(node: Node, fitted: TreeResult, labels: Labels) -> Node:
    above = None if node.parent is None else fitted.nodes[node.parent].moderator
    changes = {
        "condition": node.condition and labels.rule(node.condition),
        "branch": node.branch and labels.levels(above or "", node.branch),
        "moderator": node.moderator and labels.moderator(node.moderator),
        "lines": [labels.rule(line) for line in node.lines],
    }
    return node.model_copy(update=changes)


def pruning(found: Findings, name: str) -> Picture | None:
    fitted = found.trees[name]
    if len(fitted.cv) < 2:
        return None
    votes = {row.leaves: row.votes for row in fitted.cv}
    total = sum(votes.values())
    chosen = "no split" if fitted.leaves == 1 else f"{fitted.leaves} subgroups"
    note = words.sentences(
        "Left: the error in predicting held-out studies, with its standard error. Right: the size "
        "that each cross-validation chose, which is the smallest within "
        f"c = {words.plain(fitted.settings.c)} standard errors of the least error.",
        f"Of {total:,} cross-validations, {votes[fitted.leaves]:,} chose {chosen}." * (total > 1),
    )
    caption = f"Cross-validation of the {verdicts.title(name, fitted)}."
    return Picture(f"pruning_{name}", caption, note, pruning_plot(fitted))


def stability(found: Findings, name: str) -> Picture | None:
    fitted = found.trees[name]
    resampled = fitted.stability
    if fitted.leaves == 1 or not resampled or not any(row.share for row in resampled.moderators):
        return None
    note = words.sentences(
        f"The tree was grown again in each of {resampled.resamples:,} bootstrap resamples of the "
        "studies.",
        "Dark bars are those of the reported tree.",
        f"At most {MOST_BARS} bars of each kind are shown."
        * (max(len(resampled.moderators), len(resampled.pairs)) > MOST_BARS),
    )
    caption = f"How often the {verdicts.title(name, fitted)} chooses each moderator."
    return Picture(
        f"stability_{name}", caption, note, stability_plot(fitted, Labels(found).moderator)
    )
