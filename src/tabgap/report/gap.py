"""The section on the gap between each pair of corpora."""

from collections.abc import Mapping, Sequence

import pandas as pd

from tabgap.features.profile import FeatureSettings
from tabgap.gap.verdict import CAVEAT, grade, verdict
from tabgap.report import gap_figures
from tabgap.report.gap_figures import Pair
from tabgap.report.published import beside_published
from tabgap.report.section import Section, measures_shown

TITLE = "The gap"
_WORST_SHOWN = 10


def build(
    section: Section,
    pairs: Sequence[Pair],
    feature_sets: Sequence[str],
    features: FeatureSettings,
    published: Mapping[str, str],
) -> None:
    results = section.read("auc").merge(section.read("coverage"))
    full = results[results.feature_set == "full"]
    rows = {(row["a"], row["b"]): row for row in full.to_dict("records")}
    for a, b in pairs:
        section.answer(verdict(rows[a, b], rows.get((b, b))))
    section.answer(f"Brackets are 95% intervals, under the full features. {CAVEAT}")

    _tables(section, pairs, results, beside_published(full, published))
    section.heading("Where the corpora lie")
    gap_figures.clouds(section, pairs, feature_sets)
    gap_figures.curves(section, pairs, features)
    section.heading("What gives them away")
    importances = section.read("importances").query("feature_set == 'full'")
    gap_figures.importances(section, pairs, importances)
    _differences(section, pairs, importances)
    section.heading("How much the radius matters")
    gap_figures.cumulative_coverage(section, pairs)
    gap_figures.ablation(section, pairs)
    _missed(section, pairs)


def _tables(
    section: Section, pairs: Sequence[Pair], results: pd.DataFrame, published: pd.DataFrame
) -> None:
    full = results[results.feature_set == "full"]
    section.text(
        "AUC is how well a classifier tells A's tables from B's: 0.5 is chance. Reach is the share "
        "of B with a table of A close by: about 0.97 when they are alike. Recall is the share of B "
        "within A's radius, and precision the share of A within B's: about 0.95 when alike. Junk "
        "tables raise recall, so rank priors by reach and AUC, and only at equal n."
    )
    section.table(
        _readable(full).drop(columns="features"),
        "Under the full features. A corpus against itself, and against its own other sources "
        "(by_source), shows what no gap and a natural gap look like.",
    )
    gap_figures.overview(section, pairs, results)
    others = results[results.feature_set != "full"]
    if len(others):
        shares = [f"{a:.0%}, {b:.0%}" for a, b in others[["no_sample_a", "no_sample_b"]].values]
        readable = _readable(others).drop(columns="verdict").assign(**{"no sample (A, B)": shares})
        readable.insert(readable.columns.get_loc("n") + 1, "samples", others.samples.to_numpy())
        section.table(
            readable, "The other feature sets: n tables give that many samples a side", folded=True
        )
    if len(published):
        section.table(published, "Beside the paper's figures, which are at n = 1,000.")
    if len(refused := section.read("not_compared")):
        section.table(refused, f"{len(refused)} comparisons had too little evidence", folded=True)
    if len(shared := section.read("in_both")):
        section.table(shared, f"{len(shared)} tables in both corpora were left out", folded=True)


def _readable(results: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "A": row["a"],
            "B": row["b"],
            "features": row["feature_set"],
            **measures_shown(row),
            "copied": f"{row['copied']:.0%}",
            "verdict": grade(row),
        }
        for row in results.to_dict("records")
    )


def _differences(section: Section, pairs: Sequence[Pair], importances: pd.DataFrame) -> None:
    widest = [gap_figures.of_pair(importances, pair).nlargest(5, "separation") for pair in pairs]
    section.table(
        pd.concat(widest)[["a", "b", "feature", "separation", "median_a", "median_b"]],
        "The features on which each pair differs most. Separation is the Kolmogorov–Smirnov "
        "distance: 0 for equal distributions, and 1 for no overlap.",
    )


def _missed(section: Section, pairs: Sequence[Pair]) -> None:
    section.heading("The tables that are missed worst")
    tables = section.read("by_table")
    for a, b in pairs:
        of_pair = gap_figures.of_pair(tables, (a, b))
        section.table(
            of_pair.drop(columns=["a", "b"])[:_WORST_SHOWN],
            f"The tables of {b} farthest from {a}. All {len(of_pair):,} are in "
            "tables/by_table.csv.",
        )
