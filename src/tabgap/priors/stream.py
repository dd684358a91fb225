"""Any prior as an endless stream of batches, in the form that tabicl's `PriorDataset` yields."""

from collections import Counter
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import IterableDataset, get_worker_info

from tabgap.errors import TabgapError, UnusableTable
from tabgap.priors.prior import Prior, Sampler, as_numbers, draw, prior_entry
from tabgap.seeds import rng_for
from tabgap.settings import explained
from tabgap.tables.source import parse_source

Batch = tuple[torch.Tensor, ...]
_ATTEMPTS = 100
_CLIP = 100  # as tabicl clips its own prior's features


class PriorStream(IterableDataset):
    """Yields `(X, y, d, seq_lens, train_sizes)`, ready for pre-training.

    `prior` and `params` are those of `tabgap.sample`. X is batch × `rows` × `max_features`, with
    zeros beyond each table's `d` columns. Columns are standardised, with text as codes, missing
    cells as 0 and constants left out. y holds 0, 1, ..., each on both sides of the train size.

    Batch i follows from `seed` and i alone, so a `DataLoader` gives the same batches with any
    number of workers. Give each rank of a distributed run its own seed. `replaced` counts the
    draws that this process could not use, by reason.

    >>> X, y, d, seq_lens, train_sizes = next(iter(PriorStream("forest", 2, rows=64)))
    >>> tuple(X.shape), tuple(y.shape), seq_lens.tolist()
    ((2, 64, 100), (2, 64), [64, 64])
    """

    def __init__(
        self,
        prior: str | Path,
        batch_size: int = 256,
        *,
        rows: int = 1024,
        max_features: int = 100,
        max_classes: int = 10,
        train_share: tuple[float, float] = (0.1, 0.9),
        seed: int = 0,
        **params: Any,
    ) -> None:
        with explained():
            source = parse_source(prior_entry(str(prior)) | {"params": params})
        if not isinstance(source, Prior):
            raise TabgapError(f"{prior} is not a prior")
        if min(batch_size, max_features) < 1 or rows < 4 or max_classes < 2:
            raise TabgapError("a batch needs at least 1 table, 1 feature, 4 rows and 2 classes")
        if not 0 < train_share[0] <= train_share[1] < 1:
            raise TabgapError(f"train_share must be a range inside (0, 1), not {train_share}")
        source.check()
        self.prior = source
        self.batch_size = batch_size
        self.rows = rows
        self.max_features = max_features
        self.max_classes = max_classes
        self.train_share = train_share
        self.seed = seed
        self.replaced: Counter[str] = Counter()

    def __iter__(self) -> Iterator[Batch]:
        worker, sampler = get_worker_info(), self.prior.sampler()
        positions = count(worker.id, worker.num_workers) if worker else count()
        return (self._batch(sampler, position) for position in positions)

    def _batch(self, sampler: Sampler, position: int) -> Batch:
        share = rng_for("train size", self.seed, position).uniform(*self.train_share)
        train_size = int(np.clip(share * self.rows, 2, self.rows - 2))
        padded = np.zeros((self.batch_size, self.rows, self.max_features), dtype=np.float32)
        labels = np.empty((self.batch_size, self.rows), dtype=np.float32)
        widths = np.empty(self.batch_size, dtype=np.int64)
        for slot in range(self.batch_size):
            features, labels[slot] = self._table(sampler, train_size, self.seed, position, slot)
            widths[slot] = len(features)
            padded[slot, :, : len(features)] = features.T
        sizes = (np.full_like(widths, size) for size in (self.rows, train_size))
        return tuple(map(torch.from_numpy, (padded, labels, widths, *sizes)))

    def _table(
        self, sampler: Sampler, train_size: int, *identity: int
    ) -> tuple[np.ndarray, np.ndarray]:
        columns = None
        for attempt in range(_ATTEMPTS):
            try:
                cells = as_numbers(draw(sampler, (self.rows, columns), *identity, attempt))
                rng = rng_for("order", *identity)
                if len(cells) - 1 > self.max_features:
                    # Dropping columns could drop those that the target depends on.
                    columns = int(rng.integers(self.max_features // 2, self.max_features)) + 2
                    raise UnusableTable(f"more than max_features ({self.max_features}) features")
                return self._prepared(cells, train_size, rng)
            except UnusableTable as error:
                self.replaced[reason := str(error)] += 1
        raise TabgapError(f"{_ATTEMPTS} draws in a row could not be used. The last: {reason}")

    def _prepared(
        self, cells: np.ndarray, train_size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        cells = rng.permutation(cells[:, ~np.isnan(cells[-1])], axis=1)[:, : self.rows]
        if cells.shape[1] < self.rows:
            raise UnusableTable(f"fewer than {self.rows} rows with a label")
        classes, labels, sizes = np.unique(cells[-1], return_inverse=True, return_counts=True)
        if not 2 <= len(classes) <= self.max_classes:
            raise UnusableTable(f"not 2 to max_classes ({self.max_classes}) classes")
        if sizes.min() < 2 or len(classes) > min(train_size, self.rows - train_size):
            raise UnusableTable("a class cannot be on both sides of the split")
        order = _with_every_class_on_both_sides(labels, train_size, rng)
        return _standardised(cells[:-1, order]), labels[order]


def _with_every_class_on_both_sides(
    labels: np.ndarray, train_size: int, rng: np.random.Generator
) -> np.ndarray:
    place = np.ones(len(labels))
    place[np.unique(labels, return_index=True)[1]] = 0
    place[len(labels) - 1 - np.unique(labels[::-1], return_index=True)[1]] = 2
    sides = np.split(np.argsort(place, stable=True), [train_size])
    return np.concatenate([rng.permutation(side) for side in sides])


def _standardised(features: np.ndarray) -> np.ndarray:
    features = features[np.fmax.reduce(features, axis=1) > np.fmin.reduce(features, axis=1)]
    if not len(features):
        raise UnusableTable("every feature is constant")
    features /= np.nanmax(np.abs(features), axis=1, keepdims=True)  # so that no square overflows
    centred = np.nan_to_num(features - np.nanmean(features, axis=1, keepdims=True))
    return (centred / centred.std(axis=1, keepdims=True)).clip(-_CLIP, _CLIP)
