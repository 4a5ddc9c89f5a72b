from metagrove.records import read_json, write_json
from metagrove.report import write_simulation
from metagrove.stages.running import running

with running(snakemake) as job:
    results = read_json(snakemake.input.power) | job.settings
    write_json(job.drafts["results"], results)
    write_simulation(results, job.drafts["page"].parent)
