"""The scores of a linear model and a random forest, which give the priors' scores a scale."""

import pandas as pd

from tabgap import stored
from tabgap.tasks.baselines import models_for_scale
from tabgap.tasks.scoring import score_models
from tabgap.tasks.suite import Part, read_part, splits_of
from tabgap.tasks.task import problem_of


def score_baselines(
    tasks: stored.AnyPath, part: Part, shard: int = 0, shards: int = 1
) -> pd.DataFrame:
    """Score both on the splits that `score_model` uses. No prior changes them.

    Parameters
    ----------
    tasks, part
        As for `score_model`.
    shard, shards
        Which share of the tasks, of how many.

    Returns
    -------
    A row for each `model` and `task`, with its `score` or the `reason` why it has none.
    """
    tables = list(read_part(tasks, part, shard, shards))
    models = models_for_scale(problem_of(tables[0][1])) if tables else {}
    scores = pd.concat(
        score_models(models, [task for task in tables if seed in splits_of(task[0])], [seed])
        for seed in range(max((len(splits_of(name)) for name, _ in tables), default=1))
    )
    means = scores.groupby(["model", "task"], as_index=False).agg(
        score=("auc", "mean"), reason=("reason", "max")
    )
    return means.assign(score=means.score.where(means.reason == ""))
