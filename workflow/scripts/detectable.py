from metagrove.stages.detectable import find_detectable
from metagrove.stages.running import running

with running(snakemake) as job:
    effects, tree = snakemake.input.effects, snakemake.input.tree
    find_detectable(job.settings, effects, tree, snakemake.threads, job.drafts["detectable"])
