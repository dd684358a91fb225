"""A frame as a block of the page."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from tabgap.gap.verdict import Row, with_interval


def measures_shown(row: Row) -> dict[str, Any]:
    """A comparison's size and measures as cells, each measure with its interval."""
    shares = {name: with_interval(row, name) for name in ("reach", "recall", "precision")}
    return {"n": row["n"], "AUC": with_interval(row, "auc", 3), **shares}


def table_block(frame: pd.DataFrame, caption: str = "", folded: bool = False) -> dict[str, Any]:
    return {
        "kind": "table",
        "caption": caption,
        "folded": folded,
        "columns": [str(name) for name in frame.columns],
        "is_number": [dtype.kind in "iuf" for dtype in frame.dtypes],
        "rows": [[_cell(value) for value in row] for row in frame.itertuples(index=False)],
    }


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if pd.isna(value):
        return "–"
    return f"{value:.3f}" if isinstance(value, Real) else str(value)
