"""The features of one side of a draw."""

from collections.abc import Iterable, Sequence

import pandas as pd

from tabgap.features.preprocess import Preprocess, preprocessed
from tabgap.features.samples import Samples, collect
from tabgap.features.settings import FeatureSettings
from tabgap.seeds import rng_for
from tabgap.tables.table import Table


def featurize_side(
    tables: Iterable[tuple[str, Table]],
    side: pd.DataFrame,
    seed: object,
    feature_sets: Sequence[str],
    settings: FeatureSettings,
    preprocess: Preprocess = "raw",
) -> dict[str, Samples]:
    """Cut each (id, table) to the length that `side` gives it, and featurise it."""
    rows = side["rows"].to_dict()
    cut = ((id, table.with_rows(rows[id], rng_for("rows", seed, id))) for id, table in tables)
    prepared = ((id, preprocessed(table, preprocess, settings)) for id, table in cut)
    return collect(prepared, side.family.to_dict(), feature_sets, settings)
