"""Recall, precision and reach: how much of each side lies near the other."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tabgap.errors import TabgapError, TooFewTables
from tabgap.gap.inputs import codes, family_labels, feature_arrays, scaled_by
from tabgap.gap.neighbours import nearest

MEASURES = ("recall", "precision", "reach")
REACH_NEIGHBOUR = 5


@dataclass(frozen=True)
class Coverage:
    recall: float
    """The share of B within A's radius."""
    precision: float
    """The share of A within B's radius."""
    reach: float
    """The share of B with a point of A no farther than its 5th neighbour of another family."""


class Cover:
    """How near the `queries` are to the `points`, for any k up to `max_k` and any quantile."""

    def __init__(
        self, points: np.ndarray, families: np.ndarray, queries: np.ndarray, max_k: int
    ) -> None:
        self._within = nearest(points, points, max_k, codes(families))[0]
        self._between, self.nearest = nearest(queries, points, max_k)

    def distances(self, k: int) -> np.ndarray:
        """Each query's mean distance to its k nearest points."""
        return self._between[:, :k].mean(axis=1)

    def radius(self, k: int, quantile: float) -> float:
        return float(np.quantile(self._within[:, :k].mean(axis=1), quantile))

    def covered(self, k: int, quantile: float) -> np.ndarray:
        return self.distances(k) <= self.radius(k, quantile)


def largest_k(*sides: np.ndarray) -> int:
    """The most neighbours that every point has outside its own family."""
    return min(len(labels) - np.bincount(codes(labels), minlength=1).max() for labels in sides)


def covers(
    a: np.ndarray, b: np.ndarray, families_a: np.ndarray, families_b: np.ndarray, max_k: int
) -> tuple[Cover, Cover]:
    """A's cover of B, which gives recall, and B's cover of A, which gives precision."""
    if (available := largest_k(families_a, families_b)) < max_k:
        raise TooFewTables(
            f"coverage needs k = {max_k} neighbours outside a point's family, "
            f"but some have only {available}"
        )
    return Cover(a, families_a, b, max_k), Cover(b, families_b, a, max_k)


def reached(a: np.ndarray, b: np.ndarray, families_b: np.ndarray, by_a: Cover) -> np.ndarray:
    """For each point of B, whether A reaches it. Scaled by B alone, so junk in A cannot help."""
    if largest_k(families_b) < REACH_NEIGHBOUR:
        raise TooFewTables(f"reach needs {REACH_NEIGHBOUR} points of b outside each one's family")
    a, b = scaled_by(b, a, b)
    # Within a family of six exports, nothing but another export would be near enough.
    own = nearest(b, b, REACH_NEIGHBOUR, codes(families_b))[0][:, -1]
    # The nearest point under the cover's scaling often settles it, which saves a search.
    gaps = a[by_a.nearest[:, 0]] - b
    hits = np.sqrt(np.vecdot(gaps, gaps)) <= own
    hits[~hits] = nearest(b[~hits], a, 1)[0][:, 0] <= own[~hits]
    return hits


def coverage(
    a: ArrayLike,
    b: ArrayLike,
    k: int = 5,
    quantile: float = 0.95,
    *,
    families_a: ArrayLike | None = None,
    families_b: ArrayLike | None = None,
) -> Coverage:
    """Coverage between the prior's samples `a` and the real samples `b`, one row a sample.

    Every figure depends on the sizes, so give both sides the same number of samples.

    >>> points = np.random.default_rng(0).normal(size=(200, 3))
    >>> coverage(points, points + 100)
    Coverage(recall=0.0, precision=0.0, reach=0.0)
    """
    a, b = feature_arrays(a, b)
    if k < 1 or not 0 < quantile <= 1:
        raise TabgapError(f"k must be at least 1 and quantile in (0, 1], not {k} and {quantile}")
    if min(len(a), len(b)) <= k:
        raise TooFewTables(f"coverage needs more than k = {k} samples a side")
    families = (
        codes(family_labels(families_a, len(a), "a")),
        codes(family_labels(families_b, len(b), "b")),
    )
    return coverage_at_scale(a, b, families, np.vstack([a, b]), k, quantile)


def coverage_at_scale(
    a: np.ndarray,
    b: np.ndarray,
    families: tuple[np.ndarray, np.ndarray],
    scale: np.ndarray,
    k: int,
    quantile: float,
) -> Coverage:
    """With recall and precision scaled by the range of the rows of `scale`."""
    scaled_a, scaled_b = scaled_by(scale, a, b)
    by_a, by_b = covers(scaled_a, scaled_b, *families, k)
    return Coverage(
        recall=float(by_a.covered(k, quantile).mean()),
        precision=float(by_b.covered(k, quantile).mean()),
        reach=float(reached(a, b, families[1], by_a).mean()),
    )
