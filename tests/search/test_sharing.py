import pytest
import torch

from tabgap.priors.tabicl import engine
from tests.search import equivalence
from tests.search.equivalence import PRIOR, check, shared_route, stock_route

pytestmark = pytest.mark.slow

SHAPES = [(70 + 5 * (n % 12), 3 + n % 6) for n in range(200)]
THETA = {"max_classes": 12, "cat_prob": 0.5, "tree_model": "decision_tree", "mix_prob_mlp": 0.5}
SMALL = {"rounds": 6, "tolerance": 0.1}


@pytest.fixture(scope="module")
def stock():
    torch.set_num_threads(1)
    return stock_route(THETA, SHAPES)


def test_the_shared_route_is_the_same_experiment(stock):
    result = check(shared_route(THETA, SHAPES), stock, **SMALL)
    assert result["same"], result


def test_the_check_fails_for_a_wrong_theta(stock):
    assert not check(shared_route(THETA | {"balanced": True}, SHAPES), stock, **SMALL)["same"]


def test_the_check_fails_without_the_redraw(stock, monkeypatch):
    monkeypatch.setattr(engine, "labels_can_be_split", equivalence.accept_every_cut)
    assert check(shared_route(THETA, SHAPES), stock, **SMALL)["p_lone"] < equivalence.LEAST_P


def test_a_table_does_not_depend_on_what_is_drawn_with_it():
    sharing = PRIOR.sharing()
    settings = [
        sharing.effective({"prior_type": "tree_scm", "max_classes": most, "cat_prob": cat} | rates)
        for most in (2, 20)
        for cat in (0, 1)
        for rates in ({"tree_depth_lambda": 0.3}, {"tree_depth_lambda": 1})
    ]
    for slot in range(3):
        groups, variants = zip(*sharing.recipes(settings, slot), strict=True)
        together = sharing.draw(groups[0], variants, (200, 5), slot)
        for variant, table in zip(variants, together, strict=True):
            assert sharing.draw(groups[0], [variant], (200, 5), slot)[0].equals(table)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("prior_type", "tree_scm"),
        ("mix_prob_mlp", 1.0),
        ("causal_prob", 1.0),
        ("cat_prob", 1.0),
        ("max_classes", 2),
        ("balanced", True),
        ("regression", True),
        ("interpolate", True),
        ("tree_model", "extra_trees"),
        ("tree_depth_lambda", 50),
        ("tree_n_estimators_lambda", 50),
    ],
)
def test_each_effective_parameter_changes_shared_tables(name, value):
    base, changed = (shared_route(changes, SHAPES[:14]) for changes in ({}, {name: value}))
    assert any(not base[slot].equals(changed[slot]) for slot in base.keys() & changed.keys())
