from metagrove.stages.baseline import fit_baseline
from metagrove.stages.running import running

with running(snakemake) as job:
    fit_baseline(job.settings, snakemake.input.effects, job.drafts["baseline"])
