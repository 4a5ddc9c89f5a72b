from metagrove.records import read_json
from metagrove.report import write_review
from metagrove.stages.frames import read_frame
from metagrove.stages.running import running

with running(snakemake) as job:
    results = read_json(snakemake.input.results)
    tables = read_frame(snakemake.input.effects), read_frame(snakemake.input.excluded)
    write_review(results, *tables, job.drafts["page"].parent, snakemake.threads)
