"""The column statistics that every feature set is made from, for all columns at once."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np
from pydantic import Field

from tabgap.settings import Settings
from tabgap.tables.table import Table


class FeatureSettings(Settings):
    """The paper's values by default."""

    numeric_ratio: float = Field(0.2, ge=0, le=1)
    """A column of numbers is numeric if κ, its distinct values over its rows, is at least this."""
    table_bins: int = Field(30, ge=2, le=1000)
    """Bins of the curves in `histograms`."""
    column_bins: int = Field(50, ge=2, le=1000)
    """Bins of `col_hists`."""
    correlation_bins: int = Field(50, ge=2, le=1000)
    """Bins of `corr_hists`."""
    strong_correlation: float = Field(0.7, gt=0, lt=1)
    """An |r| above this counts as strong."""


EDGE = 1e-9
"""Keeps a value that lies on a bin's edge from falling either side of it by rounding."""
T = TypeVar("T")


class Profile:
    """One sort of the table gives distinct counts, ranges and level frequencies."""

    def __init__(self, table: Table, settings: FeatureSettings) -> None:
        self.table = table
        self.settings = settings
        self._shared: dict[Callable, Any] = {}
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

    def shared(self, compute: Callable[["Profile"], T]) -> T:
        """`compute(self)`, worked out once however many feature sets ask for it."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return self._shared[compute]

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


MIN_SHARED_ROWS = 3
_RELIABLE = 1e-4  # a spread under this share of the sum of squares has lost digits


def rescaled(columns: np.ndarray) -> np.ndarray:
    """(x − min) / (max − min) for each column, none of them constant, at any magnitude."""
    if not columns.size:
        return columns
    low = np.fmin.reduce(columns, axis=1, keepdims=True)
    high = np.fmax.reduce(columns, axis=1, keepdims=True)
    if max(high.max(), -low.min()) > 1e307:  # max − min could overflow
        shrink = np.where(np.maximum(high, -low) > 1e307, 0.25, 1.0)
        columns, low, high = columns * shrink, low * shrink, high * shrink
    return (columns - low) / (high - low)


def correlations(columns: np.ndarray, scaled: np.ndarray) -> np.ndarray:
    """r of each pair that has one. `scaled` is `rescaled(columns)`."""
    if len(columns) < 2 or columns.shape[1] < MIN_SHARED_ROWS:
        return np.empty(0)
    first, second = _pairs(len(columns))
    present = scaled == scaled
    if present.all():
        centred = scaled - scaled.mean(axis=1, keepdims=True)
        centred /= np.sqrt(np.vecdot(centred, centred))[:, None]
        return (centred @ centred.T)[first, second].clip(-1, 1)

    mask = present.astype(float)
    filled = np.where(present, scaled, 0.0)
    centred = (filled - (filled.sum(axis=1) / mask.sum(axis=1))[:, None]) * mask
    shared = mask @ mask.T
    sums = centred @ mask.T  # [i, j] sums column i over the rows that j has too
    squares = (centred * centred) @ mask.T
    with np.errstate(invalid="ignore", divide="ignore"):
        spread = squares - sums * sums / shared
        r = (centred @ centred.T - sums * sums.T / shared) / np.sqrt(spread * spread.T)
    r = r[first, second]
    reliable = spread > np.maximum(_RELIABLE * squares, 1e-10)
    enough = shared[first, second] >= MIN_SHARED_ROWS
    for pair in np.flatnonzero(enough & ~(reliable & reliable.T)[first, second]):
        r[pair] = _one_pair(columns[[first[pair], second[pair]]])
    return r[enough & (r == r)].clip(-1, 1)


@lru_cache(maxsize=64)
def _pairs(columns: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(columns, 1)


def _one_pair(pair: np.ndarray) -> float:
    """NaN if either column is constant over the shared rows."""
    pair = pair[:, (pair == pair).all(axis=0)]
    if (pair.min(axis=1) == pair.max(axis=1)).any():
        return np.nan
    return correlations(pair, rescaled(pair))[0]
