"""A review's report, section by section."""

import pandas as pd

from metagrove.report import words
from metagrove.report.content import Document
from metagrove.report.scale import Scale
from metagrove.report.sections.baseline import baseline_section
from metagrove.report.sections.data import data_section
from metagrove.report.sections.methods import methods_section
from metagrove.report.sections.provenance import provenance_section
from metagrove.report.sections.small_study import small_study_section
from metagrove.report.sections.stability import stability_section
from metagrove.report.sections.summary import summary_section
from metagrove.report.sections.trees import trees_section
from metagrove.report.words import Result
from metagrove.results.review import OneOutcome


def review_document(results: Result, effects: pd.DataFrame, excluded: pd.DataFrame) -> Document:
    found = OneOutcome.model_validate({k: v for k, v in results.items() if k != "outcomes"})
    found.attach(effects, excluded)
    results, scale = {**results, "found": found}, Scale.of(found)
    return Document(
        results["title"],
        f"A meta-analysis of {words.evidence(results)}",
        [
            summary_section(results),
            data_section(results, effects, excluded),
            baseline_section(results, effects, scale),
            trees_section(results, effects, scale),
            stability_section(results, effects, scale),
            small_study_section(results, effects, scale),
            methods_section(results, scale),
            provenance_section(results),
        ],
        {"Word file": "report.docx", "results.json": "results.json"},
    )
