"""Score a TabICL checkpoint on tasks."""

import warnings
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from tabgap import stored
from tabgap.performance.model_settings import InferenceSettings
from tabgap.performance.scoring import score_models
from tabgap.performance.tabicl_engine import Checkpoint
from tabgap.performance.tasks import TABICL, WHOLE, Split
from tabgap.tables.table import Table

# Fitting a power transform would take twice as long as such a model does.
_FOR_SMALL = {"n_estimators": 4, "norm_methods": ["none"]}


def score_checkpoint(
    path: stored.AnyPath,
    tasks: Iterable[tuple[str, Table]],
    seeds: Sequence[int],
    settings: InferenceSettings,
    contexts: Sequence[int] = (WHOLE,),
    workers: int = 1,
    timeout: float | None = None,
) -> pd.DataFrame:
    """A row for each task, context and seed, with its `auc` or the `reason` why it has none."""
    model = partial(_predict, Checkpoint(path), settings)
    return score_models({TABICL: model}, tasks, seeds, contexts, workers, timeout)


def _predict(checkpoint: Checkpoint, settings: InferenceSettings, seen: Split) -> np.ndarray:
    chosen = (_FOR_SMALL if checkpoint.is_small else {}) | settings.model_dump(exclude_none=True)
    # The device is first touched here, in the worker: CUDA does not survive a fork.
    classifier = checkpoint.classifier(**chosen, random_state=seen.seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The following categorical columns have a cardinality")
        return classifier.fit(seen.train, seen.labels).predict_proba(seen.test)
