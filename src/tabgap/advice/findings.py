"""From the scores of branches and of whole models to the tables that `advise` gives."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from tabgap.advice.changes import UNCHANGED, Change
from tabgap.advice.kinds import OF_SHAPE, WORDS
from tabgap.advice.parts import Examined, Part
from tabgap.errors import TooFewTables
from tabgap.tasks.metrics import METRICS
from tabgap.training.statistics import crossed_difference, paired_gains

_FALSE_DISCOVERIES = 0.05
"""Of the changes that are called gains, the share that may be luck. So too for losses."""
_SMALLEST_GAIN = 0.002
_FEWEST_OF_A_KIND = 3
_EXAMPLES = 3
_GAIN = ["gain", "gain_low", "gain_high"]


@dataclass(frozen=True)
class Branches:
    """The scores of every branch, on the tasks that the unchanged prior's branches all scored."""

    gains: Mapping[str, pd.DataFrame]
    """By change, tasks × seeds of its lead over the unchanged prior. Higher is better."""
    failures: dict[str, str]
    """Why each other change has no gain."""
    unchanged: pd.DataFrame
    sources: pd.Series
    """By task."""
    left_out: Mapping[str, str]
    """Each task on which an unchanged branch has no score, with the reason."""

    @classmethod
    def from_scores(
        cls, scores: pd.DataFrame, metric: str, sources: pd.Series, seen: Collection[str]
    ) -> "Branches":
        """`scores` has a row for each `change`, `seed` and `task`. `seen` tasks do not count."""
        scores = scores[~scores.task.isin(seen)]
        failed = scores[scores.reason != ""]
        left_out = dict(failed[failed.change == UNCHANGED][["task", "reason"]].to_numpy())
        failures = dict(failed[~failed.task.isin(left_out)][["change", "reason"]].to_numpy())
        scored = scores[~scores.task.isin(left_out) & ~scores.change.isin(failures)]
        if scored.empty:
            why = next(iter(left_out.values()), "the prior has seen them all")
            raise TooFewTables(f"no task is left to try the changes on: {why}")
        wide = scored.pivot(index="task", columns=["change", "seed"], values=metric)
        gains = {
            name: METRICS[metric].sign * (wide[name] - wide[UNCHANGED])
            for name in scored.change.unique()
            if name != UNCHANGED
        }
        return cls(gains, failures, wide[UNCHANGED], sources[wide.index], left_out)

    def ranked(self, tasks: Collection[str] | None = None) -> pd.DataFrame:
        """A row a `change`, best first, with its gain and `outcome`: gain, loss or unclear."""
        chosen = self.sources if tasks is None else self.sources[self.sources.index.isin(tasks)]
        grids = [grid.loc[chosen.index].to_numpy() for grid in self.gains.values()]
        estimates = paired_gains(grids, chosen.to_numpy())
        table = pd.DataFrame([estimate.columns("gain") for estimate in estimates], columns=_GAIN)
        table.insert(0, "change", list(self.gains))
        halved = np.array([estimate.p for estimate in estimates]) / 2
        outcomes = [
            (
                false_discovery_control(np.where(sign * table.gain > 0, halved, 1))
                < _FALSE_DISCOVERIES
            )
            & (sign * table.gain >= _SMALLEST_GAIN)
            & (sign * nearer_end > 0)
            for sign, nearer_end in ((1, table.gain_low), (-1, table.gain_high))
        ]
        table["outcome"] = np.select(outcomes, ["gain", "loss"], "unclear")
        # A gain that is alone must pass a test that allows for the number of changes.
        sizes = [estimate.detectable_among(len(grids)) for estimate in estimates]
        table["detectable"] = np.maximum(sizes, _SMALLEST_GAIN)
        return table.sort_values("gain", ascending=False, kind="stable", ignore_index=True)


def advice_table(branches: Branches, changes: Mapping[str, Change]) -> pd.DataFrame:
    table = branches.ranked()
    table.insert(1, "sentence", [changes[name].sentence for name in table.change])
    tasks, seeds = branches.unchanged.shape
    return table.assign(tasks=tasks, sources=branches.sources.nunique(), seeds=seeds)


def not_tried_table(
    branches: Branches, changes: Mapping[str, Change], parts: Sequence[Part]
) -> pd.DataFrame:
    reasons = {part.change.name: part.not_tried for part in parts if part.not_tried}
    rows = [
        (name, changes[name].sentence, why) for name, why in (reasons | branches.failures).items()
    ]
    return pd.DataFrame(rows, columns=["change", "sentence", "reason"], dtype=str)


def parts_table(parts: Sequence[Part], advice: pd.DataFrame) -> pd.DataFrame:
    """A row for each part that the prior has. Its `gain` is that of dropping it."""
    table = pd.DataFrame(
        [(part.change.name, part.tables, part.share, part.skill) for part in parts if part.share],
        columns=["change", "tables", "share", "skill"],
    ).astype({"change": str, "share": float, "skill": float})
    table = table.merge(advice[["change", *_GAIN, "outcome"]], how="left")
    table["outcome"] = table.outcome.fillna("not tried")
    return table.sort_values("gain", ascending=False, kind="stable", ignore_index=True)


def weak_kinds(
    prior: pd.DataFrame,
    reference: pd.DataFrame,
    kinds: pd.DataFrame,
    branches: Branches,
    examined: Sequence[Examined],
) -> pd.DataFrame:
    """A row for all tasks, and then for each kind, by how much the prior loses to the reference.

    `prior` and `reference` are tasks × seeds, with higher better. `mend` is the change that gains
    most on the tasks of a kind, if it clearly gains there.
    """
    losses, rows = reference.mean(axis=1) - prior.mean(axis=1), []
    for kind, is_of_kind in kinds.loc[prior.index].assign(all=True).items():
        tasks = prior.index[is_of_kind]
        if kind != "all" and not _FEWEST_OF_A_KIND <= len(tasks) < len(prior):
            continue
        grids = reference.loc[tasks].to_numpy(), prior.loc[tasks].to_numpy()
        loss = crossed_difference(*grids, branches.sources[tasks].to_numpy())
        best = branches.ranked(tasks).query("outcome == 'gain'")[:1]
        in_prior = np.mean([kind in table.kinds for table in examined])
        rows.append(
            {"kind": kind, "tasks": len(tasks), **loss.columns("loss")}
            | {"share_of_tasks": len(tasks) / len(prior)}
            | {"share_of_prior": in_prior if kind in WORDS and kind not in OF_SHAPE else np.nan}
            | {"examples": ", ".join(losses[tasks].nlargest(_EXAMPLES).index)}
            | {"mend": "".join(best.change), "mend_gain": best.gain.max()}
        )
    *of_kinds, overall = rows
    return pd.DataFrame([overall, *sorted(of_kinds, key=itemgetter("loss"), reverse=True)])
