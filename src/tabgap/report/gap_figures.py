"""The figures of the section on the gap."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.lines import Line2D
from scipy.stats import rankdata

from tabgap.features.paper import full_names
from tabgap.features.profile import FeatureSettings
from tabgap.features.samples import read_samples
from tabgap.gap.neighbours import scaled_by
from tabgap.report.section import NEUTRAL, Section, panels
from tabgap.seeds import rng_for

_MOST_POINTS = 1500
Pair = tuple[str, str]


def of_pair(frame: pd.DataFrame, pair: Pair) -> pd.DataFrame:
    return frame[(frame.a == pair[0]) & (frame.b == pair[1])]


def _title(pair: Pair) -> str:
    return " against ".join(pair)


def _vectors(section: Section, position: int, feature_set: str) -> list[np.ndarray]:
    """Both sides of a pair under the first seed, thinned to one size."""
    paths = section.inputs[f"features_{position}"]
    sides = [read_samples(paths, side, feature_set) for side in "ab"]
    size = min(*map(len, sides), _MOST_POINTS)
    return [side.thinned(size, rng_for("figure")).vectors for side in sides]


def overview(section: Section, pairs: Sequence[Pair], results: pd.DataFrame) -> None:
    figure, axes = panels(len(pairs), height=2.3, sharex=True)
    marks = {"auc": ("o", -0.14, None), "reach": ("s", 0.14, "white")}
    for axis, pair in zip(axes, pairs, strict=True):
        rows = of_pair(results, pair)
        order = list(rows.feature_set)
        for name, (marker, shift, face) in marks.items():
            axis.errorbar(
                rows[name],
                np.arange(len(order)) + shift,
                xerr=[rows[name] - rows[f"{name}_low"], rows[f"{name}_high"] - rows[name]],
                fmt=marker,
                color=section.colour(pair[0]),
                markerfacecolor=face,
            )
        axis.axvline(0.5, color=NEUTRAL, linestyle=":")
        axis.set_yticks(range(len(order)), order)
        axis.set(title=_title(pair), xlim=(0, 1.02), ylim=(len(order) - 0.5, -0.5))
    keys = [
        Line2D([], [], marker=marker, color=NEUTRAL, markerfacecolor=face, linestyle="")
        for marker, _, face in marks.values()
    ]
    labels = ["AUC (0.5 when alike)", "reach (0.97 when alike)"]
    figure.legend(keys, labels, loc="outside lower center", ncols=2, frameon=False)
    section.figure(
        "overview",
        figure,
        "AUC and reach in each feature set, with 95% intervals.",
    )


def clouds(section: Section, pairs: Sequence[Pair], feature_sets: Sequence[str]) -> None:
    captions = {
        "full": "Tables on the first two principal components of their full features. Each "
        "feature is ranked first, so that a few extreme tables do not set the axes.",
        "col_hists": "Numeric columns on the first two principal components of their curves.",
    }
    for name, feature_set in {"pca_tables": "full", "pca_columns": "col_hists"}.items():
        if feature_set != "full" and feature_set not in feature_sets:
            continue
        figure, axes = panels(len(pairs), height=3.4)
        for position, (axis, pair) in enumerate(zip(axes, pairs, strict=True)):
            a, b = _vectors(section, position, feature_set)
            axis.set_title(_title(pair))
            if len(a) < 2:
                axis.text(0.5, 0.5, "too few numeric columns", ha="center")
                continue
            points = np.vstack([a, b])
            scores, shares = _components(
                rankdata(points, axis=0) if feature_set == "full" else points
            )
            mixed = rng_for("overlap").permutation(len(points))
            sns.scatterplot(
                x=scores[mixed, 0],
                y=scores[mixed, 1],
                hue=np.repeat(pair, len(a))[mixed],
                hue_order=pair,
                palette=list(map(section.colour, pair)),
                s=12,
                alpha=0.6,
                linewidth=0,
                rasterized=True,
                ax=axis,
            )
            axis.set(xlabel=f"PC 1 ({shares[0]:.0%})", ylabel=f"PC 2 ({shares[1]:.0%})")
        section.figure(name, figure, captions[feature_set])


def _components(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    (scaled,) = scaled_by(points, points)
    left, spread, _ = np.linalg.svd(scaled - scaled.mean(axis=0), full_matrices=False)
    return left[:, :2] * spread[:2], spread**2 / max((spread**2).sum(), 1e-300)


def curves(section: Section, pairs: Sequence[Pair], features: FeatureSettings) -> None:
    by_corpus: dict[str, np.ndarray] = {}
    for position, pair in enumerate(pairs):
        for name, vectors in zip(pair, _vectors(section, position, "full"), strict=True):
            if len(vectors) > len(by_corpus.get(name, ())):
                by_corpus[name] = vectors
    names = np.array(full_names(features))
    figure, axes = panels(2, height=3.4)
    for axis, (stem, label) in zip(axes, {"mean": "Mean", "sd": "SD"}.items(), strict=True):
        for name, vectors in by_corpus.items():
            values = vectors[:, np.char.startswith(names, f"curve_{stem}")]
            bins, colour = np.arange(values.shape[1]), section.colour(name)
            axis.plot(bins, values.mean(axis=0), color=colour, label=name, linewidth=1.8)
            quartiles = np.quantile(values, [0.25, 0.75], axis=0)
            axis.fill_between(bins, *quartiles, color=colour, alpha=0.12, linewidth=0)
        axis.set(xlabel="bin", ylabel=f"{label} of a table's column curves")
    axes[0].legend()
    caption = (
        "The mean and SD of each table's cumulative column histograms, averaged over the corpus. "
        "Bands hold the middle half of its tables."
    )
    section.figure("curves", figure, caption)


def importances(section: Section, pairs: Sequence[Pair], table: pd.DataFrame) -> None:
    figure, axes = panels(len(pairs), height=2.5)
    for axis, pair in zip(axes, pairs, strict=True):
        top = of_pair(table, pair).nlargest(8, "importance")
        colour = section.colour(pair[0])
        sns.barplot(top, x="importance", y="feature", color=colour, saturation=1, ax=axis)
        axis.set(title=_title(pair), xlabel="share of the discriminator's gain", ylabel="")
    section.figure("importances", figure, "The features that each discriminator relies on most.")


def cumulative_coverage(section: Section, pairs: Sequence[Pair]) -> None:
    table = section.read("coverage_curves").query("feature_set == 'full'")
    figure, axes = panels(len(pairs), height=2.7, sharey=True)
    for axis, (a, b) in zip(axes, pairs, strict=True):
        lines = [
            (of_pair(table, (a, b)), "recall", f"{b} covered (recall)", section.colour(b), "-"),
            (
                of_pair(table, (a, b)),
                "precision",
                f"{a} covered (precision)",
                section.colour(a),
                "-",
            ),
            (of_pair(table, (b, b)), "recall", f"{b} by itself", section.colour(b), ":"),
        ]
        for rows, measure, label, colour, style in lines:
            if len(rows):
                axis.plot(rows.radius_multiple, rows[measure], style, color=colour, label=label)
        axis.axvline(1, color=NEUTRAL, linewidth=0.8)
        axis.set(title=_title((a, b)), xscale="log", xlabel="multiple of the radius")
        axis.xaxis.set_major_formatter("{x:g}")
        axis.legend(loc="lower right", fontsize="small")
    caption = "The share covered as the radius grows. The tables report the value at 1."
    section.figure("cumulative_coverage", figure, caption)


def ablation(section: Section, pairs: Sequence[Pair]) -> None:
    table = section.read("ablation").query("feature_set == 'full'")
    shown = [(pair, measure) for pair in pairs for measure in ("recall", "precision")]
    figure, axes = panels(len(shown), per_row=4, height=2.9)
    for axis, (pair, measure) in zip(axes, shown, strict=True):
        grid = of_pair(table, pair).pivot(index="k", columns="quantile", values=measure)
        if len(grid):
            sns.heatmap(
                grid,
                vmin=0,
                vmax=1,
                cmap="cividis",
                annot=True,
                fmt=".2f",
                annot_kws={"size": 7.5},
                cbar=False,
                xticklabels=True,
                yticklabels=True,
                ax=axis,
            )
        axis.set_title(f"{_title(pair)}\n{measure}", fontsize="small")
    section.figure("ablation", figure, "Recall and precision for each k and quantile.")
