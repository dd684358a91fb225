"""The Python API for tables held in memory."""

import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tabgap.corpora.build import index_corpus, to_record
from tabgap.errors import TabgapError, TooFewTables, UnusableTable
from tabgap.features.profile import FeatureSettings
from tabgap.features.sets import FEATURE_SETS, featurize_table, known_feature_set
from tabgap.gap.comparison import featurize_side, measure
from tabgap.gap.sampling import draw_pair
from tabgap.gap.settings import CoverageSettings
from tabgap.gap.summary import summarise
from tabgap.priors.prior import Prior, prior_entry
from tabgap.settings import explained
from tabgap.tables.shards import list_records
from tabgap.tables.source import Entry, Request, Source, parse_source
from tabgap.tables.table import Table

_PAPER_SETS = tuple(name for name, each in FEATURE_SETS.items() if not each.needs_target)


def featurize(table: pd.DataFrame, feature_set: str = "full") -> np.ndarray:
    """A 2-D array with one row a sample, which is the table, or under `col_hists` a column.

    A table that yields no sample gives no row. Missing and infinite cells are left out of each
    statistic, and no feature is ever NaN. `task` takes the last column as the target.

    >>> featurize(pd.DataFrame({"size": [1.5, 2.0, None, 7.0], "kind": list("aabc")})).shape
    (1, 70)
    """
    needs_target = FEATURE_SETS[known_feature_set(feature_set)].needs_target
    held = Table.from_frame(_as_frame(table), needs_target)
    return featurize_table(held, [feature_set], FeatureSettings())[feature_set]


def sample(
    prior: str | Path,
    n: int,
    seed: int = 0,
    *,
    rows: int | None = None,
    columns: int | None = None,
    **params: Any,
) -> list[pd.DataFrame]:
    """`n` tables from a prior, each with its target last.

    `prior` is a built-in prior's name, "module:function" or the path of a fitted prior's file.
    `columns` counts the target. Without `rows` and `columns`, the prior takes its own shapes.
    A draw that the prior declines is replaced by another, with a warning.

    >>> [table.shape for table in sample("forest", 2, rows=100, columns=6, max_depth=3)]
    [(100, 6), (100, 6)]
    """
    with explained():
        source = parse_source(prior_entry(str(prior)) | {"params": params, "seed": seed})
    if not isinstance(source, Prior):
        raise TabgapError(f"{prior} is not a prior")
    source.check()
    shapes = [(rows or source.rows, columns)] if rows or columns else []
    entries = source.entries(Request("sample", 2 * n + 20, shapes))
    tables: list[pd.DataFrame] = []
    for entry in entries:
        if len(tables) < n:
            try:
                tables.append(entry.load())
            except UnusableTable as error:
                warnings.warn(f"draw {entry.id} is replaced: {error}", stacklevel=2)
    if len(tables) < n:
        raise TabgapError(f"{prior} gave only {len(tables)} tables in {len(entries)} draws")
    return tables


def compare(
    tables_a: Iterable[pd.DataFrame],
    tables_b: Iterable[pd.DataFrame],
    *,
    feature_sets: Sequence[str] = _PAPER_SETS,
    sample_size: int = 500,
    rounds: int = 20,
    seed: int = 0,
    match_rows: bool = True,
    min_rows: int = 64,
    families: bool | tuple[bool, bool] = True,
) -> pd.DataFrame:
    """One row a feature set, with AUC, recall, precision, reach and their intervals.

    A is the prior. `families` counts tables with the same column names as one piece of evidence;
    `(False, True)` does so for B alone, as the workflow does for a prior.
    `result.attrs["skipped"]` lists the tables left out, and `result.attrs["not_compared"]` the
    feature sets that too few tables yield, with reasons.
    """
    with_targets = [FEATURE_SETS[known_feature_set(name)].needs_target for name in feature_sets]
    kind = _WithTargets if any(with_targets) else Source
    related = dict(zip("ab", np.broadcast_to(families, 2).tolist(), strict=True))
    tables, indexes = {}, {}
    for side, frames in {"a": tables_a, "b": tables_b}.items():
        source = kind(source="memory", families=related[side])
        entries = (Entry(f"{at:06}", partial(_as_frame, frame)) for at, frame in enumerate(frames))
        records = [to_record(source, side, min_rows, entry) for entry in entries]
        tables[side] = {record.id: record.table for record in records if record.table}
        indexes[side] = index_corpus(side, [list_records(records)], min_rows).set_index("table")
    usable_a, usable_b = (index[index.reason == ""] for index in indexes.values())
    drawn = draw_pair(usable_a, usable_b, ("a", "b"), sample_size, seed)
    drawn = drawn.with_matched_rows() if match_rows else drawn
    settings = FeatureSettings()
    a, b = (
        featurize_side(((id, of[id]) for id in side.index), side, seed, feature_sets, settings)
        for of, side in zip(tables.values(), (drawn.a, drawn.b), strict=True)
    )

    rows, not_compared = [], {}
    for name in feature_sets:
        names = FEATURE_SETS[name].names(settings)
        try:
            result = measure(
                a[name], b[name], len(drawn.a), rounds, seed, CoverageSettings(), names
            )
            rows.append({"feature_set": name} | summarise([result]))
        except TooFewTables as error:
            not_compared[name] = str(error)
    if not rows:
        raise TooFewTables("; ".join(f"{name}: {why}" for name, why in not_compared.items()))
    comparison = pd.DataFrame(rows)
    shared = set(usable_a.digest) & set(usable_b.digest)
    comparison.attrs["not_compared"] = not_compared
    comparison.attrs["skipped"] = [
        (side, int(id), reason or "found on both sides")
        for side, index in indexes.items()
        for id, reason, digest in index[["reason", "digest"]].itertuples()
        if reason or digest in shared
    ]
    return comparison


class _WithTargets(Source):
    has_targets = True


def _as_frame(table: Any) -> pd.DataFrame:
    return table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
