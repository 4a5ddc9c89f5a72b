"""Sensitivity analyses and the multiverse."""

from dataclasses import replace
from typing import Any

from metagrove.report import phrases, pictures, robustness, words
from metagrove.report.content import Blocks, Paragraph, Table
from metagrove.report.labels import Labels
from metagrove.report.scale import Scale
from metagrove.report.tabulation import Tabulation, flat
from metagrove.results.review import Findings, Multiverse, TreeFinding, Variant


def variants(found: Findings, figures: bool) -> tuple[Blocks, Blocks]:
    """For the main text, and for the supplement."""
    table = _sensitivity(found)
    picture = pictures.sensitivity(found) if figures or len(found.sensitivity) > 1 else None
    main: Blocks = [Paragraph(robustness.sensitivity(found), see=[picture, table]), picture]
    rest: Blocks = [table]
    if crossed := found.multiverse:
        curve, choices = pictures.specifications(found), _choices(crossed, Scale.of(found))
        main += [Paragraph(robustness.multiverse(found), see=[curve, choices]), curve]
        rest += [choices, _specifications(found, crossed), _unfitted(crossed)]
    return main, rest


def _estimate(found: Findings, variant: Variant) -> str:
    scale = replace(Scale.of(found), measure=variant.measure or found.measure)
    return phrases.pooled(
        scale, variant.pooled, scale.record.short * (scale.measure != found.measure)
    )


def _record(variant: Variant) -> dict[str, Any]:
    tree = next(iter(variant.trees.values()), None)
    of_tree = {"tree_supported": tree.supported, "tree_holds": tree.holds} if tree else {}
    return (flat(variant.pooled) if variant.pooled else {}) | flat(variant) | of_tree


def _conclusion_note(found: Findings) -> str:
    if Scale.of(found).null is None:
        return "The conclusion is the same where the estimate lies within the main interval."
    return (
        "The conclusion is the same where the interval lies on the same side of no effect as the "
        "main one, or where both include it."
    )


def _sensitivity(found: Findings) -> Table | None:
    if not found.sensitivity:
        return None
    scale, label = Scale.of(found), Labels(found).moderator
    own = {found.primary_tree or "": TreeFinding.of(found.tree)} if found.tree else {}
    main = Variant.of(found.measure, found.k, found.studies, found.pooled, own)
    rows = [("Main analysis", main), *found.sensitivity.items()]

    def tree(variant: Variant) -> str:
        return "".join(
            ", ".join(map(label, one.moderators)) or "no subgroups"
            for one in variant.trees.values()
        )

    return (
        Tabulation(rows, most=len(rows))
        .text("Analysis", lambda row: row[0].replace("_", " "))
        .numbers("Studies", lambda row: row[1].studies)
        .numbers("Effects", lambda row: row[1].k, any(one.k > one.studies for _, one in rows))
        .numbers(phrases.header(scale), lambda row: _estimate(found, row[1]))
        .text("Method", lambda row: row[1].pooled and row[1].pooled.method)
        .text("Same conclusion", lambda row: row[1].same_conclusion)
        .text("Primary tree", lambda row: tree(row[1]))
        .text("It holds", lambda row: robustness.tree_holds(row[1]))
        .table(
            "sensitivity",
            "The sensitivity analyses beside the main one.",
            phrases.methods_key(one.pooled for _, one in rows),
            _conclusion_note(found),
            "The tree’s finding holds where both find no subgroups, or the variant finds the "
            "same moderators again." * bool(found.tree),
            *(f"{name}: {one.message}" for name, one in found.sensitivity.items() if one.message),
            record=lambda row: {"analysis": row[0], **_record(row[1])},
        )
    )


def _choices(crossed: Multiverse, scale: Scale) -> Table:
    rows = [(choice.choice, option) for choice in crossed.choices for option in choice.options]
    return (
        Tabulation(rows)
        .text("Choice", lambda row: row[0])
        .text("Option", lambda row: row[1].option)
        .numbers("Specifications", lambda row: row[1].fitted)
        .numbers(f"Median {scale.reader_name}", lambda row: scale.show(row[1].median))
        .numbers("Same conclusion", lambda row: words.share(row[1].same_conclusion))
        .table(
            "choices",
            "The multiverse’s choices, the one that moves the estimate most first.",
            record=lambda row: {"choice": row[0], **flat(row[1])},
        )
    )


def _specifications(found: Findings, crossed: Multiverse) -> Table:
    scale = Scale.of(found)
    return (
        Tabulation(crossed.specifications)
        .text("Options", lambda one: ", ".join(one.options.values()))
        .numbers("Studies", lambda one: one.studies)
        .numbers(phrases.header(scale), lambda one: _estimate(found, one))
        .text("Same conclusion", lambda one: one.same_conclusion)
        .text("Tree holds", robustness.tree_holds)
        .table(
            "specifications",
            "Each specification of the multiverse.",
            f"Options are in the order {', '.join(crossed.specifications[0].options)}.",
            _conclusion_note(found),
            record=lambda one: {f"choice: {k}": v for k, v in one.options.items()} | _record(one),
        )
    )


def _unfitted(crossed: Multiverse) -> Table:
    return (
        Tabulation(one for one in crossed.specifications if not one.is_fitted)
        .text("Options", lambda one: ", ".join(one.options.values()))
        .text("Reason", lambda one: one.message)
        .table(
            "specifications_not_fitted",
            "Specifications that could not be fitted.",
            record=lambda one: {f"choice: {k}": v for k, v in one.options.items()} | flat(one),
        )
    )
