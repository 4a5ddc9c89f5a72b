rule validate:
    input:
        sheets=sheets,
    output:
        directory(f"{WORK}/{{review}}/validate-{{key}}"),
    log:
        f"{LOGS}/{{review}}/validate-{{key}}.log",
    localrule: True
    params:
        settings=depends_on(project.reading),
    message:
        "Validating the sheet of {wildcards.review}"
    run:
        data = project.data(wildcards.review)
        this.job(output, log, steps.validate, review_of(wildcards), project.opened.sheets, data)


rule effects:
    input:
        validated=current("validate"),
    output:
        directory(f"{WORK}/{{review}}/effects-{{key}}"),
    log:
        f"{LOGS}/{{review}}/effects-{{key}}.log",
    localrule: True
    params:
        settings=depends_on(project.reading),
    message:
        "Computing the effect sizes of {wildcards.review}"
    run:
        this.job(output, log, steps.effects, review_of(wildcards), input.validated)


rule baseline:
    input:
        effects=current("effects"),
    output:
        directory(f"{WORK}/{{review}}/baseline-{{key}}"),
    log:
        f"{LOGS}/{{review}}/baseline-{{key}}.log",
    priority: 1  # before the trees take every core, so that one can get ready to draw meanwhile
    resources:
        mem_mb=needs.megabytes("baseline"),
        runtime=needs.minutes("baseline"),
    params:
        settings=depends_on(project.fitting),
    message:
        "Fitting the baseline of {wildcards.review}"
    run:
        this.job(output, log, steps.baseline, review_of(wildcards), input.effects)


# It reads the sheets that `validate` read. As inputs, their names would reach a cluster's shell.
rule multiverse:
    input:
        validated=current("validate"),
    output:
        directory(f"{WORK}/{{review}}/multiverse-{{key}}-{{batch}}-of-{{batches}}"),
    log:
        f"{LOGS}/{{review}}/multiverse-{{key}}-{{batch}}-of-{{batches}}.log",
    resources:
        mem_mb=needs.megabytes("multiverse"),
        runtime=needs.minutes("multiverse"),
    params:
        settings=depends_on(lambda name: [project.fitting(name), project.growing(name)]),
    message:
        "Fitting the multiverse of {wildcards.review}, batch {wildcards.batch}"
    run:
        this.job(
            output,
            log,
            steps.multiverse,
            review_of(wildcards),
            project.opened.sheets,
            input.validated,
            batch_of(wildcards),
        )
