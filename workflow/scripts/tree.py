from metagrove.stages.running import running
from metagrove.stages.tree import fit

with running(snakemake) as job:
    batches = snakemake.input.searches, snakemake.input.follow_ups
    fit(job.settings, snakemake.input.effects, *batches, snakemake.threads, job.drafts["tree"])
