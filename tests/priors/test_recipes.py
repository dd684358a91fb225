"""Priors that are made of others, and real tables as a prior."""

import numpy as np
import pandas as pd
import pytest
import yaml

import tabgap
from tabgap.config import load_config
from tabgap.naming import resolve
from tabgap.priors.prior import parse_prior
from tabgap.tables.source import Entry, Request, Source
from tests.conftest import ROOT
from tests.reference import is_learnable

SHAPE = {"rows": 100, "columns": 4}


def marked(rng, rows, columns, mark=1.0, useful=1.0, regression=False):
    """Its first cell says which prior drew it."""
    features = rng.normal(size=(rows, columns - 1))
    signal = features[:, 1] if rng.random() < useful else rng.normal(size=rows)
    features[0, 0] = mark
    return features, signal if regression else signal > 0


def other(rng, rows, columns):
    return marked(rng, rows, columns, mark=2.0)


def marks(prior, n=200, **params):
    return np.array([table.iat[0, 0] for table in tabgap.sample(prior, n, **SHAPE, **params)])


def test_a_mixture_follows_its_weights_and_a_search_reaches_its_parts():
    mixed = tabgap.mixture([marked, other], [3, 1])
    assert (marks(mixed) == 1).mean() == pytest.approx(0.75, abs=0.1)
    assert {*marks(mixed, 20, **{"weights.1": 0, "priors.0.mark": 7.0})} == {7}


def test_a_filter_keeps_only_what_passes_and_hands_on_other_parameters():
    def learnable_share(prior):
        drawn = tabgap.sample(prior, 40, **SHAPE, useful=0.3)
        return np.mean([is_learnable(table) for table in drawn])

    assert learnable_share(marked) < 0.6
    assert learnable_share(tabgap.filtered(marked, learnable=True)) == 1
    mixed = tabgap.filtered("forest", numeric_columns=(0.5, 0.7), classes=(3, None))
    for table in tabgap.sample(mixed, 5, rows=100, columns=9):
        assert table.target.nunique() >= 3 and 4 <= (table.nunique() >= 20).sum() <= 6


def test_a_filter_that_nothing_passes_says_why():
    never = tabgap.filtered(marked, missing_cells=(0.5, None))
    with pytest.raises(tabgap.TabgapError), pytest.warns(match="its missing_cells is out of range"):
        tabgap.sample(never, 1, **SHAPE, tries=2)


def test_a_composed_prior_streams_continuous_targets_and_is_compared():
    prior = tabgap.mixture([tabgap.filtered(marked, learnable=True), "forest"])
    stream = tabgap.PriorStream(prior, batch_size=4, rows=64, max_features=5, regression=True)
    assert all(len(target.unique()) > 10 for target in next(iter(stream))[1])
    real = tabgap.sample(other, 30, **SHAPE)
    assert tabgap.compare(prior, real, feature_sets=["full"], sample_size=30, rounds=2).n[0] == 30


class Saved(Source):
    source: str = "saved"
    is_synthetic = True

    def entries(self, request):
        tables = tabgap.sample(marked, 30, **SHAPE, useful=0.5, mark=3.0)
        return [Entry(str(at), table.copy) for at, table in enumerate(tables)]


def test_saved_tables_can_be_mixed_and_filtered():
    mixed = parse_prior({"source": "mixture", "params": {"priors": [Saved(), "forest"]}})
    firsts = [entry.load().iat[0, 0] for entry in mixed.entries(Request("mixed", 200))]
    assert firsts.count(3) == 30 and 45 < len(firsts) < 80
    kept = parse_prior({"source": "filter", "params": {"prior": Saved(), "learnable": True}})
    with pytest.raises(tabgap.TabgapError, match="not learnable"):
        [entry.load() for entry in kept.entries(Request("kept", 30))]


def test_a_recipe_file_draws_what_its_prior_draws_from_any_folder(tmp_path, monkeypatch):
    prior = tabgap.mixture([tabgap.filtered("forest", learnable=True), "forest"], [2, 1])
    path = tmp_path / "deep" / "mine.yaml"
    tabgap.save_recipe(prior, path)
    monkeypatch.chdir(tmp_path)
    expected, drawn = (
        [entry.load() for entry in parse_prior(given).entries(Request("any", 3, [(80, 4)]))]
        for given in (prior, "deep/mine.yaml")
    )
    assert all(map(pd.DataFrame.equals, expected, drawn))
    with pytest.raises(tabgap.TabgapError, match="needs a new file"):
        tabgap.save_recipe("forest", path)


