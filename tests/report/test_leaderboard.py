"""The leaderboard's plan, its figure, and the benchmark that reads its tables."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from benchmarks import predictors
from tabgap.config import load_config
from tabgap.errors import TabgapError
from tabgap.plan import Plan
from tabgap.report import leaderboard
from tabgap.report.section import styled
from tabgap.runs.job import with_upstream
from tabgap.tasks.metrics import METRICS
from tests.conftest import ROOT

FIELD = ROOT / "config/leaderboard.yaml"


def jobs_of(**settings):
    section = Plan(load_config([FIELD], {"leaderboard": settings})).sections["leaderboard"]
    return {(job.rule, *job.wildcards.values()): job.recipe for job in with_upstream([section])}


def test_one_more_prior_adds_its_own_jobs_and_changes_no_other_priors():
    field = load_config([FIELD]).leaderboard.priors
    before, after = jobs_of(), jobs_of(priors=[*field, f"{ROOT}/examples/my_prior.py:sample"])
    trained = {job[1:3] for job in after if job[0] == "train_on_prior"}
    (added,) = {prior for _, prior in trained} - set(field)
    # It has no regression form.
    assert {prior for study, prior in trained if study == "leaderboard-regression"} == set(field)
    changed = {job[0] for job in after if after[job] != before.get(job) and added not in job}
    assert changed == {"compare_models", "join_leaderboard"}


def test_regression_is_not_added_to_regression():
    with pytest.raises(TabgapError, match="with_regression: adds to classification"):
        jobs_of(problem="regression")


def crowded_verdict():
    names = ["tabgap_v2", "tabicl_v2", "kumo", "tabgap_v1", "mitra", "nori", "tabicl_v1", "forest"]
    scores = np.array([0.258, 0.252, 0.252, 0.256, 0.241, 0.240, 0.239, 0.230])
    results = pd.DataFrame({"prior": names, "score": scores})
    leads = results.assign(minus="tabicl_v2", difference=scores - 0.252).drop(index=1)
    tables = {
        "results": results,
        "costs": pd.DataFrame({"prior": names, "ms_per_table": [4, 85, 110, 3, 23, 21, 25, 4]}),
        "differences": leads.assign(
            difference_low=leads.difference - 0.005, difference_high=leads.difference + 0.008
        ),
    }
    terms = SimpleNamespace(has_reference=True)
    return SimpleNamespace(tables=tables, terms=terms, metric=METRICS["log_skill"])


def test_the_figure_has_each_interval_and_no_label_on_another():
    with styled():
        axes = leaderboard._score_against_cost([crowded_verdict()] * 2).axes[0]
        labels = [text.get_window_extent() for text in axes.texts if text.get_text()]
    assert len(labels) == 8
    assert not any(first.overlaps(second) for first, second in combinations(labels, 2))
    assert axes.get_xscale() == "log"
    first_bar = axes.collections[0].get_segments()[0]
    assert first_bar == pytest.approx(np.array([[4, 0.253], [4, 0.266]]))


def test_the_benchmark_gives_an_exact_p_and_the_pairs_that_flip():
    first, second = (
        predictors.merits(pd.DataFrame({"prior": list(order)})) for order in ("abcde", "bacxde")
    )
    found = predictors.spearman(first, second)
    # Of the 120 orders, 5 are as near as one swap of neighbours, and 5 as far.
    assert (found["priors"], found["rho"], found["p"]) == pytest.approx((5, 0.9, 10 / 120))
    assert found["low"] < 0.9 < found["high"] < 1
    assert predictors.flips(first, second) == [("a", "b")]
    assert np.isnan(predictors.spearman(first[:3], second)["rho"])
