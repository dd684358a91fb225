"""Several priors on the same real tables and scaling, with their paired differences."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from tabgap.features.samples import Samples
from tabgap.gap.comparison import balanced
from tabgap.gap.coverage import MEASURES, coverage_at_scale, deviations, with_variances
from tabgap.gap.discriminator import discriminate
from tabgap.gap.settings import CoverageSettings
from tabgap.gap.summary import margin_95, summarise_auc, summarise_coverage

_HIGHER_IS_CLOSER = {"auc": False, "reach": True, "recall": True, "precision": True}


def of_one_size(sides: Mapping[str, Samples], seed: int) -> dict[str, Samples]:
    """Every side thinned to the count of the one whose tables yield the fewest samples."""
    fewest = min(sides.values(), key=len)
    return {name: balanced(side, fewest, seed)[0] for name, side in sides.items()}


def score_priors(
    priors: Mapping[str, Samples], real: Samples, rounds: int, seed: int, settings: CoverageSettings
) -> dict[str, dict[str, Any]]:
    """One seed's results by prior. Rounds and subsamples are paired through the real side."""
    scale = np.vstack([real.vectors, *(prior.vectors for prior in priors.values())])
    varying = deviations(priors, real, seed, settings)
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
        families = prior.families, real.families
        whole = coverage_at_scale(
            prior.vectors, real.vectors, families, scale, settings.k, settings.quantile
        )
        results[name] = (
            {"n": len(real), "aucs": told.aucs.tolist()}
            | with_variances(whole, varying[name], prior, real)
            | {f"{measure}s": varying[name][measure].tolist() for measure in MEASURES}
        )
    return results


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
            sd = np.sqrt(np.var(draws, axis=1).mean() + values.var())
            margin = margin_95(sd, np.size(draws))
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
