"""`tabgap improve tabicl_v1` beside commit 6fc037d's: its CPU time, and what its recipe gains.

python -m benchmarks.improving [A CHECKOUT OF THAT COMMIT]

Both start from nothing, at `quick`. That commit scores by AUC on other tasks, so both recipes are
then trained and scored here, alike.
"""

import os
import shutil

import tabgap
from benchmarks.harness import FOLDER, ROOT, release_checkout, report, timed

RELEASE = "6fc037d"
HERE = FOLDER / "improving"


def improve(name, checkout):
    words = "improve tabicl_v1 --budget quick --cores 2 --out out"
    _, cpu = timed(HERE / name, "tabgap", *words.split(), checkout=checkout)
    recipe = HERE / name / "out/improved/recipe.yaml"
    print(f"{name}: {cpu:.0f} CPU s\n{recipe.read_text()}", flush=True)
    return cpu, recipe


def main():
    shutil.rmtree(HERE, ignore_errors=True)
    cpu, recipe = improve("now", ROOT)
    earlier_cpu, earlier_recipe = improve(RELEASE, release_checkout(RELEASE))
    os.chdir(HERE)
    priors = {"now": recipe, RELEASE: earlier_recipe}
    study = tabgap.train(priors, reference="tabicl_v1", budget="quick")
    print(study)
    gains = study.differences.set_index("prior").difference
    shown = f"{gains['now']:+.3f}", f"{gains[RELEASE]:+.3f}"
    gains_as_much = report("the gain in log skill", *shown, gains["now"] >= gains[RELEASE])
    share = cpu / earlier_cpu
    return (
        report("the share of the CPU time", f"{share:.2f}", "1/3", share <= 1 / 3) and gains_as_much
    )


if __name__ == "__main__":
    raise SystemExit(not main())
