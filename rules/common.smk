# In: the config files and the command line. Out: the plan, and the rule that every other one uses.

import os
import sys
from pathlib import Path

ROOT = Path(str(workflow.current_basedir)).parent
if (ROOT / "src").is_dir():
    # A checkout runs its own library, here and in every job, whatever is installed.
    sys.path.insert(0, str(ROOT / "src"))
    search_path = [sys.path[0], *filter(None, os.getenv("PYTHONPATH", "").split(os.pathsep))]
    os.environ.update(PYTHONPATH=os.pathsep.join(dict.fromkeys(search_path)))

from tabgap.bridge import Bridge
from tabgap.bridge.directives import planned, tables
from tabgap.settings import NAME

BRIDGE = Bridge(workflow, ROOT)
REPORT = "<results>/report.html"


pathvars:
    results=str(BRIDGE.results),


wildcard_constraints:
    corpus=f"{NAME}(@{NAME})?",
    a=f"{NAME}(@{NAME})?",
    b=f"_?{NAME}",
    against=NAME,
    benchmark=NAME,
    prior=NAME,
    suite=NAME,
    seed=r"\d+",
    shard=r"\d+",


rule job:
    """What every other rule runs. It is no target."""
    log:
        "<results>/logs/job.log",
    conda:
        str(ROOT / "envs" / "tabgap.yaml")
    threads: BRIDGE.threads
    resources:
        mem_mb=BRIDGE.megabytes,
        runtime=BRIDGE.minutes,
    params:
        command=BRIDGE.command,
    shell:
        "{params.command:q} {threads}"
