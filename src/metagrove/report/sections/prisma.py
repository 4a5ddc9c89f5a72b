"""Which items of the PRISMA 2020 checklist the report covers."""

from metagrove.report.content import Table
from metagrove.report.tabulation import text_table
from metagrove.results.review import ReviewResults


def prisma_table(results: ReviewResults) -> Table:
    each = results.each_outcome()
    shown = [found.settings.report for found in each]
    explored = any(found.settings.moderators for found in each)
    varied = any(found.sensitivity or found.multiverse or found.influence.rows for found in each)
    screening, rated = any(one.screening for one in shown), any(one.certainty for one in shown)
    judged = any(one.risk_of_bias for one in shown)
    named = all(one.groups or one.forest.favours for one in shown)
    # The numbers and topic; whether it is covered, and by what; what is then left to write.
    items = [
        ("12", "Effect measures", True, "Methods", ""),
        ("13a", "Eligibility for the synthesis", True, "Methods", "How eligibility was decided"),
        ("13b", "Preparing the data", True, "Methods", "Any conversions made before coding"),
        ("13c", "Tables and displays", True, "Captions", "Which ones you present"),
        ("13d", "Synthesis methods", True, "Methods", "The rationale for the model"),
        ("13e, 20c", "Causes of heterogeneity", explored, "Methods; moderators", "Why these"),
        ("13f, 20d", "Sensitivity analyses", varied, "Methods; sensitivity", "Why these"),
        ("14, 21", "Reporting biases", True, "Methods; small-study effects", "Your judgement"),
        ("15, 22", "Certainty of the evidence", rated, "Summary of findings", "How it was rated"),
        ("16a", "Selection of studies", screening, "Flow diagram", ""),
        ("18", "Risk of bias in the studies", judged, "Risk of bias", "How it was judged"),
        ("19", "Results of single studies", True, "Forest plot", ""),
        ("20a", "Characteristics of the studies", True, "Data", "Any but the moderators"),
        (
            "20b",
            "Results of the synthesis",
            True,
            "Summary",
            "" if named else "What the direction means",
        ),
        (
            "24a–c",
            "Registration and amendments",
            results.preregistration is not None,
            "Methods; Provenance",
            "The registry, number and protocol",
        ),
    ]
    return text_table(
        "prisma",
        "PRISMA 2020 items on synthesis: what this report covers, and what the authors must write.",
        ["Item", "Topic", "Covered in", "Still to write"],
        [
            (item, topic, where, left) if covered else (item, topic, "", "All")
            for item, topic, covered, where, left in items
        ],
        "The checklist’s other items, such as the search, are also the authors’. "
        "Page et al. (2021), BMJ, 372, n71. doi:10.1136/bmj.n71",
    )
