"""What a run says of why each job will run, and which files it may replace. No Snakemake is run."""

import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tabgap.config import load_config
from tabgap.content import code
from tabgap.errors import TabgapError
from tabgap.plan import Plan
from tabgap.plan.corpora import plan_corpus
from tabgap.runs.job import with_upstream
from tabgap.runs.reasons import FORCED, NEW, UNSURE, USERS_CODE
from tabgap.runs.run import Run
from tests.runs.test_plan import forget
from tests.workflow.toy import edit

RESULTS = Path("results")
FOLDER = {"source": "folder", "path": "tables", "shards": 1}
PRIOR = "def sample(rng, rows, columns, noise=1):\n    return rng.random((rows, columns))"
MINE = {"source": "python", "function": "mine:sample", "rows": 70, "shards": 1}


def choose(entry=FOLDER, forced="", **config):
    """The run that builds one corpus, whose files lie in a folder a rule."""
    plan = Plan(load_config([], {"corpora": {"a": entry}, "sample_size": 20} | config))
    corpus = plan_corpus(plan, "a")
    jobs = with_upstream([corpus.index.job])
    read = [corpus.index, corpus.changes]
    read += [file for job in jobs for files in job.inputs.values() for file in files]
    for file in read:
        file.job.outputs[file.name] = RESULTS / file.job.rule / file.name
    run = Run(RESULTS, RESULTS)
    run.choose(jobs, lambda job: job.rule == forced)
    return run


def finish(run, count=None):
    run.prepare({job: RESULTS / "logs" / f"{job.rule}.log" for job in run.stale})
    for job in list(run.stale)[:count]:
        pickle.loads(run.order_path(job).read_bytes()).carry_out(threads=1)


def why(*arguments, **options):
    return {job.rule: reasons for job, reasons in choose(*arguments, **options).stale.items()}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    with pytest.MonkeyPatch.context() as context:
        context.chdir(tmp_path_factory.mktemp("built"))
        Path("tables").mkdir()
        rng = np.random.default_rng(0)
        for number in range(22):
            table = pd.DataFrame(rng.random((70, 2))).add_prefix(f"column {number} ")
            table.to_csv(f"tables/{number}.csv", index=False)
        assert why()["index_corpus"] == [NEW]
        finish(choose())
        return Path.cwd()


@pytest.fixture(autouse=True)
def copy(built, own_folder):
    shutil.copytree(built, ".", dirs_exist_ok=True)


def test_a_current_job_has_a_reason_only_if_it_is_forced():
    assert not why()
    assert why(forced="index_corpus") == {"index_corpus": [FORCED]}


def test_a_setting_is_named_with_both_values():
    assert why(min_rows=65)["build_shard"] == ["min_rows changed from 64 to 65"]
    reasons = why(FOLDER | {"families": False})
    assert reasons["build_shard"] == ["corpora.a.families changed from true to false"]


def test_a_file_is_named_and_of_many_the_first_few():
    edit(Path("tables/3.csv"), "column", "other")
    Path("tables/4.csv").rename("tables/four.csv")
    reasons = why()
    assert reasons["index_corpus"] == [UNSURE]
    assert set(reasons["build_shard"]) == {
        "the file tables/3.csv changed",
        "the file tables/4.csv is gone",
        "the file tables/four.csv is new",
    }
    for path in Path("tables").iterdir():
        edit(path, "0.", "1.")
    assert why()["build_shard"][3:] == ["20 more files differ"]


def test_a_function_is_named(monkeypatch):
    library = shutil.copytree(code.LIBRARY, Path("tabgap").absolute())
    edit(library / "stored.py", "nthreads=1", "nthreads=2")
    monkeypatch.setattr(code, "LIBRARY", library)
    forget()
    try:
        assert why()["index_corpus"] == ["the code of tabgap.stored.write_frame changed"]
    finally:
        forget()


def test_a_package_is_named(monkeypatch):
    version = code.package_version
    monkeypatch.setattr(
        code, "package_version", lambda name: {"scipy": "9"}.get(name, version(name))
    )
    forget()
    try:
        assert why()["index_corpus"] == [f"scipy changed from version {version('scipy')} to 9"]
    finally:
        forget()


def test_a_users_prior_always_runs_and_its_edit_is_named():
    Path("mine.py").write_text(PRIOR)
    finish(choose(MINE))
    assert why(MINE)["build_shard"] == [USERS_CODE]
    Path("mine.py").write_text(f"{PRIOR} + 1")
    assert why(MINE | {"params": {"noise": 2}})["build_shard"] == [
        "corpora.a.params.noise changed from unset to 2",
        "the file mine.py changed",
        USERS_CODE,
    ]


def test_a_missing_output_and_an_input_that_was_made_since_are_named():
    (RESULTS / "index_corpus/index").unlink()
    assert why() == {"index_corpus": ["results/index_corpus/index is missing"]}
    Path("tables/0.csv").unlink()
    finish(choose(), count=-1)
    assert why()["index_corpus"][0].startswith("its input `")


def test_a_change_counts_without_what_explains_it():
    shutil.rmtree(RESULTS / ".tabgap/recipes")
    assert why(min_rows=65)["build_shard"] == ["its argument `min_rows` changed"]
    run = choose()
    for job in run.needed:  # as the last release wrote them
        replace(run.ledger.receipt(job), recipe={}, inputs={}).save(run.ledger.receipt_path(job))
    assert not why()
    assert why(min_rows=65)["build_shard"] == ["an earlier release of tabgap last ran it"]


def test_a_file_is_replaced_only_if_some_receipt_has_it():
    receipts = RESULTS / ".tabgap/receipts"
    (receipts / "index_corpus").rename(receipts / "a former rule")
    finish(choose())
    shutil.rmtree(receipts)
    with pytest.raises(TabgapError, match="has no receipt in results/.tabgap"):
        finish(choose())
