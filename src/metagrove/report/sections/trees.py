"""The primary tree's splits and subgroups, and in the supplement every tree in full."""

from metagrove.report import phrases, pictures, verdicts, words
from metagrove.report.content import Blocks, Heading, Paragraph, Table
from metagrove.report.labels import Labels
from metagrove.report.scale import Scale
from metagrove.report.sections import stability
from metagrove.report.tabulation import Tabulation, flat
from metagrove.results.review import Findings
from metagrove.results.tree import Planted, Replay, Split, TreeResult

_SHORT_RULE = 30


def primary_tree(found: Findings) -> Blocks:
    """For the main text, where it has subgroups that stand. Its picture is in the Summary."""
    tree, name, labels = found.tree, found.primary_tree or "", Labels(found)
    if tree is None or not verdicts.stands(tree):
        return []
    table = _splits(found, name) if tree.splits else _subgroups(found, name)
    finding = verdicts.finding(name, tree, labels.moderator)
    return [
        Paragraph(finding, see=[table]),
        table,
        Paragraph(words.sentences(verdicts.steadiness(tree, labels.moderator), _cautions(tree))),
    ]


def overview(found: Findings) -> Blocks:
    rows = sorted(found.trees.items(), key=lambda row: row[0] != found.primary_tree)
    if len(rows) < 2:
        return []
    naive = any(tree.p_naive is not None for _, tree in rows)
    table = (
        Tabulation(rows)
        .text(
            "Tree",
            lambda row: (
                words.capital(verdicts.title(*row)) + " (primary)" * (row[0] == found.primary_tree)
            ),
        )
        .text("Verdict", lambda row: row[1].verdict)
        .numbers("Permutation p", lambda row: words.p_value(row[1].p_permutation))
        .numbers("Subgroups", lambda row: row[1].leaves)
        .numbers("Naive Q between", lambda r: words.number(r[1].q_between) * (r[1].leaves > 1))
        .numbers("Naive p", lambda row: words.p_value(row[1].p_naive))
        .table(
            "trees",
            "The trees and their tests.",
            "The verdict rests on the primary tree alone, so the others need no correction.",
            "The naive Q test ignores that the data chose the subgroups, so its p is too small; "
            "it serves only for comparison with published work." * naive,
            record=lambda row: {"tree": row[0], **flat(row[1])},
        )
    )
    return [table]


def in_full(found: Findings, name: str, status: str, figures: bool) -> Blocks:
    """All of a tree that the main text does not show."""
    tree, labels = found.trees[name], Labels(found)
    in_main = name == found.primary_tree and verdicts.stands(tree)
    text = words.sentences(
        verdicts.finding(name, tree, labels.moderator),
        "These subgroups are no evidence of a moderator." * (tree.verdict == "unsupported"),
        "" if in_main else _cautions(tree),
        "" if in_main else verdicts.steadiness(tree, labels.moderator),
    )
    return [
        Heading(words.capital(verdicts.title(name, tree)), status),
        Paragraph(text),
        Paragraph(_replay(tree.replay), "Replay of an R analysis.") if tree.replay else None,
        pictures.tree(found, name) if figures and not in_main else None,
        None if in_main else _splits(found, name),
        None if in_main and not tree.splits else _subgroups(found, name),
        _detectable(found, name),
        *stability.pruning(found, name, figures),
        *stability.resampling(found, name, figures),
    ]


def _cautions(tree: TreeResult) -> str:
    dropped = words.count(len(tree.dropped), "row")
    return words.sentences(
        f"The plan has this tree leave out {dropped} with a missing moderator value."
        * bool(tree.dropped),
        f"The tree reached the limit of {words.count(tree.settings.max_splits, 'split')}; a "
        "higher max_splits might give more subgroups." * tree.reached_max_splits,
    )


def _replay(replay: Replay) -> str:
    def size(leaves: int) -> str:
        return "no split" if leaves == 1 else f"{leaves} subgroups"

    outcome = (
        "so this was the usual outcome"
        if replay.leaves == replay.usual_leaves
        else f"and the usual outcome is {size(replay.usual_leaves)}, so this result depends on "
        "its seed"
    )
    return (
        f"The folds that R’s metacart deals after set.seed({replay.r_seed}), with the "
        f"{replay.r_sampler} sampler, give {size(replay.leaves)}. Of other sets of folds, "
        f"{words.share(replay.share)} give the same, {outcome}."
    )


