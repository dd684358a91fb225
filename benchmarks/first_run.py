"""The default run, the dry runs and the smoke run, each from an empty folder."""

import shutil

from benchmarks.harness import FOLDER, ROOT, jobs_by_rule, report, workflow

TARGETS = "all ranking grid_search optimize performance fit_prior prior_ablation"
SMOKE = [*TARGETS.split(), "--configfile", ROOT / "config" / "smoke.yaml"]
PAPER = ["--profile", ROOT / "profiles" / "slurm", "--configfile", ROOT / "config" / "paper.yaml"]
RUNS = {
    "dry run": (["-n"], 5),
    "dry run of 871,776 configurations": (["grid_search", "-n", *PAPER], 10),
    "default run": ([], 480),
    "smoke run": (SMOKE, 120),
}


def main():
    held = []
    for name, (arguments, bar) in RUNS.items():
        folder = FOLDER / name.replace(" ", "_")
        shutil.rmtree(folder, ignore_errors=True)
        wall, cpu = workflow(folder, *arguments)
        held.append(report(name, f"{wall:.1f} s, {cpu:.0f} CPU s", f"{bar} s", wall <= bar))
        if "-n" not in arguments:
            print(jobs_by_rule(folder))
    return all(held)


if __name__ == "__main__":
    raise SystemExit(not main())
