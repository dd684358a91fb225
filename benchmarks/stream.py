"""Tables a second through a `DataLoader`'s workers: `PriorStream` beside tabicl's own loader.

Both draw the batches of TabICLv2's first stage, with the prior's settings of its
`scripts/train_v2_clf_stage1.sh`. Each worker draws a set number of batches and then ends, so all
the CPU time that is counted went into tables that arrived. The bar is on CPU time, which a busy
machine changes least.
"""

import os
import time
from itertools import islice

import torch
from tabicl.prior import PriorDataset
from tabicl.prior._genload import seed_worker
from tabicl.prior.graph_lib._config import PriorConfig
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader, IterableDataset

from benchmarks.harness import report
from tabgap import PriorStream
from tabgap.priors.own import TabgapV1

WORKERS = 2
BAR = 20


class FirstBatches(IterableDataset):
    def __init__(self, batches, per_worker):
        self.batches, self.per_worker = batches, per_worker

    def __iter__(self):
        return islice(self.batches, self.per_worker)


def tabicls_own():
    return PriorDataset(
        batch_size=64,
        batch_size_per_gp=4,
        min_features=1,
        max_features=100,
        max_seq_len=1024,
        min_train_size=0.3,
        max_train_size=0.9,
        seq_len_per_gp=True,
        prior_type="graph_scm",
        config=PriorConfig(filter_unpredictable_graphs=True, filter_unpredictable_datasets=True),
        n_jobs=1,
    )


def tables_a_cpu_second(name, batches, per_worker):
    torch.manual_seed(0)
    limited = FirstBatches(batches, per_worker)
    loader = DataLoader(limited, batch_size=None, num_workers=WORKERS, worker_init_fn=seed_worker)
    start, cpu_before = time.perf_counter(), sum(os.times()[:4])
    widths = torch.cat([batch[2] for batch in loader]).reshape(-1, 4).float()
    wall, cpu = time.perf_counter() - start, sum(os.times()[:4]) - cpu_before
    tables, padding = widths.numel(), 1 - widths.mean() / widths.amax(dim=1).mean()
    print(
        f"{name}: {tables} tables, {tables / wall:.1f} a second and {tables / cpu:.1f} a CPU "
        f"second; {widths.mean():.0f} features on average, {padding:.1%} padding",
        flush=True,
    )
    return tables / cpu


def main():
    sampler = TabgapV1(source="tabgap_v1").sampler()

    def evenly_wide(rng, rows, columns):
        """A function is asked for every width equally often, as tabicl's prior is."""
        return sampler(rng, rows, columns)

    priors = {"tabgap_v1": "tabgap_v1", "tabgap_v1 at tabicl's widths": evenly_wide}
    held = []
    with threadpool_limits(1):
        stock = tables_a_cpu_second("tabicl", tabicls_own(), per_worker=1)
        for name, prior in priors.items():
            ratio = tables_a_cpu_second(name, PriorStream(prior, 64), per_worker=3) / stock
            held.append(report(f"{name}, times tabicl's rate", f"{ratio:.1f}", BAR, ratio >= BAR))
    return all(held)


if __name__ == "__main__":
    raise SystemExit(not main())
