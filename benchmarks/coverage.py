"""Recall, precision and reach of 5,000 × 5,000 × 70, against the `prdc` package."""

import joblib
import numpy as np
from prdc import compute_prdc
from threadpoolctl import threadpool_limits

import tabgap
from benchmarks.harness import cpu_seconds, report


def main():
    a, b = np.random.default_rng(0).normal(size=(2, 5000, 70))
    # One core each. prdc asks for eight, and CPU time would count their overhead against it.
    with threadpool_limits(1), joblib.parallel_config(backend="sequential"):
        ours = cpu_seconds(lambda: tabgap.coverage(a, b), repeats=3)
        theirs = cpu_seconds(lambda: compute_prdc(b, a, nearest_k=5), repeats=3)
    print(f"{ours:.2f} s, against {theirs:.2f} s")
    return report("times faster", f"{theirs / ours:.1f}", "2", theirs / ours >= 2)


if __name__ == "__main__":
    raise SystemExit(not main())
