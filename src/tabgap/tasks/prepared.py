"""A suite as a study scores it: guarded, cut to size, split, and stored in a folder."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path

import numpy as np
import pandas as pd

from tabgap import progress, stored
from tabgap.errors import TabgapError, UnusableTable
from tabgap.seeds import rng_for
from tabgap.tables.shards import Record, list_shard, read_shard, write_shard
from tabgap.tables.source import Entry
from tabgap.tables.table import MAX_COLUMNS, MAX_ROWS, Problem, Table, kept_positions
from tabgap.tasks import guards
from tabgap.tasks.suites import IS_TEST, ROWS_READ, TABLE_DIGEST
from tabgap.tasks.task import Rows, Task, TaskLimits, as_task, problem_of, stratified_order

MOST_ROWS, MOST_FEATURES = 2048, 100
_FEWEST_ROWS = 30
_FEWEST_TELLING_ROWS = 5
_MOST_CLASSES = 100
_WHOLE = TaskLimits(rows=None, features=None)


@dataclass(frozen=True)
class TaskFiles:
    """What `prepare` or `write_tasks` wrote."""

    folder: stored.AnyPath

    @property
    def shard(self) -> Path:
        return Path(self.folder, "tables.parquet")

    def read(self, shard: int = 0, shards: int = 1) -> list[Task]:
        """Every task, or one job's share of them."""
        sources = self.sources()[shard::shards].to_dict()
        splits: dict[str, dict[int, Rows]] = {}
        benchmarks = {}
        for row in stored.read_frame(Path(self.folder, "splits.parquet")).itertuples():
            splits.setdefault(row.task, {})[row.split] = Rows(row.train, row.test, row.seed)
            benchmarks[row.task] = row.benchmark
        return [
            Task(name, table, splits[name], sources[name], benchmarks[name])
            for name, table in read_shard(self.shard, sources)
        ]

    def sources(self) -> pd.Series:
        """By task. Tasks with one source count as one piece of evidence."""
        listing = list_shard(self.shard).query("reason == ''").set_index("table", drop=False)
        return listing.source.mask(listing.source == "", listing.table)

    def originals(self) -> dict[str, Table]:
        """A sample of each task's table as it was read, which is what a prior would have copied."""
        return dict(read_shard(Path(self.folder, "originals.parquet")))

    def unusable(self) -> pd.DataFrame:
        """Each `task` that no model is given, with the `reason`."""
        listing = list_shard(self.shard).rename(columns={"table": "task"})
        return listing.loc[listing.reason != "", ["task", "reason"]]

    def findings(self) -> pd.DataFrame:
        """What the guards took out of each `task`: its `kind`, and the `finding` in words."""
        return stored.read_frame(Path(self.folder, "findings.parquet"))


def write_tasks(
    tasks: Sequence[Task],
    folder: stored.AnyPath,
    unusable: Iterable[Record] = (),
    findings: Iterable[tuple[str, str, str]] = (),
    originals: Mapping[str, Table] | None = None,
) -> None:
    originals = originals or {task.name: _sample(task.name, task.table) for task in tasks}
    write_shard(starmap(Record, originals.items()), Path(folder, "originals.parquet"))
    records = [Record(task.name, task.table, source=task.source) for task in tasks]
    write_shard([*records, *unusable], TaskFiles(folder).shard)
    splits = pd.DataFrame(
        [(task.name, task.benchmark, n, *task.splits[n]) for task in tasks for n in task.splits],
        columns=["task", "benchmark", "split", "train", "test", "seed"],
    )
    stored.write_frame(splits, Path(folder, "splits.parquet"))
    found = pd.DataFrame(list(findings), columns=["task", "kind", "finding"], dtype=str)
    stored.write_frame(found, Path(folder, "findings.parquet"))


def _sample(name: str, table: Table) -> Table:
    features = kept_positions(len(table.cells) - 1, MAX_COLUMNS - 1)
    return table.with_columns(np.append(features, -1)).with_rows(
        MAX_ROWS, rng_for("original", name)
    )


def prepare(
    entries: Sequence[Entry], problem: Problem, splits: int, folder: stored.AnyPath
) -> None:
    """Write a suite's tasks, each with its own split or with `splits` random ones."""
    tasks: dict[str, Task] = {}
    unusable, originals, twins = [], {}, guards.Twins()
    findings: list[tuple[str, str, str]] = []
    for entry in progress.track(entries, "reading tasks", len(entries)):
        try:
            task, found, features, whole = _prepared(entry, problem, splits)
            twin, has_same_target = twins.add(entry.id, features, whole)
            if has_same_target:
                raise UnusableTable(f"it is a duplicate of {twin}")
        except UnusableTable as error:
            unusable.append(Record(entry.id, None, reason=str(error)))
            continue
        # Two targets of one table are two tasks, and one piece of evidence.
        tasks[entry.id] = replace(task, source=tasks[twin].source) if twin in tasks else task
        originals[entry.id] = replace(_sample(entry.id, whole), digest=task.table.digest)
        findings += [(entry.id, kind, finding) for kind, finding in found]
    if not tasks:
        reasons = "".join(f"\n  {record.id}: {record.reason}" for record in unusable[:5])
        raise TabgapError(f"none of the {len(entries)} tasks can be used for {problem}.{reasons}")
    write_tasks(list(tasks.values()), folder, unusable, findings, originals)


