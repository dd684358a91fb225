"""Step 2 of docs/design.md: lighter tails, redundant columns, missing cells and many levels."""

import numpy as np
import pandas as pd


def cut(values, levels, rng):
    """Levels of uneven sizes."""
    return np.searchsorted(np.quantile(values, np.sort(rng.random(levels - 1))), values)


def column(values, rng):
    values = values / values.std()
    if rng.random() < 0.45:
        levels = rng.integers(2, 8) if rng.random() < 0.75 else rng.integers(12, 40)
        return cut(values, levels, rng)
    if (shape := rng.random()) < 0.45:
        values = np.exp(values * rng.uniform(0.2, 0.9))
    elif shape < 0.8:
        values = np.tanh(values * rng.uniform(0.6, 2) + rng.normal())
    return values.round(rng.integers(1, 4)) if rng.random() < 0.8 else values


def sample(rng, rows, columns):
    causes = rng.normal(size=(rows, 3))
    values = causes @ rng.normal(size=(3, columns)) + rng.normal(size=(rows, columns))
    for at in np.flatnonzero(rng.random(columns - 1) < 0.15):
        values[:, at] = values[:, rng.integers(columns - 1)] + 0.1 * rng.normal(size=rows)
    table = pd.DataFrame({f"x{at}": column(each, rng) for at, each in enumerate(values.T[:-1])})
    if rng.random() < 0.27:
        table = table.mask(rng.random(table.shape) < 0.3 * rng.random(columns - 1) ** 3)
    classes = 2 if rng.random() < 0.5 else rng.integers(3, 9)
    return table.assign(target=cut(values[:, -1], classes, rng))
