"""The rules show what the plan's jobs read: no less, and no more."""

import os
import sys
import tomllib
from collections import defaultdict
from importlib.metadata import version
from unittest.mock import patch

import pytest
from packaging.requirements import Requirement
from packaging.version import Version
from snakemake.api import SnakemakeApi
from snakemake.logging import logger
from snakemake.settings.types import ResourceSettings

from tabgap.bridge.directives import planned_inputs, require_declared
from tabgap.config import load_config
from tabgap.errors import TabgapError
from tabgap.plan import Plan
from tests.conftest import ROOT

STUDY = {"learner": "mine:Net", "suite": "tabarena", "seeds": 2}
CONFIGS = [
    {},
    {
        "corpora": {"t4": {"source": "t4"}, "saved": {"source": "dump", "path": "saved"}},
        "pairs": [["tabicl", "t4"]],
        "performance": {"prior": "tabicl_shaped", "benchmarks": {"a": {"source": "tabarena"}}},
        "train": STUDY | {"priors": ["saved", "forest"]},
        "advise": STUDY,
        "improve_prior": STUDY | {"columns_of": "rdatasets_spare"},
    },
    {
        "performance": {"model": "small", "prior": "tabicl"},
        "leaderboard": {"with_regression": True},
        "improve_prior": {"part": "final"},
    },
]
"""Between them, they give each rule every input that it can have."""


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    found = []
    with pytest.MonkeyPatch.context() as context:
        context.chdir(tmp_path_factory.mktemp("rules"))
        for overrides in CONFIGS:
            plan = Plan(load_config([], overrides))
            plan.report(plan.sections, lambda job: False)
            found += plan.jobs.values()
    return found


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    with (
        patch.dict(os.environ),
        patch.object(sys, "path", list(sys.path)),
        patch.object(logger, "filters", []),
        SnakemakeApi() as api,
    ):
        workflow = api.workflow(
            ResourceSettings(cores=1),
            snakefile=ROOT / "Snakefile",
            workdir=tmp_path_factory.mktemp("rules"),
        )
        return {rule.name: rule for rule in workflow._workflow.rules if rule.output}


def test_each_rule_has_jobs_and_each_job_a_rule(jobs, rules):
    assert {job.rule for job in jobs} == rules.keys()


def test_a_rules_inputs_are_those_of_its_jobs(jobs, rules):
    declared = {
        f"{rule.name}: {name}": set(given.outputs)
        for rule in rules.values()
        for name, given in planned_inputs(rule).items()
    }
    read = defaultdict(set)
    for job in jobs:
        for name, files in job.inputs.items():
            place = f"{job.rule}: {name}"
            for file in files:
                maker = file.job.rule
                assert file.name in dict(rules[maker].output.items())
                is_taken_whole = maker in declared.get(place, ())
                read[place].add(maker if is_taken_whole else f"{maker}.{file.name}")
    differing = {place: declared.get(place, set()) ^ read[place] for place in {*declared, *read}}
    differing = {place: outputs for place, outputs in differing.items() if outputs}
    assert not differing, "an input that only some configs give needs one of those in CONFIGS"


def test_a_run_is_told_the_input_that_a_rule_lacks(jobs, rules):
    inputs = {name: planned_inputs(rule) for name, rule in rules.items()}
    require_declared(jobs, inputs)
    del inputs["score_grid"]["lookups"]
    with pytest.raises(TabgapError, match=r'score_grid lacks.*lookups=planned\("draw_grid.lookup'):
        require_declared(jobs, inputs)


@pytest.mark.parametrize("package", ["snakemake", "snakemake-executor-plugin-slurm"])
def test_only_the_tested_series_of_what_the_bridge_patches_can_be_installed(package):
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    allowed = {given.name: given.specifier for given in map(Requirement, declared)}[package]
    tested = Version(version(package))
    series = [f"{tested.major}.{tested.minor + step}" for step in (-1, 0, 1)]
    assert [release in allowed for release in series] == [False, True, False]
