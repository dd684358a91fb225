"""What every script shares: a log, and a cause that reaches the user when it fails."""

import atexit
import errno
import gc
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tabgap import fingerprint
from tabgap.errors import TabgapError, describe
from tabgap.run_folder import FAILURES

# A fifth of a job's start-up and exit would be the garbage collector's walks over imported modules.
gc.set_threshold(10_000)
atexit.register(gc.freeze)


@contextmanager
def job(snakemake: Any) -> Iterator[None]:
    """Send the job's output to its log. On failure, leave the cause for the run's last lines."""
    log = snakemake.log[0]
    note = FAILURES / fingerprint.of_values(log)
    terminal = os.fdopen(os.dup(2), "w")
    try:
        note.unlink(missing_ok=True)  # from an earlier attempt
        with Path(log).open("w") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        yield
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        cause = _cause(error, snakemake.rule, log)
        try:
            FAILURES.mkdir(exist_ok=True)
            note.write_text(cause, errors="backslashreplace")
        except OSError:
            print(f"tabgap: {cause}", file=terminal, flush=True)
        with suppress(OSError):
            traceback.print_exc()
        sys.exit(1)


def _cause(error: Exception, rule: str, log: str) -> str:
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return "the disk is full. Free some space and run again: finished jobs are kept."
    if isinstance(error, TabgapError):
        return str(error)
    return f"{rule} failed with {describe(error)}\nThe traceback is in {log}"


def without_scikit_learn() -> None:
    """XGBoost imports scikit-learn if it can, which takes longer than a small job's work."""
    sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]
