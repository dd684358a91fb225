"""The `prior_ablation` experiment: tasks that the fit never saw, and the models' differences."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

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
from tabgap.training.summary import scored_by_all, source_labels

TEST_PART = "test part"
"""The benchmark of the tasks that are derived from the fitted corpus's test part."""


def unseen_tasks(
    corpus: Corpus,
    parts: pd.Series,
    benchmarks: Mapping[str, stored.AnyPath],
    derived: int,
    limits: TaskLimits,
) -> list[Record]:
    """Each task as "benchmark/task", or why it is left out."""
    found = {name: list(read_records(path)) for name, path in benchmarks.items()}
    found[TEST_PART] = derive_tasks(corpus, derived, limits, ids=parts.index[parts == "test"])
    records = [
        replace(record, id=f"{benchmark}/{record.id}")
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
    scores: pd.DataFrame, gaps: Comparison, tasks: pd.DataFrame, seen: Mapping[str, pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    """`scores` has a row for each prior, task and seed, and `tasks` lists every task found.

    `seen` has, by prior, the tasks of which it gave a near-copy.
    """
    priors = list(scores.prior.unique())
    wide, left_out = scored_by_all(scores, seen)
    unusable = tasks[tasks.reason != ""].rename(columns={"table": "task"})
    left_out = pd.concat([unusable[left_out.columns], left_out])

    def difference(of: pd.DataFrame, prior: str, other: str) -> dict[str, Any]:
        # Paired by seed too, unlike in `train`, because here a seed also chooses the split.
        lead = (of[prior] - of[other]).to_numpy()
        return crossed_mean(lead, source_labels(of.index, tasks)).columns("difference")

    def beside_its_gap(prior: str) -> dict[str, Any]:
        gap = summarise([each for each in gaps.measured if each.a == prior])
        mean = crossed_mean(wide[prior].to_numpy(), source_labels(wide.index, tasks))
        return (
            {"prior": prior}
            | {f"gap_{key}": gap[key] for key in _GAP}
            | _sizes(wide[prior])
            | mean.columns("model_auc", lowest=0)
            | difference(wide, prior, BASE)
        )

    groups = {POOLED: wide, **dict(list(wide.groupby(_benchmark_of)))}
    return {
        "prior_ablation": pd.DataFrame(map(beside_its_gap, priors)),
        "ablation_differences": pd.DataFrame(
            {"benchmark": name, "prior": prior, "minus": other}
            | _sizes(group[prior])
            | difference(group, prior, other)
            for name, group in groups.items()
            if len(group) >= 2
            for other, prior in combinations(priors, 2)
        ),
        "ablation_scores": scores.assign(benchmark=scores.task.map(_benchmark_of)).rename(
            columns={"score": "auc"}
        )[["prior", "benchmark", "task", "seed", "auc", "reason"]],
        "ablation_left_out": left_out.assign(benchmark=left_out.task.map(_benchmark_of))[
            ["benchmark", "task", "reason"]
        ],
    }


def _benchmark_of(task: str) -> str:
    return task.partition("/")[0]


def _sizes(grid: pd.DataFrame) -> dict[str, int]:
    return dict(zip(("tasks", "seeds"), grid.shape, strict=True))
