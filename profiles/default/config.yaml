# Snakemake applies this profile by itself, because it lies beside the Snakefile.
# metagrove keeps its own record of what is current, with the outputs, and its own lock. So a
# copied folder is not computed again, and a killed run resumes without further options.
rerun-triggers: [mtime]
ignore-incomplete: true
rerun-incomplete: true # for --report, which heeds only this one
nolock: true
scheduler: greedy
quiet: [host, reason]
