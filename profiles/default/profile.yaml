# Snakemake applies this to every run of the workflow.
scheduler: greedy
quiet: [rules, host]
