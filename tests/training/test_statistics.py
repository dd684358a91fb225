import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tabgap.errors import TabgapError
from tabgap.training.statistics import crossed_difference, crossed_mean
from tabgap.training.summary import summarise

SOURCES = np.repeat(np.arange(60), [1] * 40 + [8] * 20)


def simulated(rng, seeds, by_source, by_seed):
    """One prior's scores, whose true mean is 0. Noise alone moves a model's mean by 0.07."""
    luck = by_source * rng.normal(size=(60, 1))[SOURCES] + by_seed * rng.normal(size=seeds)
    return luck + rng.normal(size=(len(SOURCES), seeds))


def excludes_zero(estimate):
    low, high = estimate.interval
    assert (estimate.p < 0.05) != (low < 0 < high)
    return estimate.p < 0.05


@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize(("by_source", "by_seed"), [(0, 0), (0, 0.1), (0, 1), (0.5, 0.1), (1, 0)])
def test_equal_priors_differ_in_at_most_about_5_trials_in_100(seeds, by_source, by_seed):
    rng = np.random.default_rng(0)
    trials = [
        crossed_difference(*(simulated(rng, seeds, by_source, by_seed) for _ in "ab"), SOURCES)
        for _ in range(800)
    ]
    assert 0.005 < np.mean([excludes_zero(trial) for trial in trials]) < 0.07


@pytest.mark.parametrize(("by_source", "by_seed"), [(1, 0), (1, 0.2), (0, 0.1)])
def test_the_interval_of_a_mean_holds_the_truth_about_95_times_in_100(by_source, by_seed):
    rng = np.random.default_rng(0)
    trials = [crossed_mean(simulated(rng, 3, by_source, by_seed), SOURCES) for _ in range(800)]
    assert 0.005 < np.mean([excludes_zero(trial) for trial in trials]) < 0.08


def test_the_detectable_difference_is_found_about_four_times_in_five():
    rng = np.random.default_rng(0)
    pairs = [[simulated(rng, 4, 0.3, 0.1) for _ in "ab"] for _ in range(500)]
    size = np.mean([crossed_difference(a, b, SOURCES).detectable for a, b in pairs])
    assert (
        0.72 < np.mean([crossed_difference(a + size, b, SOURCES).p < 0.05 for a, b in pairs]) < 0.9
    )


def test_the_two_limits_are_students_and_welchs_tests():
    a, b = np.random.default_rng(0).normal(size=(2, 6))
    by_task = crossed_difference(np.tile(a, (3, 1)).T, np.tile(b, (3, 1)).T)
    assert by_task.p == pytest.approx(stats.ttest_rel(a, b).pvalue)
    by_seed = crossed_difference(np.tile(a, (9, 1)), np.tile(b[:4], (9, 1)))
    assert by_seed.p == pytest.approx(stats.ttest_ind(a, b[:4], equal_var=False).pvalue)


@pytest.fixture
def study():
    """`binary` gains 0.04 on binary tasks and loses 0.02 on the rest; `same` is `base` again."""
    rng, at = np.random.default_rng(0), np.arange(80)
    kinds = pd.DataFrame(
        {
            "source": at // 2,
            "target": np.where(at < 20, "true target", "derived target"),
            "classes": np.where(at % 2, "binary", "multiclass"),
        },
        index=[f"task {each}" for each in at],
    )
    difficulty = rng.uniform(0.6, 0.9, 80)
    gains = {"base": 0, "binary": np.where(at % 2, 0.04, -0.02), "same": 0}
    scores = pd.concat(
        pd.DataFrame({"prior": prior, "seed": seed, "task": kinds.index, "reason": ""}).assign(
            score=difficulty + gain + rng.normal(0, 0.01, 80)
        )
        for prior, gain in gains.items()
        for seed in range(3)
    ).reset_index(drop=True)
    baselines = pd.DataFrame({"model": "ridge", "task": kinds.index, "score": difficulty})
    return scores, baselines, kinds


def test_the_summary_finds_the_better_prior_and_where_it_loses(study):
    summary = summarise(*study)
    assert summary.results.prior[0] == "binary"
    scores, baselines, _ = study
    true = scores[(scores.prior == "binary") & scores.task.isin(baselines.task[:20])]
    assert summary.results.true_score[0] == pytest.approx(true.score.mean())
    assert summary.baselines.derived_score[0] == pytest.approx(baselines.score[20:].mean())
    first, _, last = summary.differences.itertuples()
    assert 0 < first.difference_low < 0.01 < first.difference_high and first.p_adjusted < 0.01
    assert last.difference_low < 0 < last.difference_high < last.detectable * 2
    outcomes = summary.by_kind.set_index(["prior", "minus", "kind"]).outcome.sort_index()
    assert outcomes["binary", "base"][["binary", "multiclass"]].tolist() == ["win", "loss"]
    assert set(outcomes[last.prior, last.minus]) == {"unclear"}


def test_a_task_without_every_score_is_left_out_for_every_prior(study):
    scores, baselines, kinds = study
    scores.loc[240, ["score", "reason"]] = np.nan, "out of memory"
    summary = summarise(scores.drop(1), baselines, kinds)
    assert summary.left_out.values.tolist() == [
        ["task 0", "the model of binary failed: out of memory"],
        ["task 1", "not every model was scored on it"],
    ]
    assert {*summary.results.tasks, *summary.baselines.tasks} == {78}


def test_one_seed_is_refused(study):
    scores, baselines, kinds = study
    with pytest.raises(TabgapError, match="base has one seed"):
        summarise(scores[scores.seed == 0], baselines, kinds)
