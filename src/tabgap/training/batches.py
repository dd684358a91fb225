"""Which tables each step of training takes, and at which length."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Self

import numpy as np

from tabgap.learners.batch import Batch, as_batch
from tabgap.priors.examples import example, training_cells
from tabgap.seeds import rng_for
from tabgap.tables.table import Problem, Table
from tabgap.training.settings import LoopSettings

UNSEEN = -100
"""The label of a class that the context lacks. `cross_entropy` leaves these out."""

_CONTEXT_SHARES = (0.4, 0.8)
_FEWEST_ROWS = 16
_TABLES_OF_A_WIDTH = 16
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Batches:
    """The batch of any step, which follows from the seed and the step alone.

    Under one seed, every prior's batch has the same rows, the same context size, and tables from
    the same part of its range of widths.
    """

    def __init__(
        self, tables: Iterable[Table], settings: LoopSettings, seed: int, problem: Problem
    ) -> None:
        self.settings, self.seed, self.problem = settings, seed, problem
        self.cells = [training_cells(table, problem) for table in tables]
        self._widths = np.array([len(cells) - 1 for cells in self.cells])
        self._classes = np.zeros(len(self.cells))
        if problem == "classification":
            self._classes = np.array([cells[-1].max() for cells in self.cells])
        self._largest = settings.batch_tables << (settings.lengths - 1)
        self._steps_an_epoch = max(len(self.cells) // self._largest, 1)
        self._epoch, self._order = -1, np.empty(0, int)
        self._has_generator_a_table = False

    def in_step_with(self, tables: Iterable[Table]) -> Self:
        """Batches of other tables, in which each has the place of the one at its position here.

        In two of these, equal tables give equal examples, whatever the other tables are.
        """
        twin = copy(self)
        twin.cells = [training_cells(table, self.problem) for table in tables]
        twin._has_generator_a_table = True
        return twin

    def __getitem__(self, step: int) -> Batch:
        settings, rng = self.settings, rng_for("batch", self.seed, step)
        epoch = step // self._steps_an_epoch
        if epoch != self._epoch:
            self._epoch, self._order = epoch, self._alike_together(epoch)
        halvings = step % settings.lengths
        size = settings.batch_tables << halvings
        # Multiples of the golden ratio cover the order evenly, however many tables it has.
        first = int(step * _GOLDEN_RATIO % 1 * -(-len(self._order) // size)) * size
        chosen = [self.cells[table] for table in np.resize(self._order[first : first + size], size)]
        asked = max(min(settings.batch_rows, settings.tables.rows) >> halvings, _FEWEST_ROWS)
        rows = min(asked, *(cells.shape[1] for cells in chosen))
        return self._examples(chosen, rows, int(rows * rng.uniform(*_CONTEXT_SHARES)), rng)

    def _alike_together(self, epoch: int) -> np.ndarray:
        """An order in which neighbours have like widths and classes, and need little padding."""
        rng, count = rng_for("order", self.seed, epoch), len(self.cells)
        by_width = np.argsort(np.log(self._widths) + rng.normal(0, 0.1, count))
        stretch = np.arange(count) // max(_TABLES_OF_A_WIDTH, 4 * self._largest)
        return by_width[np.lexsort((rng.random(count), self._classes[by_width], stretch))]

    def _examples(
        self, tables: Sequence[np.ndarray], rows: int, known: int, rng: np.random.Generator
    ) -> Batch:
        features = np.zeros((len(tables), max(map(len, tables)) - 1, rows), np.float32)
        targets = np.empty((len(tables), rows), np.float32)
        generators = rng.spawn(len(tables)) if self._has_generator_a_table else [rng] * len(tables)
        for place, (cells, rng) in enumerate(zip(tables, generators, strict=True)):
            features[place, : len(cells) - 1], target = example(cells, rows, self.problem, rng)
            if self.problem == "classification":
                matches = target == np.unique(target[:known])[:, None]
                target = np.where(matches.any(axis=0), matches.argmax(axis=0), UNSEEN)
            targets[place] = target
        return as_batch(features, targets, known, self.problem)
