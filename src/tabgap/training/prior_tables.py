"""Drawing from a prior: tables to train on, to test on, or to measure distances to."""

import time
from collections.abc import Callable, Iterator, Sequence
from ctypes import c_double
from dataclasses import replace
from functools import partial
from multiprocessing import RawValue
from typing import TypeVar

import numpy as np

from tabgap import stored
from tabgap.corpora.build import load_records
from tabgap.errors import UnusableTable
from tabgap.priors.prior import Prior
from tabgap.seeds import rng_for
from tabgap.tables.shards import Record, list_shard, read_shard, write_shard
from tabgap.tables.source import Entry, Request, Source
from tabgap.tables.table import MAX_CLASSES, Table, kept_positions
from tabgap.tasks.task import Problem, TaskLimits, as_task
from tabgap.training.settings import TrainingTables

_MIN_ROWS = 16
_SAVED_POOL = 10  # times the count, so that two seeds share few of a large dump's tables
Loaded = TypeVar("Loaded")


def draw_shard(
    prior: Source,
    tables: TrainingTables,
    seed: int,
    path: stored.AnyPath,
    problem: Problem = "classification",
    shard: int = 0,
    shards: int = 1,
) -> dict[str, float]:
    """Draw one job's share of one seed's training tables, and write it as a shard.

    Each seed draws its own, so the spread between seeds includes the luck of the draw.

    Parameters
    ----------
    prior
        Any source whose tables have a target.
    tables, seed
        The tables' count and shapes, and whose they are.
    path
        Where to write each table, or the reason why it cannot be trained on.
    problem
        For regression, a prior that has a form with continuous targets is drawn in that form.
    shard, shards
        Which share of how many. The tables do not depend on them.

    Returns
    -------
    The count of `draws`, and the `cpu_seconds` that they took, without the prior's imports.
    """
    entries = _entries(prior, f"model-prior-{seed}", tables, problem)
    spent = RawValue(c_double)  # shared with the forked worker that draws
    share = [replace(of, load=partial(_timed, of.load, spent)) for of in entries[shard::shards]]
    write_shard(_usable(prior, share, tables, problem), path)
    return {"draws": len(share), "cpu_seconds": spent.value}


def build_prior_tasks(
    prior: Source, tables: TrainingTables, path: stored.AnyPath, problem: Problem = "classification"
) -> None:
    """Write fresh tables of a prior as a task file, to train on one prior and test on another."""
    entries = _entries(prior, "prior-tasks", tables, problem)
    records = _usable(prior, entries, tables, problem)
    write_shard((_as_task(record, problem) for record in records), path)


def _as_task(record: Record, problem: Problem) -> Record:
    if record.table is None:
        return record
    try:
        task = as_task(record.table.to_frame(), record.id, TaskLimits(), problem)
    except UnusableTable as error:
        return Record(record.id, None, reason=str(error))
    return replace(record, id=f"synthetic/{record.id}", table=task)


def form_for(problem: Problem, prior: Source) -> Source:
    """For regression, the prior's form with continuous targets if it has one. Else the prior."""
    if isinstance(prior, Prior) and problem == "regression":
        return prior.for_regression() or prior
    return prior


def _entries(prior: Source, name: str, tables: TrainingTables, problem: Problem) -> Sequence[Entry]:
    prior = form_for(problem, prior)
    if all(isinstance(part, Prior) for part in prior.with_all_parts() if part.is_synthetic):
        shapes = _shapes(tables) if prior.takes_shapes() else ()
        return prior.entries(Request(name, tables.count, shapes))
    # Saved tables are the same whatever the name, so each name takes a sample of them.
    saved = prior.entries(Request(name, _SAVED_POOL * tables.count))
    return [saved[at] for at in np.sort(rng_for(name).permutation(len(saved))[: tables.count])]


def _timed(load: Callable[[], Loaded], spent: c_double) -> Loaded:
    start = time.process_time()
    try:
        return load()
    finally:
        spent.value += time.process_time() - start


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


def _shapes(settings: TrainingTables) -> list[tuple[int, int]]:
    """Every prior is asked for the same ones."""
    spaced = np.geomspace(2, settings.max_features + 1, settings.count, endpoint=False)
    return [(settings.rows, int(features + 1e-9) + 1) for features in spaced]


def _usable(
    prior: Source, entries: Sequence[Entry], settings: TrainingTables, problem: Problem
) -> Iterator[Record]:
    for record in load_records(prior, "training tables", entries, _MIN_ROWS):
        yield _fit_for_training(record, settings, problem)


def _fit_for_training(record: Record, settings: TrainingTables, problem: Problem) -> Record:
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
    values = len(np.unique(table.cells[-1]))
    if problem == "regression" and (values <= MAX_CLASSES or not table.holds_numbers[-1]):
        return Record(record.id, None, reason="its target is not continuous")
    if problem == "classification" and not 2 <= values <= MAX_CLASSES:
        return Record(
            record.id, None, reason=f"its target does not have 2 to {MAX_CLASSES} classes"
        )
    return replace(record, table=table)


def read_drawn(shards: Sequence[stored.AnyPath]) -> tuple[dict[str, Table], list[str]]:
    """The usable tables that `draw_shard` wrote, and the reason for each of the others."""
    tables = dict(pair for shard in shards for pair in read_shard(shard))
    return tables, sorted(filter(None, (why for of in shards for why in list_shard(of).reason)))
