"""The grid: draw each distinct table once, and score each distinct sample once."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabgap import progress, stored
from tabgap.features.paper import full_names
from tabgap.gap.settings import Viewing
from tabgap.parallel import Failure, attempt_each
from tabgap.priors.prior import Prior
from tabgap.search.evaluator import Evaluator, Slot, draw_group, full_features
from tabgap.search.space import Axis, as_changes, enumerate_grid
from tabgap.tables.shards import Record, list_shard, read_shard, write_shard
from tabgap.tables.table import Table

FAILED = "failed"
"""The `source` of a record whose draw raised or hung, unlike one that the prior declined."""


def distinct_settings(
    prior: Prior, axes: Mapping[str, Axis], resolution: int
) -> tuple[list[dict[str, Any]], np.ndarray]:
    """The distinct effective settings, and which of them each configuration has."""
    sharing = prior.sharing()
    numbers: dict[tuple, int] = {}
    uses = [
        numbers.setdefault(tuple(sharing.effective(changes).items()), len(numbers))
        for changes in as_changes(enumerate_grid(axes, resolution), axes, resolution)
    ]
    return [dict(items) for items in numbers], np.array(uses, dtype=np.int32)


def draw_shard(
    prior: Prior,
    settings: Sequence[dict[str, Any]],
    slots: Sequence[Slot],
    paths: tuple[stored.AnyPath, stored.AnyPath],
    workers: int,
    timeout: float,
) -> None:
    """Write the tables, with ids "<slot>/<number>", and the look-up: settings × slots."""
    sharing = prior.sharing()
    sharing.load()
    units, recipe_of = [], {}
    for slot in slots:
        numbers: dict[tuple, int] = {}
        recipes = sharing.recipes(settings, slot.seed)
        recipe_of[slot] = np.array([numbers.setdefault(each, len(numbers)) for each in recipes])
        groups: dict[Any, dict[Any, int]] = {}
        for (group, variant), number in numbers.items():
            groups.setdefault(group, {})[variant] = number
        units += [(slot, group, variants) for group, variants in groups.items()]
    table_of = {slot: np.empty(recipe_of[slot].max() + 1, dtype=np.int32) for slot in slots}

    def records() -> Iterator[Record]:
        known: dict[Slot, dict[str, int]] = {slot: {} for slot in slots}
        outcomes = attempt_each(
            lambda unit: draw_group(sharing, unit[0], unit[1], list(unit[2])),
            units,
            workers,
            timeout,
            prior.prepare,
        )
        for (slot, _, variants), outcome in zip(
            units, progress.track(outcomes, "drawing the grid", len(units)), strict=True
        ):
            drawn = [outcome] * len(variants) if isinstance(outcome, Failure) else outcome
            for recipe, each in zip(variants.values(), drawn, strict=True):
                key = each.digest if isinstance(each, Table) else str(each)
                if key not in known[slot]:
                    known[slot][key] = len(known[slot])
                    yield _as_record(f"{slot.position}/{known[slot][key]}", each)
                table_of[slot][recipe] = known[slot][key]

    write_shard(records(), paths[0])
    lookup = {str(slot.position): table_of[slot][recipe_of[slot]] for slot in slots}
    stored.write_frame(pd.DataFrame({"setting": range(len(settings))} | lookup), paths[1])


def _as_record(id: str, drawn: Table | str | Failure) -> Record:
    if isinstance(drawn, Failure):
        print(drawn)  # for the job's log
        return Record(id, None, source=FAILED, reason=drawn.reason)
    return Record(id, None, reason=drawn) if isinstance(drawn, str) else Record(id, drawn)


_IDENTITY = ["table", "source", "reason"]


def featurize_shard(path: stored.AnyPath, viewing: Viewing) -> pd.DataFrame:
    """One row a record. One without a table keeps its reason, and has no features."""
    vectors = {id: full_features(table, viewing) for id, table in read_shard(path)}
    features = pd.DataFrame.from_dict(vectors, "index", float, full_names(viewing.features))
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
