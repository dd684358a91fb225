"""Run models on tasks, and record an AUC or the reason why there is none."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from tabgap.errors import UnusableTable
from tabgap.parallel import Failure, attempt_each
from tabgap.seeds import rng_for, seed_globals
from tabgap.tables.table import Table
from tabgap.tasks.task import WHOLE, Split, split

Model = Callable[[Split], np.ndarray]
"""Gives a row for each test row and a column for each class. Higher means more likely."""

SCORE_COLUMNS = {
    "task": str,
    "model": str,
    "context": int,
    "seed": int,
    "auc": float,
    "reason": str,
}


def score_models(
    models: Mapping[str, Model],
    tasks: Iterable[tuple[str, Table]],
    seeds: Sequence[int],
    contexts: Sequence[int] = (WHOLE,),
    workers: int = 1,
    timeout: float | None = None,
) -> pd.DataFrame:
    """A row for each task, model, context and seed. `auc` is NaN where `reason` says why."""
    tables = dict(tasks)
    runs = [
        (task, model, context, seed)
        for task in tables
        for model in models
        for context in contexts
        for seed in seeds
    ]
    outcomes = attempt_each(partial(_score, models, tables), runs, workers, timeout)
    rows = [
        (*run, np.nan, outcome.reason) if isinstance(outcome, Failure) else (*run, outcome, "")
        for run, outcome in zip(runs, outcomes, strict=True)
    ]
    return pd.DataFrame(rows, columns=list(SCORE_COLUMNS)).astype(SCORE_COLUMNS)


def _score(
    models: Mapping[str, Model], tables: Mapping[str, Table], run: tuple[str, str, int, int]
) -> float:
    task, model, context, seed = run
    seen, truth = split(tables[task], task, seed)
    seen = seen if context == WHOLE else seen.with_context(context)
    seed_globals(rng_for("model", task, seed))
    scores = np.asarray(models[model](seen), dtype=float)
    if scores.shape != (expected := (len(truth), int(seen.labels.max()) + 1)):
        raise UnusableTable(f"its predictions have shape {scores.shape}, and not {expected}")
    return macro_auc(truth, scores)


def macro_auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """ROC AUC of each class that the test rows have against the rest, averaged."""
    if not np.isfinite(scores).all():
        raise UnusableTable("some of its predictions are not finite")
    classes = np.unique(truth)
    if len(classes) < 2:
        raise UnusableTable("the test rows have one class")
    return float(roc_auc_score(truth[:, None] == classes, scores[:, classes], average="macro"))
