"""The registry of feature sets."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from tabgap.errors import TabgapError, suggest
from tabgap.features import paper, task
from tabgap.features.profile import FeatureSettings, Profile
from tabgap.tables.table import Table


@dataclass(frozen=True)
class FeatureSet:
    compute: Callable[[Profile], np.ndarray]
    """One row a sample, and no row for a table that yields none."""
    names: Callable[[FeatureSettings], list[str]]
    needs_target: bool = False
    batch: str = ""
    """Sets of one batch share so much work that the workflow computes them in one job."""


FEATURE_SETS = {
    "full": FeatureSet(paper.full, paper.full_names, batch="features"),
    "scalars": FeatureSet(paper.scalars, paper.scalars_names, batch="features"),
    "histograms": FeatureSet(paper.histograms, paper.histograms_names, batch="features"),
    "col_hists": FeatureSet(paper.col_hists, paper.col_hists_names, batch="features"),
    "corr_hists": FeatureSet(paper.corr_hists, paper.corr_hists_names, batch="features"),
    "task": FeatureSet(task.task, task.task_names, needs_target=True),
}


def known_feature_set(name: str) -> str:
    if name not in FEATURE_SETS:
        raise TabgapError(f"unknown feature set {name!r}; {suggest(name, FEATURE_SETS)}")
    return name


def featurize_table(
    table: Table, feature_sets: Iterable[str], settings: FeatureSettings
) -> dict[str, np.ndarray]:
    """Each named set's samples. The sets share one pass over the columns."""
    profile = Profile(table, settings)
    return {name: FEATURE_SETS[name].compute(profile) for name in feature_sets}
