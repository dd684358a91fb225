import json
import shutil
from itertools import islice

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_iris, load_wine
from tabicl.prior import PriorDataset
from torch.utils.data import DataLoader

import tabgap
from tabgap.corpora import uci
from tabgap.errors import TabgapError, TooFewTables
from tabgap.features.sets import FEATURE_SETS
from tabgap.fitting.ablation import unseen_tasks
from tabgap.fitting.evaluation import evaluate, novelty
from tabgap.fitting.settings import FitSettings
from tabgap.fitting.splits import split_by_source
from tabgap.gap.settings import ComparisonSettings
from tabgap.priors.fitted import Fitted
from tabgap.priors.fitted.dependence import shuffled_within_classes
from tabgap.priors.fitted.model import Form, Model, Origin
from tabgap.priors.prior import draw
from tabgap.search.validation import Repeat, summary_of
from tabgap.tables.copies import find_copies
from tabgap.tables.shards import Record, write_shard
from tabgap.tables.source import Request, parse_source
from tabgap.tables.table import Table
from tabgap.tasks.prepared import TaskFiles, prepare
from tabgap.tasks.suites import Asked, parse_suite
from tabgap.tasks.task import TaskLimits, as_task
from tabgap.training.seen import is_of_unknown_origin, seen_tasks
from tests.conftest import blocks
from tests.fitting.conftest import build

pytestmark = pytest.mark.slow

THRESHOLD = """
import pandas as pd
def sample(rng, rows, columns):
    table = pd.DataFrame(rng.normal(size=(rows, columns - 1)))
    return table.assign(target=(table[0] > 0).astype(int))
"""


def test_the_parts_share_no_source_and_no_family(real, parts):
    used = real.index.assign(part=parts)[parts != "left out"]
    assert used.groupby("source").part.nunique().max() == 1
    assert used.groupby("family").part.nunique().max() == 1
    shares = parts.value_counts(normalize=True)[["fit", "choose", "test"]]
    np.testing.assert_allclose(shares, [0.5, 0.2, 0.3], atol=0.1)
    assert not split_by_source(real.index, "real", FitSettings(), 1).equals(parts)


def with_origin(saved, path, **origin):
    Model.load(saved).model_copy(update={"origin": Origin(**origin)}).save(path)
    return tabgap.mixture(["forest", path])


def test_a_task_whose_file_a_prior_was_fitted_to_is_not_scored(saved, forest, tmp_path):
    folder = tmp_path / "tables"
    folder.mkdir()
    long = pd.DataFrame(np.random.default_rng(0).normal(size=(21_000, 2)), columns=["a", "b"])
    long.assign(target=long.a + long.b > 0).to_csv(folder / "long.csv", index=False)
    load_wine(as_frame=True).frame.to_csv(folder / "wine.csv", index=False)
    source = parse_source({"source": "folder", "path": folder})
    digests = list(build("mine", source, source.entries(Request("", 0))).index.digest)
    load_iris(as_frame=True).frame.to_csv(folder / "other.csv", index=False)
    prepare(parse_suite(folder).entries(Asked()), "classification", 1, tmp_path / "tasks")

    prior = with_origin(saved, tmp_path / "prior.json", digests=digests)
    seen = seen_tasks(TaskFiles(tmp_path / "tasks").originals(), prior, [])
    assert seen.task.tolist() == ["long.csv", "wine.csv"]
    assert is_of_unknown_origin(Fitted.over(forest, saved)) and not is_of_unknown_origin(prior)


def test_a_near_copy_of_a_built_in_table_that_it_was_fitted_to_is_caught(saved, tmp_path):
    glass, pima = uci.load("glass"), uci.load("pima")
    origin = {"digests": [Table.from_frame(glass).digest], "corpus": {"source": "uci"}}
    tasks = {"cut": Table.from_frame(glass[20:].iloc[:, 1:]), "other": Table.from_frame(pima)}
    prior = with_origin(saved, tmp_path / "prior.json", **origin)
    assert seen_tasks(tasks, prior, []).task.tolist() == ["cut"]


def test_a_corpus_of_one_source_is_refused(real):
    with pytest.raises(TooFewTables, match="from 1 sources.*choose part gets 0 families"):
        split_by_source(real.index.assign(source="only"), "real", FitSettings(), 0)


