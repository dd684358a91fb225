"""The scores of a linear model and a random forest, which give the priors' scores a scale."""

import pandas as pd

from tabgap import stored
from tabgap.tasks.baselines import models_for_scale
from tabgap.tasks.scoring import score_models
from tabgap.tasks.suite import Part, read_part
from tabgap.tasks.task import problem_of


def score_baselines(
    tasks: stored.AnyPath, seed: int, part: Part, shard: int = 0, shards: int = 1
) -> pd.DataFrame:
    """Score both on the splits that `score_model` uses for this seed. No prior changes them.

    Parameters
    ----------
    tasks, seed, part
        As for `score_model`.
    shard, shards
        Which share of the tasks, of how many.

    Returns
    -------
    A row for each `model` and `task`, with `seed`, and its `score` or the `reason` why it has none.
    """
    tables = list(read_part(tasks, part, shard, shards))
    models = models_for_scale(problem_of(tables[0][1])) if tables else {}
    scores = score_models(models, tables, [seed]).rename(columns={"auc": "score"})
    return scores[["model", "seed", "task", "score", "reason"]]
