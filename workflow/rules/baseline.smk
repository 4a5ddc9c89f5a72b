BASELINE = "{review}/baseline"


rule baseline:
    input:
        effects=ancient(rules.effects.output.effects),
        kernels=compiled("models"),
        due=when_outdated(BASELINE),
    output:
        baseline=f"{WORK}/{{review}}/baseline.json",
    log:
        f"logs/{BASELINE}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory_for(BASELINE),
        runtime=minutes_for(BASELINE),
    params:
        job=slice_for(BASELINE),
    message:
        "Fitting the baseline of {wildcards.review}"
    script:
        "../scripts/baseline.py"
