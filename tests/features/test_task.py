import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import tabgap
from tabgap.corpora import uci
from tabgap.features.profile import FeatureSettings
from tabgap.features.task import task_names

AUCS = ["linear_auc", "stump_auc", "nearest_neighbour_auc"]


def described(table):
    (sample,) = tabgap.featurize(table, "task")
    return pd.Series(sample, index=task_names(FeatureSettings()))


def test_the_aucs_are_close_to_those_of_scikit_learn():
    table = load_breast_cancer(as_frame=True).frame.sample(500, random_state=0)
    x, y = table.iloc[:, :-1], table.target
    models = RidgeClassifier(), DecisionTreeClassifier(max_depth=1), KNeighborsClassifier(1)
    expected = [
        cross_val_score(make_pipeline(StandardScaler(), model), x, y, scoring="roc_auc").mean()
        for model in models
    ]
    assert described(table)[AUCS].tolist() == pytest.approx(expected, abs=0.03)


def test_classes_and_associations_follow_their_definitions():
    table = uci.load("german").iloc[:500, [0, 2, -1]]

    def corrected_v(a, b):
        counts, n = pd.crosstab(a, b), len(a)
        phi2 = chi2_contingency(counts, correction=False).statistic / n
        r, k = np.array(counts.shape) - 1
        return np.sqrt((phi2 - r * k / (n - 1)) / min(r - r**2 / (n - 1), k - k**2 / (n - 1)))

    a, b, target = (column for _, column in table.items())
    shares = target.value_counts(normalize=True)
    with_target = [corrected_v(a, target), corrected_v(b, target)]
    expected = [2, -(shares * np.log2(shares)).sum(), np.mean(with_target), max(with_target)]
    assert described(table)[:6].tolist() == pytest.approx([*expected, *[corrected_v(a, b)] * 2])


def test_only_this_feature_set_sees_shuffled_labels():
    rng = np.random.default_rng(0)
    tables = tabgap.sample("forest", 30, rows=200, columns=6, max_depth=3)
    tables = [table for table in tables if (table.target.value_counts() >= 20).sum() > 1]
    shuffled = [table.assign(target=rng.permutation(table.target)) for table in tables]
    before, after = (pd.DataFrame(map(described, side)).mean() for side in (tables, shuffled))
    assert (before[AUCS] > 0.7).all()
    assert after[AUCS].tolist() == pytest.approx([0.5] * 3, abs=0.03)
    assert after.target_association_max < before.target_association_max / 2
    for table, other in zip(tables, shuffled, strict=True):
        np.testing.assert_allclose(tabgap.featurize(table), tabgap.featurize(other))


@pytest.mark.parametrize("name", ["automobile", "dermatology", "hepatitis", "glass"])
def test_labels_units_and_order_do_not_matter(name):
    table = uci.load(name)
    changed = table.iloc[:, -2::-1].copy()
    changed[changed.select_dtypes("number").columns] *= 1000
    changed["target"] = table.iloc[:, -1].map(lambda label: f"class {label}"[::-1])
    changed = changed.sample(frac=1, random_state=0)
    pd.testing.assert_series_equal(described(changed), described(table), atol=1e-9)


@pytest.mark.parametrize(
    "target",
    [np.arange(100.0), np.zeros(100), np.arange(100) < 2, np.full(100, np.nan)],
    ids=["quantity", "one class", "too rare", "missing"],
)
def test_no_sample_without_a_class_target(target):
    table = pd.DataFrame({"x": np.arange(100), "z": np.arange(100) % 2, "target": target})
    assert tabgap.featurize(table, "task").shape == (0, 9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "column",
    [
        np.ones(90),
        np.r_[1.0, [np.nan] * 89],
        np.r_[[np.nan] * 87, 1, 2, 3],
        np.linspace(-1, 1, 90) * 1e308,
        np.arange(90) * 1e-320,
        1e15 + np.arange(90) / 8,
        [f"id{row}" for row in range(90)],
    ],
)
def test_awkward_columns_give_finite_values(column):
    target = np.r_[np.arange(87) % 2, 7, np.nan, np.nan]
    assert np.isfinite(described(pd.DataFrame({"x": column, "target": target}))).all()
