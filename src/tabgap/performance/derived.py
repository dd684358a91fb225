"""Tasks made from any corpus, by taking one of a table's categorical columns as the target."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from tabgap.corpora.corpus import Corpus
from tabgap.performance.tasks import TaskLimits, as_task
from tabgap.seeds import rng_for, seed_for
from tabgap.tables.shards import Record
from tabgap.tables.table import Table

MAX_CLASSES = 10
MIN_CLASS_ROWS = 10  # so κ is at most 0.1, and the column is categorical
MIN_FEATURES = 2


def derive_tasks(
    corpus: Corpus,
    count: int,
    limits: TaskLimits,
    seed: int = 0,
    ids: Iterable[str] | None = None,
) -> list[Record]:
    """Up to `count` tasks, one a family, from the tables `ids` or from all, in a seeded order."""
    wanted = corpus.index.index if ids is None else ids
    order = sorted(wanted, key=lambda id: seed_for("derived", seed, id))
    return list(islice(_one_a_family(corpus, order, limits, seed), count))


def _one_a_family(
    corpus: Corpus, order: list[str], limits: TaskLimits, seed: int, batch: int = 256
) -> Iterator[Record]:
    families = set()
    for start in range(0, len(order), batch):
        ids = order[start : start + batch]
        for id, table in zip(ids, corpus.load(ids), strict=True):
            family, source = corpus.index.loc[id, ["family", "source"]]
            if family in families or not (candidates := possible_targets(table)):
                continue
            families.add(family)
            target = rng_for("target", seed, id).choice(candidates)
            others = np.delete(np.arange(len(table.cells)), target)
            frame = table.with_columns(np.append(others, target)).to_frame()
            name = f"{id}:{table.names[target]}"
            task = replace(as_task(frame, name, limits), digest=table.digest)
            yield Record(name, task, family, source)


def possible_targets(table: Table) -> list[int]:
    """Complete columns of 2 to 10 classes of 10 rows or more, which no other column repeats."""
    if len(table.cells) <= MIN_FEATURES:
        return []
    by_partition: dict[bytes, list[int]] = {}
    for position, column in enumerate(table.cells):
        _, first, level, sizes = np.unique(column, True, True, True)
        is_class = 2 <= len(sizes) <= MAX_CLASSES and sizes.min() >= MIN_CLASS_ROWS
        if is_class and not np.isnan(column).any():
            by_partition.setdefault(first[level].tobytes(), []).append(position)
    return [positions[0] for positions in by_partition.values() if len(positions) == 1]
