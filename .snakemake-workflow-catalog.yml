# How the Snakemake workflow catalogue shows this workflow.
usage:
  mandatory-flags:
    desc: >-
      The rules run the metagrove package, so install it with pip, from the same release, in the
      environment that runs Snakemake. With --force-use-threads the jobs share its imports.
    flags: --force-use-threads
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
