from metagrove.stages.running import running
from metagrove.stages.tree import search

with running(snakemake) as job:
    search(job.settings, snakemake.input.effects, job.batch, snakemake.threads, job.drafts["batch"])
