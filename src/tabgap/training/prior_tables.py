"""Drawing from a model's prior: to train a small model, or to measure distances to."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tabgap.corpora.build import load_records
from tabgap.seeds import rng_for
from tabgap.tables.shards import Record
from tabgap.tables.source import Request, Source
from tabgap.tables.table import kept_positions
from tabgap.training.settings import TrainingTables

MAX_CLASSES = 10
_MIN_ROWS = 16


def draw_reference_tables(
    prior: Source,
    count: int,
    shapes: Sequence[tuple[int, int]],
    seed: int,
    shard: int = 0,
    shards: int = 1,
) -> Iterator[Record]:
    """One job's share of `count` draws. Without `shapes`, the prior takes its own."""
    name = f"model-prior-{seed}"
    entries = prior.entries(Request(name, count, shapes))[:count]
    return load_records(prior, name, entries[shard::shards], _MIN_ROWS)


def draw_training_tables(
    prior: Source, settings: TrainingTables, seed: int, shard: int = 0, shards: int = 1
) -> Iterator[Record]:
    """Each draw, or why it cannot be trained on. Every prior is asked for the same shapes."""
    spaced = np.geomspace(2, settings.max_features + 1, settings.count, endpoint=False)
    shapes = [(settings.rows, int(features + 1e-9) + 1) for features in spaced]
    for record in draw_reference_tables(prior, settings.count, shapes, seed, shard, shards):
        yield _fit_for_training(record, settings)


def _fit_for_training(record: Record, settings: TrainingTables) -> Record:
    if (table := record.table) is None:
        return record
    if not table.has_target:
        return Record(record.id, None, reason="it has no target")
    # A prior need not keep to the shape that it is asked for, but must keep to the budget.
    target = len(table.cells) - 1
    table = table.with_columns(np.append(kept_positions(target, settings.max_features), target))
    table = replace(table, cells=table.cells[:, ~np.isnan(table.cells[-1])], columns_cut=0)
    table = table.with_rows(settings.rows, rng_for("training rows", record.id))
    table = table.with_columns(np.flatnonzero(~np.isnan(table.cells).all(axis=1)))
    if table.rows < _MIN_ROWS or len(table.cells) < 2:
        return Record(record.id, None, reason="too little of it has a target")
    if not 2 <= len(np.unique(table.cells[-1])) <= MAX_CLASSES:
        return Record(
            record.id, None, reason=f"its target does not have 2 to {MAX_CLASSES} classes"
        )
    return replace(record, table=table)
