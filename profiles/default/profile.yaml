# Snakemake applies this to every run of the workflow.
rerun-incomplete: true
scheduler: greedy
quiet: [rules, host]
