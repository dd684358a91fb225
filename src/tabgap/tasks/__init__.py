"""Real prediction tasks: the benchmarks, their splits, and the classical baselines."""
