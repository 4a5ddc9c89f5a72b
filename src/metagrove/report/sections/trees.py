"""Each tree: its verdict, its subgroups, and how it was pruned."""

import pandas as pd

from metagrove.report import pictures, verdicts, words
from metagrove.report.content import (
    Block,
    Column,
    Heading,
    Paragraph,
    Section,
    Table,
    column,
    count_column,
    tabulate,
    text_column,
)
from metagrove.report.scale import Scale
from metagrove.report.sections.provenance import status
from metagrove.report.sections.references import estimator_name
from metagrove.report.words import Result


def trees_section(results: Result, effects: pd.DataFrame, scale: Scale) -> Section:
    trees = verdicts.ranked(results["trees"])
    blocks: list[Block | None] = [*_overview(results, trees)] if trees else []
    for name, tree in trees:
        heading = words.capital(verdicts.title(name, tree))
        blocks += [Heading(heading, status(results, f"trees.{name}")), *_findings(name, tree)]
        blocks += [pictures.tree(results["found"], name), _subgroups(name, tree, scale)]
        blocks.append(pictures.pruning(results["found"], name))
        blocks += _pruning(name, tree)
        blocks += _detectable(name, tree)
    return Section("trees", "Trees", blocks)


def _overview(results: Result, trees: list[tuple[str, Result]]) -> list[Block]:
    keys = "verdict", "p_permutation", "leaves", "q_between", "df", "p_naive", "tau2"
    rows = [
        {"tree": name, "kind": verdicts.title(name, tree), **{key: tree[key] for key in keys}}
        for name, tree in trees
    ]
    pooled = results["pooled"]
    compared = ""
    if pooled["method"] != "FE" and pooled["tau2"] is not None:
        compared = (
            f"A tree’s τ² need not equal the baseline’s ({words.number(pooled['tau2'])}). The "
            "baseline’s is the variation among all true effects, estimated by "
            f"{estimator_name(pooled['method'])}. A random-effects tree’s is what remains within "
            "its subgroups, always estimated by the DerSimonian–Laird method, and a fixed-effect "
            "tree sets it to 0. So even a tree with no split can give another estimate than the "
            "baseline."
        )

    return [
        Paragraph(
            "A tree divides the studies by their moderators into subgroups whose effects differ, "
            "and cross-validation prunes the splits that do not help to predict other studies. "
            "Such a search finds differences even in noise. So a tree counts as supported only "
            "when it survives pruning and also passes a permutation test, which repeats the "
            "search on data in which the moderators explain nothing."
        ),
        tabulate(
            "trees",
            "The trees and their tests.",
            rows,
            [
                Column("Tree", lambda row: words.capital(row["kind"]), numeric=False),
                text_column("Verdict", "verdict"),
                column("Permutation p", "p_permutation", show=words.p_value),
                count_column("Subgroups", "leaves"),
                column("τ²", "tau2"),
                _if_split(column("Naive Q between", "q_between")),
                _if_split(column("Naive p", "p_naive", show=words.p_value)),
            ],
            words.sentences(
                "Report the permutation p.",
                "The naive Q test ignores that the data chose the subgroups, so its p is too "
                "small; it serves only for comparison with published work."
                * any(row["leaves"] > 1 for row in rows),
                "No correction is made for growing several trees." * (len(rows) > 1),
            ),
        ),
        Paragraph(compared),
    ]


def _if_split(shown: Column) -> Column:
    return Column(shown.header, lambda row: shown.cell(row) if row["leaves"] > 1 else words.MISSING)


def _findings(name: str, tree: Result) -> list[Block]:
    spread = tree["heterogeneity"]
    if tree["leaves"] > 1:
        detail = (
            f"The naive test gives Q({tree['df']}) = {words.number(tree['q_between'])} between "
            f"the subgroups, {words.p_equals(tree['p_naive'])}."
        )
    else:
        detail = "What remains is the ordinary meta-analysis below."
        if spread["p"] is not None:
            caveat = ", taking the effects as independent," * tree["dependent"]
            detail += (
                f" The test of heterogeneity{caveat} gives Q({spread['df']:,}) = "
                f"{words.number(spread['q'])}, {words.p_equals(spread['p'])}."
            )
    dropped = words.count(len(tree["dropped"]), "row")
    cautions = words.sentences(
        "These subgroups are no evidence of a moderator, whatever the naive test says."
        * (tree["verdict"] == "unsupported"),
        f"The plan has this tree leave out {dropped} with a missing moderator value."
        * bool(tree["dropped"]),
        f"The tree reached the limit of {words.count(tree['settings']['max_splits'], 'split')}; "
        "a higher max_splits might give more subgroups." * bool(tree["reached_max_splits"]),
    )
    blocks: list[Block] = [
        Paragraph(words.sentences(verdicts.finding(name, tree), detail)),
        Paragraph(cautions, style="note"),
    ]
    if tree["detectable"]:
        blocks.append(Paragraph(tree["detectable"]["summary"], lead="What it could have found."))
    if tree["replay"]:
        blocks.append(Paragraph(_replay(tree["replay"]), lead="Replay of an R analysis."))
    return blocks


