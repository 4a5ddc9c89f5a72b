# Snakemake deletes a job's outputs before it runs and when it fails, and people keep and edit these
# files. So the long jobs write elsewhere, and these short ones copy, with outputs marked `update`.
# As `run:` jobs in processes of their own, they would lose those outputs on a failure all the same.
# tables/ and figures/ are published too: as directory outputs they would be deleted whole.


rule export:
    input:
        current("effects"),
    output:
        update(f"{PROCESSED}/{{review}}/effects.csv"),
        update(f"{PROCESSED}/{{review}}/excluded.csv"),
    log:
        f"{LOGS}/{{review}}/export.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        publish=publishing,
    message:
        "Publishing the tables of {wildcards.review}"
    shell:
        "{params.publish} {input:q} 2> {log:q}"


use rule export as publish_review with:
    input:
        current("report"),
    output:
        update(f"{REPORTS}/{{review}}/index.html"),
        update(f"{REPORTS}/{{review}}/results.json"),
        update(f"{REPORTS}/{{review}}/report.docx"),
    log:
        f"{LOGS}/{{review}}/publish.log",
    message:
        "Publishing the report of {wildcards.review}"


use rule export as publish_simulation with:
    input:
        current("report"),
    output:
        update(f"{REPORTS}/{SIMULATION}/index.html"),
        update(f"{REPORTS}/{SIMULATION}/results.json"),
    log:
        f"{LOGS}/{SIMULATION}/publish.log",
    message:
        "Publishing the report of {wildcards.simulation}"


use rule export as publish_index with:
    input:
        current("manifest"),
    output:
        update(layout.INDEX),
        update(layout.MANIFEST),
    log:
        f"{LOGS}/{INDEX}/publish.log",
    message:
        "Publishing the index and the manifest"
