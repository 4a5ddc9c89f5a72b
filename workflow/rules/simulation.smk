DETECTABLE = "{review}/trees/{tree}/detectable"
SIMULATE = "simulations/{simulation}/simulate"
SIMULATE_BATCH = f"{SIMULATE}/simulate_batch-{{batch}}-of-{{batches}}"


rule detectable:
    input:
        effects=ancient(rules.effects.output.effects),
        tree=ancient(rules.tree.output.tree),
        kernels=[compiled("models"), compiled("trees")],
        due=when_outdated(DETECTABLE),
    output:
        detectable=f"{WORK}/{DETECTABLE}.json",
    log:
        f"logs/{DETECTABLE}.log",
    conda:
        ENVIRONMENT
    threads: threads_for(DETECTABLE)
    resources:
        mem_mb=memory_for(DETECTABLE),
        runtime=minutes_for(DETECTABLE),
    params:
        job=slice_for(DETECTABLE),
    message:
        "Finding what {wildcards.review}/{wildcards.tree} could have detected, if it is not supported"
    script:
        "../scripts/detectable.py"


rule simulate_batch:
    input:
        kernels=[compiled("models"), compiled("trees")],
        due=when_outdated(SIMULATE_BATCH),
    output:
        batch=temp(f"{WORK}/{SIMULATE_BATCH}.json"),
    log:
        f"logs/{SIMULATE_BATCH}.log",
    conda:
        ENVIRONMENT
    threads: threads_for(SIMULATE_BATCH)
    resources:
        mem_mb=memory_for(SIMULATE_BATCH),
        runtime=minutes_for(SIMULATE_BATCH),
    params:
        job=slice_for(SIMULATE_BATCH),
    message:
        "Simulating {wildcards.simulation}, batch {wildcards.batch}"
    script:
        "../scripts/simulate_batch.py"


rule simulate:
    input:
        kernels=[compiled("models"), compiled("trees")],
        batches=batches_of(rules.simulate_batch),
        due=when_outdated(SIMULATE),
    output:
        power=f"{WORK}/{SIMULATE}.json",
    log:
        f"logs/{SIMULATE}.log",
    conda:
        ENVIRONMENT
    threads: threads_for(SIMULATE)
    resources:
        mem_mb=memory_for(SIMULATE),
        runtime=minutes_for(SIMULATE),
    params:
        job=slice_for(SIMULATE),
    message:
        "Simulating {wildcards.simulation}"
    script:
        "../scripts/simulate.py"
