"""Means of tasks × seeds, with intervals that hold for other tasks and other seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special


@dataclass(frozen=True)
class Estimate:
    mean: float
    error: float
    """Its standard error."""
    freedom: float
    """The degrees of freedom of that error."""

    @property
    def interval(self) -> tuple[float, float]:
        """At 95%."""
        margin = self._quantile(0.975) * self.error
        return self.mean - margin, self.mean + margin

    @property
    def p(self) -> float:
        """Of the two-sided test that the true mean is 0."""
        if not self.error:
            return float(self.mean == 0)
        return float(2 * special.stdtr(self.freedom, -abs(self.mean) / self.error))

    @property
    def detectable(self) -> float:
        """The smallest true mean whose interval would exclude 0 four times in five."""
        return (self._quantile(0.975) + self._quantile(0.8)) * self.error

    def columns(self, name: str, lowest: float = -1) -> dict[str, Any]:
        """The mean and its interval, as a result table has them."""
        low, high = np.clip(self.interval, lowest, 1)
        return {name: self.mean, f"{name}_low": low, f"{name}_high": high}

    def _quantile(self, share: float) -> float:
        return float(special.stdtrit(self.freedom, share))


def crossed_mean(values: np.ndarray, sources: np.ndarray | None = None) -> Estimate:
    """The mean of one prior's scores.

    One seed's model is scored on every task, so more tasks do not average its luck away.

    Parameters
    ----------
    values
        Tasks × seeds.
    sources
        A label for each task. Tasks with one label count as one piece of evidence.

    Returns
    -------
    The mean and its uncertainty, which is NaN with fewer than 2 sources.

    >>> crossed_mean(np.array([[0.6, 0.6], [0.8, 0.8], [1.0, 1.0]])).freedom
    2.0
    """
    return _estimate([values], sources)


def crossed_difference(
    values: np.ndarray, others: np.ndarray, sources: np.ndarray | None = None
) -> Estimate:
    """One prior's mean less another's, where every model was scored on the same splits.

    The difference is paired by task. Each prior's seeds show its own models' luck, as in Welch's
    test, which has up to twice the degrees of freedom of a test on the seeds' differences.
    """
    return _estimate([values, -others], sources)


def _estimate(grids: Sequence[np.ndarray], sources: np.ndarray | None) -> Estimate:
    """For the sum of the grids' means, by an analysis of variance with Satterthwaite's freedom."""
    by_task = np.sum([grid.mean(axis=1) for grid in grids], axis=0)
    mean, tasks = float(by_task.mean()), len(by_task)
    labels = np.arange(tasks) if sources is None else np.unique(sources, return_inverse=True)[1]
    sizes = np.bincount(labels)
    if len(sizes) < 2:
        return Estimate(mean, np.nan, np.nan)
    effective = tasks**2 / float(sizes @ sizes)

    def variance_of_mean(values: np.ndarray) -> float:
        sums = np.bincount(labels, values - values.mean())
        return float(sums @ sums) / tasks**2 * effective / (effective - 1)

    of_tasks = variance_of_mean(by_task)
    parts, counted_twice = [], 0.0
    for grid in grids:
        # A model that draws no random numbers, or is a baseline, may have one column.
        if (seeds := grid.shape[1]) > 1:
            parts.append((float(grid.mean(axis=0).var(ddof=1)) / seeds, seeds - 1.0))
            residuals = (grid - grid.mean(axis=1, keepdims=True)).T
            counted_twice += sum(map(variance_of_mean, residuals)) / (seeds * (seeds - 1))
    parts.append((max(of_tasks - counted_twice, 0), effective - 1))

    # A few seeds can agree by chance. The tasks alone then give the wider interval.
    tasks_alone = Estimate(mean, of_tasks**0.5, max(effective - 1, 1))
    if not (variance := sum(part for part, _ in parts)):
        return tasks_alone
    freedom = 1 / sum((part / variance) ** 2 / max(own, 1) for part, own in parts)
    both = Estimate(mean, variance**0.5, freedom)
    return max(both, tasks_alone, key=lambda each: each.interval[1])
