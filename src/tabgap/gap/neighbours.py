"""Exact nearest neighbours in bounded memory."""

import numpy as np

_BLOCK_CELLS = 1 << 19  # a block of distances that stays in the processor's cache
_MIN_BLOCK_ROWS = 64
_SPARE = 3  # extra candidates, in case rounding has swapped the last ones


def nearest(
    queries: np.ndarray,
    points: np.ndarray,
    k: int,
    groups: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Distances to, and positions of, each query's k nearest points, nearest first.

    With `groups`, an integer a point, the queries are the points themselves, and none finds a
    member of its own group. A distance is infinite where there is no such point left.
    """
    centre = np.median(points, axis=0)
    shifted = points - centre
    # One product gives |p|² − 2 q·p, which orders the points as their distances do.
    right = np.column_stack([-2 * shifted, np.vecdot(shifted, shifted)]).T.copy()
    left = np.column_stack([queries - centre, np.ones(len(queries))])
    candidates = min(k + _SPARE, len(points))
    step = max(_BLOCK_CELLS // len(points), _MIN_BLOCK_ROWS)
    distances = np.empty((len(queries), k))
    positions = np.empty((len(queries), k), dtype=np.intp)
    for start in range(0, len(queries), step):
        block = slice(start, start + step)
        scores = left[block] @ right
        if groups is not None:
            np.putmask(scores, groups[block, None] == groups, np.inf)
        found = _smallest(scores, candidates)
        # The product loses digits, so that identical points would not be at distance 0.
        gaps = points[found] - queries[block, None]
        exact = np.sqrt(np.vecdot(gaps, gaps))
        if groups is not None:
            exact[groups[found] == groups[block, None]] = np.inf
        order = np.argsort(exact, axis=1, kind="stable")[:, :k]
        distances[block] = np.take_along_axis(exact, order, axis=1)
        positions[block] = np.take_along_axis(found, order, axis=1)
    return distances, positions


def _smallest(scores: np.ndarray, count: int, fold: int = 16) -> np.ndarray:
    """Positions of each row's `count` smallest scores, in any order."""
    rows, width = scores.shape
    lanes = width // fold
    if lanes < 4 * count:
        return np.argpartition(scores, count - 1, axis=1)[:, :count]
    # The smallest scores lie in the lanes with the smallest minima, and a minimum is far
    # cheaper than a partition.
    minima = scores[:, : lanes * fold].reshape(rows, fold, lanes).min(axis=1)
    best_lanes = np.argpartition(minima, count - 1, axis=1)[:, :count]
    members = (best_lanes[:, :, None] + lanes * np.arange(fold)).reshape(rows, -1)
    leftover = np.broadcast_to(np.arange(lanes * fold, width), (rows, width - lanes * fold))
    members = np.hstack([members, leftover])
    best = np.argpartition(np.take_along_axis(scores, members, axis=1), count - 1, axis=1)
    return np.take_along_axis(members, best[:, :count], axis=1)
