"""The shared route against stock `PriorDataset`, at 500 tables a side with rdatasets' shapes."""

from unittest.mock import patch

import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from benchmarks.harness import rdatasets, report
from tabgap.priors.prior import slot_shapes
from tabgap.priors.tabicl import engine
from tests.search.equivalence import accept_every_cut, check, shared_route, stock_route

MLP, TREE = {"prior_type": "mlp_scm"}, {"prior_type": "tree_scm"}
THETAS = [
    {},
    MLP | {"max_classes": 2, "balanced": True, "cat_prob": 0},
    MLP | {"max_classes": 6, "cat_prob": 0.6, "multiclass_ordered_prob": 1, "causal_prob": 0},
    TREE | {"tree_model": "decision_tree", "max_classes": 20, "tree_depth_lambda": 0.3},
    TREE | {"tree_model": "xgboost", "max_classes": 2, "cat_prob": 0.6, "replay_small": True},
    TREE | {"tree_model": "extra_trees", "max_classes": 6, "tree_n_estimators_lambda": 1},
    {"tree_model": "random_forest", "mix_prob_mlp": 0.6, "balanced": True, "max_classes": 6},
    {"tree_model": "decision_tree", "mix_prob_mlp": 0.2, "cat_prob": 0.36, "max_classes": 13},
]


def main():
    shapes = slot_shapes(rdatasets().shapes(), 500, seed=0)
    torch.set_num_threads(1)
    rows = {}
    with threadpool_limits(1):
        for number, theta in enumerate(THETAS):
            stock = stock_route(theta, shapes)
            rows[f"θ {number}"] = check(shared := shared_route(theta, shapes), stock)
            print(theta, rows[f"θ {number}"], flush=True)
            if number == len(THETAS) - 2:
                other = shared
        rows["wrong θ"] = check(other, stock)
        with patch.object(engine, "labels_can_be_split", accept_every_cut):
            rows["no redraw"] = check(shared_route(theta, shapes), stock)
    table = pd.DataFrame(rows).T
    print(table.to_string())
    expected = [True] * len(THETAS) + [False, False]
    return report(
        "as expected", sum(table.same == expected), len(expected), all(table.same == expected)
    )


if __name__ == "__main__":
    raise SystemExit(not main())
