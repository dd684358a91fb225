"""The section that puts each prior's scores beside its cost and its gap to real tables."""

from collections.abc import Mapping
from copy import copy
from functools import partial
from itertools import product

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from matplotlib.transforms import Bbox

from tabgap.gap.verdict import with_interval
from tabgap.report import train
from tabgap.report.section import NEUTRAL, PALETTE, Section, error_bars, panels
from tabgap.training.verdict import Terms, Verdict, signed

TITLE = "The leaderboard of priors"
_GAPS = {
    "gap_full": "paper's features",
    "gap_columns": "columns",
    "gap_dependence": "dependence",
    "gap_targets": "targets",
}
_LABEL_OFFSETS = [(across, up) for up, across in product((0, 11, -11, 22, -22, 33, -33), (7, -7))]
"""Where a label may stand, in points from its marker, best first."""
_LABEL_BACKING = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5}
_LEADER_LINE = {"arrowstyle": "-", "color": NEUTRAL, "linewidth": 0.6, "shrinkA": 0}


def build(section: Section, terms: Terms, against: str, regression: Terms | None = None) -> None:
    board = section.read("leaderboard")
    verdicts = [train.answer(section, terms)]
    if regression:
        of_regression = copy(section)  # which adds to the same page
        of_regression.inputs = section.inputs["regression"]
        verdicts.append(train.answer(of_regression, regression))
    _scores(section, board, verdicts)
    section.figure(
        "leaderboard",
        _score_against_cost(verdicts),
        "Each prior's score against the CPU time of one training table, as tabgap draws it. A bar "
        "is the 95% interval of the paired difference from the prior on the dotted line.",
    )
    for verdict in verdicts:
        _by_kind(section, verdict)
    _gaps(section, board, against)
    coverage = section.read("leaderboard_coverage")
    if len(coverage):
        section.table(
            coverage,
            "On one task, does the prior with nearer training tables score higher? r correlates "
            "the priors' ranks in nearness and in score. r_specific first takes away each prior's "
            "mean ranks.",
        )
    train.details(section, verdicts[0])
    if regression and len(verdicts[1].tables["kinds"]):
        kinds = verdicts[1].tables["kinds"]
        intervals = [signed(row) for row in kinds.to_dict("records")]
        shown = kinds[["prior", "minus", "kind", "tasks", "outcome"]].assign(difference=intervals)
        section.table(shown, "The differences on each kind of regression task", folded=True)


def _scores(section: Section, board: pd.DataFrame, verdicts: list[Verdict]) -> None:
    columns, scales = [], []
    for verdict in verdicts:
        anchor, others = train.against_one(verdict)
        results, title = verdict.tables["results"].set_index("prior"), verdict.metric.title
        scores = {prior: with_interval(row, "score", 3) for prior, row in results.iterrows()}
        differences = {prior: signed(row) for prior, row in others.iterrows()}
        columns.append(pd.Series(scores, name=title, dtype=str))
        columns.append(pd.Series(differences, name=f"minus {anchor}", dtype=str))
        baselines = verdict.tables["baselines"].itertuples()
        listed = ", ".join(f"{row.model.replace('_', ' ')} {row.score:.3f}" for row in baselines)
        scales.append(f"For scale, in {title}: {listed}.")
    costs = board.set_index("prior").ms_per_table.map("{:.0f}".format)
    table = pd.concat([*columns, costs], axis=1).fillna("").rename_axis("prior").reset_index()
    unscored = [prior for prior in board.prior if prior not in columns[-2].index]
    if unscored:
        scales.append(f"No regression form, and so no second score: {', '.join(unscored)}.")
    section.table(table, " ".join(scales), latex="leaderboard")


def _by_kind(section: Section, verdict: Verdict) -> None:
    anchor, others = train.against_one(verdict)
    kinds, problem = verdict.tables["kinds"], verdict.metric.problem
    behind = kinds[kinds.prior == anchor]
    turned = behind.assign(prior=behind.minus, difference=-behind.difference)
    rows = pd.concat([kinds[kinds.minus == anchor], turned])
    if rows.empty:
        return
    wide = rows.pivot(index="prior", columns="kind", values="difference")
    section.table(
        wide.loc[others.index, rows.kind.unique()].rename_axis("prior").reset_index(),
        f"Each prior's {verdict.metric.title} less that of {anchor}, by kind of task. The "
        "intervals are in a folded table below.",
        latex=f"leaderboard_{problem}_kinds",
    )


