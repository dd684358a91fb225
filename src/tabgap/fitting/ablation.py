"""The `prior_ablation` experiment: tasks that the fit never saw, and the models' differences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from tabgap import stored
from tabgap.corpora.corpus import Corpus
from tabgap.errors import TooFewTables
from tabgap.fitting.settings import BASE
from tabgap.gap.results import Comparison, summarise
from tabgap.tables.copies import find_copies
from tabgap.tables.shards import Record, read_records
from tabgap.tasks.task import POOLED, TaskLimits, derive_tasks
from tabgap.training.statistics import crossed_mean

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
    found = {name: list(read_records(path)) for name, path in benchmarks.items()}
    found[TEST_PART] = derive_tasks(corpus, derived, limits, ids=parts.index[parts == "test"])
    records = [
        replace(record, id=f"{benchmark}/{record.id}", source=benchmark)
        for benchmark, of_benchmark in found.items()
        for record in of_benchmark
    ]
    tasks = {record.id: record.table for record in records if record.table}
    seen = find_copies(tasks.items(), corpus.stream(parts.index[parts != "test"]))
    if len(tasks) - len(seen) < 2:
        raise TooFewTables(
            f"prior_ablation has {len(tasks)} tasks, and the fit saw {len(seen)} of them. "
            "Add to prior_ablation.benchmarks, or raise derived_tasks."
        )
    return [
        replace(record, table=None, reason=f"a near-copy of {seen[record.id]}, which the fit saw")
        if record.id in seen
        else record
        for record in records
    ]


_GAP = ["auc", "auc_low", "auc_high", "reach", "reach_low", "reach_high", "copied", "n"]


def ablation_tables(
    scores: pd.DataFrame, gaps: Comparison, tasks: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """`scores` has a row for each prior, task and seed, and `tasks` lists every task found."""
    priors = list(scores.prior.unique())
    scores = scores.assign(benchmark=scores.task.map(tasks.set_index("table").source))
    failures = scores[scores.reason != ""].drop_duplicates("task")
    left_out = pd.concat(
        [
            tasks[tasks.reason != ""].rename(columns={"table": "task", "source": "benchmark"}),
            failures.assign(
                reason="the model of " + failures.prior + " failed: " + failures.reason
            ),
        ]
    )[["benchmark", "task", "reason"]]

    # Only tasks that every model scored, so that each mean is over the same ones.
    complete = scores[~scores.task.isin(failures.task)]
    if complete.task.nunique() < 2:
        raise TooFewTables(f"under 2 tasks have every model's score; {left_out.reason.iloc[-1]}")
    groups = {POOLED: complete, **dict(list(complete.groupby("benchmark", sort=False)))}
    grids = {
        name: {
            prior: of_prior.pivot(index="task", columns="seed", values="auc").to_numpy()
            for prior, of_prior in group.groupby("prior")
        }
        for name, group in groups.items()
        if group.task.nunique() >= 2
    }
    return {
        "prior_ablation": pd.DataFrame(_beside_gaps(grids[POOLED], priors, gaps)),
        "ablation_differences": pd.DataFrame(
            {"benchmark": name, "prior": prior, "minus": other}
            | _sizes(grid[prior])
            | crossed_mean(grid[prior] - grid[other]).columns("difference")
            for name, grid in grids.items()
            for other, prior in combinations(priors, 2)
        ),
        "ablation_scores": scores[["prior", "benchmark", "task", "seed", "auc", "reason"]],
        "ablation_left_out": left_out,
    }


def _beside_gaps(
    grid: Mapping[str, np.ndarray], priors: Sequence[str], gaps: Comparison
) -> Iterator[dict[str, Any]]:
    for prior in priors:
        gap = summarise([each for each in gaps.measured if each.a == prior])
        yield (
            {"prior": prior}
            | {f"gap_{key}": gap[key] for key in _GAP}
            | _sizes(grid[prior])
            | crossed_mean(grid[prior]).columns("model_auc", lowest=0)
            | crossed_mean(grid[prior] - grid[BASE]).columns("difference")
        )


def _sizes(values: np.ndarray) -> dict[str, int]:
    return dict(zip(("tasks", "seeds"), values.shape, strict=True))
