from collections import Counter

import numpy as np
import pytest

import tabgap
from tabgap.priors import mitra


@pytest.mark.parametrize("generator", ["causal", *mitra.TREES])
def test_each_part_draws_classes_and_numbers(generator):
    asked = {"rows": 128, "columns": 5, "generator": generator}
    classes = tabgap.sample("mitra", 4, max_classes=3, **asked)
    assert all(set(table.target) in ({0, 1}, {0, 1, 2}) for table in classes)
    assert max(table.shape for table in classes) == (128, 5)
    numbers = tabgap.sample("mitra", 4, regression=True, **asked)
    assert all((table.target % 1).any() for table in numbers)


def test_half_the_tables_are_causal_and_a_tenth_are_of_each_kind_of_trees(monkeypatch):
    monkeypatch.setattr(mitra, "with_varied_target", lambda draw, *_: draw.args[0])
    rng, params = np.random.default_rng(0), mitra.MitraParams()
    kinds = Counter(mitra._draw(lambda *_: "causal", params, rng, 8, 3) for _ in range(4000))
    expected = {"causal": 2000} | dict.fromkeys(mitra.TREES, 400)
    assert kinds == pytest.approx(expected, rel=0.12)


def test_a_sampled_tree_labels_its_leaves_in_turn_from_left_to_right():
    line = np.linspace(-2, 2, 200_001)[:, None]
    for seed in range(5):
        labels = mitra._sampled_forest(np.random.default_rng(seed), line, 5, max_depth=3, trees=1)
        steps = np.diff(labels) % 5
        assert set(steps) == {0, 1}
        assert steps.sum() < 2**3
