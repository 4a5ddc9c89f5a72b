VALIDATE = "{review}/validate"


# The sheet is a parameter, with its digest: as an input, braces in its name would be wildcards.
rule validate:
    input:
        due=when_outdated(VALIDATE),
    output:
        studies=f"{WORK}/{{review}}/validated/studies.parquet",
        excluded=f"{WORK}/{{review}}/validated/excluded.parquet",
        notes=f"{WORK}/{{review}}/validated/notes.json",
    log:
        f"logs/{VALIDATE}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        job=slice_for(VALIDATE),
        folder=lambda wildcards: str(project.sheets),
    message:
        "Validating the sheet of {wildcards.review}"
    script:
        "../scripts/validate.py"