def _prepared(
    entry: Entry, problem: Problem, splits: int
) -> tuple[Task, list[tuple[str, str]], pd.DataFrame, Table]:
    """The task and what the guards found. Then its honest features and its table, both uncut."""
    frame = entry.load()
    assert isinstance(frame, pd.DataFrame)
    digest, rng = frame.attrs.get(TABLE_DIGEST, ""), rng_for("task rows", entry.id)
    frame = frame[frame.iloc[:, -1].replace([np.inf, -np.inf], np.nan).notna().to_numpy()]
    frame = frame.take(kept_positions(len(frame), ROWS_READ))
    frame = _with_times_as_numbers(frame)
    whole = as_task(frame, entry.id, _WHOLE, problem)
    if problem == "classification" and whole.cells[-1].max() >= _MOST_CLASSES:
        raise UnusableTable(f"its target has more than {_MOST_CLASSES} classes")

    in_frame = np.array([int(name.removeprefix("x")) for name in whole.names[:-1]])
    leaks = dict(guards.leaks(whole))
    found = [
        ("leak", f"its column {str(frame.columns[in_frame[position]])!r} {how}, and is left out")
        for position, how in leaks.items()
    ]
    honest = np.delete(np.arange(len(in_frame)), list(leaks))
    if not len(honest):
        raise UnusableTable(f"no feature remains, as {found[0][1]}")
    table = whole.with_columns(np.append(honest[kept_positions(len(honest), MOST_FEATURES)], -1))

    if len(honest) > MOST_FEATURES:
        found.append(
            ("wide", f"{MOST_FEATURES} of its {len(honest):,} features are kept, at random")
        )

    has_split = frame.index.name == IS_TEST
    is_test = frame.index.to_numpy(bool) if has_split else np.zeros(len(frame), bool)
    # Training rows come first, so that of a row on both sides the test row goes.
    rows = guards.first_of_each_row(table.cells[:-1], np.lexsort([rng.random(len(frame)), is_test]))
    if len(rows) < _FEWEST_ROWS:
        raise UnusableTable(f"it has {len(rows)} distinct rows, and needs {_FEWEST_ROWS}")
    if len(rows) < len(frame):
        repeats = f"{len(frame) - len(rows):,} of {len(frame):,} rows"
        found.append(("repeats", f"{repeats} repeat another row's features, and are left out"))
    if has_split and problem == "classification":
        is_known = np.isin(table.cells[-1, rows], table.cells[-1, rows[~is_test[rows]]])
        if not is_known.all():
            unknown = f"{np.sum(~is_known):,} test rows"
            found.append(("classes", f"{unknown} have a class that no training row has"))
        rows = rows[is_known]

    if len(rows) > MOST_ROWS:
        found.append(("long", f"{MOST_ROWS:,} of its rows are kept, at random"))
    rows = _cut(table, rows, is_test, rng)
    table = _with_rows(table, rows, digest)
    task = Task.with_random_splits(entry.id, table, range(splits), entry.origin or "")
    if has_split:
        train, test = np.flatnonzero(~is_test[rows]), np.flatnonzero(is_test[rows])
        task = replace(task, splits={0: Rows(train, test, seed=0)})
    for split in task.splits.values():
        if any(len(np.unique(table.cells[-1, side])) < 2 for side in (split.train, split.test)):
            raise UnusableTable("its training rows or its test rows all have the same target")
    if problem == "classification":
        others = len(task.splits[0].test) - np.bincount(task.split(0)[1]).max()
        if others < _FEWEST_TELLING_ROWS:
            found.append(("rare", f"only {others} of its test rows are not of the commonest class"))
    return task, found, frame.iloc[:, in_frame[honest]], whole


def _with_times_as_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """As categories, dates would lose their order."""
    frame = frame.copy(deep=False)
    for position, (_, column) in enumerate(frame.iloc[:, :-1].items()):
        if column.dtype.kind in "Mm":
            frame.isetitem(position, (column - column.min()).dt.total_seconds())
    return frame


def _cut(
    table: Table, rows: np.ndarray, is_test: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """At most `MOST_ROWS` of these rows, with the classes of each side in proportion."""
    classes = table.cells[-1, rows] if problem_of(table) == "classification" else 0
    strata = (2 * classes + is_test[rows]).astype(int)
    return rows[stratified_order(strata, rng, leading=2)[:MOST_ROWS]]


def _with_rows(table: Table, rows: np.ndarray, digest: str) -> Table:
    cells = table.cells[:, rows]
    if problem_of(table) == "classification":
        cells[-1] = np.unique(cells[-1], return_inverse=True)[1]
    cut = replace(table, cells=cells, has_target=True, digest=digest)
    return cut.with_columns(np.flatnonzero(~np.isnan(cells).all(axis=1)))


def task_kinds(tasks: Iterable[Task]) -> pd.DataFrame:
    """By task: its `source`, and its kind under `classes`, `rows`, `columns` and `values`."""
    return pd.DataFrame.from_dict({task.name: dict(_kinds(task)) for task in tasks}, orient="index")


def _kinds(task: Task) -> Iterator[tuple[str, str]]:
    table = task.table
    levels = np.array([_count_levels(column) for column in table.cells])
    is_categorical = ((levels <= 10) | ~table.holds_numbers)[:-1]
    yield "source", task.source
    if task.benchmark:
        yield "benchmark", task.benchmark
    if problem_of(table) == "classification":
        yield "classes", "binary" if levels[-1] == 2 else "multiclass"
    yield "rows", "short" if table.rows < 256 else "long" if table.rows > 1000 else "mid-length"
    yield "columns", "narrow" if len(is_categorical) <= 8 else "wide"
    yield "values", "mostly categorical" if is_categorical.mean() > 0.5 else "mostly numeric"


def _count_levels(column: np.ndarray) -> int:
    return len(np.unique(column[~np.isnan(column)]))
