"""The few plain sentences that open a report, and that the index repeats."""

from metagrove.report import verdicts, words
from metagrove.report.content import Block, Paragraph, Section
from metagrove.report.scale import Scale
from metagrove.report.sections.provenance import standing
from metagrove.report.words import Result

_MOST_IN_WORDS = 4


def summary_section(results: Result) -> Section:
    trees = results["trees"]
    opening = f"This review covers {words.evidence(results)}."
    blocks: list[Block] = [
        Paragraph(words.sentences(opening, pooled_effect(results), _spread(results)))
    ]
    if trees:
        ranked = verdicts.ranked(trees)
        findings = words.sentences(*(verdicts.finding(*entry) for entry in ranked))
        name, first = ranked[0]
        blocks.append(Paragraph(findings, lead=verdicts.overall(trees)))
        if verdicts.stands(first):
            several = sum(map(verdicts.stands, trees.values())) > 1
            about = f"the {verdicts.title(name, first) if several else 'tree'}"
            if first["supported"] and first["leaves"] <= _MOST_IN_WORDS:
                blocks += _subgroups(first, about, Scale(results["measure"]))
            if steadiness := verdicts.steadiness(first):
                blocks.append(Paragraph(steadiness, lead=f"Stability of {about}."))
        else:
            blocks.append(detectable(trees))
        blocks.append(
            Paragraph(
                "The trees are exploratory: they suggest subgroups for new studies to test, and "
                "do not show that a moderator causes a difference."
            )
        )
    cautions = [standing(results["preregistration"])]
    if results["checks"]:
        amount = words.count(len(results["checks"]), "query", "queries")
        cautions.append(f"The coding checks raised {amount} about the sheet; see “Data”.")
    blocks.append(Paragraph(words.sentences(*cautions), style="note"))
    return Section("summary", "Summary", blocks)


def detectable(trees: Result) -> Paragraph:
    """Where no tree stands, what one could have found; a random-effects tree for choice."""
    known = [(name, tree) for name, tree in trees.items() if tree["detectable"]]
    if not known or any(map(verdicts.stands, trees.values())):
        return Paragraph("")
    name, tree = min(known, key=lambda entry: entry[1]["settings"]["model"] == "fixed")
    lead = f"What the {verdicts.title(name, tree)} could have found."
    return Paragraph(tree["detectable"]["summary"], lead)


def _subgroups(tree: Result, about: str, scale: Scale) -> list[Block]:
    show = scale.back_estimate if scale.back_name else words.estimate
    opening = (
        f"The {scale.back_name or scale.name} in each, with its {verdicts.interval_name(tree)}:"
    )
    items = [
        Paragraph(
            f"{show(group['estimate'], *verdicts.shown_interval(group))} where {group['rule']}",
            style="item",
        )
        for group in tree["subgroups"]
    ]
    return [Paragraph(opening, lead=f"Subgroups of {about}."), *items]


def pooled_effect(results: Result) -> str:
    pooled, scale = results["pooled"], Scale(results["measure"])
    if pooled["estimate"] is None:
        return words.sentences("No pooled effect could be estimated.", pooled["message"])
    values = pooled["estimate"], pooled["ci_low"], pooled["ci_high"], "95% CI"
    whose = "The pooled" if results["studies"] > 1 else "That study’s"
    text = f"{whose} {scale.name} is {words.estimate(*values)}"
    if scale.back_name:
        article = "an" if scale.back_name[0] in "aeiou" else "a"
        text += f", which is {article} {scale.back_name} of {scale.back_estimate(*values)}"
    return f"{text}."


def _spread(results: Result) -> str:
    pooled, scale = results["pooled"], Scale(results["measure"])
    if results["studies"] < 2 or pooled["estimate"] is None:
        return ""
    if pooled["method"] == "FE":
        return "This fixed-effect estimate assumes that all studies share one true effect."
    if results["studies"] < 5:
        return "So few studies say little about how much the true effects vary."
    if pooled["prediction_low"] is None:
        return ""
    ends = [pooled["prediction_low"], pooled["prediction_high"]]
    low, high = map(scale.back, ends) if scale.back_name else ends
    on = f"{scale.back_name} " if scale.back_name else "effect "
    return (
        f"Heterogeneity (I²) is {words.percent(pooled['i2'])}, and a new study’s true {on}is "
        f"expected to lie between {words.number(low)} and {words.number(high)} "
        "(95% prediction interval)."
    )


def power_range(simulation: Result) -> str:
    cells = simulation["cells"]
    powers = [cell["power"] for cell in cells if cell["power"] is not None]
    if not powers:
        return "No simulated review could be fitted."
    what = {
        "pooled": "The test of the pooled effect is significant",
        "coefficient": f"The test of {simulation['settings']['coefficient']} is significant",
        "tree": "A tree is supported",
    }[simulation["target"]]
    least, most = (words.percent(100 * power) for power in (min(powers), max(powers)))
    if len(cells) == 1:
        return f"{what} in {most} of the simulated reviews."
    return f"{what} in {least} to {most} of the simulated reviews, over {len(cells):,} designs."
