"""A user's own torch module as the learner."""

import sys

import numpy as np
import pytest
import torch

from tabgap import progress
from tabgap.api.handing_over import as_reference
from tabgap.errors import TabgapError
from tabgap.learners.batch import as_batch
from tabgap.learners.learner import parse_learner
from tabgap.learners.module import fingerprint
from tabgap.learners.trained import first_network, load_network
from tabgap.priors.function import forget_imported
from tabgap.training import loop
from tabgap.training.prior_tables import draw_shard
from tabgap.training.settings import ModelSettings
from tests.training.toy_priors import NET, Linear, iris_skill

pytestmark = pytest.mark.slow

SETTINGS = ModelSettings(tables={"count": 20, "rows": 64, "max_features": 4}, steps=30)
ODD = """
class Spy(Net):
    def forward(self, x, y):
        self.given = x, y
        return super().forward(x, y)

class TakesMissing(Spy):
    takes_missing = True

class AllRows(Net):
    def forward(self, x, y):
        return x * self.sharpness

class Projecting(Net):
    def __init__(self):
        super().__init__()
        self.projection, self.scale = torch.randn(4, 2), torch.nn.LazyLinear(2)

    def forward(self, x, y):
        return super().forward(self.scale(x @ self.projection[: x.shape[2]]), y)

class Fixed(torch.nn.Module):
    pass

class NeedsArguments(Net):
    def __init__(self, width):
        pass
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "own_net.py").write_text(NET + ODD)
    draw_shard(Linear(), SETTINGS.tables, 0, "shard")
    yield
    forget_imported()


def train(name, path="model", **options):
    learner = parse_learner(f"own_net:{name}")
    loop.train_model(learner, ["shard"], SETTINGS, 0, path, **options)
    return learner


def test_it_learns_and_goes_on_after_a_kill_to_the_same_weights_despite_dropout(
    tmp_path, monkeypatch
):
    assert iris_skill(train("Net"), "model") > 0.5
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_STATES", 0)

    def kill(what, done, total):
        if done == 11:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.shown_by(kill):
        train("Net", "resumed", scratch="scratch")
    assert list((tmp_path / "scratch").iterdir())
    train("Net", "resumed", scratch="scratch")
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "model").read_bytes()


@pytest.mark.parametrize(("name", "missing"), [("Spy", 0), ("TakesMissing", 2)])
def test_it_is_given_standardised_rows_and_the_contexts_labels(name, missing):
    learner = parse_learner(f"own_net:{name}")
    features = np.random.default_rng(0).normal(50, 9, size=(2, 3, 40)).astype(np.float32)
    features[:, 0, 35] = np.nan
    network, labels = learner.build({}), np.arange(80).reshape(2, 40) % 3
    assert learner.run(network, as_batch(features, labels, 30, "classification")).shape == (
        2,
        3,
        10,
    )
    x, y = network.given
    assert x.shape == (2, 40, 3) and x.isnan().sum() == missing
    torch.testing.assert_close(x[:, :30].std(1, correction=0), torch.ones(2, 3))
    assert y.tolist() == labels[:, :30].tolist()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("AllRows", "tables × the rows after the context × classes"),
        ("Fixed", "no weights"),
        ("NeedsArguments", "width"),
        ("Nett", "did you mean 'Net'"),
    ],
)
def test_a_mistake_is_named(name, message):
    with pytest.raises(TabgapError, match=f"(?s)the learner own_net:{name}.*{message}"):
        train(name)


def test_random_numbers_beside_the_weights_are_those_that_it_trained_with():
    learner = train("Projecting")
    loaded = [load_network(learner, "model").projection for _ in range(2)]
    assert all(first_network(learner, {}, 0).projection.equal(again) for again in loaded)
    assert not first_network(learner, {}, 1).projection.equal(loaded[0])


def test_a_class_of_a_session_has_one_fingerprint_until_it_changes(tmp_path):
    def taken(source):
        forget_imported()
        session = {"__name__": "__main__"}
        exec(source, session)
        return fingerprint(as_reference(session["Net"], tmp_path), "classification")

    rare = NET.replace(
        "        x, known", "        if len(y) > LIMITS['rows']: x = x / 2\n        x, known"
    )
    sources = [f"LIMITS = dict(rows={rows})\n{rare}" for rows in (900, 900, 901)]
    first, again, other = map(taken, sources)
    assert first == again != other
    assert taken(sources[0].replace("x / 2", "x / 3")) != first


def test_the_fingerprint_follows_an_imported_file_and_the_environment(tmp_path, monkeypatch):
    def taken():
        forget_imported()
        return fingerprint("own_net:Net", "classification")

    (tmp_path / "own_net.py").write_text("import own_helper\n" + NET)
    (tmp_path / "own_helper.py").write_text("def rare(): return 1")
    first = taken()
    assert taken() == first
    (tmp_path / "own_helper.py").write_text("def rare(): return 2")
    second = taken()
    monkeypatch.setenv("NET_DROPOUT", "0.1000001")
    third = taken()
    (tmp_path / "own_helper.py").write_text("import os; SIZES = {'most': [os.getenv('MOST')]}")
    fourth = taken()
    monkeypatch.setenv("MOST", "9")
    assert len({first, second, third, fourth, taken()}) == 5
