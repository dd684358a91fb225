"""Does the small verdict give the orders that large runs have published?

The orders are: `tabicl_v2` over `tabicl_v1`; Mitra's mixture over its causal prior alone; and that
causal prior over each prior of trees. Name some of the conditions below as arguments, or none for
all. Only `quick` has all five priors of trees, and the other conditions its best and its worst.
Finished models are kept, so a run that was stopped goes on.
"""

import os
import sys
from pathlib import Path

import pandas as pd
import yaml

import tabgap
from benchmarks.harness import FOLDER
from tabgap.priors.mitra import TREES
from tabgap.training.settings import BUDGETS

CAUSAL = "tabicl_v1_mlp"
PUBLISHED = [("tabicl_v2", "tabicl_v1"), ("mitra", CAUSAL), *((CAUSAL, kind) for kind in TREES)]


def quick_at(rate):
    budget = BUDGETS["quick"].plain()
    budget["model"]["learning_rate"] *= rate
    return budget


CONDITIONS = {
    "quick": {"budget": "quick"},
    "half_rate": {"budget": quick_at(0.5)},
    "double_rate": {"budget": quick_at(2)},
    "tabicl": {"budget": "quick", "learner": "tabicl"},
    "default": {"budget": "default"},
}


def write_config():
    corpora = {kind: {"source": "mitra", "params": {"generator": kind}} for kind in TREES}
    Path("config").mkdir(exist_ok=True)
    Path("config/tabgap.yaml").write_text(yaml.safe_dump({"corpora": corpora}))


def published_pairs(differences):
    """Each published pair's difference, which is positive where the order holds."""
    rows = differences.set_index(["prior", "minus"])
    for pair in PUBLISHED:
        if pair not in rows.index and pair[::-1] not in rows.index:
            continue
        sign = 1 if pair in rows.index else -1
        row = rows.loc[pair[::sign]]
        low, high = sorted([sign * row.difference_low, sign * row.difference_high])
        yield " − ".join(pair), f"{sign * row.difference:+.3f} [{low:+.3f}, {high:+.3f}]"


def main(names):
    (FOLDER / "orders").mkdir(parents=True, exist_ok=True)
    os.chdir(FOLDER / "orders")
    write_config()
    scores, pairs = {}, {}
    for name in names or CONDITIONS:
        trees = TREES if name == "quick" else ("boosting", "decision_tree")
        priors = ["tabicl_v2", "tabicl_v1", CAUSAL, "mitra", *trees]
        study = tabgap.train(priors, out=f"results/{name}", **CONDITIONS[name])
        scores[name] = study.results.set_index("prior").score
        pairs[name] = dict(published_pairs(study.differences))
    scores = pd.DataFrame(scores)
    for table in (scores.round(3), pd.DataFrame(pairs), scores.corr("spearman").round(2)):
        print(table.to_string(), end="\n\n")


if __name__ == "__main__":
    main(sys.argv[1:])
