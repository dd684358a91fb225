"""Assemble each configuration's sample by look-up, and score each distinct one once."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tabgap import stored
from tabgap.features.paper import full_names
from tabgap.features.preprocess import Preprocess
from tabgap.features.settings import FeatureSettings
from tabgap.parallel import Failure, attempt_each
from tabgap.search.drawing import FAILED
from tabgap.search.evaluator import Evaluator, full_features
from tabgap.tables.shards import list_shard, read_shard

_IDENTITY = ["table", "source", "reason"]


def featurize_shard(
    path: stored.AnyPath, settings: FeatureSettings, preprocess: Preprocess
) -> pd.DataFrame:
    """One row a record. One without a table keeps its reason, and has no features."""
    vectors = {id: full_features(table, settings, preprocess) for id, table in read_shard(path)}
    features = pd.DataFrame.from_dict(vectors, "index", float, full_names(settings))
    return list_shard(path)[_IDENTITY].join(features, on="table")


def score_shard(
    evaluator: Evaluator,
    records: pd.DataFrame,
    lookups: Sequence[pd.DataFrame],
    setting_of: np.ndarray,
    shard: tuple[int, int],
    workers: int,
) -> pd.DataFrame:
    """A row for each configuration whose sample falls to this (shard, of so many)."""
    import xgboost  # noqa: F401  (once, before the workers fork)

    samples, sample_of = np.unique(_rows_of(records, lookups), axis=0, return_inverse=True)
    vectors = records.drop(columns=_IDENTITY).to_numpy(dtype=float)
    has_table, has_failed = (records.reason == "").to_numpy(), (records.source == FAILED).to_numpy()

    def score(rows: np.ndarray) -> float | Failure:
        if len(failed := rows[has_failed[rows]]):
            return Failure(records.reason.iloc[failed[0]])
        return evaluator.auc(vectors[rows[has_table[rows]]], has_table[rows])

    # Numbered by first use, which unlike the order of the rows is the same for any sharding.
    sample_of, order = pd.factorize(sample_of)
    mine = np.arange(len(order))[shard[0] :: shard[1]]
    chosen = samples[order[mine]]
    outcomes = list(attempt_each(score, list(chosen), workers))
    reasons = [each.reason if isinstance(each, Failure) else "" for each in outcomes]
    scores = {
        "sample": mine,
        "tables": has_table[chosen].sum(axis=1),
        "auc": np.array([np.nan if isinstance(each, Failure) else each for each in outcomes]),
        "status": ["failed" if reason else "ok" for reason in reasons],
        "reason": reasons,
    }
    members = {"configuration": np.arange(len(setting_of)), "sample": sample_of[setting_of]}
    return pd.DataFrame(members).merge(pd.DataFrame(scores), on="sample")


def _rows_of(records: pd.DataFrame, lookups: Sequence[pd.DataFrame]) -> np.ndarray:
    """Settings × slots: the position in `records` of the table that each uses."""
    position = {id: at for at, id in enumerate(records.table)}
    by_slot = {}
    for lookup in lookups:
        for slot, numbers in lookup.drop(columns="setting").items():
            rows = [position[f"{slot}/{number}"] for number in range(numbers.max() + 1)]
            by_slot[int(slot)] = np.array(rows, dtype=np.int32)[numbers]
    return np.column_stack([by_slot[slot] for slot in sorted(by_slot)])
