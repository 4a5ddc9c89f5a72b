"""An outcome's findings in sentences, for the Summary, the index and the console."""

from collections.abc import Callable, Iterator

from metagrove.plan.baseline import FEW_STUDIES
from metagrove.report import phrases, robustness, verdicts, words
from metagrove.report.labels import Labels
from metagrove.report.phrases import ALPHA
from metagrove.report.scale import Scale
from metagrove.results.baseline import ModeratorTest
from metagrove.results.review import Findings, OneOutcome, ReviewResults, SeveralOutcomes
from metagrove.results.simulation import SimulationResults
from metagrove.results.tree import TreeResult
from metagrove.table import COUNTS

SEARCH = "Search for subgroups."
# Kinds of coding check that concern a whole column, and so the pooled effect itself.
_GRAVE_CHECKS = ("ratio", "routes disagree", "percentages")


def headline(results: ReviewResults) -> str:
    """The whole review in one line."""
    doubted = any(map(doubts, results.each_outcome()))
    return words.sentences(in_brief(results), "Check the coding first: see the Summary." * doubted)


def in_brief(results: ReviewResults) -> str:
    if isinstance(results, OneOutcome):
        scale, tree = Scale.of(results), verdicts.overall(results)
        pooled = f"{scale.noun} {phrases.estimate(scale, results.pooled, True)}"
        if results.pooled.estimate is None:
            return f"{words.evidence(results)}; not estimable."
        return words.sentences(f"{words.evidence(results)}; {pooled}.", tree)
    each = results.each_outcome()
    signed = [found for found in each if Scale.of(found).null is not None]
    clear = [found.title for found in signed if _excludes_null(found)]
    split = [found.title for found in each if found.tree and found.tree.supported]
    parts = [
        f"{words.count(len(each), 'outcome')} from {words.studies(results.studies)}",
        f"the effect is significant for {_some(clear)}" * bool(signed),
        f"subgroups are supported for {_some(split)}" * any(found.tree for found in each),
    ]
    return f"{'; '.join(filter(None, parts))}."


def paragraphs(found: Findings) -> dict[str, str]:
    """The Summary, by each paragraph's lead."""
    said = {
        "Check first.": doubts(found),
        "Evidence.": evidence(found),
        "Effect.": effect(found),
        "Heterogeneity.": heterogeneity(found),
        "Planned moderator tests.": moderator_tests(found),
        SEARCH: primary_tree(found),
        "Sensitivity and bias.": words.sentences(
            robustness.sensitivity(found), robustness.multiverse(found), robustness.bias(found)
        ),
        "Limits.": robustness.limits(found),
    }
    return {lead: text for lead, text in said.items() if text}


def summary_text(results: Findings | SeveralOutcomes) -> str:
    if isinstance(results, Findings):
        return "\n".join(f"{lead} {text}" for lead, text in paragraphs(results).items())
    lines = (
        f"{one.title}: {words.sentences(evidence(one), effect(one), doubts(one))}"
        for one in results.each_outcome()
    )
    return "\n".join([headline(results), *lines])


def _some(outcomes: list[str]) -> str:
    return words.listing(outcomes) or "none" if len(outcomes) <= 3 else f"{len(outcomes)} of them"


def _excludes_null(found: Findings) -> bool:
    low, high = found.pooled.ci_low, found.pooled.ci_high
    return low is not None and high is not None and (low > 0 or high < 0)


def doubts(found: Findings) -> str:
    """The coding queries which, if they are right, make the result wrong."""
    grave = [
        f"In “{check.column}”: " * bool(check.column) + check.message.replace("`", "")
        for check in found.checks
        if check.kind in _GRAVE_CHECKS
        or (check.kind == "lopsided interval" and 2 * len(check.rows) >= found.k)
    ]
    return words.sentences("A slip in the coding may make these results wrong.", *grave) * bool(
        grave
    )


def evidence(found: Findings) -> str:
    people = ""
    if found.participants:
        least = "at least " * (found.accounting.included > found.studies)
        people = f", with {least}{round(found.participants):,} participants"
    clusters = found.pooled.clusters and f" in {words.count(found.pooled.clusters, 'cluster')}"
    return f"{words.capital(words.evidence(found))}{clusters or ''}{people}."


def effect(found: Findings) -> str:
    pooled, scale = found.pooled, Scale.of(found)
    if pooled.estimate is None:
        return not_estimable(found)
    whose = "The pooled" if (pooled.studies or 0) > 1 else "The one informative study’s"
    whose = "That study’s" if found.studies == 1 else whose
    groups = found.settings.report.groups
    between = f" for {groups[0]} versus {groups[1]}" if groups else ""
    test = (
        f", {words.p_equals(pooled.p)}" if scale.null is not None and pooled.p is not None else ""
    )
    common = phrases.estimate(scale, pooled.common, True)
    return words.sentences(
        f"{whose} {scale.reader_name}{between} is {phrases.estimate(scale, pooled, True)}{test}.",
        f"If all studies share one true effect, it is {common}." * (common != words.MISSING),
        _weightless(found),
    )


def not_estimable(found: Findings) -> str:
    why = words.capital((found.pooled.message or "").removeprefix("Not estimable: "))
    return words.sentences(f"The {Scale.of(found).reader_name} is not estimable.", why)


