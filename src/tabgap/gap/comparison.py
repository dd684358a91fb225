"""The one comparison: sample both sides, match their rows, featurise them and measure the gap."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabgap.errors import TooFewTables
from tabgap.features.preprocess import Preprocess, preprocessed
from tabgap.features.profile import FeatureSettings
from tabgap.features.samples import Samples, collect
from tabgap.gap.coverage import (
    Cover,
    Coverage,
    covers,
    deviations,
    largest_k,
    reached,
    with_variances,
)
from tabgap.gap.discriminator import MIN_FAMILIES, discriminate
from tabgap.gap.neighbours import scaled_by
from tabgap.gap.settings import CoverageSettings
from tabgap.seeds import rng_for
from tabgap.tables.table import Table


def featurize_side(
    tables: Iterable[tuple[str, Table]],
    side: pd.DataFrame,
    seed: object,
    feature_sets: Sequence[str],
    settings: FeatureSettings,
    preprocess: Preprocess = "raw",
) -> dict[str, Samples]:
    """Cut each (id, table) to the length that `side` gives it, and featurise it."""
    rows = side["rows"].to_dict()
    cut = ((id, table.with_rows(rows[id], rng_for("rows", seed, id))) for id, table in tables)
    prepared = ((id, preprocessed(table, preprocess, settings)) for id, table in cut)
    return collect(prepared, side.family.to_dict(), feature_sets, settings)


RADIUS_MULTIPLES = np.round(np.geomspace(0.1, 10, 41), 4)
"""Where the cumulative coverage curves are taken, in units of the radius."""


def balanced(a: Samples, b: Samples, seed: int) -> tuple[Samples, Samples]:
    """Thin the side with more samples to the other's count."""
    size = min(len(a), len(b))
    a, b = a.thinned(size, rng_for("thin", "a", seed)), b.thinned(size, rng_for("thin", "b", seed))
    if (families := min(len(set(side.families)) for side in (a, b))) < MIN_FAMILIES:
        raise TooFewTables(
            f"only {families} families of a side yield a sample, and {MIN_FAMILIES} are needed"
        )
    return a, b


def measure(
    a: Samples,
    b: Samples,
    n: int,
    rounds: int,
    seed: int,
    settings: CoverageSettings,
    names: Sequence[str],
) -> dict[str, Any]:
    """One seed's results for `n` tables a side. `gap.summary` turns them into tables."""
    no_sample = [1 - len(set(side.tables)) / n for side in (a, b)]
    a, b = balanced(a, b, seed)
    k, quantile = settings.k, settings.quantile
    ks = [each for each in settings.ablation_k if each <= largest_k(a.families, b.families)]
    scaled = scaled_by(np.vstack([a.vectors, b.vectors]), a.vectors, b.vectors)
    by_a, by_b = covers(scaled[0], scaled[1], a.families, b.families, max([k, *ks]))
    whole = Coverage(
        recall=float(by_a.covered(k, quantile).mean()),
        precision=float(by_b.covered(k, quantile).mean()),
        reach=float(reached(a.vectors, b.vectors, b.families, by_a).mean()),
    )
    told = discriminate(
        a.vectors, b.vectors, rounds, seed, families_a=a.families, families_b=b.families
    )
    return {
        "n": n,
        "samples": len(a),
        "no_sample_a": no_sample[0],
        "no_sample_b": no_sample[1],
        "aucs": told.aucs.tolist(),
        **with_variances(whole, deviations({"a": a}, b, seed, settings)["a"], a, b),
        "features": {
            "feature": list(names),
            "importance": told.importances.tolist(),
            "separation": _separation(a.vectors, b.vectors).tolist(),
            "median_a": np.median(a.vectors, axis=0).tolist(),
            "median_b": np.median(b.vectors, axis=0).tolist(),
        },
        "ablation": [
            {
                "k": each,
                "quantile": level,
                "recall": by_a.covered(each, level).mean(),
                "precision": by_b.covered(each, level).mean(),
            }
            for each in ks
            for level in settings.ablation_quantiles
        ],
        "curves": {
            "radius_multiple": RADIUS_MULTIPLES.tolist(),
            "recall": _curve(by_a, k, quantile),
            "precision": _curve(by_b, k, quantile),
        },
    }


def _curve(cover: Cover, k: int, quantile: float) -> list[float]:
    radii = RADIUS_MULTIPLES * cover.radius(k, quantile)
    return (cover.distances(k)[:, None] <= radii).mean(axis=0).tolist()


def _separation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Each feature's Kolmogorov–Smirnov distance."""
    gaps = []
    for of_a, of_b in zip(np.sort(a.T), np.sort(b.T), strict=True):
        at = np.concatenate([of_a, of_b])
        below_a, below_b = (side.searchsorted(at, "right") / len(side) for side in (of_a, of_b))
        gaps.append(np.abs(below_a - below_b).max())
    return np.array(gaps)