def _splits(found: Findings, name: str) -> Table:
    tree, scale, labels = found.trees[name], Scale.of(found), Labels(found)
    gap, kind = phrases.contrast_name(scale), verdicts.interval_name(tree)

    def shares(split: Split) -> str:
        return "; ".join(f"{labels.moderator(m)} {words.share(s)}" for m, s in split.shares.items())

    numbers = {split.node: number for number, split in enumerate(tree.splits, 1)}
    wordy = any(len(labels.rule(split.within)) > _SHORT_RULE for split in tree.splits)

    def within(split: Split) -> str:
        node = tree.nodes[split.node]
        if not wordy or node.parent is None:
            return labels.rule(split.within)
        return f"{'Yes' if node.answer else 'No'} to\u00a0{numbers[node.parent]}"

    return (
        Tabulation(tree.splits)
        .text("Split", lambda split: numbers[split.node], len(numbers) > 1)
        .text("Within", within, len(numbers) > 1)
        .text("Question", lambda split: labels.rule(split.question))
        .numbers("p", lambda split: words.p_value(split.p))
        .numbers(
            f"{words.capital(gap)} ({kind})",
            lambda one: phrases.contrast(scale, one.difference, *verdicts.shown_interval(one)),
        )
        .numbers("Shrunken", lambda split: phrases.contrast(scale, split.shrunken))
        .text("Shares", shares)
        .table(
            f"splits_{name}",
            f"The splits of the {verdicts.title(name, tree)}.",
            f"The {gap} is that of the effects which meet the question against the others. The "
            "search favours large ones, so the shrunken value is the better guess. A moderator’s "
            "share is the part of the evidence that involves it: under 70%, its condition is "
            "often mistaken. Each p allows for the whole search.",
            "The p says that some split of these moderators is real. The interval concerns this "
            "very split, given that it was chosen, and so can still include no difference."
            * any(map(_includes_zero, tree.splits)),
            record=lambda split: flat(split) | {"shares": shares(split)},
        )
    )


def _includes_zero(split: Split) -> bool:
    low, high = verdicts.shown_interval(split)
    return low is not None and high is not None and low <= 0 <= high


def _subgroups(found: Findings, name: str) -> Table | None:
    """A tree with no split has none: the review has one pooled estimate."""
    tree, scale, labels = found.trees[name], Scale.of(found), Labels(found)
    if tree.leaves == 1:
        return None
    kind = verdicts.interval_name(tree)
    adjusted = "adjusted" in kind
    return (
        Tabulation(tree.subgroups)
        .text("Subgroup", lambda one: labels.rule(one.rule))
        .numbers("Studies", lambda one: one.studies)
        .numbers("Effects", lambda one: one.k, tree.k > tree.studies)
        .numbers(
            phrases.header(scale, kind),
            lambda one: scale.show_estimate(one.estimate, *verdicts.shown_interval(one)),
        )
        .numbers("Naive 95% CI", lambda g: scale.show_interval(g.naive_low, g.naive_high), adjusted)
        .table(
            f"subgroups_{name}",
            f"Subgroups of the {verdicts.title(name, tree)}.",
            "CI, confidence interval.",
            "Adjusted intervals allow for the data having chosen the subgroups; naive ones do not."
            if adjusted
            else "Naive intervals ignore that the data chose the subgroups, and are too narrow.",
            "The adjusted interval also allows for heterogeneity."
            * (adjusted and tree.settings.model == "fixed"),
            "A study can have effects in several subgroups." * (tree.k > tree.studies),
            record=lambda one: phrases.record(scale, one),
        )
    )


def _detectable(found: Findings, name: str) -> Table | None:
    tree, scale = found.trees[name], Scale.of(found)
    if not tree.detectable:
        return None

    def size(row: Planted) -> str:
        largest = phrases.contrast(scale, row.largest)
        if row.effect is None:
            return f"more than {largest}"
        low, effect, high = (phrases.contrast(scale, at) for at in (row.low, row.effect, row.high))
        return f"{effect} ({low} to {f'more than {largest}' if row.high is None else high})"

    return (
        Tabulation(tree.detectable.planted)
        .text("Planted effect", lambda row: words.capital(row.kind))
        .text(f"{words.capital(phrases.contrast_name(scale))} (95% simulation interval)", size)
        .numbers("Simulations", lambda row: row.simulations)
        .table(
            f"detectable_{name}",
            f"The smallest gap between subgroups that the {verdicts.title(name, tree)} would "
            f"detect {words.share(tree.detectable.power)} of the time.",
            tree.detectable.method,
        )
    )
