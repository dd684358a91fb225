"""The tasks that the ablation's models are scored on."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from tabgap import stored
from tabgap.corpora.corpus import Corpus
from tabgap.errors import TooFewTables
from tabgap.fitting.overlap import seen_as
from tabgap.performance.derived import derive_tasks
from tabgap.performance.tasks import TaskLimits
from tabgap.tables.shards import Record, list_shard, read_shard

TEST_PART = "test part"
"""The benchmark of the tasks that are derived from the fitted corpus's test part."""


def unseen_tasks(
    corpus: Corpus,
    parts: pd.Series,
    benchmarks: Mapping[str, stored.AnyPath],
    derived: int,
    limits: TaskLimits,
) -> list[Record]:
    """Each task as "benchmark/task", with the benchmark as its source, or why it is left out."""
    found = {name: list(_stored(path)) for name, path in benchmarks.items()}
    found[TEST_PART] = derive_tasks(corpus, derived, limits, ids=parts.index[parts == "test"])
    records = [
        replace(record, id=f"{benchmark}/{record.id}", source=benchmark)
        for benchmark, of_benchmark in found.items()
        for record in of_benchmark
    ]
    tasks = {record.id: record.table for record in records if record.table}
    seen = seen_as(tasks, corpus.stream(parts.index[parts != "test"]))
    if len(tasks) - len(seen) < 2:
        raise TooFewTables(
            f"prior_ablation has {len(tasks)} tasks, and the fit saw {len(seen)} of them. "
            "Add to prior_ablation.benchmarks, or raise derived_tasks."
        )
    return [
        replace(record, table=None, reason=f"may be {seen[record.id]}, which the fit saw")
        if record.id in seen
        else record
        for record in records
    ]


def _stored(path: stored.AnyPath) -> Iterator[Record]:
    tables = dict(read_shard(path))
    for id, reason in list_shard(path)[["table", "reason"]].values:
        yield Record(id, tables.get(id), reason=reason)
