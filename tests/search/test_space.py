import numpy as np
import pandas as pd
import pytest

from tabgap.errors import TabgapError
from tabgap.search.grid import distinct_settings
from tabgap.search.reduction import best_samples, join_scores, sensitivity
from tabgap.search.settings import TABICL_AXES, GridSettings
from tabgap.search.space import as_columns, count_grid, enumerate_grid
from tests.search.equivalence import PRIOR

EVERY_AXIS = {name: axis | {"points": None} for name, axis in TABICL_AXES.items()}


@pytest.mark.parametrize(
    ("axes", "resolution", "size"),
    [(TABICL_AXES, 6, 97_632), (EVERY_AXIS, 4, 82_176), (EVERY_AXIS, 6, 871_776)],
)
def test_the_grid_has_the_stated_size(axes, resolution, size):
    positions = enumerate_grid(GridSettings(axes=axes).axes, resolution)
    assert len(positions) == size == count_grid(GridSettings(axes=axes).axes, resolution)
    assert not pd.DataFrame(positions).duplicated().any()


def test_inactive_parameters_are_missing_and_integers_are_rounded():
    axes = GridSettings().axes
    grid = as_columns(enumerate_grid(axes, 6), axes, 6)
    assert sorted(set(grid.max_classes)) == [2, 6, 9, 13, 16, 20]
    assert grid.tree_model.isna().equals(grid.prior_type.isin(["mlp_scm"]).astype(bool))
    assert len(distinct_settings(PRIOR, axes, 6)[0]) == 6 * 6 * 2 * (1 + 16 + 16 * 4)


def test_too_large_a_grid_is_refused():
    with pytest.raises(TabgapError, match="more than 5,000,000"):
        enumerate_grid(GridSettings().axes, 60)


AXES = GridSettings(axes={"strong": [0, 1], "weak": [0, 1], "idle": ["a", "b"]}).axes


def scores():
    sample = np.arange(8) // 2
    auc = 0.9 - 0.2 * (sample // 2) - 0.01 * (sample % 2)
    return pd.DataFrame({"configuration": range(8), "sample": sample, "auc": auc, "status": "ok"})


def test_the_reducer_refuses_a_missing_or_repeated_configuration():
    with pytest.raises(TabgapError, match="1 missing, 0 repeated"):
        join_scores(scores()[:-1], AXES, 6)
    with pytest.raises(TabgapError, match="0 missing, 2 repeated"):
        join_scores(pd.concat([scores(), scores()[:2]]), AXES, 6)


def test_sensitivity_and_the_best_distinct_samples():
    grid = join_scores(scores()[::-1], AXES, 6)
    table = sensitivity(grid, AXES)
    assert list(table.parameter) == ["strong", "weak", "idle"]
    assert list(table.effect) == pytest.approx([0.2, 0.01, 0])
    assert list(table.does_nothing) == [False, False, True]
    assert [each["changes"] for each in best_samples(grid, AXES, 6, 2)] == [
        {"strong": 1, "weak": 1, "idle": "a"},
        {"strong": 1, "weak": 0, "idle": "a"},
    ]


def test_a_parameter_is_not_credited_with_the_effect_of_one_that_it_turns_on():
    axes = GridSettings(
        axes={"kind": ["a", "b"], "x": {"values": [0, 1], "when": {"kind": ["b"]}}}
    ).axes
    scored = {"configuration": range(3), "sample": range(3), "status": "ok"}
    grid = join_scores(pd.DataFrame(scored), axes, 6)
    grid["auc"] = grid.x.map({0: 0.7, 1: 0.9}).astype(float).fillna(0.8)
    changes = sensitivity(grid, axes).set_index("parameter").largest_change
    assert changes.to_dict() == pytest.approx({"x": 0.2, "kind": 0})
