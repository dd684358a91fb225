# For a cluster of Grace nodes (144 aarch64 cores and about 200 GB each), such as Isambard 3.
executor: slurm
default-resources:
  slurm_partition: grace
  # slurm_account: your-project   # without it, your default account is used

jobs: 200
local-cores: 2
retries: 2          # each retry asks for more memory and time
keep-going: true
latency-wait: 60    # seconds for a node's files to show on the login node

# With sacct, the default, Snakemake waits for ever on a cancelled job.
slurm-status-command: squeue
seconds-between-status-checks: 60
slurm-init-seconds-before-status-checks: 60
# Do not add slurm-array-jobs: in plugin 2.8.0, every task checks the first task's output.

# These rules use every core that they are given. The others use one.
set-threads:
  build_shard: 8
  draw_grid: 16
  score_grid: 16
  validate: 16