def test_a_config_composes_its_own_corpora_by_name():
    corpora = {
        "deep": {"source": "forest", "params": {"max_depth": 7}},
        "forest": {"source": "filter", "params": {"prior": "forest", "learnable": True}},
        "both": {"source": "mixture", "params": {"priors": ["deep", "forest"]}},
    }
    grid = {"prior": "both", "axes": {"weights.0": [0, 1], "priors.1.max_depth": [2, 3]}}
    deep, kept = load_config([], {"corpora": corpora, "grid": grid}).corpora["both"].parts()
    assert deep.params.max_depth == 7 and kept.params.prior.source == "forest"


def mixture_of(*priors, **params):
    return {"source": "mixture", "params": {"priors": list(priors), **params}}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (mixture_of("forest", "os:system"), "not trusted"),
        (mixture_of("forest", "mine.yaml"), "made of itself"),
        (mixture_of("forest", "uci"), "is a real corpus"),
        (mixture_of("forest", "forrest"), "did you mean 'forest'"),
        (mixture_of("forest", "forest", weights=[1]), "one for each of the 2"),
        (mixture_of("forest", "forest", weights=[0, 0]), "above 0"),
        ({"source": "filter", "params": {"prior": "forest"}}, "needs `learnable: true`"),
        ({"source": "filter", "params": {"prior": "forest", "traits": {"clases": {}}}}, "classes"),
        ([1, 2], "source: missing"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_cause(entry, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(entry))
    with pytest.raises(tabgap.TabgapError, match=message):
        tabgap.sample("mine.yaml", 1)


def test_real_targets_are_columns_of_real_rows(tmp_path):
    rng = np.random.default_rng(0)
    number = rng.normal(size=100).round(6)
    real = pd.DataFrame({"a": number, "twice": 2 * number, "sign": np.where(number > 0, "+", "-")})
    real.to_parquet(tmp_path / "one.parquet")
    tables = {"source": "folder", "path": tmp_path}
    classes = tabgap.sample("real_targets", 12, rows=80, columns=3, tables=tables)
    assert all(2 <= table.target.nunique() <= 10 and table.shape == (80, 3) for table in classes)
    assert all(is_learnable(table) for table in classes)
    for table in tabgap.sample("real_targets", 5, columns=2, tables=tables, regression=True):
        assert {*table.target} in ({*number}, {*(2 * number)})


def test_a_recipe_file_keeps_its_entrys_own_settings(tmp_path):
    entry = {"source": "forest", "seed": 5, "rows": 70, "timeout": 900}
    path = tmp_path / "mine.yaml"
    path.write_text(yaml.safe_dump(entry))
    direct, recipe = parse_prior(entry), parse_prior(parse_prior(str(path)).plain())
    first, second = (prior.entries(Request("any", 1))[0].load() for prior in (direct, recipe))
    assert first.equals(second) and len(first) == 70
    assert recipe.timeout == tabgap.mixture([recipe, "forest"]).timeout == 900
    longer = parse_prior({"source": "recipe", "path": path, "rows": 512})
    assert len(longer.entries(Request("any", 1))[0].load()) == 512


def test_a_composed_prior_takes_its_parts_settings():
    entry = {"source": "forest", "seed": 5, "rows": 70, "timeout": 1}
    kept = parse_prior({"source": "filter", "params": {"prior": entry, "learnable": True}})
    mixed = tabgap.mixture([kept, "forest"])
    assert (kept.seed, kept.rows, kept.timeout) == (5, 70, 1)
    assert mixed.timeout == parse_prior("forest").timeout


def test_a_recipe_can_be_trusted_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    entry = {"source": "python", "function": f"{ROOT}/examples/my_prior.py:sample", "rows": 70}
    (tmp_path / "theirs.yaml").write_text(yaml.safe_dump(entry))
    with pytest.raises(tabgap.TabgapError, match="trusted=true"):
        resolve("theirs.yaml", load_config([]))
    assert resolve("theirs.yaml", load_config([]), {"trusted": True})[1].rows == 70
