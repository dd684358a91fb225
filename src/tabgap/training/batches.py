"""From tables to the tensors that a network learns from, or is tested on."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from tabgap.seeds import rng_for
from tabgap.tables.table import Table
from tabgap.tasks.task import Problem
from tabgap.training.settings import LoopSettings

UNSEEN = -100
"""The label of a class that the context lacks. `cross_entropy` leaves these out."""

_CONTEXT_SHARES = (0.4, 0.8)
_BATCHES_OF_A_WIDTH = 4
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Batch(NamedTuple):
    """Tables whose first rows, the context, have known targets. Padding is all zeros."""

    features: torch.Tensor
    """Tables × columns × rows, with NaN for a missing cell."""
    context: torch.Tensor
    """Tables × classes × context rows, one-hot. Regression has one "class", of standard scores."""
    truth: torch.Tensor
    """Tables × the other rows: their classes, or their standard scores."""


def as_float32(cells: np.ndarray) -> np.ndarray:
    """Columns × rows, each column moved and scaled so that no value overflows or loses digits."""
    halves = cells / 2
    middle = np.count_nonzero(~np.isnan(cells), axis=1, keepdims=True) // 2
    centred = halves - np.take_along_axis(np.sort(halves), middle, axis=1)
    size = np.fmax.reduce(np.abs(centred), axis=1, keepdims=True)
    return (centred / np.where(size > 0, size, 1)).astype(np.float32)


def standard_scores(values: torch.Tensor, known: int) -> torch.Tensor:
    """At mean 0 and SD 1 over the first `known` of the last axis.

    A missing value becomes 0, and so does a series that is constant or missing in those places.
    """
    centred = (values - values[..., :known].nanmean(-1, keepdim=True)).nan_to_num()
    sd, mean = torch.std_mean(centred[..., :known], -1, correction=0, keepdim=True)
    # What is left of a constant series is one rounding error, repeated.
    return centred / sd.where(sd > mean.abs(), torch.inf)


class Batches:
    """The batch of any step, which follows from the seed and the step alone.

    Under one seed, every prior's batch has the same rows, the same context size, and tables from
    the same part of its range of widths.
    """

    def __init__(
        self, tables: Iterable[Table], settings: LoopSettings, seed: int, problem: Problem
    ) -> None:
        self.settings, self.seed, self.problem = settings, seed, problem
        self.cells = [self._prepared(table) for table in tables]
        self._widths = np.array([len(cells) - 1 for cells in self.cells])
        self._classes = np.array([int(cells[-1].max()) + 1 for cells in self.cells])
        self._count = max(len(self.cells) // settings.batch_tables, 1)
        self._epoch, self._order = -1, np.empty(0, int)

    def _prepared(self, table: Table) -> np.ndarray:
        cells = as_float32(table.cells)
        if self.problem == "classification":
            cells[-1] = np.unique(table.cells[-1], return_inverse=True)[1]
        return cells

    def __getitem__(self, step: int) -> Batch:
        size, rng = self.settings.batch_tables, rng_for("batch", self.seed, step)
        if (epoch := step // self._count) != self._epoch:
            self._epoch, self._order = epoch, self._alike_together(epoch)
        # Multiples of the golden ratio cover the order evenly, however many tables it has.
        first = int(step * _GOLDEN_RATIO % 1 * -(-len(self._order) // size)) * size
        chosen = [self.cells[at] for at in np.resize(self._order[first : first + size], size)]
        rows = min(self.settings.batch_rows, *(cells.shape[1] for cells in chosen))
        return self._episodes(chosen, rows, int(rows * rng.uniform(*_CONTEXT_SHARES)), rng)

    def _alike_together(self, epoch: int) -> np.ndarray:
        """An order in which neighbours have like widths and classes, and need little padding."""
        rng, count = rng_for("order", self.seed, epoch), len(self.cells)
        by_width = np.argsort(np.log(self._widths) + rng.normal(0, 0.1, count))
        stretch = np.arange(count) // (_BATCHES_OF_A_WIDTH * self.settings.batch_tables)
        classes = self._classes[by_width] * (self.problem == "classification")
        return by_width[np.lexsort((rng.random(count), classes, stretch))]

    def _episodes(
        self, tables: Sequence[np.ndarray], rows: int, known: int, rng: np.random.Generator
    ) -> Batch:
        """Random rows of each table, in a new column order, with new signs and class labels."""
        features = np.zeros((len(tables), max(map(len, tables)) - 1, rows), np.float32)
        targets = np.empty((len(tables), rows), np.float32)
        for cells, own_features, own_targets in zip(tables, features, targets, strict=True):
            cells = cells[:, rng.permutation(cells.shape[1])[:rows]]
            signs = rng.integers(2, size=(len(cells), 1)) * 2 - 1
            own_features[: len(cells) - 1] = rng.permutation(cells[:-1]) * signs[:-1]
            if self.problem == "regression":
                own_targets[:] = cells[-1] * signs[-1]
            else:
                classes = rng.permutation(np.unique(cells[-1, :known]))
                matches = cells[-1] == classes[:, None]
                own_targets[:] = np.where(matches.any(axis=0), matches.argmax(axis=0), UNSEEN)
        return as_batch(features, targets, known, self.problem)


def as_batch(features: np.ndarray, targets: np.ndarray, known: int, problem: Problem) -> Batch:
    """From tables × columns × rows and tables × rows, whose first `known` rows are the context."""
    values = torch.from_numpy(targets)
    if problem == "regression":
        values = standard_scores(values.float(), known).clamp(-5, 5)
        context = values[:, None, :known]
    else:
        values = values.long()
        context = torch.nn.functional.one_hot(values[:, :known]).mT.float()
    return Batch(torch.from_numpy(features), context, values[:, known:])
