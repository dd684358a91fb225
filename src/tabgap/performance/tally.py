"""Join the benchmarks' scores, and account for every task."""

from collections.abc import Mapping

import pandas as pd

from tabgap.errors import TabgapError
from tabgap.performance.measures import mean_scores, standings
from tabgap.performance.tasks import WHOLE


def tally(
    listings: Mapping[str, pd.DataFrame], scores: Mapping[str, pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    """The result tables on tasks, from each benchmark's listing and scores."""
    by_benchmark = {name: _of_one(name, listings[name], scores[name]) for name in listings}
    return {
        table: pd.concat([each[table] for each in by_benchmark.values()], ignore_index=True)
        for table in next(iter(by_benchmark.values()))
    }


def _of_one(name: str, listing: pd.DataFrame, scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    listing = listing.rename(columns={"table": "task"})
    skipped = listing.loc[listing.reason != "", ["task", "reason"]]
    means = mean_scores(scores, listing.task[listing.reason == ""].tolist())
    ranked = standings(means)
    whole = ranked[ranked.context == WHOLE]
    incomplete = whole.loc[whole.reason != "", ["task", "reason"]]
    left_out = pd.concat([skipped.assign(status="skipped"), incomplete.assign(status="incomplete")])
    if len(incomplete) == len(whole):
        why = "".join(f"\n  {row.task}: {row.reason}" for row in left_out[-3:].itertuples())
        raise TabgapError(f"none of the {len(listing)} tasks of {name} has every score.{why}")
    counts = {
        "found": len(listing),
        "skipped": len(skipped),
        "incomplete": len(incomplete),
        "ranked": whole["rank"].count(),
        "only_in_scores": len(set(scores.task) - set(listing.task)),
    }
    tables = {
        "task_scores": means,
        "task_standings": ranked,
        "tasks_left_out": left_out[["task", "status", "reason"]],
        "task_counts": pd.DataFrame([counts]),
    }
    for table in tables.values():
        table.insert(0, "benchmark", name)
    return tables
