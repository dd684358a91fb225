from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import tabgap
from tabgap.errors import TabgapError
from tabgap.features.profile import FeatureSettings
from tabgap.features.sets import FEATURE_SETS
from tabgap.performance.distances import properties, represent, task_distances
from tabgap.tables.table import Table

PRIOR = tabgap.sample("forest", 20, rows=80, columns=7)
TASK = pd.DataFrame(np.random.default_rng(0).lognormal(size=(80, 3))).assign(y=np.arange(80) % 2)


def represented(frames, names, embedded=None):
    tables = [(str(n), Table.from_frame(frame, True)) for n, frame in enumerate(frames)]
    return represent(
        tables, embedded, {name: FEATURE_SETS.get(name) for name in names}, FeatureSettings()
    )


@pytest.mark.parametrize("name", ["full", "col_hists", "task"])
def test_a_distance_follows_its_definition(name):
    def features(frame):
        return tabgap.featurize(frame if name == "task" else frame.iloc[:, :-1], name)

    prior = np.concatenate([features(frame) for frame in PRIOR])
    span = np.where(np.ptp(prior, axis=0) > 1e-12, np.ptp(prior, axis=0), 1)
    expected = np.sort(cdist(features(TASK) / span, prior / span))[:, :5].mean()
    result = task_distances(represented([TASK], [name]), represented(PRIOR, [name]))
    assert result.distance.tolist() == pytest.approx([expected])


def test_a_task_without_a_sample_has_a_reason_and_no_distance():
    names = ["corr_hists"]
    result = task_distances(represented([TASK > 1], names), represented(PRIOR, names))
    assert result.reason.tolist() == ["it yields no sample"] and result.distance.isna().all()
    with pytest.raises(TabgapError, match="the prior has 1 samples under corr_hists"):
        task_distances(represented([TASK], names), represented([TASK], names))


def test_tabicl_concat_joins_both_embeddings():
    embedded = pd.DataFrame(
        [("1", None, None, "stopped"), ("0", np.zeros(128), np.ones(512), "")],
        columns=["table", "tabicl_columns", "tabicl_rows", "reason"],
    )
    both = represented([TASK, TASK], ["tabicl_concat"], embedded)["tabicl_concat"]
    assert both.samples.vectors.tolist() == [[0] * 128 + [1] * 512]
    assert both.reasons.tolist() == ["", "stopped"]


def test_covariates_describe_the_whole_task_without_its_target():
    short = Table.from_frame(TASK, True)
    long = replace(short, cells=np.tile(short.cells, 10))
    rows = properties([("short", short), ("long", long)], FeatureSettings())
    assert rows[["rows", "columns", "class_balance"]].values.tolist() == [[80, 3, 1], [800, 3, 1]]
    scalars = tabgap.featurize(TASK.iloc[:, :-1], "scalars")[0, [0, 2, 4]]
    described = rows.loc[0, ["categorical_share", "skewness", "kurtosis"]]
    assert described.tolist() == pytest.approx(scalars)
