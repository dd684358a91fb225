"""Clustering descriptions into kinds, each shared by enough tables to stand for none of them."""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin

from tabgap.priors.fitted.model import Kind

MIN_FAMILIES_A_KIND = 5
_MOST_AXES = 8


def cluster(
    points: np.ndarray,
    strata: Sequence[str],
    families: Sequence[str],
    weights: np.ndarray,
    clusters: int,
    seed: int,
) -> np.ndarray:
    """A cluster number for each point, or −1 where its whole stratum is too rare to keep.

    Strata share about `clusters` between them, by their weight and their spread.
    """
    stratum_of, family_of = np.array(strata), np.array(families)
    members = [np.flatnonzero(stratum_of == stratum) for stratum in np.unique(stratum_of)]
    members = [at for at in members if len(set(family_of[at])) >= MIN_FAMILIES_A_KIND]
    needs = np.array([weights[at].sum() * points[at].var(axis=0).sum() ** 0.5 for at in members])
    labels = np.full(len(points), -1)
    for at, need in zip(members, needs, strict=True):
        distinct = len(np.unique(points[at].round(6), axis=0))
        count = np.clip(round(clusters * need / (needs.sum() or 1)), 1, distinct)
        means = KMeans(count, random_state=seed).fit(points[at], sample_weight=weights[at])
        own = _without_rare(points[at], family_of[at], means.cluster_centers_)
        labels[at] = labels.max() + 1 + own
    return labels


def _without_rare(points: np.ndarray, families: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Drop the rarest cluster until every one that is left has enough families."""
    while True:
        labels = pairwise_distances_argmin(points, centres)
        sizes = [len(set(families[labels == label])) for label in range(len(centres))]
        if min(sizes) >= MIN_FAMILIES_A_KIND:
            return labels
        centres = np.delete(centres, np.argmin(sizes), axis=0)


def gaussian(descriptions: np.ndarray, weights: np.ndarray) -> Kind:
    """Too few axes to span the members, so that none can be worked back out."""
    shares = weights / weights.sum()
    mean = shares @ descriptions
    _, spreads, axes = np.linalg.svd((descriptions - mean) * shares[:, None] ** 0.5, False)
    kept = min(_MOST_AXES, len(descriptions) // 2)
    return Kind(mean=mean, axes=spreads[:kept, None] * axes[:kept])
