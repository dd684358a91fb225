"""The seeded cut of a long or wide table."""

import numpy as np

MAX_ROWS = 512
MAX_COLUMNS = 512


def position_keys(start: int, stop: int) -> np.ndarray:
    """A fixed random key for each position (SplitMix64). A cut keeps the smallest keys.

    A key depends on its position alone, so a reader can cut a file while it streams it, and
    keeps the same rows as a cut of the whole table would.
    """
    keys = np.arange(start + 1, stop + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def kept_positions(total: int, limit: int) -> np.ndarray:
    """Which `limit` of `total` positions a cut keeps, in order."""
    if total <= limit:
        return np.arange(total)
    return np.sort(np.argpartition(position_keys(0, total), limit)[:limit])
