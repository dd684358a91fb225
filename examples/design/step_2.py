"""Step 2 of docs/design.md: smooth and tree-like targets, and categories in no order."""

import numpy as np


def cut(values, levels, rng):
    """Levels of uneven sizes."""
    shares = rng.dirichlet(np.ones(levels)) + 0.03
    return np.searchsorted(np.quantile(values, shares.cumsum()[:-1] / shares.sum()), values)


def written(values, rng):
    if rng.random() < 0.3:
        levels = rng.integers(2, 13)
        codes = cut(values, levels, rng)
        return rng.permutation(levels)[codes] if rng.random() < 0.5 else codes
    return np.exp(values / 2) if rng.random() < 0.3 else values


def function_of(features, rng):
    few = rng.permutation(features / features.std(axis=0), axis=1)[:, : rng.integers(2, 6)]
    match rng.integers(3):
        case 0:
            return features @ rng.normal(size=features.shape[1])
        case 1:
            return np.sin(few @ rng.normal(size=(few.shape[1], 8)) + 7 * rng.random(8)).sum(axis=1)
    leaves = (few > rng.normal(0, 0.5, few.shape[1])) @ 2 ** np.arange(few.shape[1])
    return rng.normal(size=leaves.max() + 1)[leaves]


def sample(rng, rows, columns):
    causes = rng.normal(size=(rows, 3))
    values = causes @ rng.normal(size=(3, columns)) + rng.normal(size=(rows, columns))
    features, signal = values[:, :-1], values[:, -1]
    if rng.random() < 0.75:
        signal = function_of(features, rng)
        signal += rng.normal(0, 0.1 * signal.std() + 1e-9, rows)
    classes = 2 if rng.random() < 0.5 else rng.integers(3, 11)
    table = np.column_stack([written(column, rng) for column in features.T])
    return table, cut(signal, classes, rng)
