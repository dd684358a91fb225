import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris

from tabgap import progress
from tabgap.errors import TabgapError
from tabgap.priors.forest import Forest
from tabgap.tables.shards import Record, read_shard, write_shard
from tabgap.tables.source import Entry, Source
from tabgap.tables.table import Table
from tabgap.tasks.suite import task_kinds
from tabgap.tasks.task import TaskLimits, as_task
from tabgap.training import loop
from tabgap.training.batches import Batch, Batches, as_batch, as_float32
from tabgap.training.evaluation import score_model
from tabgap.training.model import Model, load_model, train_model
from tabgap.training.prior_tables import build_prior_tasks, draw_shard
from tabgap.training.scale import score_baselines
from tabgap.training.settings import BUDGETS, Budget, TrainingTables
from tabgap.training.summary import summarise
from tests.training.toy_priors import Linear, Messy

TABLES = {"count": 40, "rows": 64, "max_features": 6}
BUDGET = Budget(seeds=2, model={"tables": TABLES, "steps": 80, "batch_rows": 64, "blocks": 2})
SHORT = BUDGET.model.model_copy(update={"steps": 24})
IRIS = load_iris(as_frame=True).frame


def write_tasks(path, problem="classification", **frames):
    tasks = {name: as_task(frame, name, TaskLimits(), problem) for name, frame in frames.items()}
    write_shard((Record(f"true/{name}", task, source=name) for name, task in tasks.items()), path)
    return path


def pretrain(prior, folder, seed=0, problem="classification"):
    shard, path = folder / f"{seed}.parquet", folder / f"{seed}.pt"
    draw_shard(prior, BUDGET.model.tables, seed, shard, problem)
    train_model([shard], BUDGET.model, seed, path, problem)
    return path


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return pretrain(Messy(), tmp_path_factory.mktemp("messy"))


def test_the_score_comes_from_the_prior_and_a_failure_is_a_reason(trained, tmp_path):
    awkward = IRIS.assign(one=1.0, once=IRIS.target[:1], huge=IRIS.iloc[:, 0] * 1e307)
    tasks = write_tasks(tmp_path / "tasks", iris=awkward[["one", "once", "huge", *IRIS]])
    one_class = Table(np.array([[1.0, 2, 3, 4, 5], [0, 0, 0, 0, 1]]), np.array([1, 0], bool), "xy")
    write_shard([Record(*next(read_shard(tasks))), Record("lone", one_class)], tasks)
    scores = score_model(trained, tasks, "all")
    assert scores.score[0] > 0.9 and np.isnan(scores.score[1])
    assert scores.reason.tolist() == ["", "the test rows have one class"]

    untrained = BUDGET.model.model_copy(update={"steps": 1, "learning_rate": 1e-30})
    train_model([trained.with_suffix(".parquet")], untrained, 0, tmp_path / "untrained.pt")
    assert score_model(tmp_path / "untrained.pt", tasks, "all").score[0] == pytest.approx(0.5)


def test_order_padding_units_and_other_test_rows_change_no_prediction(trained):
    model, _ = load_model(trained)
    rng = np.random.default_rng(0)
    cells, labels = rng.normal(size=(4, 60)), np.arange(40) % 3
    cells[rng.random(cells.shape) < 0.1] = np.nan

    def predict(cells=cells, labels=labels, absent=0):
        batch = as_batch(as_float32(cells)[None], labels[None], 40, "classification")
        context = torch.nn.functional.pad(batch.context, (0, 0, 0, absent))
        return model(batch._replace(context=context))[0, :3].detach().numpy()

    expected = predict()
    assert expected.std(axis=1).min() > 0.1
    for same in (
        predict(cells[::-1]),
        predict(cells * 1e-9 + 1),
        predict(np.vstack([cells, np.zeros(60)]), absent=2),
        predict(labels=2 - labels)[::-1],
    ):
        np.testing.assert_allclose(same, expected, atol=1e-3)
    others_changed = np.hstack([cells[:, :41], cells[:, 41:] * 50])
    np.testing.assert_allclose(predict(others_changed)[:, 0], expected[:, 0], atol=1e-3)


def test_a_prior_of_independent_columns_does_not_turn_round_on_correlated_ones(tmp_path):
    model = {"tables": TABLES | {"count": 60}, "steps": 120, "batch_rows": 64}
    budget = Budget(model=model)
    draw_shard(Forest(source="forest"), budget.model.tables, 0, tmp_path / "shard")
    train_model([tmp_path / "shard"], budget.model, 0, tmp_path / "model")
    cancer = load_breast_cancer(as_frame=True).frame
    copies = cancer.iloc[:, [0] * 20 + [2] * 20 + [-1]]
    tasks = write_tasks(tmp_path / "tasks", cancer=cancer, copies=copies)
    assert score_model(tmp_path / "model", tasks, "all").score.min() > 0.85


