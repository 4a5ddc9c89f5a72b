rule search:
    input:
        effects=current("effects"),
    output:
        temp(directory(f"{WORK}/{{review}}/search-{{key}}-{{batch}}-of-{{batches}}")),
    log:
        f"{LOGS}/{{review}}/search-{{key}}-{{batch}}-of-{{batches}}.log",
    threads: needs.threads("trees")
    resources:
        mem_mb=needs.megabytes("trees"),
        runtime=needs.minutes("trees"),
    params:
        settings=depends_on(project.growing),
    message:
        "Replicating the trees of {wildcards.review}, batch {wildcards.batch}"
    run:
        this.job(
            output,
            log,
            steps.search,
            review_of(wildcards),
            input.effects,
            batch_of(wildcards),
            threads,
        )


rule follow_up:
    input:
        effects=current("effects"),
        searches=batches_of("search"),
    output:
        temp(directory(f"{WORK}/{{review}}/follow_up-{{key}}-{{batch}}-of-{{batches}}")),
    log:
        f"{LOGS}/{{review}}/follow_up-{{key}}-{{batch}}-of-{{batches}}.log",
    threads: needs.threads("trees")
    resources:
        mem_mb=needs.megabytes("trees"),
        runtime=needs.minutes("trees"),
    params:
        settings=depends_on(project.growing),
    message:
        "Resampling the trees of {wildcards.review}, batch {wildcards.batch}"
    run:
        this.job(
            output,
            log,
            steps.follow_up,
            review_of(wildcards),
            input.effects,
            input.searches,
            batch_of(wildcards),
            threads,
        )


rule tree:
    input:
        effects=current("effects"),
        searches=batches_of("search"),
        follow_ups=batches_of("follow_up"),
    output:
        directory(f"{WORK}/{{review}}/trees-{{key}}-of-{{batches}}"),
    log:
        f"{LOGS}/{{review}}/trees-{{key}}-of-{{batches}}.log",
    threads: needs.threads("trees")
    resources:
        mem_mb=needs.megabytes("trees"),
        runtime=needs.minutes("trees"),
    params:
        settings=depends_on(project.growing),
    message:
        "Growing the trees of {wildcards.review}"
    run:
        this.job(
            output,
            log,
            steps.trees,
            review_of(wildcards),
            input.effects,
            input.searches,
            input.follow_ups,
            threads,
        )
