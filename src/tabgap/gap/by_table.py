"""How far each table of B lies from A, and in what."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tabgap.features.samples import Samples
from tabgap.gap.coverage import Cover
from tabgap.gap.inputs import scaled_by
from tabgap.gap.settings import CoverageSettings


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
