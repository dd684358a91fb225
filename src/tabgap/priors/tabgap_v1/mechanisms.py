"""Random functions by which one variable of `tabgap_v1` depends on others.

Each takes standardised parents, as parents × rows, and returns features × rows. The child is a
random weighted sum of those features.
"""

import numpy as np
from numpy.random import Generator


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def standardised(values: np.ndarray) -> np.ndarray:
    """Mean 0 and standard deviation 1 along the last axis. A constant becomes 0."""
    centred = values - values.mean(axis=-1, keepdims=True)
    return centred / (np.sqrt((centred * centred).mean(axis=-1, keepdims=True)) + 1e-9)


def _projected(rng: Generator, parents: np.ndarray, directions: int) -> np.ndarray:
    return rng.normal(size=(directions, len(parents))) @ parents / np.sqrt(len(parents))


def curves(rng: Generator, parents: np.ndarray) -> np.ndarray:
    """A smooth bend in each parent, with no interactions."""
    each = (len(parents), 1)
    return np.sin(parents * rng.lognormal(0, 0.5, each) + rng.uniform(0, 2 * np.pi, each))


def waves(rng: Generator, parents: np.ndarray) -> np.ndarray:
    """Random Fourier features, whose sum is near a draw from a Gaussian process."""
    angles = _projected(rng, parents, 16) * log_uniform(rng, 0.7, 3)
    return np.sin(angles + rng.uniform(0, 2 * np.pi, (16, 1)))


def network(rng: Generator, parents: np.ndarray) -> np.ndarray:
    """One or two layers of tanh or ReLU units."""
    for _ in range(rng.integers(1, 3)):
        units = int(log_uniform(rng, 2, 16))
        inputs = _projected(rng, parents, units) * log_uniform(rng, 1, 3)
        inputs += rng.normal(size=(units, 1))
        parents = np.tanh(inputs) if rng.random() < 0.5 else np.maximum(inputs, 0)
    return parents


def tree(rng: Generator, parents: np.ndarray) -> np.ndarray:
    """A decision tree in which every split adds to the value, so the first splits matter most."""
    rows = np.arange(parents.shape[1])
    node, values = np.zeros_like(rows), np.zeros((8, len(rows)))
    for depth in range(rng.integers(1, 6)):
        nodes = 2**depth
        asked = rng.integers(len(parents), size=nodes)
        thresholds = parents[asked, rng.choice(rows, nodes)] + rng.normal(0, 0.01, nodes)
        node = 2 * node + (parents[asked[node], rows] > thresholds[node])
        values += rng.normal(size=(8, 2 * nodes))[:, node]
    return values


def products(rng: Generator, parents: np.ndarray) -> np.ndarray:
    """Interactions of pairs, beside weaker main effects."""
    return np.vstack([parents / 2, np.clip(parents * rng.permutation(parents), -4, 4)])


def prototypes(rng: Generator, parents: np.ndarray) -> np.ndarray:
    """How much each row belongs to each of a few chosen rows."""
    chosen = rng.choice(parents, int(log_uniform(rng, 3, 32)), axis=1)
    nearness = chosen.T @ parents - (chosen * chosen).sum(axis=0)[:, None] / 2
    nearness *= log_uniform(rng, 1, 10) / np.sqrt(len(parents))
    weights = np.exp(nearness - nearness.max(axis=0))
    return weights / weights.sum(axis=0)


def rules(rng: Generator, parents: np.ndarray) -> np.ndarray:
    """A few rules with soft edges, each of which needs two or three conditions to hold."""
    asked = rng.integers(len(parents), size=(rng.integers(1, 5), rng.integers(2, 4)))
    each = (*asked.shape, 1)
    margins = parents[asked] * rng.choice([-1, 1], each) + rng.normal(0.3, 0.5, each)
    return margins.min(axis=1).clip(-0.3, 0.3)


MECHANISMS = (curves, waves, network, tree, tree, products, prototypes, rules)
"""Trees come twice, to balance the smooth ones."""