def test_the_fit_closes_much_of_the_gap_and_targets_stay_learnable(
    real, parts, base, forest, saved
):
    sets, fitted = (
        {name: FEATURE_SETS[name] for name in ("full", "task")},
        Fitted.over(forest, saved),
    )
    settings = ComparisonSettings(bootstrap_rounds=5)
    compared, result = evaluate(real, parts, base, fitted, sets, settings, 64, 0)
    gaps = compared.summary().query("feature_set == 'full'").set_index("a").to_dict("index")
    assert gaps["base"]["auc"] > 0.95 and gaps["fitted"]["auc"] < 0.85
    assert gaps["fitted"]["reach"] > gaps["base"]["reach"] + 0.3
    assert result["novelty"]["floor"] == 0 and result["novelty"]["fitted"] > 0.7
    counts = [row["tables"] for row in result["learnability"]]
    assert counts[2] <= counts[0]  # a real table gives no second, continuous target here
    linear = {row["prior"]: row["linear_auc"] for row in result["learnability"]}
    assert linear["fitted"] > linear["base"] - 0.05 and linear["fitted"] > 0.55


def test_novelty_is_0_for_copies_and_1_for_fresh_tables():
    training, test, fresh = np.random.default_rng(0).normal(size=(3, 500, 5))
    assert novelty(training[:100], training, test) == 0
    assert novelty(fresh, training, test) == pytest.approx(1, abs=0.1)
    assert novelty(fresh, training, training) is None


def test_the_file_is_small_and_holds_no_name_or_cell(real, saved):
    def leaves(node):
        children = node.values() if isinstance(node, dict) else node
        for child in children:
            yield from leaves(child) if isinstance(child, dict | list) else [child]

    content = json.loads(saved.read_text())["content"]
    assert content.pop("base")["source"] == "forest" and content.pop("origin") is None
    values = list(leaves(content))
    assert {value for value in values if isinstance(value, str)} <= set(Form.__args__)
    # Everything is a share, a logarithm or a weight, where the corpus has years and prices.
    assert max(abs(value) for value in values if not isinstance(value, str)) < 50
    assert max(np.nanmax(table.cells) for table in real.load()) > 1e6
    assert saved.stat().st_size < 500_000


def test_a_sample_has_what_real_tables_have_and_follows_its_seed(saved):
    tables = tabgap.sample(saved, 60, seed=1)
    assert all(table.columns[-1] == "target" and table.target.notna().all() for table in tables)
    assert len({table.shape for table in tables}) > 30
    assert any(table.isna().any(axis=None) for table in tables)
    assert any((table.dtypes == "category").any() for table in tables)
    assert all(a.equals(b) for a, b in zip(tables, tabgap.sample(saved, 60, seed=1), strict=True))
    assert {table.shape for table in tabgap.sample(saved, 20, rows=70, columns=2)} == {(70, 2)}


