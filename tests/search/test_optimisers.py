import json

import pandas as pd
import pytest

from tabgap.search.optimisers import best_trials, optimise
from tabgap.search.settings import GridSettings
from tests.workflow import toy

AXES = GridSettings(
    axes={"kind": ["a", "b"], "x": {"low": 0, "high": 1, "when": {"kind": ["b"]}}}
).axes


def run(optimiser, journal, evaluations):
    def evaluate(changes):
        with evaluations.open("a") as file:
            print(changes, file=file)
        if changes.get("x", 0) > 0.9:
            raise RuntimeError("too far")
        auc = 0.5 + abs(changes.get("x", 1) - 0.3) / 2
        return {"auc": auc, "joint": 1 - auc}

    return optimise(optimiser, evaluate, AXES, 48, 8, 0, journal, timeout=60)


@pytest.mark.parametrize("optimiser", ["tpe", "genetic", "joint"])
def test_an_optimiser_finds_the_optimum_and_resumes_to_the_same_end(optimiser, tmp_path):
    journal, evaluations = tmp_path / "journal", tmp_path / "evaluations"
    trials = run(optimiser, journal, evaluations)
    best = best_trials(trials.assign(optimiser=optimiser))[optimiser]["changes"]
    assert best["x"] == pytest.approx(0.3, abs=0.1)
    too_far = trials.parameters.map(lambda text: json.loads(text).get("x", 0) > 0.9)
    assert trials.auc.isna().equals(too_far)
    assert set(trials.reason[too_far]) <= {"RuntimeError: too far"}

    lost = sorted(journal.iterdir())[:5]
    for path in (*lost, evaluations):
        path.unlink()
    assert run(optimiser, journal, evaluations).equals(trials)
    assert len(evaluations.read_text().splitlines()) == len(lost) + too_far.sum()


def test_a_journal_is_not_reused_for_other_real_tables(project):
    folder = toy.set_up(project)
    for number, path in enumerate(sorted(folder.iterdir())):  # 42 families
        table = pd.read_csv(path).iloc[:, :4]
        table.set_axis([f"{name} {number % 42}" for name in "abcd"], axis=1).to_csv(path)
    trials, sizes = "results/optimize/tpe-0.parquet", []
    for families in (True, False):
        real = toy.CONFIG["corpora"]["real"] | {"families": families}
        changes = {
            "corpora": toy.CONFIG["corpora"] | {"real": real},
            "grid": toy.CONFIG["grid"] | {"tables": 100},
        }
        project.configure(**toy.CONFIG | changes, optimize={"tpe_trials": 1})
        project.run(trials)
        sizes += list(pd.read_parquet(project.folder / trials).tables)
    assert sizes == [21, 25]
