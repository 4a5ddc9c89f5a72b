from metagrove.stages.running import running
from metagrove.stages.tree import follow_up

with running(snakemake) as job:
    effects, searches = snakemake.input.effects, snakemake.input.searches
    follow_up(job.settings, effects, searches, job.batch, snakemake.threads, job.drafts["batch"])
