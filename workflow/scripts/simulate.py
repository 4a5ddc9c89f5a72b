from metagrove.stages.running import running
from metagrove.stages.simulate import simulate

with running(snakemake) as job:
    simulate(job.settings, snakemake.input.batches, snakemake.threads, job.drafts["power"])
