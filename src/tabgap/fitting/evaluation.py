"""The base prior, the fitted prior and the fitted real tables, each against one test part."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabgap.corpora.corpus import Corpus
from tabgap.features.profile import FeatureSettings
from tabgap.features.sets import FEATURE_SETS, featurize_table
from tabgap.fitting.settings import BASE, FITTED, FLOOR
from tabgap.fitting.sides import Protocol, Side, compare_sides
from tabgap.gap.neighbours import nearest, scaled_by
from tabgap.gap.summary import summarise
from tabgap.tables.source import Source
from tabgap.tables.table import Table
from tabgap.tasks.task import TaskLimits, derive_tasks

LEARNERS = ("linear_auc", "stump_auc", "nearest_neighbour_auc")


def evaluate(
    corpus: Corpus,
    parts: pd.Series,
    base: Corpus,
    fitted: Source,
    feature_sets: Sequence[str],
    protocol: Protocol,
    seed: int,
) -> dict[str, Any]:
    """One split's results, as plain values."""
    fit, test = (parts.index[parts == part] for part in ("fit", "test"))
    n = min(protocol.sample_size, len(fit), len(test))
    real = Side.of_corpus(corpus, test, n, seed)
    sides = {
        BASE: Side.of_corpus(base, base.index.index, n, seed),
        FITTED: Side.drawn(fitted, f"fitted-{seed}", n, protocol.min_rows),
        FLOOR: Side.of_corpus(corpus, fit, n, seed),
    }
    plain = [name for name in feature_sets if not FEATURE_SETS[name].needs_target]
    gaps = list(compare_sides(sides, real, plain, protocol, seed))

    with_targets = sides | {FLOOR: _tasks(corpus, fit, n, seed)}
    if for_tasks := [name for name in feature_sets if name not in plain]:
        real_tasks = _tasks(corpus, test, n, seed)
        gaps += compare_sides(with_targets, real_tasks, for_tasks, protocol, seed)

    settings = protocol.features
    training = _vectors((table for _, table in corpus.stream(fit)), "full", settings)
    held_out = _vectors(real.tables.values(), "full", settings)
    return {
        "gaps": gaps,
        "novelty": {
            name: novelty(_vectors(side.tables.values(), "full", settings), training, held_out)
            for name, side in sides.items()
        },
        "learnability": [
            {"prior": name} | _learnability(side.tables, settings)
            for name, side in with_targets.items()
        ],
        "failed_draws": Counter(record.reason for record in sides[FITTED].skipped),
    }


def novelty(generated: np.ndarray, training: np.ndarray, test: np.ndarray) -> float | None:
    """The median distance to the nearest training table, of `generated` over that of `test`.

    Copies score 0. None if most test tables have the very features of a training table.
    """
    training, *others = scaled_by(training, training, generated, test)
    own, usual = (np.median(nearest(side, training, 1)[0]) for side in others)
    return float(own / usual) if usual else None


def _tasks(corpus: Corpus, ids: pd.Index, most: int, seed: int) -> Side:
    """The tables with their own targets, or else with a categorical column taken as one."""
    if corpus.index.has_target.any():
        return Side.of_corpus(corpus, ids, most, seed)
    return Side.of_records(derive_tasks(corpus, most, TaskLimits(), seed, ids))


def _vectors(tables: Iterable[Table], feature_set: str, settings: FeatureSettings) -> np.ndarray:
    blocks = [featurize_table(table, [feature_set], settings)[feature_set] for table in tables]
    return np.concatenate([np.empty((0, len(FEATURE_SETS[feature_set].names(settings)))), *blocks])


def _learnability(tables: Mapping[str, Table], settings: FeatureSettings) -> dict[str, Any]:
    # In id order, because a sum depends on the order in which the shards gave the tables.
    vectors = _vectors((tables[id] for id in sorted(tables)), "task", settings)
    by_name = dict(zip(FEATURE_SETS["task"].names(settings), vectors.T, strict=True))
    means = {name: float(by_name[name].mean()) if len(vectors) else None for name in LEARNERS}
    return {"tables": len(vectors)} | means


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
