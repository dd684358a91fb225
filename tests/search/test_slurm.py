import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd
import pytest

from tests.conftest import ROOT, Project
from tests.workflow import toy
from tests.workflow.toy import CONFIG

GRID = "results/grid/configurations.parquet"
PROFILE = ["--profile", ROOT / "profiles" / "slurm"]
QUICK_POLLS = ["--slurm-init-seconds-before-status-checks=2", "--seconds-between-status-checks=2"]
# The first shard to start on the cluster writes its job id, and waits to be cancelled.
VICTIM = """
import os, time
if "SLURM_JOB_ID" in os.environ:
    try:
        os.symlink(os.environ["SLURM_JOB_ID"], "victim")
        time.sleep(600)
    except FileExistsError:
        with open("survivors", "a") as file:
            print(os.environ["SLURM_JOB_ID"], file=file)
"""


@pytest.fixture
def cluster():
    if not shutil.which("slurmctld", path=f"{os.environ['PATH']}:/usr/sbin"):
        pytest.skip("SLURM's daemons are not installed")
    if subprocess.run(["unshare", "--uts", "true"], capture_output=True).returncode:
        pytest.skip("a local cluster needs root, and the right to make a UTS namespace")
    script = Path(__file__).with_name("local-slurm")
    # Not under pytest's folder: munge wants a path that everyone may enter.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as state:
        Path(state).chmod(0o755)
        env = os.environ | {"LOCAL_SLURM_DIR": state}
        try:
            subprocess.run([script, "up"], env=env, check=True)
            yield env | {"SLURM_CONF": f"{state}/slurm.conf", "PATH": f"{state}/bin:{env['PATH']}"}
        finally:
            subprocess.run([script, "down"], env=env, check=True)


def test_the_profile_plans_the_papers_grid_without_slurm(project):
    arguments = [*PROFILE, "-n", "--configfile", ROOT / "config" / "paper.yaml"]
    for program in ("bash", "which"):
        (project.folder / program).symlink_to(shutil.which(program))
    output = project.run("grid_search", *arguments, env={"PATH": str(project.folder)})
    assert "draw_grid" in output


def test_a_cancelled_shard_is_retried_and_the_table_is_that_of_a_local_run(cluster, tmp_path):
    local, remote = Project(tmp_path / "local"), Project(tmp_path / "remote")
    for project in (local, remote):
        project.folder.mkdir()
        toy.set_up(project, grid=CONFIG["grid"] | {"draw_shards": 1 if project is local else 2})
        with (project.folder / "my_prior.py").open("a") as file:
            file.write(VICTIM)
    local.run(GRID)

    command = remote.command(GRID, *PROFILE, *QUICK_POLLS, "--set-threads", "draw_grid=1")
    with subprocess.Popen(command, cwd=remote.folder, env=cluster) as run:
        try:
            while not (remote.folder / "victim").is_symlink():
                assert run.poll() is None
                time.sleep(0.2)
            victim = (remote.folder / "victim").readlink().name
            subprocess.run(["scancel", victim], env=cluster, check=True)
            assert run.wait(timeout=900) == 0
        finally:
            run.kill()
    survivors = set((remote.folder / "survivors").read_text().split())
    assert len(survivors) == 2  # the other shard once, and the retry
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(each.folder / GRID) for each in (local, remote))
    )
