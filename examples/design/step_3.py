"""Step 3 of docs/design.md: missing cells with a pattern, and stronger dependence."""

import numpy as np
import pandas as pd


def cut(values, levels, rng):
    """Levels of uneven sizes."""
    return np.searchsorted(np.quantile(values, np.sort(rng.random(levels - 1))), values)


def column(values, rng):
    values = values / values.std()
    if rng.random() < 0.45:
        levels = rng.choice([2, rng.integers(3, 9), rng.integers(12, 40)], p=[0.45, 0.3, 0.25])
        return cut(values, levels, rng)
    if (shape := rng.random()) < 0.45:
        values = np.exp(values * rng.uniform(0.2, 0.9))
    elif shape < 0.8:
        values = np.tanh(values * rng.uniform(0.6, 2) + rng.normal())
    return values.round(rng.integers(1, 4)) if rng.random() < 0.8 else values


def sample(rng, rows, columns):
    causes = rng.normal(size=(rows, rng.integers(1, 4)))
    noise = rng.normal(size=(rows, columns)) * np.exp(rng.uniform(-2, 0.7))
    values = causes @ rng.normal(size=(causes.shape[1], columns)) + noise
    for at in np.flatnonzero(rng.random(columns - 1) < 0.15):
        values[:, at] = values[:, rng.integers(columns - 1)] + 0.1 * rng.normal(size=rows)
    table = pd.DataFrame({f"x{at}": column(each, rng) for at, each in enumerate(values.T[:-1])})
    if rng.random() < 0.27:
        # Rows that are low in the first column go missing first, and so go missing together.
        rank = values[:, 0].argsort().argsort()[:, None] / rows + 0.2 * rng.random(table.shape)
        is_low = rank < rng.uniform(0.1, 0.5, columns - 1)
        table = table.mask(is_low & (rng.random(columns - 1) < 0.4))
    classes = 2 if rng.random() < 0.5 else rng.integers(3, 9)
    return table.assign(target=cut(values[:, -1], classes, rng))
