# metagrove run --slurm, or in a clone: snakemake --profile workflow/profiles/slurm
# Options on the command line win over these. See docs/clusters.md.
executor: slurm
jobs: 50
local-cores: 2
max-threads: 4
config:
  batches: 4
retries: 2 # each attempt asks for more memory and time
keep-going: true
latency-wait: 60
slurm-init-seconds-before-status-checks: 10
