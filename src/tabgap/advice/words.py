"""What `advise` and `improve` found, in sentences."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from tabgap.advice.kinds import WORDS
from tabgap.gap.verdict import Row
from tabgap.tasks.metrics import METRICS
from tabgap.training.verdict import counted, signed

TABLES = ("advice", "not_tried", "weak", "parts", "tasks", "left_out")
"""The result tables of `advise`."""
CAVEAT = (
    "Each gain is for that change alone, and gains do not add up. Make a few changes, and check "
    "them with `tabgap train`. Small models need not predict large ones."
)
_MOST_KINDS = 3
_NOTHING_LEARNT = 0.02

Block = tuple[str, list[str]]
"""A sentence, and the points under it."""


@dataclass(frozen=True)
class Advice:
    tables: Mapping[str, pd.DataFrame]
    prior: str
    reference: str
    metric: str

    def blocks(self) -> list[Block]:
        return [self.gains(), self.weak(), self.parts(), *self.others(), *self.notes()]

    def gains(self) -> Block:
        advice = self.tables["advice"]
        gains = advice[advice.outcome == "gain"].to_dict("records")
        if advice.empty:
            return f"No change to {self.prior} could be tried.", []
        measure = f"mean {METRICS[self.metric].title} on {counted(advice.tasks[0], 'task')}"
        if not gains:
            return (
                f"None of the {len(advice)} changes that were tried makes {self.prior} train "
                f"clearly better. A gain of {advice.detectable.median():.3f} in {measure} would "
                "most likely have been found."
            ), []
        points = [
            f"{number}. {row['sentence']} {signed(row, 'gain')} ({row['change']})"
            for number, row in enumerate(gains, 1)
        ]
        opening = f"What would make {self.prior} train better, by the gain in {measure}:"
        return opening, points

    def others(self) -> Iterator[Block]:
        advice = self.tables["advice"]
        openings = {"unclear": "These made no clear difference:", "loss": "These made it worse:"}
        for outcome, opening in openings.items():
            rows = advice[advice.outcome == outcome].itertuples()
            listed = ", ".join(f"{row.change} {row.gain:+.3f}" for row in rows)
            if listed:
                yield opening, [listed]

    def weak(self) -> Block:
        overall, *kinds = self.tables["weak"].to_dict("records")
        means = self.tables["tasks"][["score", "reference"]].mean()
        opening = (
            f"{self.prior} scores {means.score:.3f}, and {self.reference} {means.reference:.3f}."
        )
        losing = [row for row in kinds if row["loss_low"] > 0][:_MOST_KINDS]
        if losing:
            return f"{opening} It loses most on:", list(map(self._weakness, losing))
        if overall["loss_low"] > 0:
            return f"{opening} It loses most on {overall['examples']}.", []
        return f"{opening} It is not clearly behind on any kind of task.", []

    def _weakness(self, row: Row) -> str:
        text = (
            f"Tasks {WORDS[row['kind']]}, such as {row['examples']}: "
            f"{row['loss']:.3f} behind on {counted(row['tasks'], 'task')}."
        )
        if row["share_of_prior"] < row["share_of_tasks"] * 2 / 3:
            text += (
                f" They are {row['share_of_tasks']:.0%} of the tasks, and "
                f"{row['share_of_prior']:.0%} of the prior's tables."
            )
        if not row["mend"]:
            return f"{text} No change that was tried clearly helps on them."
        return f"{text} On them, {row['mend']} helps most ({row['mend_gain']:+.3f})."

    def parts(self) -> Block:
        rows = self.tables["parts"].to_dict("records")
        points = [point for point in map(_about_part, rows) if point]
        if points:
            return "What its own tables teach:", points
        return "No group of its tables is shown to do harm, or to teach nothing.", []

    def notes(self) -> Iterator[Block]:
        not_tried, left_out = self.tables["not_tried"], self.tables["left_out"]
        if (self.tables["advice"].sources == 1).any():
            yield "The intervals allow for other seeds, and say nothing of other tasks.", []
        if len(not_tried):
            points = [
                f"{', '.join(rows.change)}: {reason}"
                for reason, rows in not_tried.groupby("reason", sort=False)
            ]
            yield "These were not tried:", points
        if len(left_out):
            first = left_out.iloc[0]
            yield (
                f"{counted(len(left_out), 'task')} left out, such as {first.task}: {first.reason}.",
                [],
            )


def _about_part(row: Row) -> str:
    subject = f"The {row['tables']} ({row['share']:.0%} of all)"
    if row["outcome"] == "gain":
        return f"{subject} do harm. Without them: {signed(row, 'gain')}."
    if row["outcome"] == "loss":
        return f"{subject} earn their place. Without them: {signed(row, 'gain')}."
    if row["skill"] < _NOTHING_LEARNT:
        return f"{subject} seem to teach nothing: the prior's own models cannot predict them."
    return ""


def as_text(blocks: list[Block]) -> str:
    return "\n\n".join("\n  ".join([opening, *points]) for opening, points in blocks)


def improvement(steps: pd.DataFrame, prior: str, is_better: bool, metric: str) -> Block:
    """The outcome of `improve`, and the changes of the best candidate."""
    first, last = steps.to_dict("records")
    measure = f"mean {METRICS[metric].title}"
    test = (
        f"on {counted(last['tasks'], 'task')} and {last['seeds']} seeds that the search never saw"
    )
    change = f"from {first['score']:.3f} to {last['score']:.3f}, a gain of {signed(last, 'gain')}"
    if is_better:
        opening = f"The recipe improves {prior}: {test}, the {measure} goes {change}."
    else:
        opening = (
            f"No improvement of {prior} is confirmed, so the recipe leaves it as it is. The best "
            f"candidate took the {measure} {change}, {test}. A gain of {last['detectable']:.3f} "
            "would most likely have been found."
        )
    return opening, last["step"].split("; ")


def what_it_adds(cross: pd.DataFrame, prior: str, reference: str) -> str:
    """Whether the prior has tables that the reference does not teach, as Mitra asks of a prior."""
    on_own, on_other = (cross.set_index("on").loc[name].to_dict() for name in ("own", "reference"))
    leads = on_own["lead_low"] > 0
    adds = "holds something that" if leads else "is not shown to hold anything that"
    return (
        f"{prior} {adds} {reference} does not teach: on fresh tables of {prior}, its own models "
        f"score {on_own['own']:.3f} and those of {reference} {on_own['reference']:.3f}, a lead of "
        f"{signed(on_own, 'lead')}. On tables of {reference}, they score {on_other['own']:.3f} "
        f"and {on_other['reference']:.3f}."
    )
