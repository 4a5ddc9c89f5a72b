EFFECTS = "{review}/effects"
EXPORT = "{review}/export"


rule effects:
    input:
        studies=ancient(rules.validate.output.studies),
        excluded=ancient(rules.validate.output.excluded),
        notes=ancient(rules.validate.output.notes),
        due=when_outdated(EFFECTS),
    output:
        effects=f"{WORK}/{{review}}/effects.parquet",
        excluded=f"{WORK}/{{review}}/excluded.parquet",
        summary=f"{WORK}/{{review}}/effects.json",
    log:
        f"logs/{EFFECTS}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        job=slice_for(EFFECTS),
    message:
        "Computing the effect sizes of {wildcards.review}"
    script:
        "../scripts/effects.py"


rule export:
    input:
        effects=ancient(rules.effects.output.effects),
        excluded=ancient(rules.effects.output.excluded),
        due=when_outdated(EXPORT),
    output:
        effects=f"{PROCESSED}/{{review}}/effects.csv",
        excluded=f"{PROCESSED}/{{review}}/excluded.csv",
    log:
        f"logs/{EXPORT}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        job=slice_for(EXPORT),
    message:
        "Writing the included and excluded rows of {wildcards.review}"
    script:
        "../scripts/export.py"
