"""Pearson's r for all pairs of columns, each over the rows that both have."""

from functools import lru_cache

import numpy as np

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
