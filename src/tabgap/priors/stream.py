"""Any prior as an endless stream of batches, for tabicl's trainer or TFM-Playground's."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import distributed
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from tabgap.errors import TabgapError, UnusableTable
from tabgap.priors.prior import Prior, Sampler, as_numbers, draw
from tabgap.priors.python import PythonPrior, as_prior
from tabgap.seeds import rng_for, seed_for
from tabgap.tables.source import Request

Batch = tuple[torch.Tensor, ...]
_Draw = Callable[..., pd.DataFrame]
"""From a shape and a table's identity to the table."""
_ATTEMPTS = 100
_CLIP = 100  # as tabicl clips its own prior's features


class PriorStream(IterableDataset):
    """A prior's tables as batches `(X, y, d, seq_lens, train_sizes)`, ready for pre-training.

    X is batch × `rows` × `max_features`, with zeros beyond each table's `d` columns. Columns are
    standardised, with text as codes, missing cells as 0 and constants left out. y holds the
    classes 0, 1, ..., each on both sides of the train size, or a standardised continuous target.

    A batch follows from the seed, the step and the rank alone. So a `DataLoader` gives the same
    batches with any number of workers, and each rank of a distributed run gets its own tables.
    The rank comes from `torch.distributed`, or else from the variable `RANK` that torchrun sets.

    Parameters
    ----------
    prior
        A built-in prior's name, "module:function", or a fitted prior's file.
    batch_size
        Tables in a batch, on each rank.
    rows, max_features, max_classes
        A draw with fewer rows, or with more features or classes, is replaced by another.
    train_share
        The range from which each batch takes its share of training rows.
    seed
        Another seed gives other tables.
    start_step
        The step at which every loop over the stream begins. Give it when you resume a run.
    regression
        Give continuous targets. A built-in prior switches to them, and your own must draw them.
    **params
        The prior's own parameters.

    Yields
    ------
    tuple of torch.Tensor
        `X, y, d, seq_lens, train_sizes`, as tabicl's `PriorDataset` gives them.

    Attributes
    ----------
    replaced
        How many draws this process could not use, by reason.

    Examples
    --------
    >>> X, y, d, seq_lens, train_sizes = next(iter(PriorStream("forest", 2, rows=64)))
    >>> tuple(X.shape), tuple(y.shape), seq_lens.tolist()
    ((2, 64, 100), (2, 64), [64, 64])
    """

    def __init__(
        self,
        prior: str | Path | Prior | Callable[..., Any],
        batch_size: int = 256,
        *,
        rows: int = 1024,
        max_features: int = 100,
        max_classes: int = 10,
        train_share: tuple[float, float] = (0.1, 0.9),
        seed: int = 0,
        start_step: int = 0,
        regression: bool = False,
        **params: Any,
    ) -> None:
        if min(batch_size, max_features) < 1 or rows < 4 or max_classes < 2:
            raise TabgapError("a batch needs at least 1 table, 1 feature, 4 rows and 2 classes")
        if not 0 < train_share[0] <= train_share[1] < 1:
            raise TabgapError(f"train_share must be a range inside (0, 1), not {train_share}")
        if start_step < 0:
            raise TabgapError(f"start_step must be 0 or more, not {start_step}")
        source = as_prior(prior, params)
        continuous = source.for_regression() if regression else None
        self.prior = continuous or source
        self.batch_size = batch_size
        self.rows = rows
        self.max_features = max_features
        self.max_classes = max_classes
        self.train_share = train_share
        self.seed = seed
        self.start_step = start_step
        self.regression = regression
        self.replaced: Counter[str] = Counter()
        self._may_draw_classes = continuous is None
        self._parents_rank: int | None = None

    def __iter__(self) -> Iterator[Batch]:
        self.load()
        worker = get_worker_info()
        offset, stride = (worker.id, worker.num_workers) if worker else (0, 1)
        return (self.batch(step, self._rank()) for step in count(self.start_step + offset, stride))

    def __getstate__(self) -> dict[str, Any]:
        """A spawned `DataLoader` worker is in no process group, so it is told its rank."""
        state = {name: value for name, value in vars(self).items() if name != "_sampler"}
        return state | ({"_parents_rank": distributed.get_rank()} if _in_process_group() else {})

    def for_playground(self, num_steps: int, workers: int = 0) -> "Epochs":
        """The stream in the form that TFM-Playground's `train` takes as its `prior`.

        Parameters
        ----------
        num_steps
            Batches in an epoch. Each epoch goes on from where the last one stopped.
        workers
            Processes that draw ahead. With 0, this process draws.

        Returns
        -------
        Epochs
            An iterable of dicts, with `len()`, `num_steps` and `max_num_classes`.

        Examples
        --------
        >>> epochs = PriorStream("forest", 2, rows=64).for_playground(num_steps=3)
        >>> [tuple(batch["y"].shape) for batch in epochs]
        [(2, 64), (2, 64), (2, 64)]
        """
        if num_steps < 1 or workers < 0:
            raise TabgapError("an epoch needs at least 1 step, and workers must be 0 or more")
        return Epochs(self, num_steps, workers)

    def load(self) -> None:
        """Import what the prior needs, so that a fault shows now and forked workers start warm."""
        self._sampler  # noqa: B018

    def batch(self, step: int, rank: int = 0) -> Batch:
        """The batch that `rank` gets at `step`."""
        seed = seed_for(self.seed, self.prior.seed, rank) if rank or self.prior.seed else self.seed
        share = rng_for("train size", seed, step).uniform(*self.train_share)
        train_size = int(np.clip(share * self.rows, 2, self.rows - 2))
        sampler = self._sampler
        drawn = partial(draw, sampler) if sampler else self._generated(seed_for(seed, step))

        padded = np.zeros((self.batch_size, self.rows, self.max_features), dtype=np.float32)
        targets = np.empty((self.batch_size, self.rows), dtype=np.float32)
        widths = np.empty(self.batch_size, dtype=np.int64)
        for slot in range(self.batch_size):
            features, targets[slot] = self._table(drawn, train_size, seed, step, slot)
            widths[slot] = len(features)
            padded[slot, :, : len(features)] = features.T
        sizes = (np.full_like(widths, size) for size in (self.rows, train_size))
        return tuple(map(torch.from_numpy, (padded, targets, widths, *sizes)))

    def _rank(self) -> int:
        if _in_process_group():
            return distributed.get_rank()
        if self._parents_rank is not None:
            return self._parents_rank
        return max(int(os.environ.get("RANK", 0)), 0)  # some launchers set -1 for a single process

    @cached_property
    def _sampler(self) -> Sampler | None:
        """None for a prior that yields batches of its own, and so cannot be given a shape."""
        if self.prior.takes_shapes():
            return self.prior.sampler()
        if self._generated(0)().equals(self._generated(1)()):
            raise TabgapError(
                "this prior starts with the same table whatever the seed, so every batch would be "
                "the same. Let it draw from the global generators of NumPy or torch, or write it "
                "as a function sample(rng, rows, columns)."
            )
        return None

    def _generated(self, seed: int) -> _Draw:
        """Start a prior that yields batches afresh. Each call of the result is its next table."""
        restarted = self.prior.model_copy(update={"seed": seed})
        entries = iter(restarted.entries(Request("stream", self.batch_size * _ATTEMPTS)))
        return lambda *_: next(entries).load()

    def _table(self, drawn: _Draw, train_size: int, *identity: int) -> tuple[np.ndarray, ...]:
        # A function has no widths of its own. Any other prior is told one only if it is too wide.
        is_told, widths = isinstance(self.prior, PythonPrior), rng_for("width", *identity)
        for attempt in range(_ATTEMPTS):
            features = int(widths.integers(min(2, self.max_features), self.max_features + 1))
            try:
                shape = self.rows, features + 1 if is_told else None
                cells = as_numbers(drawn(shape, *identity, attempt))
                rng = rng_for("order", *identity)
                if len(cells) - 1 > self.max_features:
                    # Dropping columns could drop those that the target depends on.
                    is_told = True
                    raise UnusableTable(f"more than max_features ({self.max_features}) features")
                cells = rng.permutation(cells[:, ~np.isnan(cells[-1])], axis=1)[:, : self.rows]
                if cells.shape[1] < self.rows:
                    raise UnusableTable(f"fewer than {self.rows} rows with a label")
                if self.regression:
                    return self._with_continuous_target(cells, train_size)
                return self._with_classes(cells, train_size, rng)
            except UnusableTable as error:
                self.replaced[reason := str(error)] += 1
        raise TabgapError(f"{_ATTEMPTS} draws in a row could not be used. The last: {reason}")

    def _with_continuous_target(self, cells: np.ndarray, train_size: int) -> tuple[np.ndarray, ...]:
        target = cells[-1]
        is_codes = (target % 1 == 0).all() and len(np.unique(target)) <= self.max_classes
        if is_codes and self._may_draw_classes:
            raise UnusableTable("its target holds classes, and regression needs a continuous one")
        scaled = _standardised(target[None])[0] if np.ptp(target) else target
        # A trainer divides by the SD of the training rows.
        if not np.ptp(scaled[:train_size].astype(np.float32)):
            raise UnusableTable("its target is constant on the training rows")
        return _standardised(cells[:-1]), scaled

    def _with_classes(
        self, cells: np.ndarray, train_size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        classes, labels, sizes = np.unique(cells[-1], return_inverse=True, return_counts=True)
        if not 2 <= len(classes) <= self.max_classes:
            hint = "; for a continuous target, ask for regression" * bool((classes % 1).any())
            raise UnusableTable(f"not 2 to max_classes ({self.max_classes}) classes{hint}")
        if sizes.min() < 2 or len(classes) > min(train_size, self.rows - train_size):
            raise UnusableTable("a class cannot be on both sides of the split")
        order = _with_every_class_on_both_sides(labels, train_size, rng)
        return _standardised(cells[:-1, order]), labels[order]


class Epochs:
    """A stream cut into epochs of dict batches, as TFM-Playground's training loop reads them."""

    def __init__(self, stream: PriorStream, num_steps: int, workers: int) -> None:
        self.num_steps = num_steps
        self.batch_size = stream.batch_size
        self.max_num_classes = None if stream.regression else stream.max_classes
        self.problem_type = "regression" if stream.regression else "classification"
        self._loader = DataLoader(stream, batch_size=None, num_workers=workers)

    @cached_property
    def _batches(self) -> Iterator[Batch]:
        return iter(self._loader)

    def __len__(self) -> int:
        return self.num_steps

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for features, targets, widths, _, train_sizes in islice(self._batches, self.num_steps):
            yield {
                "x": features[:, :, : int(widths.max())],
                "y": targets,
                "target_y": targets,
                "train_test_split_index": int(train_sizes[0]),
                "single_eval_pos": int(train_sizes[0]),  # its name in earlier versions
            }


def _in_process_group() -> bool:
    return distributed.is_available() and distributed.is_initialized()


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
