"""Run a search's winner again: fresh tables, the prior's stock sampling, unseen real families."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from tabgap import progress
from tabgap.corpora.corpus import Corpus
from tabgap.errors import TabgapError
from tabgap.features.sets import FeatureSet
from tabgap.gap.comparison import compare
from tabgap.gap.results import Comparison, summarise
from tabgap.gap.sampling import shuffled
from tabgap.gap.settings import ComparisonSettings
from tabgap.parallel import Failure, attempt_each
from tabgap.priors.prior import Prior, draw
from tabgap.search.evaluator import MIN_FILLED, as_slot_table, joint_score
from tabgap.tables.shards import Record
from tabgap.tables.table import Table

DEFAULT: dict[str, dict[str, Any]] = {"default": {"changes": {}}}


def validate(
    prior: Prior,
    unseen: Corpus,
    full: FeatureSet,
    settings: ComparisonSettings,
    repeats: int,
    seed: int,
    workers: int = 1,
) -> dict[str, Any]:
    """The summary of the repeats, or the reason why one of them failed."""
    comparisons, declined = [], 0
    try:
        for repeat in range(repeats):
            ids = shuffled(unseen.index, "validation", seed, repeat).index[: settings.sample_size]
            records = list(_drawn_for(prior, unseen.only(ids), (seed, repeat), workers))
            declined += len(ids) - len(records)
            if len(records) < MIN_FILLED * len(ids):
                raise TabgapError(f"only {len(records)} of {len(ids)} tables drawn")
            drawn = Corpus.of_records("the prior", records)
            real = unseen.only(record.id for record in records)
            comparison = compare([drawn], real, {"full": full}, settings, repeat)
            comparisons.append(comparison.requiring("full"))
    except TabgapError as error:
        return {"status": "failed", "reason": str(error)}
    summary = summarise(Comparison.joined(comparisons).measured)
    joint = joint_score(summary["auc"], summary["recall"], summary["precision"])
    return {"status": "ok", "reason": "", "tables_declined": declined, "joint": joint} | summary


def _drawn_for(prior: Prior, real: Corpus, identity: tuple, workers: int) -> Iterator[Record]:
    """A fresh table of each real table's shape, under its id, unless the prior declines it."""
    sampler, slots = prior.sampler(), list(zip(real.index.index, real.shapes(), strict=True))

    def table(slot: tuple[str, tuple[int, int]]) -> Table | str:
        id, shape = slot
        return as_slot_table(draw(sampler, shape, "validation", *identity, id), shape[0])

    outcomes = attempt_each(table, slots, workers, prior.timeout, prior.prepare)
    for (id, _), outcome in zip(
        slots, progress.track(outcomes, "validating", len(slots)), strict=True
    ):
        if isinstance(outcome, Table):
            yield Record(id, outcome)
        elif isinstance(outcome, Failure) and outcome.kind != "declined":
            print(outcome)  # for the job's log
            raise TabgapError(outcome.reason)


def validated_table(
    label: str, candidates: dict[str, dict[str, Any]], results: Sequence[dict[str, Any]]
) -> pd.DataFrame:
    """One row a candidate, named in the column `label`."""
    rows = [
        {label: name, "parameters": json.dumps(candidate["changes"])}
        | {"search_auc": candidate.get("search_auc")}
        | result
        for (name, candidate), result in zip(candidates.items(), results, strict=True)
    ]
    spreads = ("", "_std", "_low", "_high")
    measures = [name + end for name in ("auc", "recall", "precision", "reach") for end in spreads]
    columns = [
        label,
        "search_auc",
        "n",
        *measures,
        "copied",
        "joint",
        "tables_declined",
        "status",
        "reason",
    ]
    table = pd.DataFrame(rows).reindex(columns=[*columns, "parameters"])
    return table.astype({"n": "Int64", "tables_declined": "Int64", "search_auc": float})
