"""How fast the priors draw beside untouched tabicl, and whether TabICL's two draw the same.

The routes take turns, table by table, so that a busy machine slows them alike.
"""

import time
from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd
import torch
from scipy.stats import fisher_exact
from threadpoolctl import threadpool_limits

import tabgap
from benchmarks.harness import rdatasets, report
from tabgap.errors import UnusableTable
from tabgap.features.profile import FeatureSettings
from tabgap.features.task import task_names
from tabgap.priors.own import TabgapV2
from tabgap.priors.prior import slot_shapes
from tabgap.priors.tabicl import engine
from tabgap.priors.tabicl.params import V1Params, V2Params
from tabgap.seeds import rng_for, seed_globals
from tests.priors.stock import stock_v1, stock_v2

TABLES = 500


def ours(sampler, params, seed, shape):
    seed_globals(rng_for(seed))
    return sampler(params, rng_for(seed), *shape).to_numpy()


def untouched_v1(seed, shape):
    rows, columns = shape
    widths = dict.fromkeys(["min_features", "max_features"], columns - 1) if columns else {}
    return stock_v1(seed, rows, rng_for(seed).random() < 0.5, **widths)


def race(routes, shapes):
    """Each route's tables by seed, and its CPU milliseconds a draw."""
    tables, seconds = defaultdict(dict), defaultdict(float)
    for seed, shape in enumerate(shapes):
        for name, route in routes.items():
            start = time.process_time()
            try:
                tables[name][seed] = route(seed, shape)
            except UnusableTable as error:
                print(f"{name} declined draw {seed}: {error}")
            seconds[name] += time.process_time() - start
    milliseconds = pd.Series(seconds) * 1000 / len(shapes)
    print(f"ms a table: {milliseconds.round(1).to_dict()}", flush=True)
    return tables, milliseconds


def faster(name, ratio, bar):
    return report(f"{name}, times faster", f"{ratio:.2f}", bar, ratio >= bar)


def same_distribution(name, first, second):
    """On two independent samples, since twins on both sides would fool the discriminator."""
    results = []
    for feature_set in "full", "task":
        a, b = (
            np.vstack([tabgap.featurize(pd.DataFrame(table), feature_set) for table in side])
            for side in (first, second)
        )
        auc = tabgap.discriminate(a, b).auc
        close = abs(auc - 0.5) <= 0.07
        results += [report(f"{name}, AUC under {feature_set}", f"{auc:.3f}", "0.5 ± 0.07", close)]
    models = [at for at, each in enumerate(task_names(FeatureSettings())) if each.endswith("_auc")]
    learnable = [side[:, models].max(axis=1) > 0.65 for side in (a, b)]
    p = fisher_exact([[each.sum(), (~each).sum()] for each in learnable]).pvalue
    shares = f"{learnable[0].mean():.3f} and {learnable[1].mean():.3f}, p = {p:.2f}"
    return [*results, report(f"{name}, learnable share", shares, "p > 0.01", p > 0.01)]


def v1(name, shapes):
    routes = {
        "tabicl": untouched_v1,
        "default": partial(ours, engine.draw_v1, V1Params()),
        "interpolate": partial(ours, engine.draw_v1, V1Params(interpolate=True)),
    }
    tables, took = race(routes, shapes)
    stock, fast = tables["tabicl"], tables["interpolate"]
    equal = sum(np.array_equal(table, stock[seed]) for seed, table in tables["default"].items())
    others = [untouched_v1(len(shapes) + seed, shape) for seed, shape in enumerate(shapes)]
    print(f"{name}, times faster by default: {took.tabicl / took['default']:.2f}")
    return [
        report(f"{name}, equal tables", equal, "all", equal == len(tables["default"])),
        faster(f"{name}, interpolated", took.tabicl / took["interpolate"], 2.5),
        *same_distribution(f"{name}, interpolated", fast.values(), others),
    ]


def v2():
    routes = {
        "tabicl": lambda seed, shape: stock_v2(TABLES + seed, shape[0], max_features=24),
        "default": partial(ours, engine.draw_v2, V2Params(max_features=24)),
    }
    tables, took = race(routes, [(256, None)] * TABLES)
    return [
        faster("v2", took.tabicl / took["default"], 3),
        *same_distribution("v2", tables["default"].values(), tables["tabicl"].values()),
    ]


def own_prior():
    def untouched_v2(seed, shape):
        return stock_v2(seed, shape[0], min_features=shape[1] - 1, max_features=shape[1] - 1)

    sampler = TabgapV2(source="tabgap_v2").sampler()
    routes = {"tabicl": untouched_v2, "own": lambda seed, shape: sampler(rng_for(seed), *shape)}
    _, took = race(routes, [(1024, columns) for columns in range(3, 102, 3)])
    return faster("tabgap_v2 against tabicl_v2", took.tabicl / took.own, 25)


def main():
    real = slot_shapes(rdatasets().shapes(), TABLES, seed=0)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        own = [(512, None)] * TABLES
        held = [own_prior(), *v2(), *v1("v1 at rdatasets' shapes", real)]
        return all([*held, *v1("v1 at its own shapes", own)])


if __name__ == "__main__":
    raise SystemExit(not main())
