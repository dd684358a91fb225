"""Small inputs in the formats that TALENT and TabArena publish."""

import json
from itertools import product

import numpy as np
import pandas as pd

ROWS = 300
TABICL_IN_TABARENA = ("TABICL_GPU (default)", "TABICLV2 (default)")
BASELINES_IN_TABARENA = (
    *(f"{name} (default)" for name in ("XGB", "GBM", "CAT", "RF", "LR", "KNN")),
    "AutoGluon 1.4 (best, 4h)",
)


def make_talent(folder):
    """Write three data sets of 300 rows below `folder`, and return it.

    `binary` has 3 numeric and 2 text columns, and 100 of its rows are of class 1. `ten-classes`
    has 12 numeric columns, and labels that are text. `regression` has 4 numeric columns.
    """
    rng = np.random.default_rng(0)
    binary, digit = (rng.permutation(ROWS) % 3 == 0).astype(int), rng.permutation(ROWS) % 10
    numbers = rng.normal(size=(ROWS, 4))
    data_sets = {
        ("binary", "binclass"): {
            "N": rng.poisson(20 + 5 * binary[:, None], (ROWS, 3)),
            "C": rng.choice(["no", "yes", "unknown"], (ROWS, 2)).astype(object),
            "y": binary,
        },
        ("ten-classes", "multiclass"): {
            "N": 2 * rng.normal(size=(10, 12))[digit] + rng.normal(size=(ROWS, 12)),
            "y": digit.astype(str).astype(object),
        },
        # Whole numbers, as in TALENT's cpu_act, so that only `task_type` says what it is.
        ("regression", "regression"): {"N": numbers, "y": (50 + 9 * numbers[:, 0]).astype("uint8")},
    }
    for (name, kind), parts in data_sets.items():
        place = folder / "data" / name
        place.mkdir(parents=True)
        (place / "info.json").write_text(json.dumps({"task_type": kind}))
        for part, array in parts.items():
            splits = zip(("train", "val", "test"), np.split(array, [190, 240]), strict=True)
            for split, rows in splits:
                np.save(place / f"{part}_{split}.npy", rows)
    return folder


def make_tabarena_results(path):
    """Write scores on two binary tasks, a multiclass one and a regression, and return `path`.

    The score of `TABICL_GPU (default)` on `large` is imputed.
    """
    metrics = {
        "small": ("binary", "roc_auc"),
        "large": ("binary", "roc_auc"),
        "letters": ("multiclass", "log_loss"),
        "prices": ("regression", "rmse"),
    }
    methods = [*TABICL_IN_TABARENA, *BASELINES_IN_TABARENA, "CAT (tuned)", "RF [Rerun] (default)"]
    rng = np.random.default_rng(0)
    rows = [
        {
            "dataset": task,
            "fold": 0,
            "method": method,
            "metric_error": rng.uniform(0.05, 0.4),
            "metric": metrics[task][1],
            "problem_type": metrics[task][0],
            "imputed": method == "TABICL_GPU (default)" and task in ("large", "prices"),
            "ta_suite": "example_tabarena_v0pt1_local" if "Rerun" in method else "tabarena",
        }
        for task, method in product(metrics, methods)
    ]
    pd.DataFrame(rows).to_csv(path, index=False)
    return path
