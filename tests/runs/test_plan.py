"""Which jobs a config plans, and which of them a change reaches. No job is run."""

import shutil

import pytest

from tabgap.config import load_config
from tabgap.content import code
from tabgap.errors import TabgapError
from tabgap.plan import TARGETS, Plan
from tabgap.runs.job import Code, Job, with_upstream
from tests.workflow import toy

SMALL = {"performance": {"model": "small"}, "feature_sets": ["full"]}


def recipes(**overrides):
    plan = Plan(load_config([], SMALL | overrides))
    jobs = with_upstream(list(plan.sections.values()))
    return {(job.rule, *map(str, job.wildcards.values())): job.recipe for job in jobs}


def changed(before, after):
    return {job for job in after if after[job] != before.get(job)}


def rules(jobs):
    return {rule for rule, *_ in jobs} - {"build_section"}


def forget():
    for function in (code.of_definition, code.reached_from, code._locate, code._outline_of):
        function.cache_clear()


@pytest.fixture(scope="module")
def before():
    return recipes()


@pytest.fixture
def edited(tmp_path, monkeypatch, before):
    """The jobs whose own recipe changes when a text in the library is replaced."""
    library = shutil.copytree(code.LIBRARY, tmp_path / "tabgap")
    monkeypatch.setattr(code, "LIBRARY", library)

    def edit(module, old, new):
        toy.edit(library / module, old, new)
        forget()
        return changed(before, recipes())

    yield edit
    forget()


def test_every_target_is_planned_and_a_fault_stops_only_its_own():
    assert Plan(load_config([])).sections.keys() == TARGETS.keys()
    plan = Plan(load_config([], {"fit_prior": {"base": "uci"}}))
    assert "all" in plan.sections and "fit_prior" not in plan.sections
    with pytest.raises(TabgapError, match="fit_prior.base: uci holds real tables"):
        plan.report({"fit_prior"}, lambda job: False)


def test_inputs_are_named_as_the_functions_arguments_are():
    job = Plan(load_config([])).find("score_grid", {"shard": 0})
    assert list(job.inputs) == ["features", "lookups", "uses", "real"]
    assert {file.job.rule for file in job.inputs["lookups"]} == {"draw_grid"}


def test_another_feature_set_adds_only_its_own_jobs(before):
    jobs = changed(before, recipes(feature_sets=["full", "scalars"]))
    assert rules(jobs) == {"compare", "reduce_comparisons", "score_fitted"}
    assert {job[-1] for job in jobs if job[0] == "compare"} == {"scalars"}


def test_another_seed_adds_only_its_own_jobs(before):
    jobs = changed(before, recipes(seeds=[0, 1, 2, 7]))
    assert all("7" in job or job[0].startswith(("reduce", "build_section")) for job in jobs)


def test_time_limits_and_the_place_of_the_results_change_no_recipe(before):
    corpora = {"tabicl": {"source": "tabicl_v1", "params": {"interpolate": True}, "timeout": 7}}
    performance = {"model": "small", "timeout": 7}
    after = recipes(corpora=corpora, grid={"timeout": 7}, performance=performance, results="else")
    assert not changed(before, after)


def test_a_features_code_reaches_no_draw_and_no_model(edited):
    reached = rules(edited("features/paper.py", "+ EDGE)", "+ 2 * EDGE)"))
    assert {"featurize", "featurize_grid", "validate", "measure_distances"} <= reached
    assert not reached & {"build_shard", "draw_grid", "pretrain_small_model", "score_tabicl"}


def test_one_priors_code_reaches_no_other_corpus(edited):
    jobs = edited("priors/tabicl/engine.py", "batch_size_per_gp=1", "batch_size_per_gp=2")
    assert {job[1].partition("@")[0] for job in jobs if job[0] == "build_shard"} == {
        "tabicl",
        "tabicl_shaped",
    }


@pytest.mark.slow
def test_comments_docstrings_help_and_a_new_feature_set_reach_nothing(edited):
    assert not edited("errors.py", "class TabgapError", "# a comment\nclass TabgapError")
    assert not edited("features/profile.py", "The paper's values", "Its values")
    assert not edited("commands/compare.py", "How many cores", "The number of cores")
    new = 'def new(profile):\n    return 1\nFEATURE_SETS = {"new": FeatureSet(new, new),'
    assert not edited("features/sets.py", "FEATURE_SETS = {", new)


@pytest.mark.parametrize(
    "importing",
    [
        "from .helper import step",
        "from ..inner.helper import step",
        "from . import helper\nstep = helper.step",
        "from .helper import *",
        "try:\n    from ...helper import step\nexcept ImportError:\n    from .helper import step",
    ],
)
@pytest.mark.parametrize("package", ["tabgap", "outside"])
def test_code_behind_a_relative_import_or_outside_counts(importing, package, tmp_path, monkeypatch):
    monkeypatch.setattr(code, "LIBRARY", tmp_path / "tabgap")
    monkeypatch.syspath_prepend(tmp_path)
    folder = tmp_path / package / "inner"
    folder.mkdir(parents=True)
    (folder / "main.py").write_text(f"{importing}\ndef work():\n    return step()")

    def digest(helper):
        (folder / "helper.py").write_text(helper)
        try:
            return Job("any", {}, len, {"code": Code(f"{package}.inner.main.work")}).recipe["code"]
        finally:
            forget()

    first = digest("def step():\n    return 1")
    assert digest("def step():\n    return 1  # one") == first
    assert digest("def step():\n    return 2") != first


def test_every_prior_of_the_ablation_is_searched_for_the_tasks():
    corpora = {"replay": {"source": "real_targets", "params": {"tables": "uci"}}}
    jobs = recipes(corpora=corpora, prior_ablation={"priors": ["replay"]})
    assert {("find_seen_tasks", "ablation", prior) for prior in ("base", "replay")} <= jobs.keys()


def test_a_leaderboard_of_regression_has_no_fitted_row(before):
    def rows(jobs):
        return {job[1] for job in jobs if job[0] == "measure_prior"}

    left = rows(before) - rows(recipes(leaderboard={"problem": "regression"}))
    assert left == {"fitted_tabicl_v1", "fitted_tabicl_v2"}
