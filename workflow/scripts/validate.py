from metagrove.stages.running import running
from metagrove.stages.validate import validate

with running(snakemake) as job:
    validate(job.settings, snakemake.params.folder, **job.drafts)
