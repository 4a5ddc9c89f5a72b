"""Which items of the PRISMA 2020 checklist the report covers."""

from metagrove.report.content import Table, tabulate, text_column
from metagrove.report.words import Result


def prisma_table(results: Result) -> Table:
    explored = bool(results["plan"]["moderators"])
    left_out = bool(results["influence"]["rows"])
    registered = results["preregistration"] is not None
    items = [
        ("12", "Effect measures", "Methods", ""),
        ("13a", "Eligibility for the synthesis", "Data", "How eligibility was decided"),
        ("13b", "Preparing the data", "Data; Methods", "Any conversions made before coding"),
        ("13c", "Tables and displays", "Captions", "Which ones you present"),
        ("13d", "Synthesis methods", "Methods", "The rationale for the model"),
        (
            "13e, 20c",
            "Causes of heterogeneity",
            ("Methods; Baseline" + "; Trees" * bool(results["trees"])) * explored,
            "Why these moderators" if explored else "That none were explored",
        ),
        (
            "13f, 20d",
            "Sensitivity analyses",
            "Methods; Stability" * left_out,
            "Any others, such as by risk of bias" if left_out else "All",
        ),
        (
            "14, 21",
            "Reporting biases",
            "Methods; Small-study effects",
            "Your judgement of the risk",
        ),
        ("15, 22", "Certainty of the evidence", "", "All"),
        ("19", "Results of single studies", "Forest plot; Data", "Each group’s summary statistics"),
        ("20a", "Characteristics and risk of bias of the studies", "", "All"),
        ("20b", "Results of the synthesis", "Summary; Baseline", "What the direction means"),
        (
            "24a–c",
            "Registration and amendments",
            "Provenance" * registered,
            "The registry, number and protocol" if registered else "All",
        ),
    ]
    keys = "item", "topic", "covered_in", "still_to_write"
    return tabulate(
        "prisma",
        "PRISMA 2020 items on synthesis: what this report covers, and what the authors must write.",
        [dict(zip(keys, item, strict=True)) for item in items],
        list(map(text_column, ["Item", "Topic", "Covered in", "Still to write"], keys)),
        "The checklist’s other items, such as the search and the risk of bias in each study, are "
        "also the authors’. Page et al. (2021), BMJ, 372, n71. doi:10.1136/bmj.n71",
    )
