# Snakemake applies this profile by itself, because it lies beside the Snakefile.
force-use-threads: true # jobs then share warm workers, and do not each import every library
nolock: true # metagrove takes a lock that a killed run does not leave behind
rerun-incomplete: true
scheduler: greedy
