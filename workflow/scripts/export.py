from metagrove.report.tables import write_csv
from metagrove.stages.frames import read_frame
from metagrove.stages.running import running

with running(snakemake) as job:
    write_csv(read_frame(snakemake.input.effects), job.drafts["effects"])
    write_csv(read_frame(snakemake.input.excluded), job.drafts["excluded"])
