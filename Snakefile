include: "workflow/Snakefile"


# Add your own rules below, and their outputs here. See docs/workflow.md.
rule everything:
    default_target: True
    input:
        rules.all.input,
