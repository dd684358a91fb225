"""The tables that end `improve_prior`: what each step added, and what the prior is good for."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tabgap import stored
from tabgap.tables.shards import list_shard
from tabgap.training.statistics import crossed_difference, crossed_mean
from tabgap.training.summary import scored_by_all, source_labels


def what_each_step_added(
    scores: pd.DataFrame, names: Sequence[str], tasks: stored.AnyPath, seen: Sequence[Sequence[str]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for the prior and for each step laid on it, and the tasks that no row counts.

    `scores` has a `slot` for each of `names`. `seen` has pairs of a task and its copy. `gain` is
    over the prior as it was, and `added` over the row before.
    """
    steps = ["the prior", *(f"step {slot}" for slot in range(1, len(names)))]
    copies = pd.DataFrame(seen, columns=["task", "copy"])
    wide, left_out = scored_by_all(
        scores.assign(prior=scores.slot.map(steps.__getitem__)), {"a prior": copies}
    )
    sources = source_labels(wide.index, list_shard(tasks))
    grids, rows = [wide[step].to_numpy() for step in steps], []
    for slot, (name, grid) in enumerate(zip(names, grids, strict=True)):
        row = {"step": name, "tasks": len(grid), "seeds": grid.shape[1]}
        row |= crossed_mean(grid, sources).columns("score", lowest=0)
        if slot:
            gain = crossed_difference(grid, grids[0], sources)
            row |= crossed_difference(grid, grids[slot - 1], sources).columns("added")
            row |= gain.columns("gain") | {"detectable": gain.detectable}
        rows.append(row)
    return pd.DataFrame(rows), left_out


def crossed(
    trained: Mapping[str, pd.DataFrame], left_out: Sequence[str], tasks: stored.AnyPath
) -> pd.DataFrame:
    """Two priors' models, each tested `on` both priors' tables and on the real tasks.

    A row for each of those, with each prior's score and the first's `lead` over the second.
    """
    scores, listed = stored.stacked(trained, "prior"), list_shard(tasks)
    rows = []
    for on, own in scores[~scores.task.isin(left_out)].groupby("on", sort=False):
        wide = own.pivot(index="task", columns=["prior", "seed"], values="score")
        complete = wide.dropna()
        grids = {name: complete[name].to_numpy() for name in trained}
        first, second = grids.values()
        sources = source_labels(complete.index, listed)
        rows.append(
            {"on": on, "tasks": len(complete), "failed": len(wide) - len(complete)}
            | {name: float(np.mean(grid)) for name, grid in grids.items()}
            | crossed_difference(first, second, sources).columns("lead")
        )
    return pd.DataFrame(rows)