def _replay(replay: Result) -> str:
    def size(leaves: int) -> str:
        return "no split" if leaves == 1 else f"{leaves} subgroups"

    outcome = (
        "so this was the usual outcome"
        if replay["leaves"] == replay["usual_leaves"]
        else f"and the usual outcome is {size(replay['usual_leaves'])}, so this result depends "
        "on its seed"
    )
    return (
        f"The folds that R’s metacart deals after set.seed({replay['r_seed']}), with the "
        f"{replay['r_sampler']} sampler, give {size(replay['leaves'])}. Of other sets of folds, "
        f"{words.share(replay['share'])} give the same, {outcome}."
    )


def _subgroups(name: str, tree: Result, scale: Scale) -> Table:
    split, kind = tree["leaves"] > 1, verdicts.interval_name(tree)
    keys = "estimate", "adjusted_low", "adjusted_high", "naive_low", "naive_high"

    def back(group: Result) -> str:
        return scale.back_estimate(group["estimate"], *verdicts.shown_interval(group))

    # With no split nothing is selected, but a fixed-effect interval still gains heterogeneity.
    both = split or tree["settings"]["model"] == "fixed" or "adjusted" not in kind
    note = words.sentences(
        f"Estimates are of the {scale.name}. SE, standard error; CI, confidence interval.",
        "Adjusted intervals allow for the data having chosen the subgroups; naive ones do not."
        * (split and "adjusted" in kind),
        "The adjusted interval allows for heterogeneity, which the naive fixed-effect one ignores."
        * (tree["settings"]["model"] == "fixed" and "adjusted" in kind),
        "Standard errors are cluster-robust, and a study can have effects in several subgroups."
        * (split and tree["dependent"]),
    )
    return tabulate(
        f"subgroups_{name}",
        f"{'Subgroups' if split else 'The one group'} of the {verdicts.title(name, tree)}.",
        [scale.with_back(group, *keys) for group in tree["subgroups"]],
        [
            text_column("Subgroup", "rule"),
            count_column("Studies", "studies"),
            count_column("Effects", "k") if tree["dependent"] else None,
            column("Estimate", "estimate", *keys[3:], show=_beside),
            column("SE", "se"),
            column("Adjusted 95% CI" if both else "95% CI", *keys[1:3], show=words.interval),
            column("Naive 95% CI", *keys[3:], show=words.interval) if both else None,
            Column(f"{words.capital(scale.back_name)} ({kind})", back),
        ],
        note,
    )


def _beside(value: float, low: float | None, high: float | None) -> str:
    return words.number(value, words.decimals_for(value, low, high))


def _pruning(name: str, tree: Result) -> list[Block]:
    title, settings = verdicts.title(name, tree), tree["settings"]
    if len(tree["path"]) == 1:
        return [Paragraph("No split was possible, so there was nothing to prune.")]
    votes = {row["leaves"]: row["votes"] for row in tree["cv"]}
    return [
        tabulate(
            f"path_{name}",
            f"The {title} before pruning, size by size.",
            [{**cv, **step} for step, cv in zip(tree["path"], tree["cv"], strict=True)],
            [
                Column("Split added", lambda row: row["split"] or "None", numeric=False),
                count_column("Subgroups", "leaves"),
                column("Naive Q between", "q_between"),
                column("τ²", "tau2") if settings["model"] == "random" else None,
                column("Error", "error"),
                column("SE", "se"),
                count_column("Votes", "votes"),
            ],
            "Error, the relative cross-validation error, and SE, its standard error, are means "
            "over the cross-validations.",
            most=min(max(8, list(votes).index(tree["leaves"]) + 3), 30),
        ),
    ]


def _detectable(name: str, tree: Result) -> list[Block]:
    found = tree["detectable"]
    if not found:
        return []

    def difference(row: Result) -> str:
        largest = words.number(row["largest"])
        if row["effect"] is None:
            return f"more than {largest}"
        high = f"more than {largest}" if row["high"] is None else words.number(row["high"])
        return f"{words.number(row['effect'])} ({words.number(row['low'])} to {high})"

    return [
        tabulate(
            f"detectable_{name}",
            f"The smallest difference between subgroups that the {verdicts.title(name, tree)} "
            f"would detect {words.share(found['power'])} of the time.",
            found["planted"],
            [
                Column("Planted effect", lambda row: words.capital(row["kind"]), numeric=False),
                Column("Difference (95% interval)", difference),
                count_column("Simulations", "simulations"),
            ],
            found["method"] or "",
        )
    ]
