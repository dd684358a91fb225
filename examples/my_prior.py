"""A prior in a few lines. Try it with `tabgap compare examples/my_prior.py:sample uci`."""

import numpy as np
import pandas as pd


def sample(rng, rows, columns, skewed=0.3, categorical=0.3):
    """A table of `rows` × `columns`, its target last. Draw every random number from `rng`."""
    causes = rng.normal(size=(rows, 3))
    values = causes @ rng.normal(size=(3, columns)) + rng.normal(size=(rows, columns))
    table = pd.DataFrame(values).add_prefix("x")
    for name in table.columns[:-1]:
        if rng.random() < categorical:
            table[name] = pd.qcut(table[name], rng.integers(2, 8), labels=False)
        elif rng.random() < skewed:
            table[name] = np.exp(table[name] / 2)
    target = table.pop(table.columns[-1])
    return table.assign(target=(target > target.quantile(rng.uniform(0.2, 0.8))).astype(int))