def _gaps(section: Section, board: pd.DataFrame, against: str) -> None:
    def cells(row: Mapping) -> dict[str, str]:
        measured = [column for column in _GAPS if pd.notna(row.get(column))]
        gaps = {f"gap: {_GAPS[column]}": with_interval(row, column) for column in measured}
        shares = {"reach": with_interval(row, "reach"), "learnable": f"{row['learnable']:.0%}"}
        return {"prior": row["prior"], **gaps, **shares}

    section.table(
        pd.DataFrame(map(cells, board.to_dict("records"))),
        f"A gap is a classifier's AUC against {section.name(against)} at n = {board.n.min()}, "
        "where 0.5 is none.",
        latex="leaderboard_gaps",
    )


def _score_against_cost(verdicts: list[Verdict]) -> Figure:
    figure, panel_axes = panels(len(verdicts), height=4.2)
    points = [_plot(axes, verdict) for axes, verdict in zip(panel_axes, verdicts, strict=True)]
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # so that the labels stay where they are put
    for axes, of_panel in zip(panel_axes, points, strict=True):
        _label(axes, of_panel)
    return figure


def _plot(axes: Axes, verdict: Verdict) -> pd.DataFrame:
    """Draw each prior's point, and give its `ms_per_table`, `score`, and bar's `low` and `high`."""
    anchor, others = train.against_one(verdict)
    points = verdict.tables["results"][["prior", "score"]].merge(verdict.tables["costs"])
    points = points.set_index("prior").assign(low=lambda rows: rows.score)
    points["high"] = points.low
    for prior, row in others.iterrows():
        (below,), (above,) = error_bars(row, "difference")
        points.loc[prior, ["low", "high"]] += [-below, above]
    axes.vlines(points.ms_per_table, points.low, points.high, color=PALETTE[0], alpha=0.5)
    axes.plot(points.ms_per_table, points.score, "o", color=PALETTE[0])
    axes.axhline(points.score[anchor], color=NEUTRAL, linestyle=":")
    axes.set(xscale="log", xlabel="CPU ms a table", ylabel=verdict.metric.title)
    axes.set(title=verdict.metric.problem.capitalize(), xmargin=0.3)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    return points


def _label(axes: Axes, points: pd.DataFrame) -> None:
    """Name each point at the nearest offset that covers no other label, marker or bar."""

    def box(x: float, low: float, high: float, pixels: int) -> Bbox:
        return Bbox(axes.transData.transform([(x, low), (x, high)])).padded(pixels)

    bars = [box(row.ms_per_table, row.low, row.high, 1) for row in points.itertuples()]
    taken = [box(row.ms_per_table, row.score, row.score, 5) for row in points.itertuples()]
    for row in points.itertuples():
        annotate = partial(
            axes.annotate, xy=(row.ms_per_table, row.score), textcoords="offset points"
        )
        label = annotate(row.Index, xytext=(0, 0), verticalalignment="center", bbox=_LABEL_BACKING)
        tried = []
        for offset in _LABEL_OFFSETS:
            label.set(position=offset, horizontalalignment="left" if offset[0] > 0 else "right")
            extent = label.get_window_extent().padded(1)
            is_outside = extent.x0 < axes.bbox.x0 or extent.x1 > axes.bbox.x1
            clashes = extent.count_overlaps(taken) + is_outside, extent.count_overlaps(bars)
            tried.append((clashes, offset, extent))
        _, offset, extent = min(tried, key=lambda attempt: attempt[0])
        label.set(position=offset, horizontalalignment="left" if offset[0] > 0 else "right")
        taken.append(extent)
        if offset[1]:
            annotate("", xytext=offset, arrowprops=_LEADER_LINE)
