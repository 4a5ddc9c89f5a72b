from metagrove.stages.results import gather_review
from metagrove.stages.running import running

with running(snakemake) as job:
    gather_review(job.settings, snakemake.input, job.drafts["results"])
