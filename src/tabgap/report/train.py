"""The section on which prior trains the better model."""

import pandas as pd
from matplotlib.figure import Figure

from tabgap.report.section import NEUTRAL, Section, error_bars, panels
from tabgap.tasks.task import Problem
from tabgap.training import verdict
from tabgap.training.settings import Budget

TITLE = "Which prior trains the better model?"


def build(section: Section, budget: Budget, problem: Problem, part: str) -> None:
    results, costs = section.read("results"), section.read("costs")
    answer(section, budget, problem, part)
    table = verdict.score_table(results, section.read("baselines"), costs)
    section.table(table, "Each prior's score", latex="scores")
    if len(results) > 1:
        section.figure(
            "differences",
            _differences(section, results.prior[0], verdict.MEASURE[problem]),
            "Each prior's score less the best one's, paired by task, with its 95% interval.",
        )
    details(section)


def answer(section: Section, budget: Budget, problem: Problem, part: str) -> None:
    """The best prior against each of the others, and what the scores are."""
    results = section.read("results")
    best = results.iloc[0]
    pairs = verdict.difference_sentences(
        section.read("differences"), section.read("kinds"), best.prior
    )
    section.answer(
        f"The models of {best.prior} score {'highest, at ' * (len(results) > 1)}a "
        f"{verdict.MEASURE[problem]} of {best.score:.3f} on real tasks. {verdict.CAVEAT}",
        pairs[:3],
    )
    notices = verdict.notices(section.read("costs"), section.read("left_out"), budget)
    section.text(" ".join([verdict.setting(results, budget, problem, part), *notices]))
    section.text(
        "Tasks differ far more than priors do, so judge by the paired differences, and not by "
        "whether two scores' intervals overlap. A true target is the one that a data set was made "
        "for. A derived one is a column that was chosen at random."
    )


def details(section: Section) -> None:
    differences, kinds = section.read("differences"), section.read("kinds")
    if len(differences):
        section.table(
            pd.DataFrame(
                {"prior": row["prior"], "minus": row["minus"], "difference": verdict.signed(row)}
                | {f"{of} targets": verdict.signed(row, f"{of}_difference") for of in _targets(row)}
                | {"detectable": f"{row['detectable']:.4f}", "p, adjusted": row["p_adjusted"]}
                for row in differences.to_dict("records")
            ),
            "Every paired difference. p is adjusted for the number of pairs, and no interval is.",
            folded=len(differences) > 6,
            latex="differences",
        )
    if len(kinds):
        shown = kinds[["prior", "minus", "kind", "tasks", "outcome"]]
        section.table(
            shown.assign(difference=list(map(verdict.signed, kinds.to_dict("records")))),
            "The differences on each kind of task",
            folded=True,
        )
    section.table(section.read("costs"), "What each prior's models were trained on", folded=True)
    if len(left_out := section.read("left_out")):
        section.table(left_out, "The tasks that were left out", folded=True)


def _targets(row: dict) -> list[str]:
    return [kind for kind in ("true", "derived") if pd.notna(row[f"{kind}_difference"])]


def _differences(section: Section, best: str, measure: str) -> Figure:
    behind = section.read("differences").query("prior == @best")
    figure, (axes,) = panels(1, height=1.2 + 0.35 * len(behind))
    for place, row in enumerate(behind.to_dict("records")):
        bars, colour = error_bars(row, "difference"), section.colour(row["minus"])
        axes.errorbar(-row["difference"], place, xerr=bars[::-1], fmt="o", color=colour)
    axes.axvline(0, color=NEUTRAL, linestyle=":")
    axes.set_yticks(range(len(behind)), behind.minus)
    axes.set(xlabel=f"{measure}, less that of {best}", ylim=(len(behind) - 0.5, -0.5))
    return figure
