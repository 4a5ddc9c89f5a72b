"""How much the pooled effect and the trees depend on single studies and on choices."""

from collections import Counter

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
from metagrove.report.words import Result

_FEW_ROWS = 8


def stability_section(results: Result, effects: pd.DataFrame, scale: Scale) -> Section:
    labels = _study_labels(effects)
    blocks = _influence(results, labels, scale)
    for name, tree in verdicts.ranked(results["trees"]):
        if len(tree["path"]) > 1:
            blocks.append(Heading(words.capital(verdicts.title(name, tree))))
            blocks += [
                *_resamples(name, tree),
                pictures.stability(results["found"], name),
                *_choices(name, tree, labels),
            ]
    return Section("stability", "Stability", blocks)


def _study_labels(effects: pd.DataFrame) -> dict[str, str]:
    """Labels name the studies only if each study has just one. A shared label gets the id too."""
    pairs = effects[["study", "label"]].drop_duplicates()
    if pairs["study"].duplicated().any():
        return {}
    shared = pairs["label"].duplicated(keep=False)
    return {
        study: f"{label} [{study}]" if again else label
        for study, label, again in zip(pairs["study"], pairs["label"], shared, strict=True)
    }


def _labelled(rows: list[Result], labels: dict[str, str]) -> list[Result]:
    return [
        {"label": words.study_name(labels.get(row["study"]) or row["study"]), **row} for row in rows
    ]


def _influence(results: Result, labels: dict[str, str], scale: Scale) -> list[Block]:
    influence = results["influence"]
    opening: list[Block] = [
        Heading("Pooled effect"),
        Paragraph(influence["message"] or "", style="note"),
    ]
    rows = _labelled([row for row in influence["rows"] if row["estimate"] is not None], labels)
    if not rows:
        return opening
    rows.sort(key=lambda row: -float(f"{row['cooks_distance'] or 0:.9g}"))
    estimates = [row["estimate"] for row in rows]
    flagged = [row["label"] for row in rows if row["influential"]]
    text = words.sentences(
        "Leaving out one study at a time gives pooled estimates from "
        f"{words.interval(min(estimates), max(estimates))}.",
        f"Influential: {'; '.join(flagged[:5])}"
        + (f"; and {len(flagged) - 5} more." if len(flagged) > 5 else ".")
        if flagged
        else "No study stands out as influential.",
    )
    bounds = "estimate", "ci_low", "ci_high"
    return [
        *opening,
        Paragraph(text),
        pictures.influence(results["found"]),
        tabulate(
            "influence",
            "Leave-one-study-out analysis, the most influential study first.",
            [scale.with_back(row, *bounds) for row in rows],
            [
                text_column("Study left out", "label"),
                column("Estimate (95% CI)", *bounds, show=words.estimate),
                column("τ²", "tau2") if results["pooled"]["method"] != "FE" else None,
                column("Weight", "weight", show=words.percent),
                column("Residual", "residual", show=words.statistic),
                column("Cook’s distance", "cooks_distance"),
            ],
            "Estimates and τ² are without the study. Residual, its studentised deleted residual.",
            most=5,
        ),
    ]


def _resamples(name: str, tree: Result) -> list[Block]:
    stability, title = tree["stability"], verdicts.title(name, tree)
    blocks: list[Block] = [Paragraph(verdicts.steadiness(tree))]
    if not stability or not stability["resamples"]:
        return blocks
    rows = [
        {"moderator": row["moderator"], "with": None, "share": row["share"]}
        for row in stability["moderators"]
    ] + [
        {"moderator": row["first"], "with": row["second"], "share": row["share"]}
        for row in stability["pairs"]
    ]
    rows.sort(key=lambda row: -row["share"])
    if tree["leaves"] == 1:
        blocks.append(
            Paragraph(
                "The tree has no split. To show which moderators came nearest, the smallest tree "
                "with a split was grown in each resample; being chosen is no evidence of an effect."
            )
        )
    table = tabulate(
        f"resamples_{name}",
        f"Moderators chosen in {words.count(stability['resamples'], 'resample')} by the {title}.",
        rows,
        [
            text_column("Moderator", "moderator"),
            text_column("On one branch with", "with"),
            column("Resamples", "share", show=words.share),
        ],
        most=_FEW_ROWS,
    )
    return [*blocks, table]


def _choices(name: str, tree: Result, labels: dict[str, str]) -> list[Block]:
    title = verdicts.title(name, tree)
    left_out = _labelled(tree["stability"]["left_out"] if tree["stability"] else [], labels)
    left_out.sort(key=lambda row: -(row["moved"] or 0))
    changing = tabulate(
        f"left_out_{name}",
        f"Single studies whose omission changes the {title}.",
        [row for row in left_out if row["changed"] and tree["leaves"] > 1],
        [
            text_column("Study left out", "label"),
            text_column("Moderators chosen without it", "moderators"),
            column("Effects moved", "moved", show=words.share),
        ],
        "Effects moved, the share of the other effects that change subgroup. The tree was regrown "
        "to the same size each time.",
        most=_FEW_ROWS,
    )
    runners_up = tabulate(
        f"runners_up_{name}",
        f"The runner-up at each split of the {title}.",
        tree["runners_up"],
        [
            text_column("Within", "within"),
            text_column("Split", "split"),
            column("Q", "q_between", show=words.statistic),
            text_column("Runner-up", "runner_up"),
            column("Its Q", "runner_up_q_between", show=words.statistic),
            column("Agreement", "agreement", show=words.share),
        ],
        "The runner-up is the best split on another moderator. A similar Q between subgroups is a "
        "near tie. A high agreement, the share of effects that both sort alike, means that the "
        "two moderators are confounded.",
        most=12,
    )
    return [runners_up, changing, _c_grid(name, tree)]


def _c_grid(name: str, tree: Result) -> Table:
    """The votes, with a column for each of the sizes that got most."""
    rows: dict[float, dict[str, float]] = {}
    totals: Counter[int] = Counter()
    for vote in tree["c_grid"]:
        row = rows.setdefault(vote["c"], {"c": vote["c"]})
        row[f"votes_{vote['leaves']}"] = vote["votes"]
        totals[vote["leaves"]] += vote["votes"]
        if vote["chosen"]:
            row["chosen"] = vote["leaves"]
    zeros = {f"votes_{size}": 0 for size in sorted(totals)}
    chosen = {vote["leaves"] for vote in tree["c_grid"] if vote["chosen"]}
    sizes = sorted(sorted(totals, key=lambda size: (size not in chosen, -totals[size]))[:6])
    return tabulate(
        f"c_grid_{name}",
        f"The number of subgroups in the {verdicts.title(name, tree)} under other values of c.",
        [{"c": c, "chosen": None, **zeros, **row} for c, row in rows.items()],
        [
            Column("c", lambda row: words.plain(row["c"]), numeric=False),
            count_column("Subgroups chosen", "chosen"),
            *(count_column(f"Votes for {size}", f"votes_{size}") for size in sizes),
        ],
        words.sentences(
            f"A larger c prunes harder; the tree uses c = {words.plain(tree['settings']['c'])}.",
            "Sizes with few votes are not shown." * (len(totals) > len(sizes)),
        ),
    )