def _weightless(found: Findings) -> str:
    count, noun = found.pooled.weightless, "comparison" if found.k > found.studies else "trial"
    if not count:
        return ""
    events = found.effects[COUNTS[0]] + found.effects[COUNTS[2]]
    why = "without events" if (events == 0).sum() == count else "with no events, or nothing else,"
    return (
        f"The {words.count(count, noun).removeprefix('1 ')} {why} add{'s' * (count == 1)} nothing."
    )


def heterogeneity(found: Findings) -> str:
    pooled, scale = found.pooled, Scale.of(found)
    if (pooled.studies or 0) < 2 or pooled.estimate is None:
        return ""
    i2 = "" if pooled.i2 is None else f"I² is {pooled.i2:.0f}%."
    if phrases.is_common(pooled):
        return words.sentences(i2, "The estimate assumes that all studies share one true effect.")
    if (pooled.studies or 0) < FEW_STUDIES:
        return words.sentences(i2, "So few studies say little about how much true effects vary.")
    if pooled.prediction_low is None:
        return i2
    ends = scale.show_interval(pooled.prediction_low, pooled.prediction_high)
    return words.sentences(
        i2,
        f"A new study’s true {scale.noun} is expected to lie from {ends} "
        f"({scale.level:g}% prediction interval).",
    )


def moderator_tests(found: Findings) -> str:
    tests, label = found.regression.tests, Labels(found).rule
    alone = [test for test in tests if test.alone_p_holm is not None]
    if not alone:
        planned = found.settings.moderators and found.settings.baseline.moderators != []
        return "No moderator could be tested with these studies." * bool(planned)

    def passing(p: Callable[[ModeratorTest], float | None]) -> dict[str, str]:
        pairs = ((test.moderator, p(test)) for test in tests)
        return {
            name: f"{label(name)} (Holm {words.p_equals(value)})"
            for name, value in pairs
            if value is not None and value <= ALPHA
        }

    first, second = passing(lambda t: t.alone_p_holm), passing(lambda t: t.adjusted_p_holm)
    untested = [label(test.moderator) for test in tests if test.alone_p_holm is None]
    rest = f"{words.listing(untested)} could not be tested." * bool(untested)
    if len(alone) == 1:
        verb = "differs" if first else "does not clearly differ"
        test = f"{label(alone[0].moderator)} ({words.p_equals(alone[0].alone_p_holm)})"
        return words.sentences(f"The effect {verb} by {test}.", words.capital(rest))
    how = f"Of {len(alone)} moderators, each tested alone with Holm’s correction,"
    adjusted = ""
    if first and first.keys() == second.keys():
        stay = "They remain" if len(first) > 1 else "It remains"
        adjusted = f"{stay} so when adjusted for the others."
    elif second or (first and any(test.adjusted_p is not None for test in tests)):
        adjusted = f"Adjusted for the others, {_are_significant(second)}."
    verdict = _are_significant(first) if first or len(alone) > 2 else "neither is significant"
    return words.sentences(f"{how} {verdict}.", adjusted, words.capital(rest))


def _are_significant(names: dict[str, str]) -> str:
    return (
        f"{words.listing(names.values()) or 'none'} {'are' if len(names) > 1 else 'is'} significant"
    )


def primary_tree(found: Findings) -> str:
    tree, label = found.tree, Labels(found).moderator
    if tree is None or found.primary_tree is None or found.pooled.estimate is None:
        return ""
    tests = found.regression.tests
    planned = any(test.alone_p_holm is not None and test.alone_p_holm <= ALPHA for test in tests)
    others = [
        f"the {verdicts.title(name, other)}"
        for name, other in found.trees.items()
        if other.supported and not tree.supported
    ]
    return words.sentences(
        verdicts.finding(found.primary_tree, tree, label),
        *_plainer_explanations(found, tree),
        "A tree searches far more subgroups than the planned tests, and so needs stronger evidence."
        * (planned and not verdicts.stands(tree)),
        f"{words.capital(words.listing(others))} {'do' if len(others) > 1 else 'does'} find "
        "subgroups, but the verdict rests on the primary tree alone." * bool(others),
        "" if verdicts.stands(tree) else verdicts.detectable(found, tree),
    )


def _plainer_explanations(found: Findings, tree: TreeResult) -> Iterator[str]:
    """Each once, after the splits that it concerns."""
    labels = Labels(found)
    concerned: dict[str, list[str]] = {}
    for number, split in enumerate(tree.splits, 1):
        for note in split.notes:
            for name in split.straight_line:
                note = note.replace(
                    f"line in {name} fits", f"line in {labels.moderator(name)} fits"
                )
            if not (split.interaction and "interaction" in note):  # the finding itself says so
                concerned.setdefault(labels.message(note), []).append(str(number))
    for note, numbers in concerned.items():
        which = f"Split{'s' * (len(numbers) > 1)} {words.listing(numbers)}: {note[0].lower()}"
        yield which + note[1:] if len(tree.splits) > 1 else note


def power_range(simulation: SimulationResults) -> str:
    powers = [cell.power for cell in simulation.cells if cell.power is not None]
    if not powers:
        return "No simulated review could be fitted."
    what = {
        "pooled": "The test of the pooled effect is significant",
        "coefficient": f"The test of {simulation.design.coefficient} is significant",
        "tree": "A tree is supported",
    }[simulation.target]
    least, most = (words.percent(100 * power) for power in (min(powers), max(powers)))
    if len(simulation.cells) == 1:
        return f"{what} in {most} of the simulated reviews."
    designs = f"{len(simulation.cells):,} designs"
    return f"{what} in {least} to {most} of the simulated reviews, over {designs}."
