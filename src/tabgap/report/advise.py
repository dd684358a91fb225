"""The section on what would make a prior train better."""

import pandas as pd
from matplotlib.figure import Figure

from tabgap.advice import words
from tabgap.advice.kinds import WORDS
from tabgap.report.section import NEUTRAL, PALETTE, Section, error_bars, panels
from tabgap.tasks.metrics import METRICS
from tabgap.training.verdict import signed

TITLE = "What would make the prior train better?"
_COLOURS = {"gain": PALETTE[2], "unclear": PALETTE[6], "loss": PALETTE[5]}


def build(section: Section, prior: str, reference: str, metric: str) -> None:
    tables = {name: section.read(name) for name in words.TABLES}
    advice = words.Advice(tables, section.name(prior), section.name(reference), metric)
    for block in (advice.gains(), advice.weak(), advice.parts()):
        section.answer(*block)
    section.text(f"{words.CAVEAT} Each change has a recipe in the folder `advised`.")
    if len(tables["advice"]):
        section.figure(
            "gains",
            _gains(tables["advice"], METRICS[metric].title),
            "The gain of each change, with its 95% interval. Grey ones made no clear difference.",
        )
        section.table(
            _with_interval(tables["advice"], "gain")[["change", "sentence", "gain", "outcome"]],
            "Every change that was tried",
            latex="advice",
        )
    weak = _with_interval(tables["weak"], "loss")
    section.table(
        weak.assign(kind=weak.kind.replace(WORDS)).rename(
            columns=lambda name: name.replace("_", " ")
        ),
        "How far the prior's models are behind the reference's on each kind of task, and the "
        "change that helps most there",
        latex="weak",
    )
    if len(tables["parts"]):
        section.table(
            _with_interval(tables["parts"], "gain"),
            "The prior's own tables. `skill` is its models' on them, and `gain` comes from "
            "dropping them.",
            latex="parts",
        )
    for name, caption in (("not_tried", "Changes not tried"), ("left_out", "Tasks left out")):
        if len(tables[name]):
            section.table(tables[name], caption, folded=True)


def _with_interval(table: pd.DataFrame, name: str) -> pd.DataFrame:
    cells = ["" if pd.isna(row[name]) else signed(row, name) for row in table.to_dict("records")]
    return table.assign(**{name: cells}).drop(columns=[f"{name}_low", f"{name}_high"])


def _gains(advice: pd.DataFrame, measure: str) -> Figure:
    figure, (axes,) = panels(1, height=1 + 0.22 * len(advice))
    for place, row in enumerate(advice.to_dict("records")):
        bars, colour = error_bars(row, "gain"), _COLOURS[row["outcome"]]
        axes.errorbar(row["gain"], place, xerr=bars, fmt="o", color=colour)
    axes.axvline(0, color=NEUTRAL, linestyle=":")
    axes.set_yticks(range(len(advice)), advice.change)
    axes.set(xlabel=f"gain in {measure}", ylim=(len(advice) - 0.5, -0.5))
    return figure
