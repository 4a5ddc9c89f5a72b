"""For the supplement: how a tree was pruned, and how much it depends on studies and choices."""

from collections import Counter
from typing import NamedTuple

from metagrove.report import pictures, verdicts, words
from metagrove.report.content import Blocks, Paragraph, Table
from metagrove.report.labels import Labels
from metagrove.report.tabulation import Tabulation, flat
from metagrove.results.review import Findings
from metagrove.results.tree import TreeResult

_MOST_SIZES = 6


class _Chosen(NamedTuple):
    moderator: str
    partner: str | None
    share: float | None


def pruning(found: Findings, name: str, figures: bool) -> Blocks:
    tree, rule = found.trees[name], Labels(found).rule
    if len(tree.path) == 1:
        return [Paragraph("No split was possible, so there was nothing to prune.")]
    if not tree.path:
        return []
    title, chosen = verdicts.title(name, tree), [row.leaves for row in tree.cv].index(tree.leaves)
    path = (
        Tabulation(zip(tree.path, tree.cv, strict=True), most=min(max(12, chosen + 3), 30))
        .text("Split added", lambda row: rule(row[0].split) or "No split")
        .numbers("Subgroups", lambda row: row[0].leaves)
        .numbers("Naive Q between", lambda row: words.number(row[0].q_between))
        .numbers("τ²", lambda row: words.number(row[0].tau2), tree.settings.model == "random")
        .numbers("Error", lambda row: words.number(row[1].error))
        .numbers("SE", lambda row: words.number(row[1].se))
        .numbers("Votes", lambda row: row[1].votes)
        .table(
            f"path_{name}",
            f"The {title} before pruning, size by size.",
            "Error, the relative cross-validation error, and SE, its standard error, are means "
            "over the cross-validations.",
            "τ² is the DerSimonian–Laird estimate within the subgroups, and so need not equal the "
            "pooled model’s." * (tree.settings.model == "random"),
            record=lambda row: flat(row[1]) | flat(row[0]),
        )
    )
    runners_up = (
        Tabulation(tree.runners_up, most=12)
        .text("Within", lambda row: rule(row.within))
        .text("Split", lambda row: rule(row.split))
        .numbers("Q", lambda row: words.statistic(row.q_between))
        .text("Runner-up", lambda row: rule(row.runner_up or ""))
        .numbers("Its Q", lambda row: words.statistic(row.runner_up_q_between))
        .numbers("Agreement", lambda row: words.share(row.agreement))
        .table(
            f"runners_up_{name}",
            f"The runner-up at each split of the {title}.",
            "The runner-up is the best split on another moderator. A similar Q between subgroups "
            "is a near tie. A high agreement, the share of effects that both sort alike, means "
            "that the two moderators are confounded.",
        )
    )
    picture = pictures.pruning(found, name) if figures else None
    return [picture, path, _c_grid(name, tree), runners_up]


def _c_grid(name: str, tree: TreeResult) -> Table:
    """The votes, with a column for each of the sizes that got most."""
    votes = Counter({(vote.c, vote.leaves): vote.votes for vote in tree.c_grid})
    chosen = {vote.c: vote.leaves for vote in tree.c_grid if vote.chosen}
    totals: Counter[int] = Counter()
    for vote in tree.c_grid:
        totals[vote.leaves] += vote.votes
    ranked = sorted(totals, key=lambda size: (size not in chosen.values(), -totals[size]))
    columns = Tabulation(chosen).text("c", words.plain).numbers("Subgroups chosen", chosen.get)
    for size in sorted(ranked[:_MOST_SIZES]):
        columns.numbers(f"Votes for {size}", lambda c: votes[c, size])  # noqa: B023
    return columns.table(
        f"c_grid_{name}",
        f"The number of subgroups in the {verdicts.title(name, tree)} under other values of c.",
        f"A larger c prunes harder; the tree uses c = {words.plain(tree.settings.c)}.",
        "Sizes with few votes are not shown." * (len(totals) > _MOST_SIZES),
        record=lambda c: (
            {"c": c, "chosen": chosen[c]} | {f"votes_{n}": votes[c, n] for n in sorted(totals)}
        ),
    )


def resampling(found: Findings, name: str, figures: bool) -> Blocks:
    tree, labels = found.trees[name], Labels(found)
    stability, title = tree.stability, verdicts.title(name, tree)
    if not stability or stability.leaves == 1:
        return []
    rows = [_Chosen(row.moderator, None, row.share) for row in stability.moderators]
    rows += [_Chosen(row.first, row.second, row.share) for row in stability.pairs]
    resamples = (
        Tabulation(sorted(rows, key=lambda row: -(row.share or 0)) * bool(stability.resamples), 12)
        .text("Moderator", lambda row: labels.moderator(row.moderator))
        .text("On one branch with", lambda row: labels.moderator(row.partner or ""))
        .numbers("Resamples", lambda row: words.share(row.share))
        .table(
            f"resamples_{name}",
            f"Moderators chosen in {words.count(stability.resamples, 'resample')} by the {title}.",
            "The tree has no split. To show which moderators came nearest, the smallest tree with "
            "a split was grown in each resample; being chosen is no evidence of an effect."
            * (tree.leaves == 1),
            record=lambda row: {"moderator": row[0], "with": row.partner, "share": row.share},
        )
    )
    changing = (
        Tabulation((row for row in stability.left_out if row.changed and tree.leaves > 1), 12)
        .text("Left out", lambda row: labels.study(row.study))
        .text("Moderators chosen without it", lambda row: labels.moderators(row.moderators))
        .numbers("Effects moved", lambda row: words.share(row.moved))
        .table(
            f"left_out_{name}",
            f"Single {'clusters' if tree.clusters else 'studies'} whose omission changes the "
            f"{title}.",
            "Effects moved, the share of the other effects that change subgroup. The tree was "
            "regrown to the same size each time.",
            record=lambda row: {"label": labels.study(row.study), **flat(row)},
        )
    )
    picture = pictures.stability(found, name) if figures and tree.leaves > 1 else None
    return [picture, resamples, changing]
