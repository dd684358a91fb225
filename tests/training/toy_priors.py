import numpy as np
import pandas as pd

from tabgap.priors.prior import Prior, as_frame


class Messy(Prior):
    """Clusters, at shapes of its own, with text, missing values and some useless targets."""

    source: str = "messy"
    classes: int = 3

    def sampler(self):
        def sample(rng, rows, columns):
            target = rng.integers(
                self.classes if rng.random() < 0.9 else 1, size=rng.integers(40, 90)
            )
            centres = rng.normal(size=(self.classes, rng.integers(2, 7))) * 3
            table = pd.DataFrame(rng.normal(centres[target]) * 1e200)
            table[0] = (table[0] > 0).map({True: "high", False: "low"})
            table = table.assign(target=[f"class {label}" for label in target])
            return table.mask(rng.random(table.shape) < 0.1)

        return sample


class Linear(Prior):
    """A linear signal in correlated columns, cut into classes unless `continuous`."""

    source: str = "linear"
    continuous: bool = False

    def for_regression(self):
        return self.model_copy(update={"continuous": True})

    def sampler(self):
        def sample(rng, rows, columns):
            shared = rng.normal(size=(rows, 1)) * rng.normal(size=columns - 1)
            features = rng.normal(size=(rows, columns - 1)) + 2 * rng.random() * shared
            signal = features @ rng.normal(size=columns - 1) + 0.2 * rng.normal(size=rows)
            classes = np.digitize(signal, np.quantile(signal, [0.3, 0.7]))
            return as_frame(features, signal * 1e200 if self.continuous else classes)

        return sample
