"""The edges of the bands that a model counts in. A saved model depends on them."""

import numpy as np

from tabgap.tables.sampling import MAX_COLUMNS, MAX_ROWS

ROW_BANDS = np.append(np.geomspace(4, MAX_ROWS, 15).round(), MAX_ROWS + 1).astype(int)
COLUMN_BANDS = np.append(range(2, 12), np.geomspace(12, MAX_COLUMNS + 1, 14).round()).astype(int)
MISSING_BANDS = np.array([0, 1e-9, 0.005, 0.02, 0.06, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 1])
"""The first band is for complete columns."""


def band_of(value: float, bands: np.ndarray) -> int:
    return int(np.clip(np.searchsorted(bands, value, "right") - 1, 0, len(bands) - 2))
