RESULTS = "{review}/results"
REPORT = "{review}/report"
SIMULATION_REPORT = "simulations/{simulation}/report"
MANIFEST = "manifest"


rule results:
    input:
        summary=ancient(rules.effects.output.summary),
        baseline=ancient(rules.baseline.output.baseline),
        trees=for_each_tree(rules.tree),
        detectable=for_each_tree(rules.detectable),
        due=when_outdated(RESULTS),
    output:
        results=report(layout.review_results("{review}"), category="{review}"),
    log:
        f"logs/{RESULTS}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        job=slice_for(RESULTS),
    message:
        "Gathering the results of {wildcards.review}"
    script:
        "../scripts/results.py"


# tables/ and figures/ are published too. As directory outputs, Snakemake would delete them whole,
# with whatever a person has put there.
rule report_review:
    input:
        results=ancient(rules.results.output.results),
        effects=ancient(rules.effects.output.effects),
        excluded=ancient(rules.effects.output.excluded),
        due=when_outdated(REPORT),
    output:
        page=report(f"{REPORTS}/{{review}}/index.html", category="{review}"),
        word=report(f"{REPORTS}/{{review}}/report.docx", category="{review}"),
    log:
        f"logs/{REPORT}.log",
    conda:
        ENVIRONMENT
    threads: threads_for(REPORT)
    resources:
        mem_mb=memory_for(REPORT),
        runtime=minutes_for(REPORT),
    params:
        job=slice_for(REPORT),
    message:
        "Writing the report of {wildcards.review}"
    script:
        "../scripts/report_review.py"


rule report_simulation:
    input:
        power=ancient(rules.simulate.output.power),
        due=when_outdated(SIMULATION_REPORT),
    output:
        results=layout.simulation_results("{simulation}"),
        page=report(f"{REPORTS}/simulations/{{simulation}}/index.html", category="simulations"),
    log:
        f"logs/{SIMULATION_REPORT}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        job=slice_for(SIMULATION_REPORT),
    message:
        "Writing the report of {wildcards.simulation}"
    script:
        "../scripts/report_simulation.py"


rule manifest:
    input:
        reviews=ancient([layout.review_results(name) for name in project.plan.reviews]),
        simulations=ancient([layout.simulation_results(name) for name in project.plan.simulations]),
        outputs=ancient(targets()),
        due=when_outdated(MANIFEST),
    output:
        index=layout.INDEX,
        manifest=layout.MANIFEST,
    log:
        f"logs/{MANIFEST}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        job=slice_for(MANIFEST),
    message:
        "Writing the index and the manifest"
    script:
        "../scripts/manifest.py"
