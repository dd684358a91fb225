"""Run a search's winner again: fresh tables, the prior's stock sampling, unseen real families."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabgap.corpora.corpus import Corpus
from tabgap.errors import TabgapError, UnusableTable
from tabgap.features.paper import full_names
from tabgap.features.preprocess import Preprocess
from tabgap.features.profile import FeatureSettings
from tabgap.features.samples import Samples
from tabgap.gap.comparison import featurize_side, measure
from tabgap.gap.sampling import shuffled
from tabgap.gap.settings import CoverageSettings
from tabgap.gap.summary import summarise
from tabgap.parallel import Failure, attempt_each
from tabgap.priors.prior import Prior, draw
from tabgap.search.evaluator import MIN_FILLED, as_slot_table, full_features, joint_score
from tabgap.search.settings import ValidationSettings

DEFAULT: dict[str, dict[str, Any]] = {"default": {"changes": {}}}


def validate(
    prior: Prior,
    real: Corpus,
    unseen: pd.DataFrame,
    seed: int,
    settings: ValidationSettings,
    features: FeatureSettings,
    preprocess: Preprocess,
    coverage: CoverageSettings,
    workers: int = 1,
) -> dict[str, Any]:
    """The summary of the repeats, or the reason why one of them failed."""
    sampler = prior.sampler()

    def vector(slot: tuple[int, str, int, int]) -> np.ndarray:
        repeat, id, rows, columns = slot
        frame = draw(sampler, (rows, columns), "validation", seed, repeat, id)
        if isinstance(table := as_slot_table(frame, rows), str):
            raise UnusableTable(table)
        return full_features(table, features, preprocess)

    results, declined = [], 0
    for repeat in range(settings.repeats):
        side = shuffled(unseen, "validation", seed, repeat)[: settings.tables].sort_index()
        shapes = zip(side.index, real.shapes(side.index), strict=True)
        slots = [(repeat, id, rows, columns) for id, (rows, columns) in shapes]
        vectors = {}
        outcomes = attempt_each(vector, slots, workers, prior.timeout)
        for id, outcome in zip(side.index, outcomes, strict=True):
            if not isinstance(outcome, Failure):
                vectors[id] = outcome
            elif not outcome.declined:
                print(outcome.traceback)  # for the job's log
                return {"status": "failed", "reason": outcome.reason}
        declined += len(side) - len(vectors)
        if len(vectors) < MIN_FILLED * len(side):
            return {
                "status": "failed",
                "reason": f"only {len(vectors)} of {len(side)} tables drawn",
            }
        ids = np.array(list(vectors), dtype=object)
        a = Samples(np.array(list(vectors.values())), ids, "drawn for " + ids)
        b = featurize_side(real.stream(ids), side, repeat, ["full"], features, preprocess)["full"]
        names = full_names(features)
        try:
            results.append(
                measure(a, b, len(a), settings.bootstrap_rounds, repeat, coverage, names)
            )
        except TabgapError as error:
            return {"status": "failed", "reason": str(error)}
    summary = summarise(results)
    joint = joint_score(summary["auc"], summary["recall"], summary["precision"])
    return {"status": "ok", "reason": "", "tables_declined": declined, "joint": joint} | summary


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
    columns = [label, "search_auc", "n", *measures, "joint", "tables_declined", "status", "reason"]
    table = pd.DataFrame(rows).reindex(columns=[*columns, "parameters"])
    return table.astype({"n": "Int64", "tables_declined": "Int64", "search_auc": float})
