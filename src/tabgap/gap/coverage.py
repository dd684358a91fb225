"""Recall, precision and reach: how much of each side lies near the other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tabgap.errors import TabgapError, TooFewTables
from tabgap.features.samples import Samples
from tabgap.gap.neighbours import codes, family_labels, feature_arrays, nearest, scaled_by
from tabgap.gap.settings import CoverageSettings
from tabgap.seeds import rng_for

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


SUBSAMPLES = 40
_ENOUGH_SAMPLES = 500  # in a subsample, so that a large comparison's time does not grow tenfold
_FEWEST_FAMILIES = 10


def deviations(
    priors: Mapping[str, Samples], real: Samples, seed: int, settings: CoverageSettings
) -> dict[str, dict[str, np.ndarray]]:
    """By prior and measure, values that vary as the whole sample's measure would.

    All priors meet the same subsamples of `real`, so their differences are paired.
    """
    fewest = min(len(set(side.families)) for side in (real, *priors.values()))
    share = min(0.5, max(_ENOUGH_SAMPLES / len(real), _FEWEST_FAMILIES / fewest))
    found: dict[str, list[Coverage]] = {name: [] for name in priors}
    for number in range(SUBSAMPLES):
        b = _subsample(real, share, "", seed, number)
        parts = {name: _subsample(side, share, name, seed, number) for name, side in priors.items()}
        scale = np.vstack([side.vectors for side in (b, *parts.values())])
        for name, a in parts.items():
            k = min(settings.k, largest_k(a.families, b.families))
            found[name].append(
                coverage_at_scale(
                    a.vectors, b.vectors, (a.families, b.families), scale, k, settings.quantile
                )
            )
    # The delete-d jackknife's factor, which is 1 for halves.
    shrink = (share / (1 - share)) ** 0.5
    return {
        name: {each: shrink * np.array([vars(one)[each] for one in own]) for each in MEASURES}
        for name, own in found.items()
    }


def with_variances(
    whole: Coverage, varying: Mapping[str, np.ndarray], a: Samples, b: Samples
) -> dict[str, float]:
    """Each measure, and its variance as `<measure>_variance`."""
    result = vars(whole).copy()
    for name in MEASURES:
        # Every subsample of a share of 0 or 1 agrees, so Agresti and Coull's variance is the floor.
        families = len(set((a if name == "precision" else b).families))
        share = (result[name] * families + 2) / (families + 4)
        floor = share * (1 - share) / (families + 4)
        result[f"{name}_variance"] = max(float(varying[name].var()), floor)
    return result


def _subsample(samples: Samples, share: float, *identity: object) -> Samples:
    family = codes(samples.families)
    order = rng_for("subsample", *identity).permutation(family.max() + 1)
    kept = np.flatnonzero(order[family] < round(share * len(order)))
    # Codes sort far faster than names do.
    return Samples(samples.vectors[kept], samples.tables[kept], family[kept])


def by_table(
    a: Samples, b: Samples, settings: CoverageSettings, names: Sequence[str]
) -> pd.DataFrame:
    """One row a table of B, farthest first."""
    scaled_a, scaled_b = scaled_by(np.vstack([a.vectors, b.vectors]), a.vectors, b.vectors)
    cover = Cover(scaled_a, a.families, scaled_b, settings.k)
    gaps = scaled_b - sum(scaled_a[neighbour] for neighbour in cover.nearest.T) / settings.k
    widest = np.argsort(-np.abs(gaps), axis=1, kind="stable")[:, :3]
    differs_in = [
        "; ".join(f"{'higher' if gap[at] > 0 else 'lower'} {names[at]}" for at in top if gap[at])
        for gap, top in zip(gaps, widest, strict=True)
    ]
    tables = {
        "table": b.tables,
        "distance": cover.distances(settings.k),
        "covered": cover.covered(settings.k, settings.quantile),
        "nearest": a.tables[cover.nearest[:, 0]],
        "differs_in": differs_in,
    }
    return pd.DataFrame(tables).sort_values(["distance", "table"], ascending=[False, True])
