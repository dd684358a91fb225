"""Score a prior's model on the tasks of a task file."""

import numpy as np
import pandas as pd
import torch

from tabgap import stored
from tabgap.errors import TabgapError, UnusableTable, describe
from tabgap.tables.table import Table
from tabgap.tasks.scoring import bounded_r2, macro_auc
from tabgap.tasks.suite import Part, read_part, splits_of
from tabgap.tasks.task import problem_of, split_rows, targets
from tabgap.training.batches import Batch, as_batch, as_float32
from tabgap.training.loop import choose_device, one_thread
from tabgap.training.model import Model, load_model


@one_thread()
def score_model(
    path: stored.AnyPath, tasks: stored.AnyPath, part: Part, device: str | None = None
) -> pd.DataFrame:
    """Score one model on each task, with the splits that every model gets.

    Parameters
    ----------
    path
        What `train_model` saved.
    tasks
        What `build_tasks` or `build_prior_tasks` wrote, for the model's problem.
    part
        Choose by "tuning", and keep "final" for a finished prior. For a prior's tasks, use "all".
    device
        A torch device. By default, a CUDA GPU if there is one.

    Returns
    -------
    A row a task, with the model's `seed`, the `task`, and its `score` or the `reason` why it
    has none. The score is the AUC, or for regression, R² with a floor of 0.
    """
    place = choose_device(device)
    model, seed = load_model(path)
    model.to(place)
    rows: list[tuple[int, str, float, str]] = []
    for name, task in read_part(tasks, part):
        if problem_of(task) != model.problem:
            raise TabgapError(f"{path} is for {model.problem}, and {tasks} is not.")
        try:
            scores = [_score(model, name, task, split, place) for split in splits_of(name)]
            rows.append((seed, name, float(np.mean(scores)), ""))
        except UnusableTable as error:
            rows.append((seed, name, np.nan, describe(error)))
    return pd.DataFrame(rows, columns=["seed", "task", "score", "reason"])


@torch.inference_mode()
def _score(model: Model, name: str, task: Table, split: int, place: torch.device) -> float:
    train, test, _ = split_rows(task, name, split)
    cells, truth = as_float32(task.cells), targets(task)
    if model.problem == "regression":
        truth = cells[-1]
    features = np.take(cells[:-1], np.append(train, test), axis=1)
    batch = as_batch(features[None], truth[None, train], len(train), model.problem)
    predicted = model(Batch(*(part.to(place) for part in batch)))[0].cpu().double()
    if model.problem == "regression":
        return bounded_r2(
            truth[test], predicted[0].numpy() * truth[train].std() + truth[train].mean()
        )
    # The log-odds rank rows as the probabilities do, and do not round to ties near 1.
    others = predicted + torch.eye(len(predicted))[..., None].neg().log1p()
    return macro_auc(truth[test], (predicted - others.logsumexp(1)).mT.numpy())
