"""Which cheap measure of a prior predicts the score of its models?

The measures, the priors and their halves were fixed before any of these priors was scored. One
measure is chosen on the first half, and is reported on the second, which shares no generator with
it. All of it is at the `quick` budget, on the tuning tasks. It takes about 45 CPU minutes, and goes
on from where it was stopped. The priors of extras that are not installed are left out.
"""

import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import yaml
from scipy import stats

from benchmarks.harness import FOLDER, ROOT, report
from tabgap import stored
from tabgap.features import task, traits
from tabgap.features.profile import FeatureSettings, Profile
from tabgap.training.prior_tables import read_drawn

HERE = FOLDER / "predictors"
MEASURES = {
    "gap_full": "the gap in the paper's features",
    "gap_columns": "the gap in columns",
    "gap_dependence": "the gap in dependence",
    "gap_targets": "the gap in targets",
    "gap_parts": "the mean of those three",
    "reach": "reach",
    "learnable": "the learnable share",
    "best_auc": "the best simple model's mean AUC",
    "nonlinear": "the share of learnable targets that are nonlinear",
    "distance_full": "the tasks' distance to the training tables, in the paper's features",
    "distance_traits": "the same in traits",
    "distance_task": "the same in targets",
}


def setting(source, **params):
    return {"source": source, "params": params}


def learnable(prior):
    return setting("filter", prior=prior, learnable=True)


def example(file):
    return {"source": "python", "function": f"{ROOT}/examples/{file}.py:sample"}


# By generator, each prior's config entry. None stands for a built-in name, or a fitted row.
CHOSEN_ON = {
    "tabicl_v1": dict.fromkeys(["tabicl_v1", "tabicl_v1_mlp", "tabicl_v1_tree", "fitted_tabicl_v1"])
    | {"v1_learnable": learnable("tabicl_v1"), "v1_binary": setting("tabicl_v1", max_classes=2)},
    "forest": dict.fromkeys(["forest", "fitted_forest"])
    | {"forest_shallow": setting("forest", max_depth=3), "forest_learnable": learnable("forest")},
    "tabpfn": {"tabpfn_v1": None, "tabpfn_learnable": learnable("tabpfn_v1")},
    "real": {"real_targets": None, "real_learnable": learnable("real_targets")},
}
REPORTED_ON = {
    "tabicl_v2": dict.fromkeys(["tabicl_v2", "tabicl_v2_unfiltered", "fitted_tabicl_v2"])
    | {"v2_small_graphs": setting("tabicl_v2", max_n_nodes=4)},
    "example": {"example": example("my_prior"), "fitted_example": None}
    | {f"step_{step}": example(f"design/step_{step}") for step in (1, 2, 3)},
    "synthefy_nori": {"nori": None, "nori_learnable": learnable("nori")},
    "tabgap_v1": dict.fromkeys(["tabgap_v1", "fitted_tabgap_v1"])
    | {"own_learnable": learnable("tabgap_v1")},
}


def installed(half):
    absent = {name for name in ("tabpfn", "synthefy_nori") if not find_spec(name)}
    absent |= set(sys.argv[1:])
    if left_out := absent & half.keys():
        print(f"left out: {', '.join(left_out)}")
    return {name: of for generator in half.keys() - absent for name, of in half[generator].items()}


def run(priors):
    names = sorted(priors)
    board = {
        "priors": [name for name in names if not name.startswith("fitted_")],
        "fitted": [name.removeprefix("fitted_") for name in names if name.startswith("fitted_")],
        "budget": "quick",
        "part": "tuning",
        "tables": 200,
    }
    config = {"corpora": {name: of for name, of in priors.items() if of}, "leaderboard": board}
    stored.write_text(yaml.safe_dump(config), HERE / "config" / "config.yaml")
    subprocess.run([sys.executable, "-m", "tabgap", "run", "leaderboard"], cwd=HERE, check=True)


def of_targets(prior):
    tables, _ = read_drawn(list(HERE.glob(f"results/models/leaderboard/{prior}/*/tables-*")))
    vectors = [task.task(Profile(table, FeatureSettings()))[:1] for table in tables.values()]
    values = traits.readings("task", np.vstack(vectors))
    return {name: np.nanmean(values[f"{name}_class"]) for name in ("best_auc", "nonlinear")}


def measured():
    board, by_task = (
        stored.read_frame(HERE / f"results/tables/leaderboard{end}.parquet").set_index("prior")
        for end in ("", "_by_task")
    )
    board["gap_parts"] = board[["gap_columns", "gap_dependence", "gap_targets"]].mean(axis=1)
    distances = by_task.pivot_table("distance", "prior", "feature_set", "median")
    targets = pd.DataFrame(map(of_targets, board.index), board.index)
    return board.join([distances.add_prefix("distance_"), targets])


def main():
    halves = {"chosen on": installed(CHOSEN_ON), "reported on": installed(REPORTED_ON)}
    run(halves["chosen on"] | halves["reported on"])
    board = measured()
    print(board[["score", *MEASURES]].round(3).to_string())
    rho = pd.DataFrame(
        {
            name: board.loc[list(half), list(MEASURES)].corrwith(board.score, method="spearman")
            for name, half in (halves | {"all": board.index}).items()
        }
    )
    print(rho.rename(index=MEASURES).round(2).to_string())
    print(stored.read_frame(HERE / "results/tables/leaderboard_coverage.parquet").round(3))

    best = rho["chosen on"].abs().idxmax()
    held_out = rho["reported on"][best] * np.sign(rho["chosen on"][best])
    # Fisher's interval, with Fieller's variance for ranks. Variants of one generator are alike, so
    # it is if anything too narrow.
    spread = np.sqrt(1.06 / (len(halves["reported on"]) - 3))
    low, high = np.tanh(stats.norm.interval(0.95, np.arctanh(held_out), spread))
    shown = f"{held_out:.2f} [{low:.2f}, {high:.2f}]"
    return report(f"held-out ρ of {MEASURES[best]}", shown, "0.8", held_out >= 0.8)


if __name__ == "__main__":
    raise SystemExit(not main())
