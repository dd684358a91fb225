"""The section that ranks several priors."""

import pandas as pd

from tabgap.gap.settings import RankingSettings
from tabgap.gap.verdict import CAVEAT, paired_verdict
from tabgap.report.section import Section, measures_shown, panels

TITLE = "The priors, ranked"


def build(section: Section, settings: RankingSettings) -> None:
    ranking, differences = section.read("ranking"), section.read("differences")
    for (against, features), own in ranking.dropna(subset="rank").groupby(
        ["against", "feature_set"], sort=False
    ):
        leaders = set(own.prior[:2])
        of_leaders = differences[
            (differences.against == against)
            & (differences.feature_set == features)
            & differences["first"].isin(leaders)
            & differences.second.isin(leaders)
        ].set_index("measure")
        if len(own) != 2:
            order = ", ".join(own.prior)
            section.answer(
                f"By reach of {against} under {features} features, the order is {order}."
            )
        if len(of_leaders):
            section.answer(paired_verdict(of_leaders.loc["auc"], of_leaders.loc["reach"]))
    refused = section.read("not_ranked")
    for notice in dict.fromkeys(refused.reason[refused.reason.str.contains("near-copies")]):
        section.answer(f"Not ranked, because it replays the corpus: {notice}.")
    section.answer(CAVEAT)

    shown = pd.DataFrame(
        {key: row[key] for key in ("against", "feature_set", "rank", "prior")} | measures_shown(row)
        for row in ranking.to_dict("records")
    )
    section.table(shown, "On the same real tables, rows and n, with 95% intervals.")
    if len(refused):
        section.table(refused, f"{len(refused)} rankings were not made", folded=True)

    corpora = settings.against
    figure, axes = panels(len(corpora), height=3.6)
    for axis, against in zip(axes, corpora, strict=True):
        for row in ranking.query("against == @against and feature_set == 'full'").itertuples():
            axis.errorbar(
                row.auc,
                row.reach,
                xerr=[[row.auc - row.auc_low], [row.auc_high - row.auc]],
                yerr=[[row.reach - row.reach_low], [row.reach_high - row.reach]],
                fmt="o",
                color=section.colour(row.prior),
                label=row.prior,
            )
        axis.set(title=f"against {against}", xlabel="AUC", ylabel="reach", ylim=(0, 1))
        axis.legend(loc="lower left")
    section.figure(
        "ranking", figure, "Under full features, a closer prior is higher and further left."
    )
    if len(differences):
        section.table(differences, "Paired differences: second minus first", folded=True)
