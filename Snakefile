include: "workflow/rules/common.smk"
include: "workflow/rules/prepare.smk"
include: "workflow/rules/sheets.smk"
include: "workflow/rules/effects.smk"
include: "workflow/rules/baseline.smk"
include: "workflow/rules/trees.smk"
include: "workflow/rules/simulation.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        layout.MANIFEST,
        targets(),
    message:
        "Done. Open reports/index.html"
