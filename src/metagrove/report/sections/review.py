"""A review's report: the main text as it goes into a paper, and a supplement."""

from functools import partial

from metagrove.plan.analyses import other_outcome
from metagrove.report import words
from metagrove.report.content import Document, Paragraph, Section
from metagrove.report.sections import (
    data,
    moderators,
    pooled,
    small_study,
    summary,
    trees,
    variants,
)
from metagrove.report.sections.methods import methods_section
from metagrove.report.sections.provenance import (
    provenance_section,
    standing,
    status,
    under_present_defaults,
)
from metagrove.results.review import Findings, OneOutcome, ReviewResults


def review_document(results: ReviewResults) -> Document:
    each = results.each_outcome()
    opening = (
        summary.outcome_summary(results)
        if isinstance(results, OneOutcome)
        else summary.overview(results)
    )
    opening += [
        summary.summary_of_findings(each),
        Paragraph(standing(results.preregistration), style="note"),
    ]
    opening += [
        Paragraph(under_present_defaults(found), f"{found.title}." * (len(each) > 1))
        for found in each
        if found.current_defaults
    ]
    sections = [
        Section("summary", "Summary", opening),
        Section("selection", "Study selection", data.selection(each[0].settings.report.screening)),
    ]
    alike = data.judged_alike(each)
    if alike:
        main, rest = data.risk_of_bias(each[0])
        sections.append(Section("risk-of-bias", "Risk of bias", main))
        sections.append(Section("risk-of-bias", "Risk of bias", rest, supplement=True))
    for found in each:
        sections += _of_outcome(results, found, alike)
    sections += [methods_section(results), provenance_section(results)]
    links = {
        "Word file": "report.docx",
        "Supplement": "supplement.docx",
        "results.json": "results.json",
    }
    subtitle = f"A meta-analysis of {words.evidence(results)}"
    return Document(results.title, subtitle, sections, links)


def _of_outcome(results: ReviewResults, found: Findings, bias_is_shown: bool) -> list[Section]:
    alone = isinstance(results, OneOutcome)
    section = Section if alone else partial(Section, part=found.title, prefix=found.name)
    # With several outcomes, the supplement's tables stand in for its figures.
    figures = alone

    def mark(analysis: str) -> str:
        return status(results, analysis if alone else f"outcomes.{found.name}")

    both = {
        ("risk-of-bias", "Risk of bias", ""): ([], [])
        if bias_is_shown
        else data.risk_of_bias(found),
        ("baseline", "Pooled effect", mark("baseline")): pooled.pooled_effect(found, figures),
        ("moderators", "Moderators", mark("baseline")): moderators.moderators(found, figures),
        ("trees", "Trees", mark(f"trees.{found.primary_tree}")): (
            trees.primary_tree(found),
            [
                *trees.overview(found),
                *(
                    block
                    for name in sorted(found.trees, key=lambda name: name != found.primary_tree)
                    for block in trees.in_full(found, name, mark(f"trees.{name}"), figures)
                ),
            ],
        ),
        ("sensitivity", "Sensitivity", ""): variants.variants(found, figures),
        ("small-study", "Small-study effects", mark("baseline")): small_study.small_study(found),
    }
    rows = data.data(found, other_outcome(results.plan.get("by", [])))
    opening = [] if alone else summary.outcome_summary(found)
    sections = [
        section("summary", "Summary", opening),
        section("data", "Data", rows, mark("data"), supplement=True),
    ]
    for (name, title, marked), (main, rest) in both.items():
        sections.append(section(name, title, main, marked))
        sections.append(section(name, title, rest, marked * (name != "trees"), supplement=True))
    return sections
