from metagrove.stages.running import running
from metagrove.stages.simulate import simulate_batch

with running(snakemake) as job:
    simulate_batch(job.settings, job.batch, snakemake.threads, job.drafts["batch"])
