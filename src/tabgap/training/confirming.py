"""The tables that end `improve_prior`: what each step added, and what the prior is good for."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tabgap import stored
from tabgap.errors import TooFewTables
from tabgap.tables.shards import list_shard
from tabgap.training.statistics import crossed_difference, crossed_mean


def what_each_step_added(
    scores: pd.DataFrame, names: Sequence[str], tasks: stored.AnyPath, seen: Sequence[Sequence[str]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for the prior and for each step laid on it, and the tasks that no row counts.

    `scores` has a `slot` for each of `names`. `seen` has pairs of a task and its copy. `gain` is
    over the prior as it was, and `added` over the row before.
    """
    failed = scores[scores.reason != ""]
    reasons = [
        *zip(failed.task, "a model failed: " + failed.reason, strict=True),
        *((task, f"a prior saw a near-copy of it, {copy}") for task, copy in seen),
    ]
    left_out = pd.DataFrame(reasons, columns=["task", "reason"], dtype=str).drop_duplicates("task")
    wide = scores.pivot(index="task", columns=["slot", "seed"], values="score").drop(left_out.task)
    if len(wide) < 2:
        raise TooFewTables(f"under 2 tasks have every model's score; {left_out.reason.iloc[0]}.")
    sources = list_shard(tasks).set_index("table").source[wide.index].factorize()[0]
    grids, rows = [wide[slot].to_numpy() for slot in range(len(names))], []
    for slot, (name, grid) in enumerate(zip(names, grids, strict=True)):
        row = {"step": name, "tasks": len(grid), "seeds": grid.shape[1]}
        row |= crossed_mean(grid, sources).columns("score", lowest=0)
        if slot:
            gain = crossed_difference(grid, grids[0], sources)
            row |= crossed_difference(grid, grids[slot - 1], sources).columns("added")
            row |= gain.columns("gain") | {"detectable": gain.detectable}
        rows.append(row)
    return pd.DataFrame(rows), left_out


def crossed(trained: Mapping[str, pd.DataFrame], left_out: Sequence[str]) -> pd.DataFrame:
    """Two priors' models, each tested `on` both priors' tables and on the real tasks.

    A row for each of those, with each prior's score and the first's `lead` over the second.
    """
    scores = pd.concat(trained, names=["prior"]).reset_index(level=0)
    rows = []
    for on, own in scores[~scores.task.isin(left_out)].groupby("on", sort=False):
        wide = own.pivot(index="task", columns=["prior", "seed"], values="score")
        grids = {name: wide.dropna()[name].to_numpy() for name in trained}
        rows.append(
            {"on": on, "tasks": len(wide.dropna()), "failed": int(wide.isna().any(axis=1).sum())}
            | {name: float(np.mean(grid)) for name, grid in grids.items()}
            | crossed_difference(*grids.values()).columns("lead")
        )
    return pd.DataFrame(rows)
