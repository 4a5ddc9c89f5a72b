import shutil

from metagrove.stages.receipts import clear_outdated
from metagrove.stages.running import DRAFTS, logged

with logged(snakemake):
    shutil.rmtree(DRAFTS, ignore_errors=True)  # of killed jobs
    clear_outdated(snakemake.params.current)
