"""Kill, interrupt and starve the smoke run, then check its tables against an undisturbed run's.

The stops follow one another in one folder, so each run also takes up what the last one left.
The full disk needs root, to mount a small file system.
"""

import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np

from benchmarks.first_run import SMOKE
from benchmarks.harness import FOLDER, ROOT, report, workflow
from tests.conftest import start_as_from_a_terminal

KILLS, INTERRUPTS, FULL_DISKS = 20, 2, 3
COMMAND = [sys.executable, "-m", "snakemake", *SMOKE, "--cores=2", "-s", ROOT / "Snakefile"]


def tables(folder):
    return {path.name: path.read_bytes() for path in (folder / "results/tables").glob("*.csv")}


def disturb(folder, jobs, delay, action):
    """Call `action(process)` a moment after `jobs` jobs have finished. Gives status and output."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with start_as_from_a_terminal(COMMAND, cwd=folder, **pipes) as run:
        for line in run.stdout:
            if line.startswith(f"{jobs} of "):
                time.sleep(delay)
                action(run)
                break
        output = run.stdout.read()
    return run.returncode, output


def fill(folder):
    subprocess.run(["dd", "if=/dev/zero", f"of={folder}/ballast", "bs=1M"], capture_output=True)


def main():
    calm, disturbed = FOLDER / "smoke_run", FOLDER / "faults"
    workflow(calm, *SMOKE)
    steps = sum(1 for _ in (calm / "results/benchmarks").rglob("*.tsv"))
    shutil.rmtree(disturbed, ignore_errors=True)
    disturbed.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", disturbed], check=True)
    try:
        rng = np.random.default_rng(0)
        faults = ["SIGKILL"] * KILLS + ["SIGINT"] * INTERRUPTS + ["full disk"] * FULL_DISKS
        # One point in each stretch of the run, so that every stage is hit.
        points = (np.arange(len(faults)) + rng.random(len(faults))) * (steps - 4) / len(faults)
        stopped = done = 0
        for fault, point in zip(rng.permutation(faults), points, strict=True):

            def action(run, fault=fault):
                fill(disturbed) if fault == "full disk" else os.killpg(
                    run.pid, signal.Signals[fault]
                )

            jobs = max(1, round(point) - done)
            status, output = disturb(disturbed, jobs, rng.uniform(0, 0.5), action)
            (disturbed / "ballast").unlink(missing_ok=True)
            stopped += status != 0 and (fault != "full disk" or "the disk is full" in output)
            done = sum(1 for _ in (disturbed / "results/benchmarks").rglob("*.tsv"))
            print(f"{fault} at {done} of {steps} jobs: {output.strip()[-110:]!r}", flush=True)
        workflow(disturbed, *SMOKE)
        expected, got = tables(calm), tables(disturbed)
    finally:
        subprocess.run(["umount", "--lazy", disturbed], check=True)
    different = [name for name in expected if expected[name] != got.get(name)]
    return all(
        [
            report("runs stopped as meant", stopped, len(faults), stopped == len(faults)),
            report(f"tables of {len(expected)} that differ", different, "none", not different),
        ]
    )


if __name__ == "__main__":
    raise SystemExit(not main())
