"""A real SLURM cluster of one node with 2 cores, for a test and a benchmark."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from tests.conftest import ROOT

CONTROLLER = ROOT / "profiles" / "slurm" / "controller.sbatch"
_FIELDS = {"id": "%i", "rule": "%k", "state": "%T", "limit": "%l", "cores": "%C", "memory": "%m"}


def why_there_can_be_none():
    if not shutil.which("slurmctld", path=f"{os.environ['PATH']}:/usr/sbin"):
        return "SLURM's daemons are not installed"
    if subprocess.run(["unshare", "--uts", "true"], capture_output=True).returncode:
        return "a local cluster needs root, and the right to make a UTS namespace"
    return None


class Cluster:
    def __init__(self, env):
        self.env, self._seen = env, {}

    def ask(self, *command, folder=None):
        words = list(map(str, command))
        return subprocess.check_output(words, env=self.env, cwd=folder, text=True).strip()

    def submit(self, folder, *arguments):
        """The id of a controller that the shipped script has started."""
        return self.ask("sbatch", "--parsable", CONTROLLER, *arguments, folder=folder)

    def jobs(self):
        """Every job that was ever seen here, by id."""
        lines = self.ask("squeue", "-h", "--states=all", "-o", "|".join(_FIELDS.values()))
        self._seen |= {line.split("|")[0]: line.split("|") for line in lines.splitlines()}
        return pd.DataFrame(self._seen.values(), columns=list(_FIELDS)).set_index("id")

    def until(self, holds, controller):
        """Wait for something to be true of the jobs, and fail if the controller fails first."""
        while not holds(jobs := self.jobs()):
            assert jobs.state[controller] not in ("COMPLETED", "FAILED", "TIMEOUT"), jobs
            time.sleep(0.5)
        return jobs


@contextmanager
def local_cluster():
    script = Path(__file__).with_name("local-slurm")
    # Not under pytest's folder: munge wants a path that everyone may enter.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as state:
        Path(state).chmod(0o755)
        env = os.environ | {"LOCAL_SLURM_DIR": state, "SLURM_CONF": f"{state}/slurm.conf"}
        path = f"{state}/bin:{Path(sys.executable).parent}:{env['PATH']}"
        try:
            subprocess.run([script, "up"], env=env, check=True)
            yield Cluster(env | {"PATH": path, "PYTHONPATH": str(ROOT / "src")})
        finally:
            subprocess.run([script, "down"], env=env, check=True)
