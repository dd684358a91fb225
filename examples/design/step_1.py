"""Step 1 of docs/design.md: more classes, less noise, and classes of uneven sizes."""

import numpy as np


def cut(values, levels, rng):
    """Levels of uneven sizes."""
    shares = rng.dirichlet(np.ones(levels)) + 0.03
    return np.searchsorted(np.quantile(values, shares.cumsum()[:-1] / shares.sum()), values)


def written(values, rng):
    if rng.random() < 0.3:
        return cut(values, rng.integers(2, 8), rng)
    return np.exp(values / 2) if rng.random() < 0.3 else values


def sample(rng, rows, columns):
    causes = rng.normal(size=(rows, 3))
    values = causes @ rng.normal(size=(3, columns)) + rng.normal(size=(rows, columns))
    features, signal = values[:, :-1], values[:, -1]
    if rng.random() < 0.5:
        signal = features @ rng.normal(size=columns - 1)
        signal += rng.normal(0, 0.1 * signal.std(), rows)
    classes = 2 if rng.random() < 0.5 else rng.integers(3, 11)
    table = np.column_stack([written(column, rng) for column in features.T])
    return table, cut(signal, classes, rng)
