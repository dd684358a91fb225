"""The column statistics that every feature set is made from, for all columns at once."""

from functools import cached_property

import numpy as np

from tabgap.features.correlation import correlations, rescaled
from tabgap.features.settings import FeatureSettings
from tabgap.tables.table import Table

EDGE = 1e-9
"""Keeps a value that lies on a bin's edge from falling either side of it by rounding."""


class Profile:
    """One sort of the table gives distinct counts, ranges and level frequencies."""

    def __init__(self, table: Table, settings: FeatureSettings) -> None:
        self.table = table
        self.settings = settings
        ordered = np.sort(table.cells, axis=1)  # NaN sorts last
        present = ordered == ordered
        self._starts_level = present.copy()
        self._starts_level[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
        self.counts = present.sum(axis=1)
        self.distinct = self._starts_level.sum(axis=1)
        self.is_numeric = (
            table.holds_numbers
            & (self.distinct >= 2)
            & (self.distinct / max(table.rows, 1) >= settings.numeric_ratio)
        )

    @cached_property
    def numbers(self) -> np.ndarray:
        """The numeric columns, each mapped to [0, 1], where no power overflows."""
        return rescaled(self.table.cells[self.is_numeric])

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Skewness and excess kurtosis of each numeric column."""
        counts = self.counts[self.is_numeric]
        present = self.numbers == self.numbers
        filled = np.where(present, self.numbers, 0.0)
        centred = (filled - (filled.sum(axis=1) / counts)[:, None]) * present
        squares = centred * centred
        variance = squares.sum(axis=1) / counts
        skewness = np.vecdot(squares, centred) / counts / variance**1.5
        return skewness, np.vecdot(squares, squares) / counts / variance**2 - 3

    @cached_property
    def correlations(self) -> np.ndarray:
        """Pearson's r of each pair of numeric columns that has one."""
        return correlations(self.table.cells[self.is_numeric], self.numbers)

    @cached_property
    def curves(self) -> np.ndarray:
        """Every column's curve of `table_bins` bins, the numeric columns first."""
        bins = self.settings.table_bins
        return np.concatenate([self.numeric_curves(bins), self.categorical_curves(bins)])

    def numeric_curves(self, bins: int) -> np.ndarray:
        columns = len(self.numbers)
        # Missing values go to an extra bin, which is then dropped.
        in_bin = np.fmin(np.minimum(bins * self.numbers + EDGE, bins - 1), bins).astype(np.intp)
        in_bin += np.arange(columns)[:, None] * (bins + 1)
        counts = np.bincount(in_bin.ravel(), minlength=columns * (bins + 1))
        return _cumulative(counts.reshape(columns, bins + 1)[:, :bins])

    def categorical_curves(self, bins: int) -> np.ndarray:
        categorical = ~self.is_numeric
        levels = self.distinct[categorical]
        column, start = np.nonzero(self._starts_level[categorical])
        ends = levels.cumsum()
        stop = np.empty_like(start)
        stop[:-1] = start[1:]
        stop[ends - 1] = self.counts[categorical]
        frequency = stop - start
        frequency = frequency[np.argsort(column * (self.table.rows + 1) - frequency)]
        rank = np.arange(len(column)) - (ends - levels)[column]
        in_bin = np.minimum(rank * bins // np.maximum(levels - 1, 1)[column], bins - 1)
        counts = np.bincount(column * bins + in_bin, frequency, len(levels) * bins)
        return _cumulative(counts.reshape(len(levels), bins))


def _cumulative(counts: np.ndarray) -> np.ndarray:
    running = counts.cumsum(axis=1)
    return running / running[:, -1:]
