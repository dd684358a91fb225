"""From each split's results to the tables of `fit_prior`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabgap.fitting.settings import BASE, FITTED, FLOOR
from tabgap.gap.summary import summarise

_KEYS = ["prior", "against", "feature_set"]
_LEFT_OUT = ["against", "split", "what", "count", "reason"]

Split = Mapping[str, Any]
"""What `evaluate` gives, with `against`, `split`, its `parts` and the fit's `candidates`."""


def fit_tables(splits: Sequence[Split]) -> dict[str, pd.DataFrame]:
    gaps = [
        gap | _named(split) | {"novelty": split["novelty"][gap["prior"]]}
        for split in splits
        for gap in split["gaps"]
    ]
    # A mean over other splits for one prior than for another would compare unlike things.
    refused = {
        (gap["against"], gap["split"], gap["feature_set"]) for gap in gaps if "reason" in gap
    }
    measured = [
        gap for gap in gaps if (gap["against"], gap["split"], gap["feature_set"]) not in refused
    ]
    learnability = _rows(splits, "learnability").drop(columns="split")
    return {
        "fitted_prior": _summarised(measured, _KEYS).rename(columns={"seeds": "splits"}),
        "fitted_by_split": _summarised(measured, [*_KEYS, "split"]).drop(columns="seeds"),
        "fitted_learnability": learnability.groupby(
            ["against", "prior"], sort=False, as_index=False
        ).mean(),
        "fitted_differences": _differences(measured),
        "fitted_parts": _rows(splits, "parts"),
        "fitted_choices": _rows(splits, "candidates"),
        "fitted_left_out": pd.DataFrame(_left_out(splits), columns=_LEFT_OUT),
    }


def _named(split: Split) -> dict[str, Any]:
    return {"against": split["against"], "split": split["split"]}


def _rows(splits: Sequence[Split], key: str) -> pd.DataFrame:
    return pd.DataFrame(_named(split) | row for split in splits for row in split[key])


def _summarised(gaps: Sequence[Mapping[str, Any]], keys: list[str]) -> pd.DataFrame:
    groups: dict[tuple, list] = {}
    for gap in gaps:
        groups.setdefault(tuple(gap[key] for key in keys), []).append(gap)
    table = pd.DataFrame(
        dict(zip(keys, key, strict=True))
        | summarise(group)
        | {"novelty": np.array([gap["novelty"] for gap in group], dtype=float).mean()}
        for key, group in groups.items()
    )
    auc = table.pivot(index=keys[1:], columns="prior", values="auc")
    closed = ((auc[BASE] - auc[FITTED]) / (auc[BASE] - auc[FLOOR])).where(auc[BASE] > auc[FLOOR])
    table = table.join(closed.rename("gap_closed"), on=keys[1:])
    return table.assign(gap_closed=table.gap_closed.where(table.prior == FITTED))


def _differences(gaps: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    by_feature = pd.concat(
        pd.DataFrame(gap["features"]).assign(against=gap["against"], prior=gap["prior"])
        for gap in gaps
        if gap["feature_set"] == "full"
    ).rename(columns={"median_a": "median_prior", "median_b": "median_real"})
    return by_feature.groupby(["against", "prior", "feature"], sort=False, as_index=False).mean()


def _left_out(splits: Sequence[Split]) -> Iterable[tuple]:
    for split in splits:
        name = split["against"], split["split"]
        for reason, count in split["failed_draws"].items():
            yield *name, "draws of the fitted prior", count, reason
        for gap in split["gaps"]:
            if "reason" in gap:
                yield *name, f"{gap['prior']} under {gap['feature_set']}", 1, gap["reason"]
