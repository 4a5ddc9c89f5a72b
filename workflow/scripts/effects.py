from metagrove.stages.effects import write_effects
from metagrove.stages.running import running

with running(snakemake) as job:
    write_effects(job.settings, snakemake.input, **job.drafts)
