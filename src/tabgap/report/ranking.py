"""The section that ranks several priors."""

import pandas as pd

from tabgap.gap.verdict import CAVEAT, paired_verdict
from tabgap.report.section import Section, panels
from tabgap.report.tables import measures_shown

TITLE = "The priors, ranked"


def build(section: Section) -> None:
    ranking, differences = section.read("ranking"), section.read("differences")
    for against, own in ranking.groupby("against", sort=False):
        leaders = set(own.prior[:2])
        of_leaders = differences[
            (differences.against == against)
            & differences["first"].isin(leaders)
            & differences.second.isin(leaders)
        ].set_index("measure")
        if len(own) != 2:
            section.answer(f"By reach of {against}, the order is {', '.join(own.prior)}.")
        if len(of_leaders):
            section.answer(paired_verdict(of_leaders.loc["auc"], of_leaders.loc["reach"]))
    section.answer(CAVEAT)

    shown = pd.DataFrame(
        {key: row[key] for key in ("against", "rank", "prior")} | measures_shown(row)
        for row in ranking.to_dict("records")
    )
    section.table(shown, "Under the full features, on the same real tables, rows and scaling.")

    corpora = section.config.ranking.against
    figure, axes = panels(len(corpora), height=3.6)
    for axis, against in zip(axes, corpora, strict=True):
        for row in ranking[ranking.against == against].itertuples():
            axis.errorbar(
                row.auc,
                row.reach,
                xerr=[[row.auc - row.auc_low], [row.auc_high - row.auc]],
                yerr=[[row.reach - row.reach_low], [row.reach_high - row.reach]],
                fmt="o",
                color=section.colours[row.prior],
                label=row.prior,
            )
        axis.set(title=f"against {against}", xlabel="AUC", ylabel="reach", ylim=(0, 1))
        axis.legend()
    section.figure("ranking", figure, "A closer prior lies higher and further left. 95% intervals.")
    if len(differences):
        section.table(differences, "Paired differences: second minus first", folded=True)
