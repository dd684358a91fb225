# In: the config files and the command line. Out: CONFIG, checked, and this folder's lock.

import os
import sys
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(str(workflow.current_basedir)).parent
if (ROOT / "src").is_dir():
    # A checkout runs its own library, here and in every job, whatever is installed.
    sys.path.insert(0, str(ROOT / "src"))
    search_path = [sys.path[0], *filter(None, os.getenv("PYTHONPATH", "").split(os.pathsep))]
    os.environ.update(PYTHONPATH=os.pathsep.join(dict.fromkeys(search_path)))

# So that a user's prior that draws in the order of a set gives the same tables in every job.
os.environ.setdefault("PYTHONHASHSEED", "0")

from snakemake.logging import logger

from tabgap import provenance
from tabgap.config import load_config, own_config_files
from tabgap.errors import TabgapError
from tabgap.run_folder import STATE, claim_folder

# Of the lines that Snakemake prints for each job, the count of steps is enough.
logger.addFilter(lambda record: not str(record.msg).startswith(("Select jobs", "Execute ")))


def stop(message):
    """End with one line. Snakemake would bury an exception, even SystemExit, in a traceback."""
    sys.stdout.flush()
    print(f"tabgap: {message}", file=sys.stderr, flush=True)
    os._exit(2)


@contextmanager
def checking_config(key=None):
    """Stop the run on a fault that shows before any job."""
    try:
        yield
    except TabgapError as error:
        stop(f"bad config: {key}: {error}" if key else f"bad config: {error}")


# Not the `configfile` directive, which would merge a redefined corpus with its old keys.
with checking_config():
    CONFIG = load_config(
        [*own_config_files(), *workflow.config_settings.configfiles],
        workflow.config_settings.config,
    )

if workflow.is_main_process and not claim_folder(STATE):
    if not workflow.output_settings.dryrun:
        stop("another run is using this folder. Wait for it to end, or run in another folder.")

if provenance.has_lost_its_records(Path(CONFIG.results), STATE):
    stop(
        f"{CONFIG.results} was made under another name or with another .snakemake folder, so "
        "nothing tells what in it is out of date. Restore those, or move it away to start afresh."
    )
