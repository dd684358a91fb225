import os
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest
import torch
from tabicl.prior import PriorDataset, _dataset, _reg2cls, _tree_scm
from tabicl.prior._prior_config import DEFAULT_FIXED_HP

import tabgap
from tabgap.errors import TabgapError, UnusableTable
from tabgap.priors.tabicl import engine
from tabgap.priors.tabicl.params import V1Params, V2Params
from tabgap.seeds import rng_for, seed_globals


@pytest.mark.parametrize("prior", ["tabicl_v1", "tabicl_v2", "forest"])
def test_the_seed_alone_decides_a_table(prior):
    first = tabgap.sample(prior, 3, rows=80, columns=5)
    np.random.seed(1), torch.manual_seed(1)
    again = tabgap.sample(prior, 2, rows=80, columns=5)
    assert all(a.equals(b) for a, b in zip(first, again, strict=False))
    assert not first[0].equals(tabgap.sample(prior, 1, seed=1, rows=80, columns=5)[0])
    assert all(len(table) == 80 and 2 <= table.shape[1] <= 5 for table in first)
    assert all(table.target.nunique() <= 10 for table in first)


def test_v2_tables_do_not_follow_the_order_of_string_hashes():
    code = "import tabgap; print(tabgap.sample('tabicl_v2', 2, rows=80, columns=5))"
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": n}
        )
        for n in "12"  # which order tabicl's two groups of columns differently
    }
    assert len(printed) == 1


def test_a_forest_table_has_2_to_9_classes():
    tables = tabgap.sample("forest", 100, rows=64, columns=4, base_rows=100)
    assert {table.target.nunique() for table in tables} <= set(range(2, 10))


@pytest.mark.parametrize("seed", range(10))
def test_v1_tables_are_bit_for_bit_those_of_untouched_tabicl(seed):
    is_causal = bool(seed % 2)
    seed_globals(rng_for(seed))
    stock = PriorDataset(
        batch_size=1,
        batch_size_per_gp=1,
        max_features=20,
        max_seq_len=100,
        prior_type="mix_scm",
        scm_fixed_hp=DEFAULT_FIXED_HP | {"is_causal": is_causal},
        n_jobs=1,
    )
    features, target, width, *_ = (part[0] for part in stock.get_batch())
    seed_globals(rng_for(seed))
    params = V1Params(max_features=20, causal_prob=is_causal)
    ours = engine.draw_v1(params, rng_for(seed), 100, None).to_numpy()
    assert np.array_equal(ours, np.column_stack([features[:, :width], target]))


def test_the_causal_draw_is_restored():
    def mean_r(**params):
        tables = tabgap.sample("tabicl_v1", 16, rows=200, columns=8, prior_type="mlp_scm", **params)
        return np.mean([tabgap.featurize(table, "scalars")[0, 6] for table in tables])

    assert mean_r() > 1.4 * mean_r(causal_prob=0)


def test_every_parameter_reaches_tabicl():
    fixed = {
        "cat_prob": 0.45,
        "multiclass_ordered_prob": 0.35,
        "balanced": True,
        "tree_model": "extra_trees",
        "tree_depth_lambda": 0.9,
        "tree_n_estimators_lambda": 0.8,
    }
    others = {"max_classes": 3, "min_features": 4, "max_features": 4, "replay_small": True}
    drawn = {"prior_type": "mix_scm", "mix_prob_mlp": 0, "causal_prob": 1}
    assert set(fixed | others | drawn) == set(V1Params.model_fields)
    with (
        patch.object(_dataset, "TreeSCM", wraps=_tree_scm.TreeSCM) as model,
        patch.object(_dataset, "Reg2Cls", wraps=_reg2cls.Reg2Cls) as labels,
        patch.object(_dataset, "SCMPrior", wraps=_dataset.SCMPrior) as prior,
        patch.object(_dataset, "MLPSCM", side_effect=AssertionError("mix_prob_mlp is 0")),
    ):
        tabgap.sample("tabicl_v1", 4, rows=80, **fixed, **others, **drawn)
    assert model.call_args.kwargs.items() >= (fixed | {"is_causal": True}).items()
    assert labels.call_args.args[0].items() >= fixed.items()
    assert prior.call_args.kwargs.items() >= (others | {"prior_type": "mix_scm"}).items()


def test_v2_filters_are_on():
    with patch.object(_dataset, "GraphSCM", wraps=_dataset.GraphSCM) as model:
        tabgap.sample("tabicl_v2", 1, rows=80, columns=4)
    config = model.call_args.kwargs["config"]
    assert config.filter_unpredictable_graphs and config.filter_unpredictable_datasets


def test_an_unknown_parameter_is_refused():
    with pytest.raises(TabgapError, match="params.cat_porb: unknown key; did you mean 'cat_prob'"):
        tabgap.sample("tabicl_v1", 1, cat_porb=0.5)


def test_the_table_that_tabicl_gives_up_on_is_refused():
    seed_globals(rng_for(0))
    with pytest.raises(UnusableTable, match="gave up"):
        # Three rows cannot put two classes on both sides of a split.
        engine.draw_v1(V1Params(prior_type="mlp_scm"), rng_for(0), 3, 2)


def test_tree_models_get_one_core():
    with patch.object(engine, "XGBRegressor", wraps=engine.XGBRegressor) as model:
        tabgap.sample("tabicl_v1", 1, rows=80, columns=3, prior_type="tree_scm")
    assert {call.kwargs["n_jobs"] for call in model.call_args_list} == {1}


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_v2_refuses_rows_that_no_split_can_serve(rows):
    with pytest.raises(UnusableTable, match="one side has under 2"):
        engine.draw_v2(V2Params(), rng_for(0), rows, 4)


def test_v2_gives_up_when_its_filter_lets_nothing_through(monkeypatch):
    monkeypatch.setattr(engine, "V2_ATTEMPTS", 3)
    monkeypatch.setattr(_dataset, "should_filter", lambda *_, **__: True)
    seed_globals(rng_for(0))
    with pytest.raises(UnusableTable, match="3 draws in a row"):
        engine.draw_v2(V2Params(max_n_nodes=3), rng_for(0), 80, 4)
