"""How far an outcome's finding can be relied on: its variants, publication bias, and its limits."""

from metagrove.plan.baseline import FEW_STUDIES
from metagrove.plan.pooling_rule import FEWEST_STUDIES
from metagrove.report import phrases, verdicts, words
from metagrove.report.labels import Labels
from metagrove.report.phrases import ALPHA
from metagrove.report.scale import Scale
from metagrove.results.bias import Egger
from metagrove.results.review import Findings, Variant, same_conclusion

_FEW_FOR_TREES, _HIGH_I2, _DOMINANT_WEIGHT = 20, 75, 50
_IN_A_SENTENCE = {"Trim-and-fill": "trim-and-fill", "Selection model": "the selection model"}


def tree_holds(variant: Variant) -> bool | None:
    """Of its primary tree, which is the only one that a variant grows."""
    return next((tree.holds for tree in variant.trees.values()), None)


def sensitivity(found: Findings) -> str:
    variants = {name.replace("_", " "): one for name, one in found.sensitivity.items()}
    judged = {name: one for name, one in variants.items() if one.same_conclusion is not None}
    changing = [f"“{name}”" for name, one in judged.items() if not one.same_conclusion]
    unfitted = [f"“{name}”" for name, one in variants.items() if not one.is_fitted]
    broken = [f"“{name}”" for name, one in variants.items() if tree_holds(one) is False]
    count = words.count(len(judged), "sensitivity analysis", "sensitivity analyses")
    every = {1: "the sensitivity analysis", 2: "both sensitivity analyses"}.get(len(judged))
    kept = f"The conclusion holds in {every or f'all {count}'}."
    which = every if len(changing) == len(judged) and every else f"{len(changing)} of {count}"
    changed = f"The conclusion changes in {which}: {words.listing(changing)}."
    return words.sentences(
        (changed if changing else kept) * bool(judged),
        f"{words.listing(unfitted)} could not be estimated." * bool(unfitted),
        f"The tree’s finding differs under {words.listing(broken)}." * bool(broken),
    )


def multiverse(found: Findings) -> str:
    crossed, scale = found.multiverse, Scale.of(found)
    if crossed is None:
        return ""
    total = len(crossed.specifications)
    if not crossed.fitted:
        return f"None of the {total:,} specifications of the multiverse could be fitted."
    first, same = crossed.choices[0], crossed.same_conclusion
    keeping = {0.0: "none keeps", 1.0: "all keep"}.get(same or 0, f"{words.share(same)} keep")
    return words.sentences(
        f"Across {words.count(crossed.fitted, 'specification')}, the estimate runs from "
        f"{scale.show_interval(crossed.low, crossed.high)}"
        f"{f', and {keeping} the conclusion' * (same is not None)}.",
        f"The choice of “{first.choice}” moves the estimate most."
        * bool(len(crossed.choices) > 1 and first.spread),
        f"The tree’s finding holds in {words.share(crossed.tree_holds)}."
        * (crossed.tree_holds is not None),
        f"{total - crossed.fitted:,} more could not be fitted." * (crossed.fitted < total),
    )


def bias(found: Findings) -> str:
    return words.sentences(_asymmetry(found.small_study.egger), _adjustments(found))


def _asymmetry(test: Egger) -> str:
    if test.p is None:
        return ""
    p, side = words.p_equals(test.p), "higher" if (test.slope or 0) > 0 else "lower"
    if test.p > ALPHA:
        return f"{test.name} finds no clear difference between smaller and larger studies ({p})."
    return f"{test.name} suggests that smaller studies report {side} estimates ({p})."


def _adjustments(found: Findings) -> str:
    rows = [row for row in found.small_study.adjustments() if row.estimate is not None]
    scale, main = Scale.of(found), found.pooled.estimate or 0.0
    signed = scale.null is not None
    changing = [row for row in rows if same_conclusion(found.pooled, row, signed) is False]
    if not changing:
        what = "the conclusion" if signed else "the estimate by much"
        return f"No adjustment for publication bias changes {what}." * bool(rows)
    only_wider = signed and all(
        (row.ci_low or 0) <= min(main, 0) and max(main, 0) <= (row.ci_high or 0) for row in changing
    )
    gives = words.listing(
        f"{_IN_A_SENTENCE.get(row.name, row.name)} gives {phrases.estimate(scale, row, True)}"
        for row in changing
    )
    one = len(changing) == 1
    some = f"Of {len(rows)} adjustments for publication bias, {len(changing)} change{'s' * one}"
    if len(changing) == len(rows):
        some = "Adjusting for publication bias changes"
    wide = "That interval includes" if one else "Those intervals include"
    return words.sentences(
        f"{some} the {'conclusion' if signed else 'estimate'}: {gives}.",
        f"{wide} both no effect and the main estimate." * only_wider,
    )


def limits(found: Findings) -> str:
    pooled, studies, scale, labels = found.pooled, found.studies, Scale.of(found), Labels(found)
    heaviest = max(found.influence.rows, key=lambda row: row.weight or 0, default=None)
    dominant = ""
    if heaviest and (heaviest.weight or 0) > _DOMINANT_WEIGHT:
        name = labels.study(heaviest.study)
        dominant = f"One study, {name}, has {heaviest.weight:.0f}% of the weight."
    pivotal = [
        labels.study(row.study)
        for row in found.influence.rows
        if scale.null is not None and same_conclusion(pooled, row, True) is False
    ]
    without = " or ".join(pivotal) if len(pivotal) <= 3 else f"any one of {len(pivotal)} studies"
    units = pooled.clusters or pooled.studies or 0
    unfit = [
        "to test for publication bias"
        * (found.small_study.egger.p is None)
        * (units < FEWEST_STUDIES),
        "for a tree to find any but very large differences"
        * bool(found.tree and not found.tree.supported and units < _FEW_FOR_TREES),
    ]
    kind = "clusters" if pooled.clusters else "informative " * (units < studies) + "studies"
    few = f"The {units} {kind} are too few"
    return words.sentences(
        f"{few} {', or '.join(filter(None, unfit))}."
        * (any(unfit) and units > 1 and pooled.estimate is not None),
        dominant,
        f"Leaving out {without} changes the conclusion." * bool(pivotal),
        "The effects vary so much that their mean says little about any one setting."
        * ((pooled.i2 or 0) >= _HIGH_I2 and studies >= FEW_STUDIES),
        pooled.message if pooled.estimate is not None else "",
        "Trees are exploratory: they suggest subgroups for new studies to test, and do not show "
        "that a moderator causes a difference." * bool(found.tree and verdicts.stands(found.tree)),
        f"The coding checks raised {words.count(len(found.checks), 'query', 'queries')} about "
        "the sheet." * bool(found.checks),
    )
