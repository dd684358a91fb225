"""Run models on tasks, and record a score or the reason why there is none."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from tabgap.errors import UnusableTable
from tabgap.gap.discriminator import roc_auc
from tabgap.parallel import Failure, attempt_each
from tabgap.seeds import rng_for, seed_globals
from tabgap.tables.table import Table
from tabgap.tasks.task import WHOLE, Split, problem_of, split

Model = Callable[[Split], np.ndarray]
"""Gives a row for each test row and a column for each class. Higher means more likely.
For regression, it gives a number for each test row."""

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
    """A row for each task, model, context and seed. `auc` is NaN where `reason` says why.

    For a regression task it holds `bounded_r2`.
    """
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
    predicted = np.asarray(models[model](seen), dtype=float)
    is_regression = problem_of(tables[task]) == "regression"
    expected = truth.shape if is_regression else (len(truth), int(seen.labels.max()) + 1)
    if predicted.shape != expected:
        raise UnusableTable(f"its predictions have shape {predicted.shape}, and not {expected}")
    return bounded_r2(truth, predicted) if is_regression else macro_auc(truth, predicted)


def macro_auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """ROC AUC of each class that the test rows have against the rest, averaged.

    >>> macro_auc(np.array([0, 0, 1, 1]), np.array([[4, 1], [2, 3], [3, 2], [1, 4]]))
    0.75
    """
    _require_finite(scores)
    classes = np.unique(truth)
    if len(classes) < 2:
        raise UnusableTable("the test rows have one class")
    return float(np.mean([roc_auc(truth == label, scores[:, label]) for label in classes]))


def bounded_r2(truth: np.ndarray, predicted: np.ndarray) -> float:
    """R², or 0 if that is more, so that one wild prediction cannot outweigh every other task.

    >>> bounded_r2(np.array([0.0, 2.0]), np.array([0.5, 1.5]))
    0.75
    """
    _require_finite(predicted)
    if not (size := np.ptp(truth)):
        raise UnusableTable("the test rows have one value")
    return max(float(1 - np.square((predicted - truth) / size).mean() / (truth / size).var()), 0)


def _require_finite(predicted: np.ndarray) -> None:
    if not np.isfinite(predicted).all():
        raise UnusableTable("some of its predictions are not finite")
