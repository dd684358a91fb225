"""From the scores of every prior's models to the tables that compare the priors."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from tabgap.errors import TabgapError, TooFewTables
from tabgap.holm import holm
from tabgap.training.statistics import Estimate, crossed_difference, crossed_mean

_TARGETS = ("true", "derived")
_FEWEST_OF_A_KIND = 10
_KIND_COLUMNS = (
    "prior minus kind tasks difference difference_low difference_high p_adjusted outcome"
)

Grids = Mapping[str, np.ndarray]
"""Each prior's scores, as tasks × seeds."""


@dataclass(frozen=True)
class Summary:
    results: pd.DataFrame
    """A row a `prior`, best first: `score`, `true_score` and `derived_score`, each with its
    `_low` and `_high`; the `seed_sd` of its models' scores; and the `seeds` and `tasks`."""
    differences: pd.DataFrame
    """A row for each `prior` and each worse one, `minus`: `difference`, `true_difference` and
    `derived_difference`, with intervals; `p`; Holm's `p_adjusted` over the pairs; and the smallest
    `detectable` difference."""
    by_kind: pd.DataFrame
    """The same pairs' `difference` on each `kind` of task. The `outcome` for `prior` is "win",
    "loss" or "unclear", after Holm's adjustment over the pair's kinds."""
    baselines: pd.DataFrame
    """A row a `model`, with scores as in `results`, on those of the same `tasks` that it scored."""
    left_out: pd.DataFrame
    """Each `task` that a prior saw or a model failed on, with the `reason`. No mean has it."""


def summarise(
    scores: pd.DataFrame,
    baselines: pd.DataFrame,
    kinds: pd.DataFrame,
    seen: Mapping[str, pd.DataFrame] | None = None,
) -> Summary:
    """Compare priors on the tasks that all their models scored.

    Parameters
    ----------
    scores
        The frames of `score_model` for every seed and prior, joined, with a column `prior`.
    baselines
        What `score_baselines` gave for the same tasks.
    kinds
        What `task_kinds` gave for them.
    seen
        By prior, what `seen_tasks` gave. No prior is scored on those.

    Returns
    -------
    Tables whose 95% intervals count both the tasks' sources and the seeds as random.
    """
    if scores.duplicated(["prior", "seed", "task"]).any():
        raise TabgapError("two of the priors have the same name.")
    wide, left_out = scored_by_all(scores, seen or {})
    kinds = kinds.loc[wide.index]
    grids = {prior: wide[prior].to_numpy() for prior in scores.prior.unique()}
    if lone := [prior for prior, grid in grids.items() if grid.shape[1] < 2]:
        raise TabgapError(f"{lone[0]} has one seed, which cannot show its models' luck.")
    grids = dict(sorted(grids.items(), key=lambda item: -item[1].mean()))
    return Summary(
        pd.DataFrame(
            {"prior": prior}
            | _scores(grid, kinds)
            | {"seed_sd": grid.mean(axis=0).std(ddof=1), "seeds": grid.shape[1], "tasks": len(grid)}
            for prior, grid in grids.items()
        ),
        _differences(grids, kinds),
        pd.DataFrame(list(_by_kind(grids, kinds)), columns=_KIND_COLUMNS.split()),
        pd.DataFrame(
            {"model": model}
            | _scores(own[["score"]].to_numpy(), kinds.loc[own.task])
            | {"tasks": len(own)}
            for model, own in baselines[baselines.task.isin(wide.index)].dropna().groupby("model")
        ),
        left_out,
    )


