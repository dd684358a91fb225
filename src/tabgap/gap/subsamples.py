"""How much recall, precision and reach would vary over new samples.

A binomial variance is about a quarter of the truth for recall, because the radius and the scaling
vary too. So each measure is taken afresh on random subsamples of the families.
"""

from collections.abc import Mapping

import numpy as np

from tabgap.features.samples import Samples
from tabgap.gap.coverage import MEASURES, Coverage, coverage_at_scale, largest_k
from tabgap.gap.inputs import codes
from tabgap.gap.settings import CoverageSettings
from tabgap.seeds import rng_for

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
