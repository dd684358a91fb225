"""Does the order of priors hold from study to study, and does a prior's gap predict its place?

Give the results folders of finished `leaderboard` or `train` runs, such as those of several
learners and budgets. Nothing is trained. A name must stand for the same prior in every folder.
The measures were fixed before the field's priors were scored. The first two are the paper's.
"""

import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.harness import FOLDER, ROOT
from tabgap import stored
from tabgap.holm import holm

MEASURES = ["gap_full", "reach", "gap_columns", "gap_dependence", "gap_targets", "learnable"]
STUDIES = ("leaderboard", "leaderboard_regression", "train")
FEWEST_PRIORS = 4


def spearman(first, second):
    """ρ over the priors that both have, with its 95% interval and a two-sided permutation p.

    The interval is Fisher's, with Bonett and Wright's variance. Variants of one generator are
    alike, so it is if anything too narrow, and p too small.
    """
    both = pd.concat([first, second], axis=1).dropna()
    if len(both) < FEWEST_PRIORS or both.nunique().min() < 2:
        return {"priors": len(both), "rho": np.nan, "low": np.nan, "high": np.nan, "p": np.nan}
    ranks, others = stats.zscore(both.rank().to_numpy()).T
    test = stats.permutation_test(
        (ranks,),
        lambda shuffled, axis: np.mean(shuffled * others, axis=axis),
        permutation_type="pairings",
        n_resamples=50_000,
        random_state=0,
    )
    rho = float(np.clip(test.statistic, -1, 1))
    low = high = np.nan  # a perfect order has no such interval
    if not np.isclose(abs(rho), 1):
        spread = np.sqrt((1 + rho**2 / 2) / (len(both) - 3))
        low, high = np.tanh(stats.norm.interval(0.95, np.arctanh(rho), spread))
    return {"priors": len(both), "rho": rho, "low": low, "high": high, "p": test.pvalue}


def merits(results):
    """By prior, higher for the better one, whichever way the metric runs. `results` is in order."""
    return pd.Series(-np.arange(len(results)), results.prior)


def flips(first, second):
    """Each pair whose order differs, as (the better in `first`, the better in `second`)."""
    shared = [prior for prior in first.index if prior in second.index]
    return [pair for pair in combinations(shared, 2) if second[pair[0]] < second[pair[1]]]


def lead(results, differences, pair):
    """The first's score less the second's, with the p of that pair if the study tested it."""
    scores = results.set_index("prior").score
    tested = differences.p[differences.prior.isin(pair) & differences.minus.isin(pair)]
    p = f"p = {tested.iloc[0]:.3f}" if len(tested) else "not tested"
    return f"{scores[pair[0]] - scores[pair[1]]:+.3f} ({p})"


def show_orders(results, differences):
    for first, second in combinations(results, 2):
        orders = merits(results[first]), merits(results[second])
        found, flipped = spearman(*orders), flips(*orders)
        print(
            "\n{} and {}: ρ = {rho:.2f} [{low:.2f}, {high:.2f}], p = {p:.4f}, over {priors} priors."
            " Pairs that flip: {}".format(first, second, len(flipped), **found)
        )
        for pair in flipped:
            leads = [lead(results[study], differences[study], pair) for study in (first, second)]
            print(f"  {' − '.join(pair)}: {', then '.join(leads)}")


def predictors(results, measures):
    """Each measure's ρ with a study's order, where a positive one says that more is better."""
    found = {name: spearman(measures[name], merits(results)) for name in MEASURES}
    table = pd.DataFrame.from_dict(found, orient="index")
    return table.assign(p_adjusted=holm(table.p.fillna(1).to_numpy())).round(3)


def main(folders):
    results, differences, boards = {}, {}, []
    for folder in folders:
        tables = Path(folder, "tables")
        finished = [name for name in STUDIES if (tables / f"{name}_results.parquet").exists()]
        if not finished:
            sys.exit(f"{folder} holds no finished leaderboard or train run")
        for name in finished:
            study = f"{folder}:{name}"
            results[study] = stored.read_frame(tables / f"{name}_results.parquet")
            differences[study] = stored.read_frame(tables / f"{name}_differences.parquet")
        boards += map(stored.read_frame, tables.glob("leaderboard.parquet"))
    show_orders(results, differences)
    if not boards:
        print("\nNo folder holds a leaderboard, so there are no gaps to set against the scores.")
        return
    measures = pd.concat(boards).drop_duplicates("prior").set_index("prior")
    for study, table in results.items():
        print(f"\n{study}\n{predictors(table, measures.reindex(columns=MEASURES)).to_string()}")


if __name__ == "__main__":
    leaderboards = [path.parents[1] for path in ROOT.glob("results/tables/leaderboard.parquet")]
    main(sys.argv[1:] or [*leaderboards, *sorted(FOLDER.glob("orders/results/*"))])
