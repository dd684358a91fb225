"""A run's state in its folder. One run holds it at a time, and a killed one leaves no lock."""

import fcntl
import os
import shutil
from pathlib import Path

STATE = Path(".snakemake")
FAILURES = STATE / "failures"
"""Each failed job leaves its cause here, for the run's last lines."""


def claim_folder(state: Path) -> bool:
    """Hold `state` (Snakemake's own folder) until this process ends. False if another does.

    The system frees this lock when its process dies, so whoever gets it knows that Snakemake's
    lock files are stale, and removes them.
    """
    state.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(state / "tabgap.lock", os.O_WRONLY | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        return True  # a file system without locks: Snakemake's own still guard the folder
    shutil.rmtree(state / "locks", ignore_errors=True)
    return True
