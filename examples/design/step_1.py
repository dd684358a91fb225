"""Step 1 of docs/design.md: rounded and warped columns, uneven levels, and more classes."""

import numpy as np
import pandas as pd


def cut(values, levels, rng):
    """Levels of uneven sizes."""
    return np.searchsorted(np.quantile(values, np.sort(rng.random(levels - 1))), values)


def column(values, rng):
    values = values / values.std()
    if rng.random() < 0.3:
        return cut(values, rng.integers(2, 8), rng)
    if rng.random() < 0.75:
        values = np.exp(values * rng.uniform(0.3, 1.2))
    return values.round(rng.integers(1, 4)) if rng.random() < 0.8 else values


def sample(rng, rows, columns):
    causes = rng.normal(size=(rows, 3))
    values = causes @ rng.normal(size=(3, columns)) + rng.normal(size=(rows, columns))
    table = pd.DataFrame({f"x{at}": column(each, rng) for at, each in enumerate(values.T[:-1])})
    classes = 2 if rng.random() < 0.5 else rng.integers(3, 9)
    return table.assign(target=cut(values[:, -1], classes, rng))
