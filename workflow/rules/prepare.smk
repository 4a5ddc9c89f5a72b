rule clear_outdated:
    input:
        pending=lambda wildcards: heeded_if(PENDING, lambda: project.outdated),
    output:
        touch(CLEARED),
    log:
        "logs/clear_outdated.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        current=lambda wildcards: project.current() if workflow.is_main_process else None,
    message:
        "Removing outdated outputs"
    script:
        "../scripts/clear_outdated.py"


# Jobs that started cold together would each compile everything.
rule compile:
    input:
        due=lambda wildcards: heeded_if(CLEARED, lambda: project.must_compile(wildcards.package)),
    output:
        touch(COMPILED),
    log:
        "logs/compile-{package}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards, attempt: 2000 * attempt,
        runtime=lambda wildcards, attempt: 15 * attempt,
    message:
        "Preparing the numerical code of {wildcards.package}"
    script:
        "../scripts/compile.py"