def test_the_guides_example(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "results/fitted/rdatasets/split-0"
    folder.mkdir(parents=True)
    shutil.copy(saved, folder)
    names = {}
    exec(*blocks("docs/fitted-prior.md", "python"), names)
    assert len(names["tables"]) == 5 and names["X"].shape == (4, 128, 100)


def test_the_target_still_follows_a_users_base_prior(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "threshold.py").write_text(THRESHOLD)
    tables = tabgap.sample(saved, 30, rows=200, columns=6, base="threshold:sample")
    links = [
        table.select_dtypes("number").corr("spearman").target.drop("target").abs().max()
        for table in tables
    ]
    assert np.nanmedian(links) > 0.6


def test_a_redraw_replaces_targets_that_resemble_no_column(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lopsided.py").write_text(THRESHOLD.replace("> 0", "> rng.choice([0, 1.8])"))

    def lopsided(redraws):
        shape = {"rows": 200, "columns": 4}
        tables = tabgap.sample(saved, 150, **shape, base="lopsided:sample", redraws=redraws)
        return np.mean([table.target.mean() < 0.15 for table in tables])

    assert lopsided(0) == pytest.approx(0.5, abs=0.1)
    assert lopsided(3) < 0.3


def test_a_file_alone_cannot_name_code_to_run(saved, tmp_path):
    document = json.loads(saved.read_text())
    document["content"]["base"] = {"source": "python", "function": "os:system"}
    path = tmp_path / "prior.json"
    path.write_text(json.dumps(document))
    with pytest.raises(TabgapError, match="not trusted to run code"):
        tabgap.sample(path, 1)
    path.write_text(json.dumps(document | {"content": {"base": {}}}))
    with pytest.raises(TabgapError, match="is not a fitted prior"):
        tabgap.sample(path, 1)


def test_without_dependence_only_the_class_links_columns():
    rng = np.random.default_rng(0)
    target, shared = rng.integers(2, size=2000), rng.normal(size=2000)
    shuffled = shuffled_within_classes(np.array([shared + 3 * target] * 2), target, rng)
    assert abs(np.corrcoef(shuffled[:, target == 1])[0, 1]) < 0.1
    assert np.corrcoef(shuffled[0], target)[0, 1] > 0.8


def test_batches_have_the_form_of_tabicls(saved):
    stock = PriorDataset(
        batch_size=3, max_features=12, max_seq_len=64, prior_type="mlp_scm", n_jobs=1
    )
    stream = tabgap.PriorStream(saved, 3, rows=64, max_features=12)
    batches = list(islice(stream, 4))
    for ours, theirs in zip(batches[0], next(stock), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    for batch in batches:
        for features, labels, width, _, known in zip(*batch, strict=True):
            assert features.isfinite().all() and not features[:, width:].any()
            assert features[:, :width].std(dim=0).min() > 0.9
            classes = set(range(int(labels.max()) + 1))
            assert set(labels[:known].tolist()) == set(labels[known:].tolist()) == classes
    loaded = islice(DataLoader(stream, batch_size=None, num_workers=2), 4)
    assert all(torch.equal(a[0], b[0]) for a, b in zip(batches, loaded, strict=True))


def test_a_task_that_the_fit_saw_is_left_out_whatever_its_name(real, parts, tmp_path):
    fitted = real.load(parts.index[parts == "fit"])
    seen = next(t for t in fitted if t.rows > 400 and sum(len(set(c)) > 99 for c in t.cells) > 3)
    frame = seen.to_frame().sample(frac=0.9, random_state=0)
    frame["class"] = np.arange(len(frame)) % 2
    other = pd.DataFrame(np.random.default_rng(0).normal(777, size=(100, 4))).assign(y=[0, 1] * 50)
    tasks = {"renamed": frame, "new": other}
    tasks = {name: as_task(table, name, TaskLimits()) for name, table in tasks.items()}
    assert find_copies(tasks.items(), [("a", seen)]) == {"renamed": "a"}

    path = tmp_path / "tasks.parquet"
    write_shard([Record(*item) for item in tasks.items()], path)
    records = {task.id: task for task in unseen_tasks(real, parts, {"b": path}, 20, TaskLimits())}
    assert "which the fit saw" in records.pop("b/renamed").reason
    assert records.pop("b/new").table
    tables = [id.removeprefix("test part/").partition(":")[0] for id in records]
    assert set(parts[tables]) == {"test"}


def test_a_table_of_categories_counts_as_seen_and_a_shared_name_does_not():
    frames = {
        entry.id: entry.load()
        for entry in parse_source({"source": "uci"}).entries(Request("uci", 0))
        if entry.id in ("car", "nursery", "flare", "zoo")
    }
    tasks = {name: as_task(frame, name, TaskLimits()) for name, frame in frames.items()}
    seen = {"mine/cars of 1997.csv": frames["car"], "mine/Zoo.csv.gz": pd.DataFrame(np.eye(70))}
    found = find_copies(
        tasks.items(), [(id, Table.from_frame(frame)) for id, frame in seen.items()]
    )
    assert len(tasks) == 4
    assert found == {"car": "mine/cars of 1997.csv"}


def test_the_fit_and_the_validation_give_the_numbers_of_the_api(
    real, parts, base, forest, saved, tmp_path
):
    sets, settings = (
        {name: FEATURE_SETS[name] for name in ("full", "task")},
        ComparisonSettings(bootstrap_rounds=2),
    )
    names, keywords = ["n", "auc", "reach", "recall"], {"feature_sets": ["full"], "rounds": 2}

    def as_frames(tables):
        return [table.to_frame() for table in tables]

    # Tables of one length, numbers alone, and no families, so that frames lose nothing.
    other = build("other", forest, forest.entries(Request("other", 60, [(64, 5)])))
    prior = build("own", forest, forest.entries(Request("own", 20, [(64, 5)])))
    halves = pd.Series(["fit", "fit", "test"] * 20, other.index.index)
    fit = evaluate(other, halves, prior, forest, sets, settings, 64, 0)[0].summary()
    test = as_frames(other.load(halves.index[halves == "test"]))
    expected = tabgap.compare(as_frames(prior.load()), test, **keywords)
    assert fit[names].iloc[0].equals(expected[names].iloc[0])

    repeat = Repeat(forest, other, sets["full"], settings, 0, 0, 60)
    validated = summary_of([repeat.results({"default": {}}, 1, tmp_path)["default"]])
    drawn = [draw(forest.sampler(), (64, 5), slot.seed) for slot in repeat.slots()]
    expected = tabgap.compare(drawn, as_frames(other.load()), **keywords)
    assert [validated[name] for name in names] == expected[names].iloc[0].tolist()
