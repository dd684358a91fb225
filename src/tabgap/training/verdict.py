"""What a comparison of trained priors shows, in sentences and in a table for people."""

from collections.abc import Iterator

import pandas as pd

from tabgap.gap.verdict import Row, listed, with_interval
from tabgap.tasks.task import Problem
from tabgap.training.settings import Budget

CAVEAT = "Small models need not predict large ones."
MEASURE: dict[Problem, str] = {"classification": "mean AUC", "regression": "mean R²"}
_SHORT_OF_TABLES = 0.9


def signed(row: Row, name: str = "difference") -> str:
    return with_interval(row, name, 4, "+")


def setting(results: pd.DataFrame, budget: Budget, problem: Problem, part: str) -> str:
    """What the scores are."""
    model, first = budget.model, results.iloc[0]
    return (
        f"A score is the {MEASURE[problem]} of {first.seeds} small models on {first.tasks} real "
        f"{part} tasks. Each model takes {model.steps:,} steps on {model.tables.count:,} tables of "
        "its own. Brackets are 95% intervals, over both seeds and sources of tasks."
    )


def score_table(
    results: pd.DataFrame, baselines: pd.DataFrame, costs: pd.DataFrame
) -> pd.DataFrame:
    """The priors, best first, and then the two models that give their scores a scale."""
    speed = costs.set_index("prior").ms_per_table
    scale = baselines.assign(prior="(" + baselines.model.str.replace("_", " ") + ")")
    table = pd.DataFrame(
        {
            "prior": row["prior"],
            "score": with_interval(row, "score", 3),
            "true targets": f"{row['true_score']:.3f}",
            "derived targets": f"{row['derived_score']:.3f}",
            "ms a table": f"{speed[row['prior']]:.0f}" if row["prior"] in speed else "",
        }
        for row in (*results.to_dict("records"), *scale.to_dict("records"))
    )
    return table.loc[:, (table != "nan").any()]


def difference_sentences(
    differences: pd.DataFrame, kinds: pd.DataFrame, of: str | None = None
) -> list[str]:
    """A sentence for each pair, or for each pair that has the prior `of`."""
    sentences = []
    for row in differences.to_dict("records"):
        if of not in (None, better := row["prior"], worse := row["minus"]):
            continue
        if row["p_adjusted"] < 0.05:
            text = f"{better} trains a better model than {worse}, by {signed(row)}."
        else:
            allowing = f", given that there are {len(differences)} pairs" * (row["p"] < 0.05)
            text = f"{better} and {worse} are not told apart{allowing}: {signed(row)}."
        text += f" This budget could detect {row['detectable']:.4f}."
        own = kinds[(kinds.prior == better) & (kinds.minus == worse)]
        for outcome, name in {"win": better, "loss": worse}.items():
            if len(won := own[own.outcome == outcome]):
                leads = [f"{of.kind} ({abs(of.difference):.3f})" for of in won.itertuples()]
                text += f" {name} leads on these kinds of task: {listed(leads)}."
        sentences.append(text)
    return sentences


def notices(costs: pd.DataFrame, left_out: pd.DataFrame, budget: Budget) -> Iterator[str]:
    """What makes the comparison less even than it looks."""
    for row in costs.itertuples():
        if row.tables < _SHORT_OF_TABLES * budget.model.tables.count:
            why = f" Skipped: {row.skipped}." if row.skipped else ""
            yield (
                f"The models of {row.prior} had only {row.tables:.0f} tables each, of "
                f"{budget.model.tables.count:,}.{why}"
            )
    if len(left_out):
        yield (
            f"{left_out.task.nunique()} tasks are left out for every prior, such as "
            f"{left_out.task.iloc[0]}: {left_out.reason.iloc[0]}."
        )


def improvement(steps: pd.DataFrame, prior: str, is_better: bool, problem: Problem) -> list[str]:
    """The outcome of `improve_prior`, and then a sentence for each step."""
    first, *others = steps.to_dict("records")
    last = others[-1]
    test = f"on {last['tasks']} tasks and {last['seeds']} seeds that the search never saw"
    change = f"from {first['score']:.4f} to {last['score']:.4f}, a change of {signed(last, 'gain')}"
    opening = (
        f"The recipe improves {prior}: {test}, the {MEASURE[problem]} goes {change}."
        if is_better
        else f"No improvement of {prior} is confirmed, so the recipe leaves it as it is. The best "
        f"candidate took the {MEASURE[problem]} {change}, {test}. This budget could detect "
        f"{last['detectable']:.4f}."
    )
    return [opening, *(f"{row['step']}: {signed(row, 'added')}" for row in others)]


def what_it_adds(cross: pd.DataFrame, prior: str, reference: str) -> str:
    """Whether the prior has tables that the reference does not teach, as Mitra asks of a prior."""
    own, other = (cross.set_index("on").loc[name].to_dict() for name in ("own", "reference"))
    adds = "holds something that" if own["lead_low"] > 0 else "is not shown to hold anything that"
    return (
        f"{prior} {adds} {reference} does not teach: on fresh tables of {prior}, its own models "
        f"score {own['own']:.3f} and those of {reference} {own['reference']:.3f}, a lead of "
        f"{signed(own, 'lead')}. On tables of {reference}, they score {other['own']:.3f} and "
        f"{other['reference']:.3f}."
    )
