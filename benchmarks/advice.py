"""Is the advice right? It must find planted defects, and predict what retraining gains.

python -m benchmarks.advice [planted] [held_out]

Finished work is kept, so a run that is stopped goes on where it was.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import pandas as pd

import tabgap
from benchmarks.harness import FOLDER, ROOT, report
from benchmarks.planted import MENDS
from tabgap import stored
from tabgap.config import OWN_CONFIG

HELD_OUT = ["tabicl_v1_mlp", "tabicl_v1_tree", "nori", "tabpfn_v1", "network.py:network"]
"""These played no part in the design of the changes or of their measurement."""
SEEDS = 3


def retrained(prior, recipes, out, seeds):
    """Each recipe's gain over the prior, when both are trained from the start."""
    priors = {"before": prior} | dict(recipes)
    study = tabgap.train(priors, reference="before", budget="quick", seeds=seeds, out=out)
    return study.differences.set_index("prior")[["difference", "difference_low", "difference_high"]]


def planted():
    shutil.copy(ROOT / "benchmarks/planted.py", ".")
    found = 0
    Path("none.yaml").write_text(json.dumps({"source": "python", "function": "planted:sample"}))
    for defect, mends in MENDS.items():
        name = defect.replace(" ", "_")
        entry = {"source": "python", "function": "planted:sample", "params": {"defect": defect}}
        Path(f"{name}.yaml").write_text(json.dumps(entry))
        advice = tabgap.advise(f"{name}.yaml")
        print(f"\n{defect}\n{advice[['change', 'gain', 'gain_low', 'outcome']][:5].round(3)}")
        mend = advice[:2][lambda top, mends=mends: top.change.isin(mends)][:1]
        if len(mend):
            gain = retrained(f"{name}.yaml", mend[["change", "recipe"]].values, f"train/{name}", 3)
            print(gain.round(3), flush=True)
            found += bool(gain.difference_low.iloc[0] > 0)
    defective = {defect: f"{defect.replace(' ', '_')}.yaml" for defect in MENDS}
    print(f"\nWhat each defect costs\n{retrained('none.yaml', defective, 'train/all', 3).round(3)}")
    return report("defects whose mend is in the top two, and holds", found, 8, found >= 8)


def held_out():
    shutil.copy(ROOT / "benchmarks/verdict.py", "network.py")
    # Drawing again under each of their parameters would take most of the time.
    stored.write_text("advise: {parameters: {}}", OWN_CONFIG)
    compared = []
    for number, prior in enumerate(HELD_OUT):
        advice = tabgap.advise(prior)
        chosen = advice.iloc[[0, 1, len(advice) // 2, -2, -1]]
        gains = retrained(prior, chosen[["change", "recipe"]].values, f"train/{number}", SEEDS)
        table = chosen[["change", "gain", "outcome"]].join(gains, on="change").assign(prior=prior)
        rho = table.gain.corr(table.difference, method="spearman")
        print(f"\n{prior}: rho {rho:.2f}\n{table.round(3).to_string()}", flush=True)
        compared.append(table)
    every = pd.concat(compared)
    rho, called = every.gain.corr(every.difference, method="spearman"), every.outcome == "gain"
    failed = (every.difference[called] <= 0).sum()
    follows = report("rho with retraining", f"{rho:.2f}", 0.8, rho >= 0.8)
    shown = f"{failed} of {called.sum()}"
    return (
        report("gains that fail to hold", shown, "1 in 10", failed <= called.sum() / 10) and follows
    )


def main():
    (FOLDER / "advice").mkdir(parents=True, exist_ok=True)
    os.chdir(FOLDER / "advice")
    parts = {"planted": planted, "held_out": held_out}
    return all([parts[name]() for name in sys.argv[1:] or parts])  # noqa: C419 (run them all)


if __name__ == "__main__":
    raise SystemExit(not main())
