"""The base prior, the fitted prior and the fitted real tables, each against one test part."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabgap.corpora.corpus import Corpus
from tabgap.features.sets import FEATURE_SETS, featurize_table
from tabgap.features.settings import FeatureSettings
from tabgap.fitting.settings import BASE, FITTED, FLOOR
from tabgap.fitting.sides import Protocol, Side, compare_sides
from tabgap.gap.inputs import scaled_by
from tabgap.gap.neighbours import nearest
from tabgap.performance.derived import derive_tasks
from tabgap.performance.tasks import TaskLimits
from tabgap.tables.source import Source
from tabgap.tables.table import Table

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
