"""A drawn table as plain numbers, at any length."""

import numpy as np
import pandas as pd


def as_numbers(frame: pd.DataFrame) -> np.ndarray:
    """Columns × rows, with codes for text and NaN for missing and infinite cells."""
    if all(dtype.kind in "biuf" for dtype in frame.dtypes):
        cells = frame.to_numpy(dtype=float, na_value=np.nan).T
    else:
        cells = np.array([_column(column) for _, column in frame.items()])
    return np.where(np.isfinite(cells), cells, np.nan)


def _column(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=float, na_value=np.nan)
    codes = column.astype("category").cat.codes.to_numpy()
    return np.where(codes < 0, np.nan, codes)