def test_a_killed_run_goes_on_to_the_same_file(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_STATES", 0)
    shards, scratch = [trained.with_suffix(".parquet")], tmp_path / "scratch"

    def run(name, settings=SHORT, seed=0, killed_at=None):
        reports = []

        def show(what, done, total):
            reports.append((done, total))
            if done == killed_at:
                raise KeyboardInterrupt

        with progress.shown_by(show):
            summary = train_model(
                shards, settings, seed, tmp_path / name, "classification", scratch
            )
        return reports, summary["loss"], (tmp_path / name).read_bytes()

    _, *whole = run("whole")
    with pytest.raises(KeyboardInterrupt):
        run("resumed", killed_at=13)
    # Other runs leave that state alone.
    reports, _, other = run("other", seed=1)
    assert reports[0] == (1, 24) and other != whole[1]
    assert run("other", SHORT.model_copy(update={"steps": 15}))[0][0] == (1, 15)
    reports, *resumed = run("resumed")
    assert reports == [(step, 24) for step in range(14, 25)]
    assert resumed == whole
    assert not list(scratch.iterdir())


def test_regression_from_a_prior_to_the_summary(tmp_path):
    diabetes = load_diabetes(as_frame=True).frame[:150]
    tasks = write_tasks(tmp_path / "tasks", "regression", diabetes=diabetes, iris=IRIS.iloc[:, :4])
    models = [pretrain(Linear(), tmp_path, seed, "regression") for seed in range(BUDGET.seeds)]
    scores = pd.concat(score_model(model, tasks, "all") for model in models).assign(prior="linear")
    baselines = score_baselines(tasks, "all")
    summary = summarise(scores, baselines, task_kinds(tasks, baselines))
    assert summary.baselines.model.tolist() == ["random_forest", "ridge"]
    assert 0.4 < summary.results.score[0] < summary.baselines.score.max() + 0.05
    assert summary.differences.empty and summary.left_out.empty
    with pytest.raises(TabgapError, match="is for regression, and .* is not"):
        score_model(models[0], write_tasks(tmp_path / "classes", iris=IRIS), "all")


def test_a_prior_without_continuous_targets_trains_no_regressor(tmp_path):
    with pytest.raises(TabgapError, match="40: its target is not continuous"):
        pretrain(Messy(), tmp_path, problem="regression")


class Saved(Source):
    """The same 100 tables, whatever is asked."""

    source: str = "saved"
    is_synthetic = True
    has_targets = True

    def entries(self, request):
        return [Entry(f"{at}", lambda at=at: IRIS[at % 50 :: 1 + at // 50]) for at in range(100)]


@pytest.mark.parametrize("prior", [Linear(), Saved()], ids=["drawn", "saved"])
def test_seeds_and_a_priors_tasks_have_their_own_tables_whatever_the_shards(prior, tmp_path):
    def contents():
        return {np.sort(table.cells[0]).tobytes() for _, table in read_shard(tmp_path / "shard")}

    tables = TrainingTables(**TABLES | {"count": 10})

    def drawn(seed, *share):
        cost = draw_shard(prior, tables, seed, tmp_path / "shard", "classification", *share)
        assert cost["draws"] == len(contents()) and cost["cpu_seconds"] > 0
        return contents()

    first, second = drawn(0), drawn(1)
    assert drawn(0, 0, 2) | drawn(0, 1, 2) == first
    build_prior_tasks(prior, tables, tmp_path / "shard")
    # Saved tables are few, so two samples of them share some.
    assert len(first | second | contents()) >= (30 if isinstance(prior, Linear) else 20)


def test_a_model_is_scored_on_another_priors_tables(trained, tmp_path):
    build_prior_tasks(Linear(), TrainingTables(**TABLES | {"count": 12}), tmp_path / "tasks")
    scores = score_model(trained, tmp_path / "tasks", "all")
    assert len(scores.dropna()) == 12 and scores.score.mean() > 0.65


def test_one_seed_gives_two_priors_batches_of_the_same_rows_and_context(tmp_path):
    def shapes(prior, seed):
        draw_shard(prior, BUDGET.model.tables, 0, tmp_path / "shard")
        tables = dict(read_shard(tmp_path / "shard")).values()
        batches = Batches(tables, BUDGET.model, seed, "classification")
        return [(batches[at].features.shape[2], batches[at].context.shape[2]) for at in range(20)]

    assert shapes(Linear(), 0) == shapes(Linear(seed=1), 0) != shapes(Linear(), 1)


@pytest.mark.parametrize("problem", ["classification", "regression"])
def test_a_step_of_the_large_model_makes_no_tensor_on_the_cpu(problem):
    """torch's meta device has no data, but refuses to mix with the CPU, as a GPU does."""
    model = Model(BUDGETS["large"].model.width, 2, problem).to("meta")
    batch = as_batch(np.ones((2, 3, 20), np.float32), np.arange(40).reshape(2, 20) % 2, 9, problem)
    batch = Batch(*(part.to("meta") for part in batch))
    optimiser = loop.Muon(model.parameters())
    loop.batch_loss(model(batch), batch, problem).backward()
    optimiser.step(0.01)
    assert {each.grad.device.type for each in model.parameters()} == {"meta"}


def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values():
    matrices = torch.randn(3, 32, 16, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    values = left.mT @ loop.orthogonalised(matrices) @ right.mT
    torch.testing.assert_close(values, torch.eye(16).expand(3, -1, -1), atol=0.35, rtol=0)


def test_a_damaged_model_is_refused(trained, tmp_path):
    (tmp_path / "cut.pt").write_bytes(trained.read_bytes()[:5000])
    with pytest.raises(TabgapError, match="is damaged"):
        load_model(tmp_path / "cut.pt")
