import os
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest
import torch
import xgboost
from scipy.stats import chisquare
from tabicl.prior import _dataset, _reg2cls, _tree_scm
from tabicl.prior._activations import RandomFunctionActivation
from tabicl.prior.graph_lib import _dataset as graph_dataset
from tabicl.prior.graph_lib._base import GlobalSampler

import tabgap
from tabgap.errors import TabgapError, UnusableTable
from tabgap.priors.prior import draw
from tabgap.priors.tabicl import engine, v1_shortcuts, v2_shortcuts
from tabgap.priors.tabicl.params import V1Params, V2Params
from tabgap.seeds import rng_for, seed_globals
from tabgap.tables.source import parse_source
from tests.priors.stock import stock_v1, stock_v2


@pytest.mark.parametrize("prior", ["tabgap_v1", "tabicl_v1", "tabicl_v2", "forest"])
def test_the_seed_alone_decides_a_table(prior):
    first = tabgap.sample(prior, 3, rows=80, columns=5)
    np.random.seed(1), torch.manual_seed(1)
    again = tabgap.sample(prior, 2, rows=80, columns=5)
    assert all(a.equals(b) for a, b in zip(first, again, strict=False))
    assert not first[0].equals(tabgap.sample(prior, 1, seed=1, rows=80, columns=5)[0])
    assert all(len(table) == 80 and 2 <= table.shape[1] <= 5 for table in first)
    assert all(table.target.nunique() <= 10 for table in first)


@pytest.mark.slow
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


def ours(sampler, params, seed, rows):
    seed_globals(rng_for(seed))
    return sampler(params, rng_for(seed), rows, None).to_numpy()


@pytest.mark.parametrize("seed", range(20))
def test_v1_tables_are_bit_for_bit_those_of_untouched_tabicl(seed):
    is_causal, shared = bool(seed % 2), {"max_features": 20, "regression": seed % 5 == 4}
    expected = stock_v1(seed, 100, is_causal, **shared)
    params = V1Params(causal_prob=is_causal, **shared)
    assert np.array_equal(ours(engine.draw_v1, params, seed, 100), expected)


@pytest.mark.parametrize("model", ["decision_tree", "extra_trees", "random_forest"])
@pytest.mark.parametrize("seed", range(4))
def test_a_tree_layer_is_bit_for_bit_tabicls_and_takes_the_same_random_numbers(model, seed):
    layer = _tree_scm.TreeLayer(model, 2 + seed, 1 + seed, 1 + seed, "cpu")
    x, found = torch.randn(90, 1 + 3 * seed).round(decimals=1), []
    for forward in (_tree_scm.TreeLayer.forward, v1_shortcuts.tree_layer):
        seed_globals(rng_for(seed))
        with engine.single_threaded():
            found.append(((y := forward(layer, x)).tolist(), y.stride(), np.random.random()))
    assert found[0] == found[1]


@pytest.mark.parametrize("seed", range(10))
def test_v2_tables_are_those_of_tabicl_when_it_takes_the_same_picks(seed, monkeypatch):
    shared = {"max_features": 12, "regression": seed % 3 == 2}
    drawn = ours(engine.draw_v2, V2Params(**shared), seed, 200)
    monkeypatch.setattr(GlobalSampler, "categorical", v2_shortcuts.uniform_pick)
    monkeypatch.setattr(graph_dataset, "set", dict.fromkeys, raising=False)
    assert np.array_equal(drawn, stock_v2(seed, 200, **shared))


def test_the_picks_of_one_tabicl_table_are_uniform_and_independent():
    seed_globals(rng_for(0))
    sampler = GlobalSampler()
    picks = np.array([sampler.categorical("kind", 3) for _ in range(1800)])
    assert chisquare(np.bincount(3 * picks[::2] + picks[1::2], minlength=9)).pvalue > 0.01


def test_the_interpolated_activation_is_tabicls_up_to_rounding():
    ((_, _, interpolated),) = v1_shortcuts.INTERPOLATION
    for seed in range(10):
        seed_globals(rng_for(seed))
        layer, x = RandomFunctionActivation(), torch.randn(200, 9) ** (1 + seed % 3)
        assert 0 < (interpolated(layer, x) - layer(x)).abs().max() < 2e-4
    assert interpolated(RandomFunctionActivation(), x / 0).isnan().all()


def test_interpolation_is_used_only_when_asked_for():
    exact, fast = (
        [ours(engine.draw_v1, params, seed, 200) for seed in range(8)]
        for params in (V1Params(prior_type="mlp_scm", interpolate=on) for on in (False, True))
    )
    assert 0 < sum(map(np.array_equal, exact, fast)) < 8


def test_a_draw_leaves_tabicl_and_torch_as_they_were():
    shortcuts = [*v1_shortcuts.SHARED_SHORTCUTS, *v1_shortcuts.SHORTCUTS, *v2_shortcuts.SHORTCUTS]
    before = [getattr(owner, name) for owner, name, _ in shortcuts]
    for prior in "tabicl_v1", "tabicl_v2":
        tabgap.sample(prior, 1, rows=80, columns=4)
    assert [getattr(owner, name) for owner, name, _ in shortcuts] == before
    assert torch.is_grad_enabled() and not torch.is_inference_mode_enabled()


@pytest.mark.parametrize("name", ["tabicl_v1", "tabicl_v2", "forest"])
def test_a_built_in_prior_has_a_form_with_continuous_targets(name):
    prior = parse_source({"source": name, "params": {"max_classes": 3}}).for_regression()
    assert prior.params.max_classes == 3
    targets = [draw(prior.sampler(), (100, 5), seed).target for seed in range(6)]
    assert np.isfinite(targets).all() and np.median([each.nunique() for each in targets]) > 50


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
    others |= {"regression": False}
    drawn = {"prior_type": "mix_scm", "mix_prob_mlp": 0, "causal_prob": 1, "interpolate": False}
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
    with patch.object(xgboost, "Booster", wraps=xgboost.Booster) as model:
        tabgap.sample("tabicl_v1", 1, rows=80, columns=3, prior_type="tree_scm")
    assert {call.args[0]["nthread"] for call in model.call_args_list} == {1}


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_v2_refuses_rows_that_no_split_can_serve(rows):
    with pytest.raises(UnusableTable, match="one side has under 2"):
        engine.draw_v2(V2Params(), rng_for(0), rows, 4)


def test_v2_gives_up_when_its_filter_lets_nothing_through(monkeypatch):
    monkeypatch.setattr(engine, "V2_ATTEMPTS", 3)
    refusing = (_dataset, "should_filter", lambda *_, **__: True)
    monkeypatch.setattr(v2_shortcuts, "SHORTCUTS", [refusing])
    seed_globals(rng_for(0))
    with pytest.raises(UnusableTable, match="3 draws in a row"):
        engine.draw_v2(V2Params(max_n_nodes=3), rng_for(0), 80, 4)
