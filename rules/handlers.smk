# What happens before the first job and after the last.

import shutil

from tabgap.run_folder import FAILURES


def start_run():
    outputs = [path for job in workflow.dag.jobs for path in job.output]
    figures = [f"{RESULTS}/figures/{name}" for name in STAGES]
    if taken := provenance.not_ours(Path(RESULTS), [REPORT, *figures, *outputs]):
        stop(
            f"{taken[0]} is not from this workflow, which would replace it. "
            "Move it, or set `results` to another folder."
        )
    shutil.rmtree(FAILURES, ignore_errors=True)
    provenance.mark(Path(RESULTS), STATE)
    for job in workflow.dag.needrun_jobs():
        job.params  # fingerprints the corpora that this run needs, and no other
    stored.write_json(VERSIONS, VERSIONS_FILE)


def show_failures():
    """Repeat each distinct cause that a job recorded, as the run's last lines."""
    for cause in dict.fromkeys(path.read_text() for path in sorted(FAILURES.glob("*"))):
        print(f"\ntabgap: {cause}", file=sys.stderr)


def show_outcome():
    if Path(REPORT).exists():
        for row in stored.read_frame(table("corpora")[1]).itertuples():
            counts = f"{row.found} tables found, {row.used} used, {row.skipped} skipped"
            print(f"{row.corpus}: {counts}", file=sys.stderr)
        print(f"Report: {REPORT}", file=sys.stderr)
