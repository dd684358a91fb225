import asyncio
import shutil
import subprocess
from unittest.mock import Mock

import pytest

from tabgap.bridge.slurm import SlurmHooks
from tabgap.runs import cluster as slurm
from tests.conftest import ROOT, Project
from tests.search.slurm import local_cluster, why_there_can_be_none
from tests.workflow import toy

INDEX = "results/corpora/real/index.parquet"
PROFILE = ["--profile", ROOT / "profiles" / "slurm"]
QUICK_POLLS = "--seconds-between-status-checks=1"


@pytest.fixture(scope="module")
def cluster():
    if reason := why_there_can_be_none():
        pytest.skip(reason)
    with local_cluster() as cluster:
        cluster.ask("scontrol", "update", "PartitionName=grace", "MaxTime=9")
        yield cluster


def test_the_profile_plans_the_papers_grid_without_slurm(project):
    arguments = [*PROFILE, "-n", "--configfile", ROOT / "config" / "paper.yaml"]
    for program in ("bash", "which"):
        (project.folder / program).symlink_to(shutil.which(program))
    output = project.run("grid_search", *arguments, env={"PATH": str(project.folder)})
    assert "draw_grid" in output


def test_a_run_outlives_a_cancelled_job_and_a_killed_controller(cluster, tmp_path):
    local, remote = Project(tmp_path / "local"), Project(tmp_path / "remote")
    for project in (local, remote):
        project.folder.mkdir()
        toy.set_up(project)
    local.run(INDEX)

    def shards(jobs):
        return jobs[jobs.rule.str.contains("build_shard")]

    first = cluster.submit(remote.folder, INDEX, QUICK_POLLS)
    jobs = cluster.until(lambda jobs: len(shards(jobs)) == 1, first)
    cluster.ask("scancel", *shards(jobs).index)
    cluster.until(lambda jobs: len(shards(jobs)) == 2, first)
    cluster.ask("scancel", first)
    second = cluster.submit(remote.folder, INDEX, QUICK_POLLS)
    jobs = cluster.until(lambda jobs: jobs.state[second] == "COMPLETED", second)

    assert sorted(shards(jobs).state) == ["CANCELLED", "COMPLETED"]
    # The plan asks for 8 cores and 20 minutes, and the controller holds one of the node's 2 cores.
    assert set(shards(jobs).cores) == {"1"} and set(shards(jobs).limit) == {"9:00"}
    assert (local.folder / INDEX).read_bytes() == (remote.folder / INDEX).read_bytes()


def test_a_job_that_can_never_start_stops_the_run_with_the_cause(cluster, project):
    toy.set_up(project)
    too_many = ["--set-resources", "build_shard:nodes=2", "build_shard:tasks=2"]
    output = project.run(INDEX, *PROFILE, QUICK_POLLS, *too_many, succeeds=False, env=cluster.env)
    assert "can never start, for SLURM's reason Partition" in output.splitlines()[-1]
    assert not cluster.ask("squeue", "--noheader")


def test_only_the_job_that_trains_goes_to_the_gpu_partition(cluster, project):
    model = {"tables": {"count": 12, "rows": 64, "max_features": 4}, "steps": 2, "width": 8}
    project.configure(train={"priors": ["forest"], "device": "cpu", "budget": {"model": model}})
    partitions = ["--default-resources", "slurm_partition=grace", "gpu_partition=gpus"]
    target = "results/models/train/forest/0/model.pt"
    project.run(target, *PROFILE, QUICK_POLLS, *partitions, env=cluster.env)
    jobs = cluster.jobs()
    drawing, training = (
        cluster.ask("scontrol", "show", "job", *jobs.index[jobs.rule.str.contains(rule)])
        for rule in ("draw_for_model", "train_on_prior")
    )
    assert "Partition=grace" in drawing and "gres:gpu" not in drawing
    assert "Partition=gpus" in training and "gres:gpu:1" in training


def test_a_failed_query_loses_no_job_and_a_forgotten_job_is_not_waited_for(monkeypatch):
    executor, job = Mock(), Mock(external_jobid="7")

    async def still_active():
        return [sent async for sent in SlurmHooks._follow(Mock(), executor, [job], "tabgap-")]

    monkeypatch.setattr(slurm, "statuses", Mock(side_effect=[slurm.TabgapError("down"), {}]))
    assert asyncio.run(still_active()) == [job] and not executor.mock_calls
    assert asyncio.run(still_active()) == []
    executor.report_job_success.assert_called_once_with(job)  # whose outputs Snakemake then checks


def test_a_partitions_limits_include_those_of_its_qos(monkeypatch):
    answers = {
        "scontrol": "PartitionName=a Default=YES QoS=a_qos MaxTime=UNLIMITED MaxMemPerCPU=1000\n"
        "PartitionName=b Default=NO QoS=N/A MaxTime=2-01:30:00 MaxCPUsPerNode=8 MaxMemPerNode=500",
        "sinfo": "small 4 9000\nlarge 144 200000",
        "sacctmgr": "1-00:00:00",
    }

    def run(command, **_):
        return subprocess.CompletedProcess(command, 0, answers[command[0]])

    monkeypatch.setattr(subprocess, "run", run)
    nothing, held = slurm.Allocation(), slurm.Allocation("large", 1, 60_000)
    assert slurm.limits_of("", nothing) == slurm.Limits(144, 144_000, 1440)
    assert slurm.limits_of("a", held) == slurm.Limits(143, 140_000, 1440)
    assert slurm.limits_of("b", nothing) == slurm.Limits(8, 500, 2970)
    assert slurm.limits_of("a,b", nothing) == slurm.Limits(8, 500, 1440)
    with pytest.raises(slurm.TabgapError, match="no partition grace.*: a, b"):
        slurm.limits_of("grace", nothing)
