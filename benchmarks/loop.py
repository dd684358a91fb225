"""What a designer waits for: `compare`, `compare --quick` after an edit, and `make run`.

python -m benchmarks.loop [A CHECKOUT OF THE FIRST RELEASE]
"""

import shutil

from benchmarks.harness import FOLDER, RELEASE, ROOT, release_checkout, report, timed, workflow

HERE = FOLDER / "loop"


def compare(*options):
    words = ["compare", "my_prior:sample", "rdatasets", "--cores=2", *options]
    return timed(HERE / "compare", "tabgap", *words)


def edit(source, skewed):
    (HERE / "compare/my_prior.py").write_text(source.replace("skewed=0.3", f"skewed={skewed}"))


def main():
    shutil.rmtree(HERE, ignore_errors=True)
    (HERE / "compare").mkdir(parents=True)
    edit(source := (ROOT / "examples/my_prior.py").read_text(), 0.3)
    _, first = compare()
    edit(source, 0.4)
    _, again = compare()
    compare("--quick")
    edit(source, 0.5)
    quick, _ = compare("--quick")
    held = [
        report("compare from nothing, CPU s", round(first), 80, first <= 80),
        report("compare after an edit, CPU s", round(again), 80, again <= 80),
        report("compare --quick after an edit, s", f"{quick:.1f}", 15, quick <= 15),
    ]
    now = workflow(HERE / "now")
    before = workflow(HERE / "before", checkout=release_checkout())
    for unit, new, old in zip(("s", "CPU s"), now, before, strict=True):
        shown = f"{new:.0f} of {old:.0f} {unit}, or {new / old:.2f}"
        held.append(report(f"make run against {RELEASE}", shown, 0.5, new <= old / 2))
    return all(held)


if __name__ == "__main__":
    raise SystemExit(not main())
