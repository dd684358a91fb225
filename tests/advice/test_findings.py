"""Which changes are called gains, and what is said of them."""

import numpy as np
import pandas as pd
import pytest

from tabgap.advice.changes import UNCHANGED, Change
from tabgap.advice.findings import Branches
from tabgap.advice.parts import Examined, find_parts
from tabgap.advice.search import combinations
from tabgap.advice.words import Advice

TASKS = [f"task {number}" for number in range(60)]
SOURCES = pd.Series(TASKS, TASKS)


def scores(gains, rng, metric="log_skill"):
    """With luck for each model, and for each change on each task."""
    frames = []
    for change, gain in ({UNCHANGED: 0} | gains).items():
        on_tasks = rng.normal(0, 0.02, len(TASKS))
        for seed in range(3):
            values = 0.3 + gain + on_tasks + rng.normal(0, 0.005) + rng.normal(0, 0.02, len(TASKS))
            rows = {"change": change, "seed": seed, "task": TASKS, metric: values, "reason": ""}
            frames.append(pd.DataFrame(rows))
    return pd.concat(frames, ignore_index=True)


def ranked(table, metric="log_skill", seen=()):
    return Branches.from_scores(table, metric, SOURCES, seen).ranked().set_index("change")


def test_luck_is_rarely_called_a_gain_and_a_real_gain_is_found():
    rng, useless = np.random.default_rng(0), {f"change {number}": 0 for number in range(15)}
    runs = [ranked(scores(useless, rng)) for _ in range(25)]
    assert sum((run.outcome == "gain").any() for run in runs) <= 3
    assert 0.9 < np.mean([(run.gain_low < 0) & (run.gain_high > 0) for run in runs]) < 0.995
    found = ranked(scores(useless | {"mend": 0.04, "harm": -0.04}, rng))
    assert (found.index[0], found.outcome["mend"], found.outcome["harm"]) == (
        "mend",
        "gain",
        "loss",
    )


def test_a_detectable_gain_is_mostly_found():
    rng, useless = np.random.default_rng(0), {f"change {number}": 0 for number in range(15)}
    size = np.mean([ranked(scores(useless, rng)).detectable.median() for _ in range(6)])
    runs = [ranked(scores(useless | {"mend": size}, rng)) for _ in range(20)]
    assert sum(run.outcome["mend"] == "gain" for run in runs) >= 13


def test_a_lower_loss_is_a_gain():
    found = ranked(scores({"mend": -0.1}, np.random.default_rng(0), "log_loss"), "log_loss")
    assert found.gain["mend"] == pytest.approx(0.1, abs=0.02)


def test_a_failure_is_recorded_and_never_scored():
    table = scores({"fragile": 0.5, "sound": 0}, np.random.default_rng(0))
    table.loc[(table.change == "fragile") & (table.task == "task 1"), "reason"] = "it broke"
    table.loc[table.task == "task 2", ["log_skill", "reason"]] = np.nan, "one class"
    branches = Branches.from_scores(table, "log_skill", SOURCES, {"task 3"})
    assert list(branches.gains) == ["sound"] and branches.failures == {"fragile": "it broke"}
    assert branches.left_out == {"task 2": "one class"} and len(branches.sources) == 58


def test_it_says_when_nothing_helps():
    advice = (
        ranked(scores({"change": 0}, np.random.default_rng(1)))
        .reset_index()
        .assign(tasks=60, sources=60)
    )
    opening, points = Advice({"advice": advice}, "mine", "forest", "log_skill").gains()
    assert opening.startswith("None of the 1 changes that were tried makes mine") and not points


def test_parts_are_found_by_trait_and_by_tag():
    def table(number):
        tags = {"kind": "net" if number % 4 else "broken", "noise": number, "id": f"n{number}"}
        traits = {"learnable_class": [number % 4 > 0], "easy_class": [], "nonlinear_class": [0]}
        return Examined(str(number), traits, tags, 0.4 * (number % 4 > 0), [])

    parts = {
        part.change.name: part
        for part in find_parts(list(map(table, range(100))), "classification", 0.85)
    }
    tried = {name: (part.share, part.skill) for name, part in parts.items() if not part.not_tried}
    assert tried["drop_kind_broken"] == tried["drop_unlearnable"] == (0.25, 0)
    assert tried.keys() - {"drop_kind_broken", "drop_unlearnable"} == {
        "drop_kind_net",
        "drop_noise_low",
        "drop_noise_high",
    }
    assert parts["drop_noise_high"].change.setting == {"without_tags": {"noise": {"low": 66}}}


def test_only_helpful_changes_of_different_topics_are_combined():
    topics = {"a": "noise", "b": "noise", "c": "classes", "d": "missing"}
    changes = {name: Change(name, "edit", topic, name, None) for name, topic in topics.items()}
    table = pd.DataFrame({"change": list(topics), "gain": [0.3, 0.2, 0.1, -0.1]})
    assert combinations(table, changes) == [["a"], ["a", "c"]]
    assert combinations(table.assign(gain=-1), changes) == [["a"]]
