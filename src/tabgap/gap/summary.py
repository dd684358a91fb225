"""Reduce each seed's results to tables with their spread."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from tabgap.gap.coverage import MEASURES, SUBSAMPLES

KEYS = ["a", "b", "feature_set"]

Result = Mapping[str, Any]
"""What `comparison.measure` gives, with `KEYS` and the seed; or those and a `reason`."""


def summarise_auc(results: Sequence[Result]) -> dict[str, float]:
    aucs = np.concatenate([result["aucs"] for result in results])
    return _with_interval("auc", aucs.mean(), aucs.std(), len(aucs))


def summarise_coverage(results: Sequence[Result]) -> dict[str, float]:
    """The spread adds the variance between seeds to that within one.

    The seeds alone would understate it: they share tables, and all of them in a small corpus.
    """
    summary: dict[str, Any] = {}
    for name in MEASURES:
        values = [result[name] for result in results]
        within = np.mean([result[f"{name}_variance"] for result in results])
        sd = np.sqrt(np.var(values) + within)
        summary |= _with_interval(name, np.mean(values), sd, SUBSAMPLES * len(results))
    return summary


def summarise_sizes(results: Sequence[Result]) -> dict[str, float]:
    return {
        "n": min(result["n"] for result in results),
        "samples": min(result["samples"] for result in results),
        "seeds": len(results),
        "no_sample_a": float(np.mean([result["no_sample_a"] for result in results])),
        "no_sample_b": float(np.mean([result["no_sample_b"] for result in results])),
    }


def summarise(results: Sequence[Result]) -> dict[str, float]:
    """Sizes, AUC and coverage of one comparison's seeds, as one row."""
    return summarise_sizes(results) | summarise_auc(results) | summarise_coverage(results)


def margin_95(sd: float, draws: int) -> float:
    """Half the width of a 95% interval, from the plain SD of this many draws.

    It is 1.96 SD for many draws, and more for few, whose SD is often too small.

    >>> [round(margin_95(0.01, draws), 3) for draws in (1, 3, 60)]
    [1.0, 0.053, 0.02]
    """
    if draws < 2:
        return 1.0
    return float(stdtrit(draws - 1, 0.975) * sd * (draws / (draws - 1)) ** 0.5)


def _with_interval(name: str, mean: float, sd: float, draws: int) -> dict[str, float]:
    margin = margin_95(sd, draws)
    return {
        name: float(mean),
        f"{name}_std": float(sd),
        f"{name}_low": float(max(mean - margin, 0)),
        f"{name}_high": float(min(mean + margin, 1)),
    }


def result_tables(results: Iterable[Result]) -> dict[str, pd.DataFrame]:
    """The tables by name. Seeds that could not be compared are listed in `not_compared`."""
    groups: dict[tuple, list[Result]] = {}
    refused = []
    for result in results:
        if "reason" in result:
            refused.append(result)
        else:
            groups.setdefault(tuple(result[key] for key in KEYS), []).append(result)

    def by_comparison(summary: Any) -> pd.DataFrame:
        return pd.DataFrame(
            dict(zip(KEYS, key, strict=True)) | summarise_sizes(seeds) | summary(seeds)
            for key, seeds in groups.items()
        )

    def averaged(part: str, by: list[str]) -> pd.DataFrame:
        frames = [
            pd.DataFrame(result[part]).assign(**dict(zip(KEYS, key, strict=True)))
            for key, seeds in groups.items()
            for result in seeds
        ]
        return pd.concat(frames).groupby(KEYS + by, sort=False, as_index=False).mean()

    return {
        "auc": by_comparison(summarise_auc),
        "coverage": by_comparison(summarise_coverage),
        "importances": averaged("features", ["feature"]),
        "ablation": averaged("ablation", ["k", "quantile"]),
        "coverage_curves": averaged("curves", ["radius_multiple"]),
        "not_compared": pd.DataFrame(refused, columns=[*KEYS, "seed", "reason"]),
    }


def joined(auc: pd.DataFrame, coverage: pd.DataFrame) -> pd.DataFrame:
    return auc.merge(coverage, on=list(auc.columns.intersection(coverage.columns)))
