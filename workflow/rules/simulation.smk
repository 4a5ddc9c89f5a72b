rule simulate_batch:
    output:
        temp(
            directory(
                f"{WORK}/simulations/{{simulation}}/simulate_batch-{{key}}-{{batch}}-of-{{batches}}"
            )
        ),
    log:
        f"{LOGS}/simulations/{{simulation}}/simulate_batch-{{key}}-{{batch}}-of-{{batches}}.log",
    threads: needs.threads("simulate")
    resources:
        mem_mb=needs.megabytes("simulate"),
        runtime=needs.minutes("simulate"),
    params:
        settings=depends_on(project.design),
    message:
        "Simulating {wildcards.simulation}, batch {wildcards.batch}"
    run:
        this.job(output, log, steps.simulate_batch, params.settings, batch_of(wildcards), threads)


rule simulate:
    input:
        batches=batches_of("simulate_batch"),
    output:
        directory(f"{WORK}/simulations/{{simulation}}/simulate-{{key}}-of-{{batches}}"),
    log:
        f"{LOGS}/simulations/{{simulation}}/simulate-{{key}}-of-{{batches}}.log",
    threads: needs.threads("simulate")
    resources:
        mem_mb=needs.megabytes("simulate"),
        runtime=needs.minutes("simulate"),
    params:
        settings=depends_on(project.design),
    message:
        "Simulating {wildcards.simulation}"
    run:
        this.job(output, log, steps.simulate, params.settings, input.batches, threads)
