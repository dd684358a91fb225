"""The default grid by the shared route, against drawing and scoring each configuration alone."""

import shutil

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.harness import FOLDER, cpu_seconds, jobs_by_rule, rdatasets, report, workflow
from tabgap.config import load_config
from tabgap.priors.prior import Sharing
from tabgap.search.evaluator import Evaluator, draw_group, full_features, search_slots
from tabgap.search.space import as_changes, enumerate_grid

DRAWS_PER_SLOT = 5


def direct_cost(real, config):
    """CPU seconds of one configuration, from random configurations in every slot."""
    grid, rng = config.grid, np.random.default_rng(0)
    positions = enumerate_grid(grid.axes, grid.resolution)
    slots = search_slots(real, grid.tables, grid.seed)
    evaluator = Evaluator(real, slots, viewing := config.comparison.viewing)
    direct = Sharing(config.corpora[grid.prior])
    direct.load()

    def one_sample():
        chosen = as_changes(rng.choice(positions, len(slots)), grid.axes, grid.resolution)
        drawn = []
        for slot, changes in zip(slots, chosen, strict=True):
            ((group, variant),) = direct.recipes([changes], slot.seed)
            drawn += draw_group(direct, slot, group, [variant])
        vectors = [full_features(t, viewing) for t in drawn if not isinstance(t, str)]
        evaluator.auc(np.array(vectors), np.array([not isinstance(t, str) for t in drawn]))

    with threadpool_limits(1):
        return [cpu_seconds(one_sample) for _ in range(DRAWS_PER_SLOT)]


def main():
    folder = FOLDER / "grid"
    shutil.rmtree(folder, ignore_errors=True)
    real = rdatasets(folder)
    wall, shared = workflow(folder, "results/grid/configurations.parquet")
    grid = pd.read_parquet(folder / "results/grid/configurations.parquet")
    print(f"{len(grid):,} configurations, {grid['sample'].nunique():,} distinct samples")
    print(f"shared route: {shared:.0f} CPU s, {wall:.0f} s of wall time on 2 cores")
    print(jobs := jobs_by_rule(folder), flush=True)
    direct = direct_cost(real, load_config([]))
    print(f"direct route: {np.mean(direct):.1f} CPU s a configuration, from {np.round(direct, 1)}")
    ratio = np.mean(direct) * len(grid) / shared
    return all(
        [
            report("times cheaper", f"{ratio:,.0f}", "500", ratio >= 500),
            report("minutes", f"{wall / 60:.1f}", "45", wall <= 45 * 60),
            report("largest job, MB", jobs.peak_mb.max(), "2,000", jobs.peak_mb.max() <= 2000),
        ]
    )


if __name__ == "__main__":
    raise SystemExit(not main())
