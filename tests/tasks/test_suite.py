import itertools

import numpy as np
import pandas as pd
import pytest

from tabgap.content import digests
from tabgap.priors.prior import parse_prior
from tabgap.tables.shards import list_shard
from tabgap.tasks import regression
from tabgap.tasks.suite import build_tasks, neighbours_agree, part_of, read_part, task_kinds
from tabgap.tasks.task import TaskLimits, as_task, split


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    path = tmp_path_factory.mktemp("suite") / "tasks.parquet"
    build_tasks(path)
    return path


def test_the_tasks_and_their_parts_are_those_that_published_scores_rest_on(tasks):
    tuning, final = ({name for name, _ in read_part(tasks, part)} for part in ("tuning", "final"))
    assert (len(tuning), len(final)) == (236, 193)
    assert tuning | final == set(list_shard(tasks).table)
    assert digests.of_values(sorted(tuning), sorted(final)) == "a8ef0daf1615e09a"


@pytest.mark.parametrize("copies", ["iris", "pima", "wdbc|brca", "wisconsin|biopsy", "peng"])
def test_a_table_that_several_sources_have_is_one_task(tasks, copies):
    assert list_shard(tasks).table.str.contains(f"/(?:{copies})", case=False).sum() == 1


def test_real_targets_are_drawn_from_no_tasks_table_and_no_final_package(tasks):
    drawn_from = parse_prior("real_targets").real_tables()
    of_tasks = {name.partition("/")[2].partition(":")[0] for name in list_shard(tasks).table}
    assert len(drawn_from) > 500 and any(name.startswith("MASS/") for name in of_tasks)
    assert of_tasks.isdisjoint(drawn_from)
    assert {part_of(id.partition("/")[0]) for id in drawn_from} == {"tuning"}


def test_two_codings_of_one_table_share_a_part(tasks):
    sources = list_shard(tasks).set_index("table").source
    assert part_of(sources["true/crx"]) == part_of(sources["true/australian"])


def test_kinds(tasks):
    baselines = pd.DataFrame(
        {
            "task": ["true/car", "true/car", "true/appendicitis", "true/appendicitis"],
            "model": ["logistic_regression", "random_forest"] * 2,
            "score": [0.8, 0.9, 0.8, 0.805],
        }
    )
    kinds = task_kinds(tasks, baselines).apply(", ".join, axis="columns")
    assert kinds.to_dict() == {
        "true/appendicitis": "appendicitis, true target, binary, few rows, few columns, "
        "mostly numeric, linear",
        "true/car": "car, true target, multiclass, many rows, few columns, "
        "mostly categorical, nonlinear",
    }


def test_a_factor_of_a_designed_experiment_is_no_target():
    design = pd.DataFrame(itertools.product(range(6), range(6), range(2)))
    assert not neighbours_agree(as_task(design, "design", TaskLimits()))
    assert neighbours_agree(as_task(design.assign(high=design[0] > 2), "rule", TaskLimits()))


@pytest.mark.parametrize("name", regression.NAMES)
def test_no_regression_target_is_a_sum_of_its_features(name):
    task = as_task(regression.load(name), name, TaskLimits(), "regression")
    assert task.rows >= 100 and len(np.unique(task.cells[-1])) > 5
    assert task.holds_numbers[:-1].sum() >= len(task.cells) - 4
    features = np.vstack([np.nan_to_num(task.cells[:-1]), np.ones(task.rows)]).T
    target = task.cells[-1]
    residuals = target - features @ np.linalg.lstsq(features, target)[0]
    assert residuals.var() > 1e-3 * target.var()
    seen, truth = split(task, name, 0)
    assert sorted([*seen.labels, *truth]) == sorted(target)
