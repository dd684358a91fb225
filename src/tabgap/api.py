"""The Python API for tables held in memory."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tabgap.corpora.build import require_enough, to_record
from tabgap.corpora.corpus import Corpus
from tabgap.errors import TabgapError, TooFewTables, UnusableTable
from tabgap.features.preprocess import Preprocess
from tabgap.features.profile import FeatureSettings
from tabgap.features.sets import FEATURE_SETS, featurize_table, known_feature_set
from tabgap.gap import comparison
from tabgap.gap.settings import ComparisonSettings
from tabgap.priors.function import forget_imported
from tabgap.priors.prior import Prior, prior_entry
from tabgap.priors.python import as_table
from tabgap.seeds import keeping_globals
from tabgap.settings import explained
from tabgap.tables.source import Entry, Request, Source, parse_source
from tabgap.tables.table import Table

_PAPER_SETS = ("full", "scalars", "histograms", "col_hists", "corr_hists")


def featurize(table: pd.DataFrame | np.ndarray, feature_set: str = "full") -> np.ndarray:
    """Describe a table by numbers that ignore its names, units and order.

    Parameters
    ----------
    table : DataFrame or 2-D array
        Missing and infinite cells are left out of each statistic.
    feature_set : str
        Which features to compute. `task` takes the last column as the target.

    Returns
    -------
    ndarray of shape (samples, features)
        A sample is the table, or under `col_hists` one of its numeric columns. A table that
        yields no sample gives no row. No feature is ever NaN.

    Examples
    --------
    >>> featurize(pd.DataFrame({"size": [1.5, 2.0, None, 7.0], "kind": list("aabc")})).shape
    (1, 70)
    """
    needs_target = FEATURE_SETS[known_feature_set(feature_set)].needs_target
    held = Table.from_frame(as_table(table, "the table is"), needs_target)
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
    """Draw tables from a prior. The caller's random generators are left as they were.

    Parameters
    ----------
    prior : str or Path
        A built-in prior's name, "module:function", or a fitted prior's file.
    n : int
        How many tables. A draw that the prior declines is replaced, with a warning.
    seed : int
        With `params`, it decides the tables. Other `params` give independent tables.
    rows, columns : int, optional
        Each table's shape, where `columns` counts the target. By default, the prior's own.
    **params
        The prior's parameters.

    Returns
    -------
    list of DataFrame
        Each has its target last.

    Examples
    --------
    >>> [table.shape for table in sample("forest", 2, rows=100, columns=6, max_depth=3)]
    [(100, 6), (100, 6)]
    """
    forget_imported()
    with explained():
        source = parse_source(prior_entry(str(prior)) | {"params": params, "seed": seed})
    if not isinstance(source, Prior):
        raise TabgapError(f"{prior} is not a prior")
    source.check()
    source.prepare()
    shapes = [(rows or source.rows, columns)] if rows or columns else []
    # From one seed, two settings would give many tables twice, and look closer than chance.
    changed = source.model_dump(mode="json", exclude_defaults=True).get("params")
    name = f"sample {sorted(changed.items())}" if changed else "sample"
    tables: list[pd.DataFrame] = []
    with keeping_globals():
        for entry in (entries := source.entries(Request(name, 2 * n + 20, shapes))):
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
    seed: int | Sequence[int] = 0,
    match_rows: bool = True,
    min_rows: int = 64,
    families: bool | tuple[bool, bool] = True,
    preprocess: Preprocess = "raw",
    features: Mapping[str, Any] | None = None,
    coverage: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Measure how far a prior's tables are from real ones, exactly as the workflow does.

    Parameters
    ----------
    tables_a, tables_b : iterable of DataFrame
        The prior's tables, and the real ones.
    feature_sets : sequence of str
        With `task` among them, each table's last column is its target.
    sample_size : int
        Tables a side, at most.
    rounds : int
        Rounds of the discriminator, for each seed.
    seed : int or sequence of int
        Each seed draws its own sample, and the results are their mean.
    match_rows : bool
        Cut both sides to the same row counts, so that length alone is no gap.
    min_rows : int
        A table with fewer rows is skipped.
    families : bool or (bool, bool)
        Count the exports of one data set as one piece of evidence. `(False, True)` does so for B
        alone, which suits a prior that names its columns.
    preprocess : {"raw", "standardize", "power", "quantile"}
        Put the numeric columns of both sides through TabICL's input pipeline first.
    features, coverage : mapping, optional
        The keys of those parts of the config, such as `{"k": 3}`.

    Returns
    -------
    DataFrame
        A row a feature set: `auc`, `recall`, `precision` and `reach` with their intervals, and
        `copied`. `attrs["skipped"]` lists the tables left out, and `attrs["not_compared"]` the
        feature sets that too few tables yield, with reasons.

    Examples
    --------
    >>> narrow, wide = (sample("forest", 30, rows=64, columns=count) for count in (3, 30))
    >>> compare(narrow, wide, feature_sets=["full"], rounds=2).auc.tolist()
    [1.0]
    """
    sets = {name: FEATURE_SETS[known_feature_set(name)] for name in feature_sets}
    with explained():
        settings = ComparisonSettings.model_validate(
            {"sample_size": sample_size, "bootstrap_rounds": rounds, "match_rows": match_rows}
            | {"preprocess": preprocess, "features": features or {}, "coverage": coverage or {}}
        )
    kind = _WithTargets if any(each.needs_target for each in sets.values()) else Source
    a, b = (
        _in_memory(name, frames, kind(source="memory", families=related), min_rows)
        for name, frames, related in zip(
            "ab", (tables_a, tables_b), np.broadcast_to(families, 2), strict=True
        )
    )
    kin = [comparison.sampling.kinship(a, b)]
    result = comparison.Comparison.joined(
        comparison.compare([a], b, sets, settings, each, kin) for each in np.ravel(seed).tolist()
    )
    not_compared = {each.feature_set: each.reason for each in result.refused}
    if not result.measured:
        raise TooFewTables("; ".join(f"{name}: {why}" for name, why in not_compared.items()))
    table, shared = result.summary().drop(columns=["a", "b"]), {*a.index.digest} & {*b.index.digest}
    table.attrs["not_compared"] = not_compared
    table.attrs["skipped"] = [
        (side.name, int(id), reason or "found on both sides")
        for side in (a, b)
        for id, reason, digest in side.found[["table", "reason", "digest"]].values
        if reason or digest in shared
    ]
    return table


class _WithTargets(Source):
    has_targets = True


def _in_memory(name: str, frames: Iterable[Any], source: Source, min_rows: int) -> Corpus:
    what = f"a table of {name} is"
    entries = (Entry(f"{at:06}", partial(as_table, each, what)) for at, each in enumerate(frames))
    records = [to_record(source, min_rows, entry) for entry in entries]
    require_enough(
        name, (corpus := Corpus.of_records(name, records, source.families)).found, min_rows
    )
    return corpus
