"""What a run asks SLURM: how large a job may be, and what has become of its jobs.

Jobs are followed with `squeue` alone. Not every cluster keeps accounts for `sacct`.
"""

import math
import os
import re
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tabgap.content import digests
from tabgap.errors import TabgapError
from tabgap.runs.run import say

COMPLETED = "COMPLETED"
_ENDS = "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT"
_NEVER = re.compile(
    "Partition(Config|TimeLimit|NodeLimit)|BadConstraints|MaxMemPerLimit|InvalidQOS"
    "|(Account|QOS)NotAllowed|DependencyNeverSatisfied|JobHoldMaxRequeue"
    r"|(QOS|Assoc)Max\w+Per(Job|Node)\w*|QOSMin\w+"
)
"""The reasons for pending that no wait can mend, unlike a limit on all of a user's jobs."""


def _ask(*command: str) -> list[str]:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise TabgapError(f"could not run SLURM's {command[0]}: {error}") from None
    if done.returncode:
        raise TabgapError(f"SLURM's {command[0]} failed: {done.stderr.strip()}")
    return done.stdout.splitlines()


@dataclass(frozen=True)
class Allocation:
    """What the run's own controller holds, if it is a job."""

    node: str = ""
    cores: int = 0
    mb: int = 0
    is_restarted: bool = False
    """Whether SLURM has put it back in the queue and started it again, as at its time limit."""

    @classmethod
    def leave(cls) -> "Allocation":
        """Clear the job's variables, which the jobs that it submits would take for their own."""
        if "SLURM_JOB_ID" not in os.environ:
            return cls()
        names = [name for name in os.environ if name.startswith("SLURM_") and name != "SLURM_CONF"]
        held = {name: os.environ.pop(name) for name in names}
        cores = int(held.get("SLURM_CPUS_ON_NODE", 1))
        mb = held.get("SLURM_MEM_PER_NODE") or cores * int(held.get("SLURM_MEM_PER_CPU", 0))
        restarts = int(held.get("SLURM_RESTART_COUNT", 0))
        return cls(os.getenv("SLURMD_NODENAME", ""), cores, int(mb), restarts > 0)


@dataclass(frozen=True)
class Limits:
    """The most that one job can be given."""

    cores: float
    mb: float
    minutes: float


def limits_of(partition: str, controller: Allocation) -> Limits:
    """The named partition's, or else the default one's. Of several, as in `a,b`, the least."""
    lines = _ask("scontrol", "--all", "--oneliner", "show", "partition")
    found = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines]
    known = {keys["PartitionName"]: keys for keys in found if keys}
    default = [name for name, keys in known.items() if keys["Default"] == "YES"]
    names = partition.split(",") if partition else default
    if not names or not known.keys() >= set(names):
        lacking = f"partition {partition}" if partition else "default partition"
        raise TabgapError(
            f"this cluster has no {lacking}. Name one of these in the profile: {', '.join(known)}."
        )
    limits = [_limits(known[name], controller) for name in names]
    return Limits(
        min(limit.cores for limit in limits),
        min(limit.mb for limit in limits),
        min(limit.minutes for limit in limits),
    )


def _limits(partition: dict[str, str], controller: Allocation) -> Limits:
    def limit(key: str) -> float:
        value = partition.get(key, "")
        return float(value) if value.isdigit() else math.inf

    name, nodes = partition["PartitionName"], []
    for line in _ask("sinfo", "--noheader", "--Node", f"--partition={name}", "--format=%N %c %m"):
        node, cores, mb = line.split()
        # On a cluster of one node, a job that needs the controller's share would wait for ever.
        held = controller if node == controller.node else Allocation()
        nodes.append((min(int(cores), limit("MaxCPUsPerNode")) - held.cores, int(mb) - held.mb))
    free = [node for node in nodes if min(node) > 0]
    if not free:
        raise TabgapError(f"no job can start: partition {name} has no room beside this controller")
    most_cores, its_mb = max(free)
    most_mb = min(its_mb, limit("MaxMemPerNode"), most_cores * limit("MaxMemPerCPU"))
    times = [partition["MaxTime"]]
    qos = partition.get("QoS", "N/A")
    if qos != "N/A":  # where Isambard keeps its 24 hours
        with suppress(TabgapError):  # some sites hide it; a job that asks too much then says so
            times += _ask("sacctmgr", "-nP", "show", "qos", qos, "format=MaxWall")
    return Limits(most_cores, most_mb, min(map(_minutes, times)))


def _minutes(limit: str) -> float:
    """From SLURM's [days-]hours:minutes:seconds. Anything else stands for no limit."""
    parts = re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):\d+", limit.strip())
    if not parts:
        return math.inf
    days, hours, minutes = (int(part or 0) for part in parts.groups())
    return (days * 24 + hours) * 60 + minutes


@dataclass(frozen=True)
class Status:
    state: str
    reason: str

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDS.split()

    @property
    def can_never_start(self) -> bool:
        return self.state == "PENDING" and bool(_NEVER.fullmatch(self.reason))


def job_name(results: Path) -> str:
    """How the names of a results folder's jobs begin, in every run."""
    return f"tabgap-{digests.of_values(str(results.resolve()))[:8]}"


def statuses(name: str) -> dict[str, Status]:
    """By id, each of the user's jobs whose name begins so. SLURM soon forgets one that ended."""
    lines = _ask("squeue", "--me", "--all", "--noheader", "--states=all", "--format=%i|%T|%r|%j")
    rows = (line.split("|", 3) for line in lines)
    return {row[0]: Status(*row[1:3]) for row in rows if row[-1].startswith(name)}


def unfinished(found: Mapping[str, Status]) -> list[str]:
    return [id for id, status in found.items() if not status.has_ended]


def cancel(ids: Sequence[str]) -> None:
    if ids:
        with suppress(TabgapError):  # as when one has just ended
            _ask("scancel", *ids)


def wait_for_earlier_jobs(name: str, pause: float) -> None:
    """Let the jobs of a controller that was killed end, so that their work is kept."""
    found = statuses(name)
    live = unfinished(found)
    if live:
        say(f"Waiting for an earlier run's jobs. To drop them: scancel {' '.join(live)}")
    while unfinished(found):
        cancel([id for id, status in found.items() if status.can_never_start])
        time.sleep(pause)
        with suppress(TabgapError):  # SLURM is restarting, and will be asked again
            found = statuses(name)
