"""The section that ranks several priors."""

import pandas as pd

from tabgap.gap import verdict
from tabgap.report.section import NEUTRAL, Section, measures_shown, panels

TITLE = "The priors, ranked"


def build(section: Section) -> None:
    ranking, differences = section.read("ranking"), section.read("differences")
    refused, full = section.read("not_ranked"), ranking.query("feature_set == 'full'")
    changes, diagnosis = section.read("changes"), section.read("ranking_diagnosis")
    for against, own in full.dropna(subset="rank").groupby("against", sort=False):
        if len(own) != 2:
            order = ", ".join(own.prior)
            section.answer(f"By reach of {against} in the paper's features, the order is {order}.")
        leaders = list(own.prior[:2])
        of_leaders = differences[
            differences["first"].isin(leaders) & differences.second.isin(leaders)
        ]
        for sentence in verdict.ranking_sentences(
            of_leaders[of_leaders.against == against], refused[:0]
        ):
            section.answer(sentence)
    for sentence in verdict.ranking_sentences(differences[:0], refused):
        section.answer(sentence)
    for (against, first, second), own in changes.groupby(
        ["against", "first", "second"], sort=False
    ):
        section.answer(f"From {first} to {second}, against {against}:", list(own.sentence[:5]))

    shown = pd.DataFrame(
        {key: row[key] for key in ("against", "feature_set", "rank", "prior")}
        | measures_shown(row)
        | {"samples": row["samples"]}
        for row in ranking.astype({"rank": object}).to_dict("records")
    )
    caption = f"On the same real tables, rows and n, with 95% intervals. {verdict.CAVEAT}"
    section.table(shown, caption, latex="ranking")
    if len(refused):
        section.table(refused, f"{len(refused)} rankings were not made", folded=True)
    if len(full):
        _figure(section, full, section.read("ranking_yardsticks"))
    if len(differences):
        section.table(differences, "Paired differences: second minus first", folded=True)
    for (against, prior), own in diagnosis.groupby(["against", "prior"], sort=False):
        caption = f"What still sets {prior} apart from {against}"
        section.table(own[["part", "sentence", "hint"]], caption, folded=True)


def _figure(section: Section, full: pd.DataFrame, yardsticks: pd.DataFrame) -> None:
    figure, axes = panels(full.against.nunique(), height=3.6)
    for axis, (against, priors) in zip(axes, full.groupby("against", sort=False), strict=True):
        points = [(row, "o", section.colour(row.prior), row.prior) for row in priors.itertuples()]
        points += [
            (row, "s", NEUTRAL, f"{against} against itself (n = {row.n:,})")
            for row in yardsticks[yardsticks.a == against].itertuples()
        ]
        for row, marker, colour, label in points:
            axis.errorbar(
                row.auc,
                row.reach,
                xerr=[[row.auc - row.auc_low], [row.auc_high - row.auc]],
                yerr=[[row.reach - row.reach_low], [row.reach_high - row.reach]],
                fmt=marker,
                color=colour,
                label=label,
            )
        axis.set(title=f"against {against}", xlabel="AUC", ylabel="reach", ylim=(0, 1.02))
        axis.legend(loc="lower left")
    caption = "In the paper's features, a closer prior is higher and further left."
    section.figure("ranking", figure, caption)
