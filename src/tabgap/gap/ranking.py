"""Several priors on the same real tables and scaling, with their paired differences."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from tabgap.features.samples import Samples
from tabgap.gap.comparison import balanced, share_with_variance
from tabgap.gap.coverage import MEASURES, covers, reached
from tabgap.gap.discriminator import discriminate
from tabgap.gap.inputs import codes, scaled_by
from tabgap.gap.settings import CoverageSettings
from tabgap.gap.summary import Z_95, summarise_auc, summarise_coverage
from tabgap.seeds import rng_for

HALF_SAMPLES = 40
_HIGHER_IS_CLOSER = {"auc": False, "reach": True, "recall": True, "precision": True}


def of_one_size(sides: Mapping[str, Samples], seed: int) -> dict[str, Samples]:
    """Every side thinned to the count of the one whose tables yield the fewest samples."""
    fewest = min(sides.values(), key=len)
    return {name: balanced(side, fewest, seed)[0] for name, side in sides.items()}


def score_priors(
    priors: Mapping[str, Samples], real: Samples, rounds: int, seed: int, settings: CoverageSettings
) -> dict[str, dict[str, Any]]:
    """One seed's results by prior. Rounds and half-samples are paired through the real side."""
    scale = np.vstack([real.vectors, *(prior.vectors for prior in priors.values())])
    results = {}
    for name, prior in priors.items():
        told = discriminate(
            prior.vectors,
            real.vectors,
            rounds,
            seed,
            families_a=name + "\0" + prior.families,
            families_b=real.families,
        )
        result: dict[str, Any] = {"n": len(real), "aucs": told.aucs.tolist()}
        for measure, hits in _hits(prior, real, scale, settings).items():
            side = prior if measure == "precision" else real
            result |= share_with_variance(measure, hits, side.families)
        halves = [
            _hits(_half(prior, name, seed, half), _half(real, "", seed, half), scale, settings)
            for half in range(HALF_SAMPLES)
        ]
        results[name] = result | {
            f"{measure}s": [float(half[measure].mean()) for half in halves] for measure in MEASURES
        }
    return results


def _hits(
    prior: Samples, real: Samples, scale: np.ndarray, settings: CoverageSettings
) -> dict[str, np.ndarray]:
    a, b = scaled_by(scale, prior.vectors, real.vectors)
    by_prior, by_real = covers(a, b, prior.families, real.families, settings.k)
    return {
        "recall": by_prior.covered(settings.k, settings.quantile),
        "precision": by_real.covered(settings.k, settings.quantile),
        "reach": reached(prior.vectors, real.vectors, by_prior),
    }


def _half(samples: Samples, *identity: object) -> Samples:
    """Half of the families. A statistic varies over halves about as it would over new samples."""
    family = codes(samples.families)
    order = rng_for("half", *identity).permutation(family.max() + 1)
    return samples.take(np.flatnonzero(order[family] % 2 == 0))


def ranking_table(seeds: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """One row a prior, by reach and then by AUC."""
    rows = []
    for name in seeds[0]:
        own = [seed[name] for seed in seeds]
        rows.append(
            {"prior": name, "n": own[0]["n"]} | summarise_auc(own) | summarise_coverage(own)
        )
    table = pd.DataFrame(rows).sort_values(["reach", "auc"], ascending=[False, True])
    table.insert(0, "rank", range(1, len(table) + 1))
    return table


def difference_table(seeds: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """`second` minus `first`, for each pair of priors and each measure.

    The interval is that of one seed's sample. More seeds do not narrow it: they share tables.
    """
    rows = []
    for first, second in combinations(seeds[0], 2):
        for measure, higher_is_closer in _HIGHER_IS_CLOSER.items():
            draws = [
                np.subtract(seed[second][f"{measure}s"], seed[first][f"{measure}s"])
                for seed in seeds
            ]
            if measure == "auc":
                values = np.mean(draws, axis=1)
            else:
                values = np.array([seed[second][measure] - seed[first][measure] for seed in seeds])
            difference = values.mean()
            margin = Z_95 * np.sqrt(np.var(draws, axis=1, ddof=1).mean() + values.var())
            closer = second if (difference > 0) == higher_is_closer else first
            rows.append(
                {
                    "first": first,
                    "second": second,
                    "measure": measure,
                    "n": seeds[0][first]["n"],
                    "difference": difference,
                    "difference_low": difference - margin,
                    "difference_high": difference + margin,
                    "closer": closer if abs(difference) > margin else "no difference",
                }
            )
    spreads = ["difference", "difference_low", "difference_high"]
    return pd.DataFrame(rows, columns=["first", "second", "measure", "n", *spreads, "closer"])
