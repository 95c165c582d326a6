# This profile overrides --profile, so it names no executor and no resources.
cores: all
keep-going: true
show-failed-logs: true
scheduler: greedy
# Each choice weighs every job that is ready, which takes seconds among thousands.
scheduler-subsample: 100
quiet: [reason, host]
# biaslab takes its own lock, which a killed run does not leave behind.
nolock: true
rerun-incomplete: true
# What to rerun follows from the keys in the store, not from Snakemake's metadata.
rerun-triggers: [mtime]