def scored_by_all(
    scores: pd.DataFrame, seen: Mapping[str, pd.DataFrame]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores as tasks × (prior, seed), and each other `task` with the `reason` to leave it out.

    A task is left out for every prior if one model has no score for it, or one prior saw it.
    """
    wide = scores.pivot(index="task", columns=["prior", "seed"], values="score")
    failed = scores[scores.reason != ""].drop_duplicates("task").set_index("task")
    failures = "the model of " + failed.prior + " failed: " + failed.reason
    incomplete = wide.index[wide.isna().any(axis=1)]
    reasons = [*failures.reindex(incomplete, fill_value="not every model was scored on it").items()]
    reasons += [
        (task, f"{prior} saw a near-copy of it, {copy}")
        for prior, of_prior in seen.items()
        for task, copy in of_prior.to_numpy()
    ]
    left_out = pd.DataFrame(reasons, columns=["task", "reason"], dtype=str).drop_duplicates("task")
    if len(wide := wide.drop(left_out.task)) < 2:
        why = "".join(f"; {reason}" for reason in left_out.reason[:1])
        raise TooFewTables(f"under 2 tasks have every model's score{why}.")
    return wide, left_out


def source_labels(tasks: pd.Index, listed: pd.DataFrame) -> np.ndarray:
    """A label for each task, from its file's listing. One with no source there is its own."""
    sources = dict(zip(listed.table, listed.source, strict=True))
    return pd.factorize(np.array([sources.get(task) or task for task in tasks]))[0]


def _estimate(
    kinds: pd.DataFrame, chosen: np.ndarray, grid: np.ndarray, minus: np.ndarray | None = None
) -> Estimate:
    if not chosen.any():
        return Estimate(np.nan, np.nan, np.nan)
    sources = kinds.source.factorize()[0][chosen]
    if minus is None:
        return crossed_mean(grid[chosen], sources)
    return crossed_difference(grid[chosen], minus[chosen], sources)


def _by_target(kinds: pd.DataFrame, name: str) -> dict[str, np.ndarray]:
    """The tasks behind each column of a result."""
    apart = {
        f"{target}_{name}": (kinds.target == f"{target} target").to_numpy() for target in _TARGETS
    }
    return {name: np.ones(len(kinds), bool)} | apart


def _scores(grid: np.ndarray, kinds: pd.DataFrame) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for name, chosen in _by_target(kinds, "score").items():
        row |= _estimate(kinds, chosen, grid).columns(name, lowest=0)
    return row


def _differences(grids: Grids, kinds: pd.DataFrame) -> pd.DataFrame:
    rows, subsets = [], _by_target(kinds, "difference")
    for prior, other in combinations(grids, 2):
        row: dict[str, Any] = {"prior": prior, "minus": other}
        for name, chosen in subsets.items():
            estimate = _estimate(kinds, chosen, grids[prior], grids[other])
            row |= estimate.columns(name)
            if name == "difference":
                row |= {"detectable": estimate.detectable, "p": estimate.p}
        rows.append(row)
    intervals = [name + end for name in subsets for end in ("", "_low", "_high")]
    differences = pd.DataFrame(rows, columns=["prior", "minus", *intervals, "detectable", "p"])
    return differences.assign(p_adjusted=holm(differences.p.to_numpy(float)))


def _by_kind(grids: Grids, kinds: pd.DataFrame) -> Iterator[dict[str, Any]]:
    subsets = {
        kind: (column == kind).to_numpy()
        for _, column in kinds.drop(columns="source").items()
        for kind, tasks in column.value_counts().sort_index().items()
        if _FEWEST_OF_A_KIND <= tasks < len(kinds)
    }
    for prior, other in combinations(grids, 2):
        found = [_estimate(kinds, each, grids[prior], grids[other]) for each in subsets.values()]
        adjusted = holm(np.array([estimate.p for estimate in found]))
        for (kind, chosen), estimate, p in zip(subsets.items(), found, adjusted, strict=True):
            outcome = ("win" if estimate.mean > 0 else "loss") if p < 0.05 else "unclear"
            yield (
                {"prior": prior, "minus": other, "kind": kind, "tasks": chosen.sum()}
                | estimate.columns("difference")
                | {"p_adjusted": p, "outcome": outcome}
            )
