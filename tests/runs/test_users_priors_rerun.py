"""A user's prior is drawn again exactly when something that it read has changed."""

import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from tabgap.config import load_config
from tabgap.content import digests
from tabgap.plan import Plan
from tabgap.plan.corpora import plan_corpus
from tabgap.priors import python
from tabgap.runs.run import run_here
from tabgap.runs.store import Store

PRIOR = """
import glob, importlib, json, os, sys, time
import numpy as np
sys.path.append("elsewhere")
def sample(rng, rows, columns):
    if rows != 70:  # a trial draw, which is given other shapes
        return rng.random((rows, columns)) + {in_trials}
    with open("draws", "a") as log:
        log.write(".")
    return rng.random((rows, columns)) + {in_draws}
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("elsewhere").mkdir()


def build(**entry):
    """How many tables a new run draws, and the corpus."""
    python._behaviours.clear()
    Path("draws").write_text("")
    mine = {"source": "python", "function": "mine:sample", "rows": 70, "shards": 1} | entry
    corpus = plan_corpus(Plan(load_config([], {"corpora": {"a": mine}, "sample_size": 20})), "a")
    run_here([corpus.index.job], Store(Path("store")))
    return len(Path("draws").read_text()), corpus.open()


def level(**entry):
    return int(build(**entry)[1].load()[0].cells.min())


def write_hdf5(value):
    with h5py.File("weights.h5", "w") as file:
        file["level"] = value


@pytest.mark.parametrize(
    ("reading", "write"),
    [
        ("json.load(open('side.json'))", lambda value: Path("side.json").write_text(f"{value}")),
        ("np.load('weights.npy')", lambda value: np.save("weights.npy", value)),
        (
            "importlib.import_module('hel' + 'per').LEVEL",
            lambda value: Path("elsewhere/helper.py").write_text(f"LEVEL = {value}"),
        ),
        ("len(glob.glob('elsewhere/*'))", lambda value: Path(f"elsewhere/{value}").touch()),
    ],
    ids=["JSON", "weights", "a helper", "a folder's list"],
)
def test_what_only_the_real_draws_read_is_seen(reading, write):
    Path("mine.py").write_text(PRIOR.format(in_trials=0, in_draws=reading))
    for value in (1, 2):
        write(value)
        assert level() == value
    Path("unrelated.py").write_text("x = 1")
    assert build()[0] == 0


@pytest.mark.parametrize("by_library", [False, True], ids=["the environment", "compiled code"])
def test_what_python_does_not_open_shows_in_the_trial_draws(by_library, monkeypatch):
    reading = "__import__('h5py').File('weights.h5', locking=False)['level'][()]"
    reading = reading if by_library else "int(os.environ['LEVEL'])"
    Path("mine.py").write_text(PRIOR.format(in_trials=reading, in_draws=reading))
    for value in (1, 2):
        write_hdf5(value)
        monkeypatch.setenv("LEVEL", str(value))
        assert level() == value
    assert build()[0] == 0


def test_a_file_that_the_prior_has_a_program_write_is_no_input():
    made = "(os.system('echo 1 > made'), int(open('made').read()), os.remove('made'))[1]"
    Path("mine.py").write_text(PRIOR.format(in_trials=0, in_draws=made))
    assert [build()[0], build()[0]] == [40, 0]


def test_depends_on_covers_what_cannot_be_seen():
    Path("mine.py").write_text(PRIOR.format(in_trials=0, in_draws=0))
    draws = []
    for text in ("1", "1", "2"):
        Path("elsewhere/weights").write_text(text)
        draws.append(build(depends_on=["elsewhere"])[0])
    assert draws == [40, 0, 40]


def test_a_longer_timeout_redraws_only_the_tables_that_timed_out():
    slow = "(time.sleep(float(os.environ['PAUSE']) * (rng.random() < 0.04)) or 0)"
    Path("mine.py").write_text(PRIOR.format(in_trials=0, in_draws=slow))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAUSE", "600")
        hung = len(build(timeout=2)[1].skipped)
        assert hung and build(timeout=2)[0] == 0
        patch.setenv("PAUSE", "0")
        draws, corpus = build(timeout=100)
    assert (draws, len(corpus.index)) == (hung, 40)
    assert build(timeout=50)[0] == 0


def test_nothing_of_the_users_enters_the_shared_cache(monkeypatch):
    monkeypatch.setenv("TABGAP_CACHE", "cache")
    Path("mine.py").write_text(PRIOR.format(in_trials=0, in_draws=0))
    build()
    assert not list(Path("cache").glob("*/*"))


def test_a_digest_is_remembered_until_the_file_changes(monkeypatch):
    monkeypatch.setattr(digests, "_SETTLED_NS", -1)
    path, calls = Path("table.csv"), []
    for text in ("1", None, "22"):
        text and path.write_text(text)
        digests.remembered(path, lambda path: calls.append(path.read_text()), "test")
    assert calls == ["1", "22"]


def test_one_file_in_two_folders_is_two_priors():
    """Their trial draws agree, and only their neighbours differ."""
    for value, folder in enumerate([Path("old"), Path("new")], start=1):
        folder.mkdir()
        (folder / "helper.py").write_text(f"LEVEL = {value}")
        prior = PRIOR.format(in_trials=0, in_draws="__import__('helper').LEVEL")
        (folder / "mine.py").write_text(prior)
    levels = [level(function=f"{folder}/mine.py:sample") for folder in ("old", "new", "old")]
    assert levels == [1, 2, 1]
