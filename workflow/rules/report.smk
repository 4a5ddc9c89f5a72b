rule report_review:
    input:
        effects=current("effects"),
        baseline=current("baseline"),
        trees=current("trees"),
        multiverse=all_current("multiverse"),
    output:
        report(
            directory(f"{WORK}/{{review}}/report-{{key}}"),
            patterns=["{place}/index.html", "{place}/report.docx", "{place}/results.json"],
            category="{review}",
        ),
    log:
        f"{LOGS}/{{review}}/report-{{key}}.log",
    threads: needs.threads("report")
    resources:
        mem_mb=needs.megabytes("report"),
        runtime=needs.minutes("report"),
    params:
        settings=depends_on(project.reporting),
    message:
        "Writing the report of {wildcards.review}"
    run:
        this.job(output, log, steps.report, *project.to_report(wildcards.review), input, threads)


rule report_simulation:
    input:
        power=current("simulate"),
    output:
        report(
            directory(f"{WORK}/simulations/{{simulation}}/report-{{key}}"),
            patterns=["{place}/index.html"],
            category="simulations",
        ),
    log:
        f"{LOGS}/simulations/{{simulation}}/report-{{key}}.log",
    localrule: True
    params:
        settings=depends_on(project.heading),
    message:
        "Writing the report of {wildcards.simulation}"
    run:
        this.job(output, log, steps.simulation_report, input.power, params.settings)


# It also removes the outputs that no longer follow from the plan.
rule manifest:
    input:
        exports=all_current("effects", project.works),
        reviews=all_current("report", project.works),
        simulations=all_current("report", project.simulations),
        published=published(),
    output:
        directory(f"{WORK}/{INDEX}/manifest-{{key}}"),
    log:
        f"{LOGS}/{INDEX}/manifest-{{key}}.log",
    localrule: True
    params:
        settings=depends_on(lambda name: project.manifest(project.keyed_data(name))),
    message:
        "Writing the index and the manifest"
    run:
        folders = input.exports, input.reviews, input.simulations
        this.job(output, log, steps.manifest, project.manifest(), *folders)
