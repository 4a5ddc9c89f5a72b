TREE = "{review}/trees/{tree}/fit"
SEARCH = f"{TREE}/search-{{batch}}-of-{{batches}}"
FOLLOW_UP = f"{TREE}/follow_up-{{batch}}-of-{{batches}}"


rule search:
    input:
        effects=ancient(rules.effects.output.effects),
        kernels=compiled("trees"),
        due=when_outdated(SEARCH),
    output:
        batch=temp(f"{WORK}/{SEARCH}.npz"),
    log:
        f"logs/{SEARCH}.log",
    conda:
        ENVIRONMENT
    threads: threads_for(SEARCH)
    resources:
        mem_mb=memory_for(SEARCH),
        runtime=minutes_for(SEARCH),
    params:
        job=slice_for(SEARCH),
    message:
        "Replicates and permutations of {wildcards.review}/{wildcards.tree}, batch {wildcards.batch}"
    script:
        "../scripts/search.py"


rule follow_up:
    input:
        effects=ancient(rules.effects.output.effects),
        kernels=compiled("trees"),
        searches=batches_of(rules.search),
        due=when_outdated(FOLLOW_UP),
    output:
        batch=temp(f"{WORK}/{FOLLOW_UP}.npz"),
    log:
        f"logs/{FOLLOW_UP}.log",
    conda:
        ENVIRONMENT
    threads: threads_for(FOLLOW_UP)
    resources:
        mem_mb=memory_for(FOLLOW_UP),
        runtime=minutes_for(FOLLOW_UP),
    params:
        job=slice_for(FOLLOW_UP),
    message:
        "Intervals and stability of {wildcards.review}/{wildcards.tree}, batch {wildcards.batch}"
    script:
        "../scripts/follow_up.py"


rule tree:
    input:
        effects=ancient(rules.effects.output.effects),
        kernels=compiled("trees"),
        searches=batches_of(rules.search),
        follow_ups=batches_of(rules.follow_up),
        due=when_outdated(TREE),
    output:
        tree=f"{WORK}/{TREE}.json",
    log:
        f"logs/{TREE}.log",
    conda:
        ENVIRONMENT
    threads: threads_for(TREE)
    resources:
        mem_mb=memory_for(TREE),
        runtime=minutes_for(TREE),
    params:
        job=slice_for(TREE),
    message:
        "Fitting the tree {wildcards.review}/{wildcards.tree}"
    script:
        "../scripts/tree.py"
