from metagrove.records import read_json
from metagrove.report import write_index
from metagrove.stages.results import write_manifest
from metagrove.stages.running import running

with running(snakemake) as job:
    reviews = [*map(read_json, snakemake.input.reviews)]
    simulations = [*map(read_json, snakemake.input.simulations)]
    write_index(reviews, simulations, job.drafts["index"].parent)
    write_manifest(job.settings, job.needs, job.drafts["index"], job.drafts["manifest"])
